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
    """A model that is sure of a person only while a second one shows, at the picture's top."""

    score_thr, looks_locally, scale = 0.5, True, 1.0
    card = replace(read_card(MODEL), imagery=None)

    def __init__(self):
        self.patches = 0

    def __call__(self, image):
        found = find_orange(image)
        sure = (found.xyxy[:, 1] < 40).any()
        found = found[found.xyxy[:, 1] >= 40]
        found = replace(found, scores=np.full(len(found), 0.6 if sure else 0.45))
        return replace(found.above(0.5), faint=found[found.scores < 0.5])

    def around(self, points):
        def look(image):
            self.patches += len(points)
            found = self(image)
            near = abs(found.xyxy[:, None, :2] - points).max(2, initial=0) < 20
            return found[near.any(1)]

        return look


def test_a_faint_candidate_is_followed_to_the_one_frame_that_shows_a_person(tmp_path):
    video = flight(tmp_path, north_at(5), 3, lambda n: [(5, 5)] + [(26, -9)] * (n == 73))
    stored = surveyed(video, tmp_path / "o", SETUP, model := Unsure())
    assert [row["frame"] for row in stored.contacts] == [73] and len(searched(stored)) <= 11
    assert model.patches < 73  # it is left alone once it is found


def test_many_candidates_cost_a_bounded_number_of_patches(tmp_path):
    crowd = [(north, east) for north in (-6, 0, 6) for east in range(-18, 19, 4)]
    video = flight(tmp_path, north_at(0), 4, lambda _: crowd)
    stored = surveyed(video, tmp_path / "o", SETUP, model := Unsure())
    assert not stored.contacts and 100 < model.patches <= 250
