"""What was not searched is named, also by the exit status, and is not drawn as seen."""

import json
import re

import cv2
import numpy as np
import pytest

from benchmarks.honest_coverage import stated_at
from benchmarks.simulated_files import write_subtitles, write_video
from maritime_detr.cli import main
from maritime_detr.survey import Setup, read_survey
from tests.flights import MODEL, film, find_orange, north_at, scene, surveyed

SETUP, NORTH = Setup(fov_deg=70, takeoff_m=0), north_at(10)


def seen_along_the_track(folder, shares):
    """Whether the water is mapped as seen, at each share of the way."""
    places = np.array([(200 * share, 0) for share in shares])
    return np.isfinite(stated_at(folder / "coverage.geojson", places)).tolist()


def spoilt(folder, spoil):
    """A flight of 20 s, of which 4 to 16 s are spoilt."""
    images = (scene(NORTH(n / 2), []) for n in range(40))
    write_subtitles(folder / "a.srt", NORTH, 20)
    return write_video(
        folder / "a.mp4", (spoil(i) if 8 <= n < 32 else i for n, i in enumerate(images)), 2
    )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (np.zeros_like, "too dark"),
        (lambda image: image // 8, "too dark"),
        (
            lambda image: cv2.putText(image * 0, "NO SIGNAL", (200, 190), 0, 1.5, (255,) * 3, 3),
            "dark",
        ),
        (lambda image: image * 0 + np.uint8([0, 135, 0]), "blank"),
        (lambda image: np.pad(image[:, 70:-70] // 4 + 150, ((0, 0), (70, 70), (0, 0))), "washed"),
        (lambda image: image // 4 + 150, "washed out"),
        (lambda image: (image / 4 + 0.75 * image.mean((0, 1))).astype(np.uint8), "washed out"),
    ],
)
def test_dark_and_foggy_frames_are_a_warning_and_are_not_drawn(spoil, cause, tmp_path, capsys):
    command = "survey", MODEL, spoilt(tmp_path, spoil), "--out", tmp_path / "o", "--fov", 70
    assert main([*map(str, command), "--score-thr", "1"]) == 0
    out, err = capsys.readouterr()
    assert re.search(f"a.mp4 was not searched from 0:04.0 to 0:16.0: .*{cause}", err)
    assert "Contacts: none, but part of the flight was NOT SEARCHED" in out
    assert read_survey(tmp_path / "o").about["frames_searched"] == 16
    assert seen_along_the_track(tmp_path / "o", (0.1, 0.5, 0.9)) == [True, False, True]


def test_a_picture_that_freezes_while_the_aircraft_flies_on(tmp_path):
    still = scene(NORTH(4), [(45, 5)])
    stored = surveyed(spoilt(tmp_path, lambda _: still), tmp_path / "o", SETUP)
    (loss,) = stored.about["losses"]
    assert "frozen" in loss["cause"] and loss["start_s"] == 4 and loss["end_s"] == 16
    assert seen_along_the_track(tmp_path / "o", (0.1, 0.55, 0.9)) == [True, False, True]


def test_calm_water_after_rough_is_not_fog(tmp_path):
    def calm(image):
        return np.clip(np.random.normal((120, 90, 40), 4, image.shape), 0, 255).astype(np.uint8)

    assert not surveyed(spoilt(tmp_path, calm), tmp_path / "o", SETUP).notes


def test_a_dark_stretch_is_named_whole_after_a_stop_in_the_middle_of_it(tmp_path):
    video = spoilt(tmp_path, np.zeros_like)
    surveyed(video, tmp_path / "o", SETUP, max_frames=20)
    stored = surveyed(video, tmp_path / "o", SETUP, resume=True)
    assert [(loss["start_s"], loss["end_s"]) for loss in stored.about["losses"]] == [(4, 16)]


def test_real_water_is_never_taken_for_fog_and_always_is_under_it(real):
    from maritime_detr.core.images import read_image
    from maritime_detr.core.resize import rescale
    from maritime_detr.media.visibility import FOGGY, _Judge

    for name in "seadronessee", "mobdrone", "afo":
        for path in sorted(real(name).rglob("*.jpg"))[::8]:
            small = rescale(image := read_image(path), 192 / image.shape[1])
            assert _Judge()(small) is None and _Judge()(small // 4 + 140) == FOGGY


@pytest.mark.parametrize("command", ["survey", "predict"])
def test_a_cut_video_and_an_unreadable_photo_fail_the_command(command, tmp_path, capsys):
    (card := tmp_path / "card").mkdir()
    data = film(tmp_path / "a.mkv", NORTH, [], 10, fps=2).read_bytes()
    (card / "a.mkv").write_bytes(data[: len(data) // 2])
    (card / "b.jpg").write_bytes(b"no photo")
    assert main([command, str(MODEL), str(card), "--out", str(tmp_path / "o")]) == 1
    err = capsys.readouterr().err
    assert re.search(r"a.mkv was not searched from 0:0[3-6]\.\d to its end", err)
    assert re.search("error: 2 could not be searched in full: .*a.mkv, .*b.jpg", err)
    if command == "survey":
        lines = map(json.loads, (tmp_path / "o/frames.jsonl").read_text().splitlines())
        losses = [line["loss"] for line in lines if "loss" in line]
        assert losses == read_survey(tmp_path / "o").about["losses"] and len(losses) == 2
        assert (tmp_path / "o/report.html").read_text().count("was not searched") == 2
        assert main([command, str(MODEL), str(card), "--out", str(tmp_path / "o"), "--resume"]) == 1


def test_a_hole_in_a_video_is_not_drawn_and_the_frames_after_it_keep_their_places(tmp_path):
    data = bytearray(film(tmp_path / "a.mkv", NORTH, [(190, 0)], 20, fps=2).read_bytes())
    data[len(data) // 4 : 3 * len(data) // 4] = bytes(3 * len(data) // 4 - len(data) // 4)
    (tmp_path / "a.mkv").write_bytes(data)
    write_subtitles(tmp_path / "a.srt", NORTH, 20)
    stored = surveyed(tmp_path / "a.mkv", tmp_path / "o", SETUP, find_orange)
    assert stored.about["losses"] and seen_along_the_track(tmp_path / "o", (0.05, 0.5)) == [
        True,
        False,
    ]
