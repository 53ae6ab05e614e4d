"""A survey's files, in independent readers."""

import json
import struct
from datetime import UTC, datetime
from pathlib import Path

import gpxpy
import numpy as np
import pykml
import pytest
import shapely
from lxml import etree
from PIL import Image
from pyogrio import list_layers
from pyogrio.raw import read

from benchmarks.browser import chromium
from benchmarks.simulated_files import write_subtitles
from benchmarks.simulator import PLANE
from maritime_detr import InputError
from maritime_detr.survey import Flight, Setup, read_survey, run
from maritime_detr.survey.outputs import render
from tests.flights import boxes_at, film, fix_of, north_at, surveyed, table, write_photo

LABEL = '=1+1 <b id="injected">swimmer</b> & co'
NAME = "=cmd<img id=injected src=x>\x01"
SETUP = Setup(takeoff_m=0)


def survey_photos(folder, photos, name=None, **options):
    """Surveys photos of (second, detections, fix)."""
    (name or folder).mkdir(exist_ok=True)
    for number, (second, _, fix) in enumerate(photos):
        path, image = (name or folder) / f"{number}.jpg", np.full((108, 192, 3), 90, np.uint8)
        if fix:
            write_photo(path, fix, f"2027:01:02 10:{second // 60:02}:{second % 60:02}", image)
        else:
            Image.fromarray(image).save(path)
    found = iter([each for _, each, _ in photos])
    return surveyed(name or folder, folder / "out", SETUP, lambda _: next(found), **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A boat; a person, who may be seen again; one with the aircraft's position; one with none."""
    root, fix = tmp_path_factory.mktemp("survey"), fix_of(0, 0, 40, 0, -90)
    photos = [(0, boxes_at((20, 20), 4, "boat", 0.99), fix)]
    photos += [(10 + n, boxes_at((96, 54), 4, LABEL, 0.95), fix) for n in range(3)]
    photos += [(52, boxes_at((96, 54), 4, LABEL, 0.3), fix_of(0, 20, 40, 0, -90))]
    photos += [(70, boxes_at((9, 9), 4, score=0.9), fix_of(50, 0, 40, None, -90))]
    photos += [(0, boxes_at((9, 9), 4, score=0.3), None)]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        (name := root.relative_to(root) / NAME).mkdir()
        (name / "cut.jpg").write_bytes(b"no photo")
        return survey_photos(root, photos, name).folder


@pytest.mark.parametrize("suffix", ["geojson", "gpx", "kml"])
def test_gdal_reads_the_map_files(suffix, folder):
    layer = "waypoints" if suffix == "gpx" else 0
    about, _, points, columns = read(folder / f"contacts.{suffix}", layer=layer)
    names = columns[[field.lower() for field in about["fields"]].index("name")].tolist()
    assert names[:3] == [
        f"#2 {LABEL}",
        f"#3 {LABEL} (possibly #2)",
        "#4 swimmer (AIRCRAFT position)",
    ]
    assert struct.unpack("<dd", points[0][5:21]) == pytest.approx((-71.7, -33.9), abs=1e-7)
    assert len(points) == (5 if suffix == "geojson" else 4)


@pytest.fixture(scope="module")
def zoned(tmp_path_factory):
    """A flight with a known zone, over a person in the search area and one outside it."""
    root = tmp_path_factory.mktemp("zoned")
    corners = [PLANE(*each, inverse=True) for each in [(0, 0), (90, 0), (0, 90)]]
    (area := root / "a.json").write_text(shapely.to_geojson(shapely.Polygon(corners)))
    write_subtitles(root / "a.srt", north_at(10), 4)
    video = film(root / "a.mp4", north_at(10), [(30, 10), (10, -20)], 4)
    return surveyed(
        Flight(video, timezone="+02:00"), root / "o", Setup(70, takeoff_m=0), search_area=area
    )


def test_kml_is_valid_by_its_schema(folder, zoned):
    schemas = Path(pykml.__file__).parent / "schemas"

    class Beside(etree.Resolver):
        def resolve(self, url, _, context):
            return self.resolve_filename(str(schemas / url.rpartition("/")[2]), context)

    (parser := etree.XMLParser(no_network=True)).resolvers.add(Beside())
    schema = etree.XMLSchema(etree.parse(schemas / "ogckml22.xsd", parser))
    for each in folder, zoned.folder:
        schema.assertValid(etree.parse(each / "contacts.kml"))


def test_kml_has_times_circles_and_the_track(zoned):
    path, row = zoned.folder / "contacts.kml", zoned.contacts[0]
    assert list_layers(path)[:, 0].tolist() == ["Contacts", "Set apart", "Error circles", "Track"]
    circle, track = (
        shapely.transform(shapely.from_wkb(read(path, layer=name)[2][0]), PLANE, interleaved=False)
        for name in ("Error circles", "Track")
    )
    assert circle.exterior.distance(shapely.Point(10, 30)) == pytest.approx(row["error_m"], abs=0.3)
    assert track.bounds == pytest.approx((0, 0, 0, 36), abs=2.5)
    assert etree.parse(path).findtext(".//{*}when") == row["position_time"]


def test_gpx_has_times_in_utc_symbols_circles_and_the_track(folder, zoned):
    gpx = gpxpy.parse((zoned.folder / "contacts.gpx").read_text())
    assert [point.symbol for point in gpx.waypoints] == ["Man Overboard", "Flag, Blue"]
    person, row = gpx.waypoints[0], zoned.contacts[0]
    assert person.time == datetime.fromisoformat(row["position_time"]) and person.time.hour == 8
    track, circle, _ = (each.segments[0].points for each in gpx.tracks)
    assert track[0].time == datetime(2027, 1, 2, 8, tzinfo=UTC) and len(track) > 5
    assert [person.distance_2d(each) for each in circle] == pytest.approx(
        [row["error_m"]] * 25, rel=0.02
    )
    # The schema fixes the order.
    tags = [
        etree.QName(each).localname
        for each in etree.parse(zoned.folder / "contacts.gpx").find("{*}wpt")
    ]
    assert tags == ["time", "name", "desc", "sym", "type"]
    assert "<time>" not in (folder / "contacts.gpx").read_text()  # its clocks have no zone


def test_the_tables_hide_nothing_and_hold_no_formula(folder):
    rows = table(folder / "contacts.csv")
    assert [row["position"] for row in rows] == ["object", "object", "aircraft", "none", "object"]
    assert "no heading; give --heading" in rows[2]["reason"] and rows[2]["error_m"] == ""
    assert rows[0]["label"] == f"'{LABEL}" and float(rows[0]["latitude"]) == -33.9
    assert [row["source"][:2] for row in table(folder / "sightings.csv")] == ["'="] * 7


def test_a_contact_says_how_long_it_was_seen_and_what_it_may_be(folder):
    first, second = read_survey(folder).contacts[:2]
    assert (first["sightings"], first["seen_s"], first["last_seen"]) == (
        3,
        2,
        "2027-01-02T10:00:12",
    )
    assert (first["group"], first["possibly_same_as"], first["drift_m_s"]) == (2, [3], None)
    assert [second[n] for n in ("group", "possibly_same_as", "drift_m_s", "drift_deg")] == [
        2,
        [2],
        0.5,
        90,
    ]


def test_nothing_is_called_confirmed(folder):
    assert not any(b"confirmed" in path.read_bytes() for path in folder.iterdir())


def test_the_report_in_a_browser(folder):
    with chromium() as browser:
        page, asked = browser.new_context(offline=True).new_page(), []
        page.on("request", lambda request: asked.append(request.url[:5]))
        page.goto((folder / "report.html").as_uri())
        assert page.inner_text("h1") == "Possible people: 3 to 4"
        titles = page.locator("h3").all_text_contents()
        assert titles == [f"#2 {LABEL}", f"#3 {LABEL}", "#4 swimmer", "#5 swimmer", "#1 boat"]
        assert "33°54.000'S 071°42.000'W" in page.text_content("#contact-2")
        assert "seen 3 times in 2 s" in page.text_content("#contact-2")
        assert "20 m away after 40 s, a drift of 1.0 kn towards 090°" in page.text_content(".group")
        assert "The aircraft's position" in page.text_content("#contact-4")
        assert "cut.jpg was not searched" in page.text_content(".lost")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [128] * 5
        assert page.locator("svg a").count() == 4 and not page.locator("#injected").count()
        assert set(asked) <= {"file:", "data:"}


def test_gpx_has_no_longitude_of_180(tmp_path):
    fix = fix_of(0, 0, 40, 0, -90)._replace(longitude=179.99999999)
    survey_photos(tmp_path, [(0, boxes_at((96, 54)), fix)])
    assert 'lon="-180.0000000"' in (tmp_path / "out/contacts.gpx").read_text()


def test_the_user_may_say_which_classes_are_people(tmp_path):
    photos = [(n, boxes_at((9, 9), name=name), None) for n, name in enumerate(["swimmer", "kopf"])]
    stored = survey_photos(tmp_path, photos, people=["kopf"])
    assert [(row["label"], row["person"]) for row in stored.contacts] == [
        ("kopf", True),
        ("swimmer", False),
    ]


def test_the_best_of_too_many_detections_are_kept_and_that_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "_MOST_DETECTIONS", 2)
    found = boxes_at([(20, 20), (60, 20), (100, 20)])
    found.scores[:] = 0.3, 0.9, 0.6
    stored = survey_photos(tmp_path, [(0, found, None)])
    assert [row["confidence"] for row in stored.contacts] == [0.9, 0.6]
    assert "most confident" in (tmp_path / "out/frames.jsonl").read_text()  # so a resume keeps it
    assert "only the 2 most confident" in (tmp_path / "out/report.html").read_text()


def test_a_report_of_too_many_contacts_says_where_the_rest_are(tmp_path, monkeypatch):
    monkeypatch.setattr(render, "_MOST_CARDS", 2)
    survey_photos(
        tmp_path, [(0, boxes_at([(20, 20), (60, 20), (100, 20)]), fix_of(0, 0, 50, 0, -90))]
    )
    page = (tmp_path / "out/report.html").read_text()
    assert page.count("<article") == 2 and "first 2 of 3" in page and "people: 3<" in page
    assert (tmp_path / "out/contacts.gpx").read_text().count("<wpt") == 3


def test_a_newer_format_asks_for_an_upgrade(folder, tmp_path):
    data = json.loads((folder / "contacts.geojson").read_text())
    (tmp_path / "contacts.geojson").write_text(json.dumps(data | {"format_version": 3}))
    with pytest.raises(InputError, match="survey format 3; upgrade"):
        read_survey(tmp_path)
