"""A survey searches the frames that motion and candidates call for, and says which."""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.simulated_files import write_subtitles, write_video
from benchmarks.simulator import homography
from maritime_detr import InputError
from maritime_detr.cli import main
from maritime_detr.detector import read_card
from maritime_detr.survey import Setup
from tests.flights import MODEL, VIDEO_HW, find_orange, north_at, scene, surveyed
from tests.media.clips import overwrite, places

SETUP, FPS = Setup(fov_deg=70, takeoff_m=0), 30


def flight(folder, pose, seconds, people=lambda _: (), telemetry=True, calm=False):
    """Films at 30 frames a second. `people` gives those who show in each frame."""
    images = (scene(pose(n / FPS), people(n), calm=calm) for n in range(seconds * FPS))
    if telemetry:
        write_subtitles(folder / "a.srt", pose, seconds, FPS)
    return write_video(folder / "a.mp4", images, FPS, g="30")


def searched(stored):
    lines = map(json.loads, (stored.folder / "frames.jsonl").read_text().splitlines())
    return [line["frame"] for line in lines if "frame" in line]


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """Four seconds, in which someone is up from frame 47 for just one."""
    folder = tmp_path_factory.mktemp("slow")
    return flight(folder, north_at(5), 4, lambda n: [(10, 5)] * (47 <= n < 77))


def test_a_slow_picture_is_searched_twice_a_second_and_the_records_say_so(slow, tmp_path):
    stored = surveyed(slow, tmp_path, SETUP)
    frames = searched(stored)
    assert (frames[0], frames[-1], max(np.diff(frames))) == (0, 119, 15) and len(frames) <= 11
    assert [row["sightings"] for row in stored.contacts] == [2] and not stored.notes
    counts = {"frames_searched": len(frames), "frames_passed": 120 - len(frames)}
    coverage = json.loads((tmp_path / "coverage.geojson").read_text())["search"]
    assert coverage.items() >= (counts | {"longest_wait_s": 0.5}).items()
    words = f"{len(frames)} searched, at most 0.5 s apart; the {120 - len(frames)} between"
    assert words in (tmp_path / "report.html").read_text()


def test_an_option_searches_every_frame_and_the_same_water(slow, tmp_path):
    every = surveyed(slow, tmp_path / "a", SETUP, every_frame=True)
    assert searched(every) == [*range(120)] and every.about["search"]["frames_passed"] == 0
    chosen = surveyed(slow, tmp_path / "b", SETUP).about["search"]["searched_m2"]
    assert chosen == pytest.approx(every.about["search"]["searched_m2"], rel=0.06)
    with pytest.raises(InputError, match="another every_frame"):
        surveyed(slow, tmp_path / "a", SETUP, resume=True)


def test_the_command_has_that_option_for_videos_alone(slow, tmp_path, capsys):
    options = ["--out", str(tmp_path), "--every-frame", "--max-frames", "3"]
    assert main(["survey", str(MODEL), "docs/demo.jpg", *options]) == 1
    assert "is for video files" in capsys.readouterr().err
    assert main(["survey", str(MODEL), str(slow), *options]) == 0
    assert json.loads((tmp_path / "survey.json").read_text())["frames"] == 3


@pytest.mark.parametrize(("telemetry", "calm"), [(True, True), (False, False), (False, True)])
def test_fast_water_gets_several_looks_whatever_shows_its_speed(telemetry, calm, tmp_path):
    pose = north_at(12, height=12)  # the water crosses the picture in 0.8 s
    video = flight(tmp_path, pose, 3, telemetry=telemetry, calm=calm)
    matrices = [
        homography(pose(n / FPS), VIDEO_HW)
        for n in searched(surveyed(video, tmp_path / "o", SETUP))
    ]
    water = np.array([(north, 0, 1) for north in np.arange(6, 30, 0.25)]).T
    looks = sum(abs(rows / depth - 180) < 180 for _, rows, depth in np.array(matrices) @ water)
    assert looks.min() >= 4 and len(matrices) < 25


def test_a_limit_counts_the_frames_passed_over_and_a_resumed_survey_leaves_no_gap(slow, tmp_path):
    assert searched(surveyed(slow, tmp_path, SETUP, max_frames=40))[-1] == 39
    stored = surveyed(slow, tmp_path, SETUP, resume=True)
    frames, figures = searched(stored), stored.about["search"]
    assert 0 < min(np.diff(frames)) <= max(np.diff(frames)) <= 15 and len(stored.contacts) == 1
    assert figures["frames_searched"] + figures["frames_passed"] == 120


class Unsure:
    """A model that is sure of people only while the sun, a white square, shines on them."""

    score_thr, looks_locally, scale = 0.5, True, 1.0
    card = replace(read_card(MODEL), imagery=None)

    def __init__(self, in_patches=0.45):
        self.patches, self.in_patches = 0, in_patches

    def __call__(self, image, usual=0.45):
        found = find_orange(image)
        found = replace(
            found, scores=np.full(len(found), 0.6 if image.min(2).max() > 230 else usual)
        )
        return replace(found.above(0.5), faint=found[found.scores < 0.5])

    def around(self, points):
        def look(image):
            self.patches += len(points)
            seen = np.zeros_like(image)  # its other pixels may not be set
            for x, y in points.astype(int).clip(40):
                seen[y - 40 : y + 40, x - 40 : x + 40] = image[y - 40 : y + 40, x - 40 : x + 40]
            return self(seen, self.in_patches)

        return look


def changed(folder, pose, seconds, change, people=lambda _: ()):
    """Films with `change(number, image)` done to each frame."""
    images = (change(n, scene(pose(n / FPS), people(n))) for n in range(seconds * FPS))
    write_subtitles(folder / "a.srt", pose, seconds, FPS)
    return write_video(folder / "a.mp4", images, FPS, g="15")


@pytest.mark.parametrize(("in_patches", "sunny"), [(0.45, [73]), (0.498, range(76, 106))])
def test_a_faint_candidate_is_followed_to_the_frames_that_show_a_person(
    in_patches, sunny, tmp_path
):
    def shine(number, image):
        image[20 + 2 * number : 28 + 2 * number, 388:396] = 255 * (
            number in sunny and number % 15 != 5
        )
        return image

    video = changed(tmp_path, north_at(5.25), 4, shine, lambda _: [(14, 5)])
    stored = surveyed(video, tmp_path / "o", SETUP, model := Unsure(in_patches))
    assert len(stored.contacts) == 1 and stored.contacts[0]["frame"] in sunny
    assert stored.about["search"]["frames_passed"] == 120 - len(searched(stored))
    assert model.patches < 90 and len(searched(stored)) <= 18  # it is left alone once it is found


def test_a_dark_frame_does_not_use_up_a_look_and_its_loss_covers_what_is_not_known(tmp_path):
    def flicker(number, image):
        return image // 16 if number in (35, 50) else image

    video = changed(tmp_path, north_at(5), 3, flicker, lambda n: [(8, 5)] * (22 <= n < 52))
    stored = surveyed(video, tmp_path / "o", SETUP)
    loss = stored.about["losses"][0]
    assert stored.contacts and (loss["start_s"], loss["end_s"]) == pytest.approx((21 / 30, 36 / 30))


def test_sudden_fog_is_noticed_in_a_turn_and_a_coast_is_not_fog(tmp_path):
    def fog(number, image):
        return image if number < 55 else image // 5 + 85

    def coast(number, image):
        image = image // 8 + 70
        image[180 + 7 * number :] = 200
        return image

    turning = changed(tmp_path, lambda t: np.array([5 * t, 0, 40, 15 * t, -90, 0, 70]), 3, fog)
    (loss,) = surveyed(turning, tmp_path / "a", SETUP).about["losses"]
    assert "fog" in loss["cause"] and 1.3 < loss["start_s"] <= 55 / 30
    assert not surveyed(changed(tmp_path, north_at(5), 2, coast), tmp_path / "b", SETUP).notes


def test_the_frames_on_either_side_of_damage_are_searched(tmp_path):
    start, size = places(video := flight(tmp_path, north_at(5), 3))[40]
    overwrite(video, start + size // 2, bytes(size // 3))
    assert {39, 60} <= set(searched(surveyed(video, tmp_path / "o", SETUP)))


def test_many_candidates_cost_a_bounded_number_of_patches(tmp_path):
    crowd = [(north, east) for north in (-6, 0, 6) for east in range(-18, 19, 4)]
    video = flight(tmp_path, north_at(0), 4, lambda _: crowd)
    stored = surveyed(video, tmp_path / "o", SETUP, model := Unsure())
    assert not stored.contacts and 200 < model.patches <= 300


def test_a_new_candidate_is_looked_for_in_the_frames_before_its_search_too(tmp_path):
    def shine(number, image):
        image[20 + 2 * number : 28 + 2 * number, 388:396] = 255 * (number == 41)
        return image

    def people(number):  # the first keeps every frame decoded
        return [(5, -15)] + [(14, 5)] * (number >= 38)

    video = changed(tmp_path, north_at(5.25), 2, shine, people)
    assert 41 in searched(surveyed(video, tmp_path / "o", SETUP, Unsure()))
