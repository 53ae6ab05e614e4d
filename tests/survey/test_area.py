"""The search area as users' programs save it, and the contacts that are set apart."""

import json
import zipfile

import pytest

from benchmarks.simulated_files import write_subtitles
from benchmarks.simulator import PLANE
from maritime_detr import InputError
from maritime_detr.survey import Setup
from maritime_detr.survey.algorithm import Survey
from maritime_detr.survey.area import SearchArea, read_area
from maritime_detr.survey.look import Look, Moment
from tests.flights import SIZE_HW, boxes_at, film, fix_of, north_at, surveyed


def ring(*corners):
    return [list(PLANE(east, north, inverse=True)) for east, north in (*corners, corners[0])]


SQUARE = ring((0, 0), (100, 0), (100, 100), (0, 100))
HOLE = ring((40, 40), (60, 40), (60, 60), (40, 60))


def kml(outer, inner=None, comma=","):
    def side(name, points):
        text = "\n\t".join(comma.join(map(str, [*point, 0])) for point in points)
        return f"<{name}><LinearRing><coordinates>{text}</coordinates></LinearRing></{name}>"

    sides = side("outerBoundaryIs", outer) + (side("innerBoundaryIs", inner) if inner else "")
    body = f"<Document><Placemark><Polygon>{sides}</Polygon></Placemark></Document>"
    return f'<kml xmlns="http://earth.google.com/kml/2.1">{body}</kml>'


def gpx(points):
    route = "".join(f'<rtept lat="{north}" lon="{east}"/>' for east, north in points)
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><rte>{route}</rte></gpx>'


def collection(*shapes):
    features = [{"type": "Feature", "geometry": shape} for shape in shapes]
    return json.dumps({"type": "FeatureCollection", "features": features})


def polygon(*rings):
    return {"type": "Polygon", "coordinates": rings}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text", "area_m2"),
    [
        ("a.geojson", json.dumps(polygon(SQUARE[:-1][::-1], HOLE)), 9600),
        ("a.json", collection(None, polygon(SQUARE), polygon(HOLE)), 10_000),
        ("a.json", collection({"type": "LineString", "coordinates": SQUARE}), 10_000),
        ("a.json", collection(polygon(ring((0, 0), (100, 100), (100, 0), (0, 100)))), 5000),
        ("a.KML", kml(SQUARE, HOLE), 9600),
        ("a.kml", kml(SQUARE, comma=", "), 10_000),
        ("a.kmz", kml(SQUARE), 10_000),
        ("a.gpx", gpx(SQUARE), 10_000),
    ],
    ids=range(8),
)
def test_an_area_is_read(name, text, area_m2, encoding, tmp_path):
    (path := tmp_path / name).write_text(text, encoding)
    if name.endswith("kmz"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("doc.kml", text.encode(encoding))
    area = read_area(path)
    assert area.about(area.origin).area == pytest.approx(area_m2, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.shp", "", "GeoJSON, KML, KMZ or GPX"),
        ("a.gpx", gpx(SQUARE[:-1]), "no line that ends where it begins"),
        ("a.kml", kml(SQUARE)[:99], "is damaged"),
        ("a.kmz", "text", "is damaged"),
        ("a.json", "[1, 2]", "is damaged"),
        ("a.json", collection(polygon(SQUARE[:2])), "is damaged"),
        ("a.json", collection(polygon([[4e5, 6e6], [5e5, 6e6], [5e5, 7e6]])), "WGS 84"),
        ("a.json", collection(polygon([[0, 0], *SQUARE])), "spans over 500 km"),
        ("a.json", collection(polygon(ring((0, 0), (0, 50), (0, 100)))), "encloses no area"),
    ],
    ids=range(9),
)
def test_a_faulty_area_is_refused(name, text, cause, tmp_path):
    (path := tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        read_area(path)


def test_an_area_with_its_coordinates_swapped_is_warned_of():
    look = Look(Moment("a", 0), boxes_at([]), fix_of(0, 0, 40, 0, -90), SIZE_HW)
    for corners, warned in (SQUARE, False), ([point[::-1] for point in SQUARE], True):
        assert ("longitude first" in str(Survey(area=SearchArea([[corners]])).add(look))) == warned


def test_contacts_outside_are_set_apart_and_stay_in_every_file(tmp_path):
    (area := tmp_path / "a.kml").write_text(kml(SQUARE))
    write_subtitles(tmp_path / "a.srt", north_at(10), 4)
    # Inside; outside by less than its radius; well outside.
    video = film(tmp_path / "a.mp4", north_at(10), [(30, 10), (20, -3), (10, -20)], 4)
    setup, out = Setup(70, takeoff_m=0), tmp_path / "out"
    surveyed(video, out, setup, search_area=area, max_frames=5)
    stored = surveyed(video, out, setup, resume=True)  # the area is remembered
    easts = [round(PLANE(row["longitude"], row["latitude"])[0]) for row in stored.contacts]
    assert sorted(easts[:2]) == [-3, 10] and easts[2:] == [-20]
    assert [row["set_apart"] for row in stored.contacts] == [
        None,
        None,
        "it is outside the search area",
    ]
    page = (out / "report.html").read_text()
    assert "Possible people: 2, and <a" in page and "<h2>Set apart</h2>" in page
    for name in "contacts.gpx", "contacts.kml", "contacts.csv":
        assert (out / name).read_text().count("swimmer (set apart)") == 1


@pytest.mark.parametrize(
    ("name", "sizes_m", "changes", "apart"),
    [
        ("swimmer", [1.5], {}, False),
        ("swimmer", [14], {}, True),
        ("swimmer", [14], {"fov_is_sure": False}, False),  # the camera may have zoomed
        ("swimmer", [14, 7], {}, False),
        ("swimmer", [7, 14], {}, False),
        ("swimmer", [14], {"instead": (fix_of(0, 0, 40, 0, -90)._replace(zoom=8),)}, False),
        ("boat", [14], {}, False),
        ("boat", [0.06], {}, True),
        ("swimmer", [0.06], {"takeoff_m": None}, False),  # the water may be 30 m lower
    ],
)
def test_a_size_that_nobody_has_is_set_apart(name, sizes_m, changes, apart):
    fix = fix_of(0, 0, 40, 0, -90)._replace(**{"fov_is_sure": True} | changes)
    survey, metre_px = Survey(), 34.28
    for number, size_m in enumerate(sizes_m):
        found = boxes_at((960, 540), size_m * metre_px, name)
        survey.add(Look(Moment("a", number, number / 30), found, fix, SIZE_HW))
    (contact,) = survey.contacts.values()
    assert bool(contact.set_apart) == apart
    assert contact.first.size_m == pytest.approx(sizes_m[0], rel=1e-3)
