"""The chance of detection that a survey states, against figures worked out by hand."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from pyogrio.raw import read
from scipy.ndimage import gaussian_filter
from scipy.stats import binomtest, norm
from shapely.geometry import shape

from benchmarks.honest_coverage import fly, stated_at
from benchmarks.pasted_flights import open_water, swimmers
from benchmarks.scenes import labelled
from benchmarks.simulated_files import write_subtitles
from benchmarks.simulator import PLANE
from maritime_detr import Detector
from maritime_detr.detector import read_card
from maritime_detr.inference.card import ModelCard, SizeRecall
from maritime_detr.labels.sources import read_sources
from maritime_detr.survey import Setup
from maritime_detr.survey.algorithm import Survey
from maritime_detr.survey.consistency import Episode
from maritime_detr.survey.coverage.bands import bands_of
from maritime_detr.survey.coverage.grid import CELL_M, TILE
from maritime_detr.survey.coverage.recall import curve_of, is_measured, unmeasured
from maritime_detr.survey.coverage.search_record import Mapper
from maritime_detr.survey.fix import Doubt
from maritime_detr.survey.look import Look, Moment
from maritime_detr.survey.outputs.shapes import coverage_geojson
from tests.flights import SIZE_HW, boxes_at, film, find_orange, fix_of, north_at, surveyed
from tests.tiny import run

SEA = curve_of(read_card("sea"), 0.74, read_card("sea").score_thr, sparse=False)
CARD = ModelCard("m", ("swimmer",), ("swimmer",), size_hw=(360, 640), frames=100)
CARD = replace(CARD, recall=(SizeRecall(0, None, 0, 50), SizeRecall(4, 64, 950, 1000)))
NOBODY = boxes_at([])


def flat(recall):
    return (4.0, recall), (1e4, 0.0)


def searched(frames, recall=SEA, searched=lambda time_s: True):
    """Returns the survey of (seconds, fix)."""
    survey = Survey()
    for number, (time_s, fix) in enumerate(frames):
        look = Look(Moment("a", number, time_s, reel=1), NOBODY, fix, SIZE_HW, recall=recall)
        survey.add(look._replace(searched=searched(time_s)))
    return survey


def record_of(survey):
    return Mapper(survey.views, survey.doubt, survey.area).record()


def stated(survey, places, folder):
    record, path = record_of(survey), folder / "coverage.geojson"
    path.write_text(coverage_geojson(record, record.figures(), []))
    return np.nan_to_num(stated_at(path, np.array(places, float)), nan=-1).tolist()


def leg(start_s=0, height=40, pitch=-90, fps=2, **changes):
    """200 m to the north. Straight down from 40 m, the view is 56 m wide."""
    times = np.arange(0, 20, 1 / fps)
    return [(start_s + t, fix_of(10 * t, 0, height, 0, pitch)._replace(**changes)) for t in times]


def test_a_cards_counts_are_pooled_and_taken_at_their_lower_bound():
    sizes = (SizeRecall(0, 8, 1, 20), SizeRecall(8, 16, 3, 4), SizeRecall(16, 32, 27, 36))
    card = replace(CARD, recall=(*sizes, SizeRecall(32, 64, 2, 2)))
    one_sigma = 2 * norm.cdf(1) - 1
    low = [binomtest(*each).proportion_ci(one_sigma, "wilson").low for each in [(1, 20), (32, 42)]]
    expected = [(8, low[0]), (16, low[1]), (512, 0)]
    assert np.allclose(curve_of(card, 0.5, card.score_thr, False), expected, atol=1e-3)
    assert curve_of(card, 0.5, card.score_thr + 0.01, False) == unmeasured(0.5)


def test_a_recall_that_was_counted_on_another_model_gives_no_chance():
    assert not is_measured(curve_of(replace(CARD, frames=0), 1, CARD.score_thr, False))


def test_a_recall_from_streets_gives_no_chance_until_it_is_measured_on_water(scenes, tmp_path):
    def has_a_chance(model):
        card = read_card(model)
        return is_measured(curve_of(card, 1, card.score_thr, False))

    assert not has_a_chance("thermal")
    model, out = "thermal", tmp_path / "ours.pth"
    for name, expected in ("drills", True), ("hit_uav", False):
        picture = read_sources(scenes, "val").images[0].path
        for part in "images", "labels":
            (tmp_path / name / part / "val").mkdir(parents=True)
        shutil.copy(picture, tmp_path / name / "images/val")
        (tmp_path / name / f"labels/val/{Path(picture).stem}.txt").write_text("0 0.5 0.5 0.1 0.1")
        (tmp_path / name / "data.yaml").write_text("val: images/val\nnames: [Person]")
        data = "--data-root", tmp_path / name, "--split", "val"
        assert run("calibrate", model, *data, "--out", out) == 0
        assert has_a_chance(model := out) == expected


def test_frames_of_one_pass_count_once_and_only_two_passes_count(tmp_path):
    hover = [(t, fix_of(100, 0, 40, 0, -90)) for t in range(200)]
    passes = [[frame for n in range(count) for frame in leg(100 * n)] for count in (2, 9)]
    flights = [leg(fps=0.5), leg(fps=30), hover, *passes]
    chances = [stated(searched(each, flat(0.55)), [(100, 0)], tmp_path)[0] for each in flights]
    # 0.6 x 0.55 is 0.33, and 0.6 x (0.55 + 0.45 x 0.55 / 2) is 0.404.
    assert chances == [0.3, 0.3, 0.3, 0.4, 0.4]


def test_the_figures_of_a_straight_leg(tmp_path):
    survey = searched(leg(), flat(0.9))
    assert stated(survey, [(100, 25), (100, -25), (100, 30), (-20, 0)], tmp_path) == [
        0.5,
        0.5,
        -1,
        -1,
    ]
    figures, width_m = record_of(survey).figures(), 0.98 * 80 * np.tan(np.radians(35))
    assert figures["sweep_width_m"] == pytest.approx(0.6 * 0.9 * width_m, rel=0.04)
    assert figures["searched_m2"] == pytest.approx(width_m * (195 + 30.4), rel=0.05)
    assert figures["mean_probability"] == 0.5 and figures["track_m"] == pytest.approx(195, abs=5)


def test_far_water_in_a_shallow_view_is_not_searched(tmp_path):
    looking = [(t, fix_of(0, 0, 100, 0, -25)) for t in range(3)]
    for recall in SEA, unmeasured():
        assert stated(searched(looking, recall), [(300, 0), (900, 0)], tmp_path) == [-1, -1]
    assert stated(searched(looking), [(210, 0)], tmp_path) == [-1]
    lower = searched([(t, fix_of(0, 0, 25, 0, -25)) for t in range(3)])
    near, middle, far = stated(lower, [(30, 0), (80, 0), (250, 0)], tmp_path)
    assert near > middle > 0 > far


def test_all_of_a_long_track_with_a_narrow_lens_is_drawn(tmp_path):
    way = np.array([0.6, 0.8])
    frames = [(t, fix_of(*15 * t * way, 60, 53.13, -90, fov=40)) for t in range(1800)]
    along = np.linspace(0, 26_980, 3000)[:, None] * way
    beside = np.resize([-18, 0, 18], 3000)[:, None] * [0.8, -0.6]
    assert min(stated(searched(frames), along + beside, tmp_path)) >= 0.4


@pytest.mark.parametrize(
    "change",
    [
        {"problem": "the telemetry is stale"},
        {"doubt": Doubt(gps_m=40)},
        {"instead": (fix_of(300, 0, 40, 0, -90),)},
    ],
)
def test_frames_whose_place_is_in_doubt_count_for_nothing(change, tmp_path):
    frames = [*leg()[:10], *leg(**change)[10:30], *leg()[30:]]
    assert np.sign(stated(searched(frames), [(20, 0), (100, 0), (180, 0)], tmp_path)).tolist() == [
        1,
        -1,
        1,
    ]


def test_a_doubt_that_comes_later_takes_water_back():
    survey = searched(leg())
    mapper = Mapper(survey.views, survey.doubt, None)
    before = mapper.record().figures()["searched_m2"]
    survey._widen([Episode(0, 20, Doubt(gps_m=60))], 40)
    assert mapper.record().figures()["searched_m2"] == pytest.approx(before * 125 / 225, rel=0.05)


def test_an_unknown_takeoff_height_lowers_the_chance(tmp_path):
    chances = [
        stated(searched(leg(**c)), [(100, 0)], tmp_path)
        for c in ({"height": 70}, {"takeoff_m": None}, {})
    ]
    assert chances[0] == chances[1] < chances[2]


@pytest.mark.parametrize("seed", range(3))
def test_the_outlines_hold_the_squares_of_their_band_across_tiles(seed):
    field = gaussian_filter(np.random.default_rng(seed).standard_normal((3 * TILE, 3 * TILE)), 9)
    chances = (0.25 + 0.12 * field / field.std()).clip(0, 0.59)
    tiles = chances.reshape(3, TILE, 3, TILE).swapaxes(1, 2)
    parts = [((r - 1, c - 1), tiles[r, c], False) for r, c in np.ndindex(3, 3)]
    bands, drawn = bands_of(SimpleNamespace(chances=lambda: parts)), np.zeros(chances.shape)
    north, east = CELL_M * (np.indices(chances.shape) - TILE + 0.5)
    for chance, area in bands.items():
        drawn += chance * shapely.intersects_xy(area, east, north)
    assert np.isclose(drawn, np.floor(10 * chances) / 10).mean() > 0.95


def test_areas_across_the_date_line_are_cut_there():
    frames = [(t, fix._replace(longitude=179.9999)) for t, fix in leg()]
    record = record_of(searched(frames))
    area = shape(json.loads(coverage_geojson(record, {}, []))["features"][0]["geometry"])
    assert area.is_valid and area.area < 1e-5 and area.bounds[::2] == (-180, 180)


def carded(image):
    return find_orange(image)


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """A leg of 200 m along the western half of a search area of 200 m by 100 m."""
    folder, carded.card = tmp_path_factory.mktemp("empty"), CARD
    corners = [PLANE(*each, inverse=True) for each in [(-25, 0), (75, 0), (75, 200), (-25, 200)]]
    (area := folder / "area.geojson").write_text(shapely.to_geojson(shapely.Polygon(corners)))
    write_subtitles(folder / "a.srt", north_at(10), 20)
    video = film(folder / "a.mp4", north_at(10), [], 20, fps=2)
    return surveyed(video, folder / "out", Setup(70, takeoff_m=0), carded, search_area=area)


def test_gdal_reads_the_areas_the_gap_and_the_track(empty):
    about, _, shapes, columns = read(empty.folder / "coverage.geojson")
    rows = dict(zip(about["fields"], columns, strict=True))
    assert rows["kind"].tolist() == ["searched", "gap", "search_area", "track"]
    assert (
        rows["detection_probability"][0] == 0.5 and shapely.is_valid(shapely.from_wkb(shapes)).all()
    )
    assert rows["area_m2"][1:3] == pytest.approx([200 * 47.5, 200 * 100], rel=0.03)
    west, south, east, north = shapely.from_wkb(shapes[1]).bounds
    assert [*PLANE(west, south), *PLANE(east, north)] == pytest.approx([27.5, 0, 75, 200], abs=1.5)


def test_the_report_of_an_empty_search_can_be_filed(empty):
    page, figures = (empty.folder / "report.html").read_text(), empty.about["search"]
    assert figures["mean_probability"] == pytest.approx(0.5 * 0.525, abs=0.01)
    for words in (
        "Possible people: none found",
        "2027-01-02 10:00:00 to 2027-01-02 10:00:19",
        "From 33°54.009&#39;S 071°42.018&#39;W",
        "2.00 ha, of which 0.9",
        f"<dd>{figures['sweep_width_m']:.0f} m</dd>",
        "<b>26%</b>",
        'class="gaps"',
    ):
        assert words in page


def test_a_model_without_a_measured_recall_states_no_chance(tmp_path):
    write_subtitles(tmp_path / "a.srt", north_at(10), 2)
    stored = surveyed(
        film(tmp_path / "a.mp4", north_at(10), [], 2), tmp_path / "o", Setup(70, takeoff_m=0)
    )
    area = json.loads((stored.folder / "coverage.geojson").read_text())["features"][0]["properties"]
    assert (area["detection_probability"], area["measured"]) == (0, False)
    assert stored.about["search"]["mean_probability"] is None
    assert "has no recall that was measured" in (stored.folder / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("view", [(30, -90), (40, -45)])
def test_the_real_model_finds_no_fewer_than_is_stated(view, real, tmp_path):
    water, cuts = open_water(real("afo"), "green"), swimmers(labelled(real("afo"), ["test"]))
    chances, found = np.transpose(fly(Detector("sea"), water, cuts, view, 7, tmp_path / "a"))
    assert (chances > 0).sum() > 30 and found[chances > 0].mean() > chances[
        chances > 0
    ].mean() - 0.1
