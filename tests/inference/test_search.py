"""The search, on painted frames, with an engine that sees exactly what is in each window."""

import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from maritime_detr import InputError
from maritime_detr.core.scale import ScaleRule
from maritime_detr.inference.calibration import calibrate
from maritime_detr.inference.merge import View, merge
from maritime_detr.inference.search import Calibration, Search
from maritime_detr.inference.windows import area, core, cover, tile
from tests.tiny import make_record

TRUSTED = Calibration(0.1, 200, 1.0, 0.1)
quick = settings(max_examples=60)


class Oracle:
    """Reports red blobs as class 0 and blue ones as class 1. Its scout sees their brightness."""

    batch_pixels = 2**19

    def __init__(self, queries=60, longest=10**6):
        self.queries, self.longest, self.pixels = queries, longest, []

    def detect_windows(self, rgb):
        self.pixels.append(rgb.size // 3)
        xyxy = np.zeros((len(rgb), self.queries, 4), np.float32)
        scores = np.zeros((len(rgb), self.queries, 2), np.float32)
        for index, image in enumerate(rgb):
            found = [
                (label, x, y, w, h)
                for label, channel in enumerate((0, 2))
                for x, y, w, h, _ in cv2.connectedComponentsWithStats(
                    (image[..., channel] > 127).astype(np.uint8)
                )[2][1:]
                if max(w, h) <= self.longest
            ]
            for query, (label, x, y, w, h) in enumerate(found[: self.queries]):
                xyxy[index, query] = x, y, x + w, y + h
                scores[index, query] = 0.02
                scores[index, query, label] = 0.9
        return xyxy, scores

    def scout_windows(self, rgb):
        batch, height, width, _ = rgb.shape
        brightest = rgb.reshape(batch, height // 32, 32, width // 32, 96).max(2).max(3)
        return (brightest.astype(np.float32) - 127).clip(0) / 128


def painted(size_hw, boxes, colour=(0, 0, 255)):
    frame = np.zeros((*size_hw, 3), np.uint8)
    for x1, y1, x2, y2 in boxes:
        frame[y1:y2, x1:x2] = colour
    return frame


def corners(found):
    return sorted(found.xyxy.round().astype(int).tolist())


def searcher(mode="full", engine=None, **options):
    return Search(engine or Oracle(), calibration=TRUSTED, mode=mode, **{"window": 256, **options})


@pytest.mark.parametrize("mode", ["full", "sparse"])
@pytest.mark.parametrize(
    "boxes",
    [
        pytest.param([[218, 218, 230, 230]], id="where four cores meet"),
        pytest.param([[250, 250, 262, 262]], id="on a window's corner"),
        pytest.param([[212, 300, 222, 312], [225, 300, 235, 312]], id="3 px apart at a seam"),
        pytest.param([[0, 0, 9, 9], [820, 625, 832, 640]], id="in the frame's corners"),
        pytest.param([[168, 100, 280, 152]], id="longer than the overlap"),
        pytest.param([[100, 200, 700, 320]], id="a boat across three tiles"),
        pytest.param([], id="empty"),
    ],
)
def test_each_object_gets_one_whole_box(boxes, mode):
    assert corners(searcher(mode)(painted((640, 832), boxes))) == boxes


def test_a_boat_too_long_for_the_detector_comes_from_the_coarse_view_and_spares_its_crew():
    boat, crew = [200, 200, 600, 400], [300, 280, 312, 292]
    frame = painted((640, 832), [boat], (255, 0, 0))
    frame[280:292, 300:312, 2] = 255
    found = searcher(engine=Oracle(longest=120))(frame)
    assert dict(zip(found.labels.tolist(), found.xyxy.tolist(), strict=True)) == {0: crew, 1: boat}


@quick
@given(st.integers(20, 900), st.integers(20, 900), st.sampled_from([96, 160, 256]), st.integers(0))
def test_any_objects_in_any_frame_are_found_once(height, width, window, seed):
    rng, taken, boxes = np.random.default_rng(seed), np.zeros((height, width), bool), []
    for _ in range(25):
        size = np.minimum(rng.integers(4, rng.choice([16, 60, 110]), 2), (width, height))
        x, y = rng.integers(0, (width, height) - size + 1).tolist()
        box = [x, y, x + int(size[0]), y + int(size[1])]
        if not taken[max(0, y - 8) : box[3] + 8, max(0, x - 8) : box[2] + 8].any():
            taken[y : box[3], x : box[2]] = True
            boxes.append(box)
    for mode in "full", "sparse":
        found = searcher(mode, window=window, patch=96)(painted((height, width), boxes))
        assert len(found) == len(boxes)
        errors = np.abs(found.xyxy[:, None] - boxes).max(2).min(0)
        small = np.diff(np.reshape(boxes, (-1, 2, 2)), axis=1).max((1, 2)) < 56
        assert errors[small].max(initial=0) < 0.01 and errors.max() <= 6


@quick
@given(st.integers(1, 70), st.integers(1, 70), st.integers(3, 32), st.floats(0, 1), st.integers(0))
def test_cores_cover_every_block_and_every_alarm(height, width, most, density, seed):
    def covered(windows):
        assert (windows >= 0).all() and (windows[:, 2:] <= (width, height)).all()
        mask = np.zeros((height, width), bool)
        for window in windows:
            mask[core(window, mask.shape)] = True
        return mask

    tiles = tile((height, width), most)
    assert covered(tiles).all() and (tiles[:, 2:] - tiles[:, :2]).max() <= most
    alarms = density**4 - np.random.default_rng(seed).random((height, width))
    for weak in 0, 2:
        windows = cover(alarms, tiles, 5, weak)
        assert covered(windows)[alarms > 0].all() and area(windows) <= area(tiles)


def test_a_distilled_scout_holds_at_any_scale_and_gives_weak_alarms_small_patches():
    frame = painted((1080, 1920), [[900, 500, 910, 510]])
    frame[100:110, 100:110, 2] = 160
    search = searcher(None, window=2048, distilled=True)
    assert search.windows(frame).tolist() == [[26, 13, 31, 18], [2, 2, 5, 5]]
    assert corners(search(frame)) == [[100, 100, 110, 110], [900, 500, 910, 510]]
    assert sum(search.engine.pixels) < 4 * 160**2  # so the coarse views were scouted too
    assert replace(search, scale=2).is_sparse
    assert not replace(search, scale=2, distilled=False).is_sparse


@pytest.mark.parametrize("scale", [0.3, 0.523, 1, 1.4])
def test_a_look_around_points_sees_there_what_a_whole_search_does(scale):
    boxes = [[0, 0, 30, 30], [900, 500, 940, 530], [1880, 1050, 1920, 1080]]
    frame, search = painted((1080, 1920), [*boxes, [400, 800, 440, 830]]), searcher(scale=scale)
    near = search.around(frame, np.array([[-20, 5], [910, 520], [1950, 1070]]))
    assert sum(search.engine.pixels) == 3 * 160**2
    sparse = searcher("sparse", scale=scale)
    assert corners(sparse.around(frame, np.array([[910, 520], [300, 200]]))) == corners(near)[1:2]
    assert sum(sparse.engine.pixels) == 160**2  # the scout saw nothing at the second
    assert corners(near) == [box for box in corners(search(frame)) if not 390 < box[0] < 410]


def test_empty_water_costs_little_and_a_busy_scene_gets_the_full_search():
    search, frame = searcher("sparse", window=1024), painted((1080, 1920), [[900, 500, 910, 510]])
    assert area(search.windows(frame)) == 25
    frame[::20, ::20] = 255
    assert np.array_equal(search.windows(frame), search.tiles(frame))


def test_a_scout_that_has_diverged_hides_nothing():
    engine = Oracle()
    engine.scout_windows = lambda rgb: Oracle().scout_windows(rgb) * np.nan
    boxes = [[300, 300, 310, 310]]
    assert corners(searcher("sparse", engine)(painted((640, 832), boxes))) == boxes


def test_boxes_come_back_in_the_frames_pixels():
    boxes = [[400, 600, 440, 660]]
    for search in searcher(rule=ScaleRule(0.5)), searcher(scale=0.25), searcher(scale=2):
        assert corners(search(painted((1000, 1600), boxes))) == boxes


def test_an_operator_gets_one_class_and_a_benchmark_all():
    frame = painted((640, 832), [[218, 218, 230, 230]])
    assert searcher()(frame).labels.tolist() == [0]
    assert searcher(multi_label=True)(frame).labels.tolist() == [0, 1]


def test_two_views_that_disagree_on_the_class_give_one_object_and_overlapping_neighbours_two():
    left, right = np.array([-np.inf, -np.inf, 256, np.inf]), np.array([192, -np.inf, *[np.inf] * 2])
    pair = np.array([[216.0, 0, 230, 20], [219, 0, 233, 20]])  # an IoU of 0.65
    views = [
        View(left, 1, pair, np.array([[0.9, 0.1], [0.8, 0.1]])),
        View(right, 1, pair + 0.5, np.array([[0.2, 0.7], [0.7, 0.1]])),
    ]
    xyxy, scores = merge(views, 120)
    assert xyxy.tolist() == pair.tolist() and scores.tolist() == [[0.9, 0.7], [0.8, 0.1]]


def test_a_window_that_runs_out_of_queries_is_reported():
    frame = painted((640, 832), [[x, 50, x + 6, 56] for x in range(10, 130, 10)])
    assert searcher(engine=Oracle(queries=12))(frame).saturated
    assert not searcher()(frame).saturated


@pytest.mark.parametrize("count", [6, 22])
def test_a_crowd_that_outnumbers_a_windows_queries_is_searched_again(count):
    engine = Oracle()
    engine.detect_windows = lambda rgb: Oracle(min(300, rgb[0].size // 3072)).detect_windows(rgb)
    step = 15 if count < 10 else 44
    starts = range(40, 40 + count * step, step)
    boxes = [[x, y, x + 6, y + 6] for x in starts for y in starts]
    found = searcher("sparse", engine, window=1024)(painted((1024, 1024), boxes))
    assert corners(found) == boxes and not found.saturated


@pytest.mark.parametrize("step", [12, 20, 30])
def test_a_thousand_swimmers_are_all_found_however_few_queries_their_water_gets(step):
    engine = Oracle()  # with the nano model's queries: one for each block, and at most 300
    engine.detect_windows = lambda rgb: Oracle(min(300, rgb[0].size // 3072)).detect_windows(rgb)
    corner = [(20 + step * (i % 40), 30 + step * (i // 40)) for i in range(1000)]
    boxes = sorted([x, y, x + 6, y + 6] for x, y in corner)
    found = searcher(engine=engine, window=2048)(painted((800, 1300), boxes))
    assert corners(found) == boxes and not found.saturated and (found.scores > 0.89).all()


@pytest.mark.parametrize(("score", "told"), [(0.2, False), (0.3, True)])
def test_rough_water_and_a_model_that_sees_crowds_everywhere_cost_no_second_search(score, told):
    def detect_windows(rgb):  # the faint scores are on the rough water alone
        xyxy, scores = oracle.detect_windows(rgb)
        return xyxy, np.full_like(scores, score if told or rgb.std() else 0)

    oracle, engine = Oracle(300), Oracle()
    engine.detect_windows = detect_windows
    starts = range(20, 1000, 40)
    frame = painted((1024, 1024), [[x, y, x + 6, y + 6] for x in starts for y in starts])
    assert searcher(engine=engine, window=2048)(frame).saturated == told
    assert sum(oracle.pixels) < 1.5 * 1024**2


@pytest.mark.parametrize(
    ("faint", "kept", "score_thr", "told"),
    [(0.05, 0.15, 0, False), (0.5, 0.15, 0, True), (0.7, 0.2, 0, True), (0.5, 0.5, 0.6, True)],
)
def test_a_crowd_whose_scores_fall_under_the_threshold_is_reported(faint, kept, score_thr, told):
    def detect_windows(rgb):
        xyxy, scores = Oracle(300).detect_windows(rgb)
        return xyxy, scores * np.where(np.random.rand(*scores.shape[:2], 1) < faint, kept, 1)

    engine, starts = Oracle(), range(40, 1000, 44)
    engine.detect_windows = detect_windows
    frame = painted((1024, 1024), [[x, y, x + 6, y + 6] for x in starts for y in starts])
    assert searcher(engine=engine, score_thr=score_thr)(frame).saturated == told


def test_a_swimmer_under_the_corner_of_a_boats_box_stays_a_swimmer():
    swimmer, boat = [428, 428, 460, 460], [425, 425, 800, 700]
    views = [
        View(np.array([320, 320, 480, 480.0]), 1, np.array([swimmer]), np.array([[0.7, 0]])),
        View(np.array([-np.inf] * 2 + [np.inf] * 2), 4, np.array([boat]), np.array([[0, 0.9]])),
    ]
    assert merge(views, 120)[0].tolist() == [swimmer, boat]


def test_a_swimmer_that_another_window_takes_for_a_buoy_keeps_its_score_as_a_swimmer():
    left, right = np.array([-np.inf, -np.inf, 256, np.inf]), np.array([192, -np.inf, *[np.inf] * 2])
    box = np.array([[220.0, 0, 230, 9]])
    views = [View(left, 1, box, np.array([[0.4, 0.1]])), View(right, 1, box, np.array([[0, 0.8]]))]
    assert merge(views, 120)[1].tolist() == [[0.4, 0.8]]


def test_what_only_one_of_two_windows_saw_is_kept():
    left, right = np.array([-np.inf, -np.inf, 256, np.inf]), np.array([192, -np.inf, *[np.inf] * 2])
    seen, missed = (
        (np.array([[230.0, 0, 240, 9]]), np.ones((1, 1))),
        (np.zeros((0, 4)), np.ones((0, 1))),
    )
    assert len(merge([View(left, 1, *seen), View(right, 1, *missed)], 120)[0]) == 1


def test_memory_beside_a_100_megapixel_frame_is_bounded():
    boxes = [[x, x // 2, x + 12, x // 2 + 12] for x in range(100, 12000, 1000)]
    frame, engine = painted((8000, 12500), boxes), Oracle()
    tracemalloc.start()
    found = searcher("sparse", engine, window=512)(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert corners(found) == boxes
    assert peak < frame.nbytes / 3 and max(engine.pixels) <= engine.batch_pixels


@pytest.mark.parametrize(
    ("calibration", "sparse"),
    [
        (TRUSTED, True),
        (Calibration(), False),
        (TRUSTED._replace(kept=0.989), False),
        (TRUSTED._replace(objects=99), False),
        (TRUSTED._replace(searched=0.95), False),
    ],
)
def test_sparse_is_the_default_only_where_it_was_shown_to_be_safe(calibration, sparse):
    search = Search(Oracle(), calibration=calibration)
    assert search.is_sparse is sparse
    assert not replace(search, scale=0.5).is_sparse


def test_calibration_goes_by_the_faintest_object_and_catches_a_blind_scout(tmp_path):
    boxes = [[x, y, x + 10, y + 10] for x in (40, 60, 80) for y in (40, 60)]
    frame = painted((640, 832), boxes)
    frame[500:510, 700:710, 2] = 127 + 32
    cv2.imwrite(str(tmp_path / "a.png"), frame)
    rows = [[x, y, 10, 10, 0, 0, 100] for x, y, *_ in [*boxes, (700, 500)]]
    records = [make_record(0, tmp_path / "a.png", (640, 832), rows)] * 15
    result = calibrate(Search(Oracle()), records)
    assert result == pytest.approx((0.25 * 106 / 500, 105, 1.0, 50 / (20 * 26)))
    assert result.objection is None

    blind = Oracle()
    blind.scout_windows = lambda rgb: Oracle().scout_windows(rgb).round()
    assert calibrate(Search(blind), records).objection

    # Only the first half has the faint object, so the second half's threshold loses it.
    frame[500:510, 700:710, 2] = 127 + 8
    cv2.imwrite(str(tmp_path / "a.png"), frame)
    clear = make_record(0, tmp_path / "a.png", (640, 832), rows[:-1])
    uneven = calibrate(Search(Oracle()), records[:8] + [clear] * 10)
    assert uneven.threshold < 8 / 128 and uneven[1:3] == (116, 108 / 116)
    assert "less than 99%" in uneven.objection


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mode": "sparse"}, "not calibrated"),
        ({"mode": "quick"}, "full or sparse"),
        ({"window": 100}, "multiple of 32"),
        ({"scale": 50}, "from 0.05 to 4"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        Search(Oracle(), **options)
