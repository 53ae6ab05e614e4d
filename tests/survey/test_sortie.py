"""The command over a whole sortie: its record, its times, its interruptions and a full disk."""

import errno
import hashlib
import json
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from functools import partial

import numpy as np
import pytest

from benchmarks.simulated_files import TEN_O_CLOCK, write_log, write_subtitles, write_video
from benchmarks.simulator import PLANE
from maritime_detr import InputError
from maritime_detr.cli import main
from maritime_detr.core.files import sole_use
from maritime_detr.inference import console
from maritime_detr.survey import Flight, Setup, read_survey, survey
from tests import flights
from tests.flights import MODEL, boxes_at, film, find_orange, fix_of, north_at, scene, write_photo
from tests.rtsp import serve_rtsp

SETUP, NORTH = Setup(fov_deg=70, takeoff_m=0), north_at(8)
PEOPLE = [(10, 5), (14, -3), (100, 0), (170, 8)]
surveyed = partial(flights.surveyed, every_frame=True)  # these tests count frames


@pytest.fixture(scope="module")
def card(tmp_path_factory):
    """Two videos, whose names are not in the order filmed, and two photos in a folder."""
    root = tmp_path_factory.mktemp("card")
    for name, start_s in ("b", 0), ("a", 20):
        film(root / f"{name}.mp4", NORTH, PEOPLE, 3, start_s=start_s)
        clock = TEN_O_CLOCK + timedelta(seconds=start_s)
        write_subtitles(root / f"{name}.SRT", lambda t, s=start_s: NORTH(t + s), 3, clock=clock)
    (root / "photos").mkdir()
    for second in 12, 13:
        image, fix = scene(NORTH(second), PEOPLE)[..., ::-1], fix_of(*NORTH(second))
        write_photo(root / f"photos/{second}.jpg", fix, f"2027:01:02 10:00:{second}", image)
    return root


def record(folder):
    return [json.loads(line) for line in (folder / "frames.jsonl").read_text().splitlines()]


def results(folder):
    return [
        (folder / name).read_bytes() for name in ("contacts.csv", "sightings.csv", "report.html")
    ]


def test_a_sortie_is_numbered_once_in_the_order_taken_and_records_every_pose(card, tmp_path):
    stored = surveyed([card / "a.mp4", card / "photos", card / "b.mp4", card], tmp_path, SETUP)
    seen = sorted((row["id"], row["source"][len(str(card)) + 1]) for row in stored.contacts)
    assert seen == [(1, "b"), (2, "b"), (3, "p"), (4, "a")]
    frames = [line for line in record(tmp_path) if "frame" in line]
    assert len(frames) == stored.about["frames"] == 32 and stored.about["finished"]
    for line in frames:
        flown_m = 8 * (datetime.fromisoformat(line["clock"]) - TEN_O_CLOCK).total_seconds()
        pose = line["pose"]
        assert PLANE(pose["longitude"], pose["latitude"]) == pytest.approx((0, flown_m), abs=0.1)
        assert (pose["height_m"], pose["pitch_deg"]) == (40, -90)
        assert round(pose["fov_deg"]) == (72 if "photos" in line["source"] else 70)  # their own


@pytest.mark.parametrize(
    ("zone", "offset"), [(None, ""), ("Europe/Berlin", "+01:00"), ("-0330", "-03:30")]
)
def test_times_are_iso_8601_with_a_zone_where_one_is_given(zone, offset, card, tmp_path):
    stored = surveyed(Flight(card / "b.mp4", timezone=zone), tmp_path, SETUP)
    assert stored.contacts[0]["first_seen"] == f"2027-01-02T10:00:00{offset}"


def test_a_video_without_a_clock_has_durations(tmp_path):
    (contact,) = surveyed(
        film(tmp_path / "a.mp4", north_at(0), [(0, 0)], 2), tmp_path / "o"
    ).contacts
    assert (contact["first_seen"], contact["last_seen"]) == ("PT0.0S", "PT1.8S")


@pytest.mark.parametrize("frames", [1, 7, 15, 16, 17, 25])
def test_a_resumed_survey_equals_an_unbroken_one_and_searches_nothing_twice(frames, card, tmp_path):
    calls = []

    def detect(image):
        calls.append(None)
        if len(calls) == frames + 1:
            raise KeyboardInterrupt
        return find_orange(image)

    whole = surveyed(card, tmp_path / "whole", SETUP).folder
    with pytest.raises(KeyboardInterrupt):
        surveyed(card, out := tmp_path / "out", SETUP, detect)
    assert "not reached the end" in read_survey(out).notes[0]
    with (out / "frames.jsonl").open("ab") as file:
        file.write(b'{"source":"half a li')
    assert surveyed(card, out, SETUP, detect, resume=True).about["finished"]
    assert results(out) == results(whole) and len(calls) <= 32 + 2
    surveyed(card, out, SETUP, detect, resume=True)
    assert results(out) == results(whole) and len(calls) <= 32 + 2


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_survey_leaves_whole_files_and_resumes(number, card, tmp_path):
    code = """
import sys, time
from maritime_detr.survey import Setup, survey
from tests.flights import find_orange
detect = lambda image: time.sleep(0.2) or find_orange(image)
survey(detect, *sys.argv[1:], Setup(70, takeoff_m=0), every_frame=True)
"""
    command = [sys.executable, "-c", code, card, out := tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert any(line.startswith(b"#1 swimmer") for line in process.stdout)
        while not (out / "report.html").exists() and process.poll() is None:
            time.sleep(0.05)
        with pytest.raises(InputError, match="another run is writing to"):
            surveyed(card, out, SETUP, resume=True)
        process.send_signal(number)
    assert not read_survey(out).about["finished"]
    surveyed(card, out, SETUP, resume=True)
    assert results(out) == results(surveyed(card, tmp_path / "whole", SETUP).folder)


def test_a_survey_resumes_from_a_card_that_is_mounted_elsewhere(card, tmp_path):
    surveyed(card, tmp_path / "o", SETUP, max_frames=20)
    for name in "here", "there":
        moved = shutil.copytree(card, tmp_path / name)
        stored = surveyed(moved, tmp_path / "o", SETUP, resume=True, max_frames=7)
    assert stored.about["frames"] == 32 and len(stored.contacts) == 4 and stored.about["finished"]


def test_a_log_that_comes_later_or_has_changed_is_refused(card, tmp_path):
    log = write_log(tmp_path / "a.csv", [(0, NORTH(0)), (3, NORTH(3))])
    surveyed(card / "b.mp4", tmp_path / "without", SETUP)
    surveyed(Flight(card / "b.mp4", log), tmp_path / "with", SETUP)
    write_log(log, [(0, NORTH(9)), (3, NORTH(12))])
    for out, cause in ("without", "a new log cannot place"), ("with", "a.csv, now changed"):
        with pytest.raises(InputError, match=cause):
            surveyed(Flight(card / "b.mp4", log), tmp_path / out, SETUP, resume=True)


def test_subtitles_that_a_wildcard_names_too_are_no_loss(card, tmp_path):
    stored = surveyed(sorted(card.glob("b.*")), tmp_path, SETUP)
    assert not stored.about["losses"] and stored.contacts[0]["position"] == "object"


def test_more_footage_may_be_added(card, tmp_path):
    surveyed(card / "b.mp4", tmp_path, SETUP)
    stored = surveyed([card / "b.mp4", card / "a.mp4"], tmp_path, SETUP, resume=True)
    assert (
        sorted(row["id"] for row in stored.contacts) == [1, 2, 3] and stored.about["frames"] == 30
    )


def test_the_command_records_its_model_and_resumes_only_as_it_began(tmp_path, capsys):
    photo, other = MODEL.with_name("scene.jpg"), MODEL.with_name("whole.onnx")
    command = ["survey", str(MODEL), str(photo), "--out", str(tmp_path), "--gps-error", "20"]
    assert main([*command, "--pitch", "90"]) == 1 and "-90 (down)" in capsys.readouterr().err
    assert main([*command, "--people", "diver"]) == 1 and "no class" in capsys.readouterr().err
    assert main([*command, "--resume"]) == 0
    assert "Contacts: 4 swimmer, 2 boat. The report is" in capsys.readouterr().out
    stored, before = read_survey(tmp_path), results(tmp_path)
    assert all(50 < row["error_m"] < 80 for row in stored.contacts)
    assert stored.about["model"]["sha256"] == hashlib.sha256(MODEL.read_bytes()).hexdigest()
    assert (stored.about["score_thr"], stored.about["settings"]["errors"]["gps_m"]) == (0.25, 20)
    for changed, cause in [
        (command, "holds a survey already; give --resume"),
        ([*command, "--resume", "--score-thr", "0.5"], r"another score_thr \(0.25\)"),
        ([*command, "--resume", "--fov", "60"], "another fov_deg"),
        (["survey", str(other), *command[2:], "--resume"], r"another model \(windows.onnx\)"),
        (
            [*command[:2], "docs/demo.jpg", *command[3:], "--resume"],
            "scene.jpg, now changed or not",
        ),
    ]:
        assert main(changed) == 1 and re.search(cause, capsys.readouterr().err)
    with sole_use(tmp_path):
        assert main([*command, "--resume"]) == 1 and "another run" in capsys.readouterr().err
    assert results(tmp_path) == before


@pytest.mark.parametrize(("most", "finished"), [(14, False), (15, True)])
def test_a_limit_on_frames_leaves_it_unfinished_only_if_there_were_more(
    most, finished, card, tmp_path
):
    stored = surveyed(card / "b.mp4", tmp_path, SETUP, max_frames=most)
    assert (stored.about["frames"], stored.about["finished"]) == (most, finished)
    assert not surveyed(card / "b.mp4", tmp_path, SETUP, resume=True).notes


def test_progress_and_the_time_left_are_shown_without_a_terminal_too(
    card, tmp_path, monkeypatch, capsys
):
    ticks = iter(range(1000))
    monkeypatch.setattr(console, "time", type("Clock", (), {"monotonic": lambda: next(ticks)}))
    surveyed(card, tmp_path, SETUP)
    assert "5 of 32 frames done (16%), 00:27 left" in capsys.readouterr().err


def test_a_full_disk_is_told_at_once_and_nothing_is_lost_if_it_clears(card, tmp_path):
    told, limits = [], resource.getrlimit(resource.RLIMIT_FSIZE)

    def detect(image):
        told.append("frame")
        if told.count("frame") in (3, 20):
            full = told.count("frame") == 3
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]) if full else limits)
        return find_orange(image)

    try:
        survey(detect, card, tmp_path / "out", SETUP, notify=told.append, every_frame=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (warning,) = [index for index, line in enumerate(told) if "cannot be written" in line]
    assert told[:warning].count("frame") == 3 and any(
        line.startswith("#3") for line in told[warning:]
    )
    assert results(tmp_path / "out") == results(surveyed(card, tmp_path / "whole", SETUP).folder)


def test_a_disk_that_stays_full_fails_the_survey_only_at_its_end(card, tmp_path):
    told, limits = [], resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError) as error:
            survey(find_orange, card, tmp_path, SETUP, notify=told.append)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.value.errno in (errno.EFBIG, errno.ENOSPC) and told[-1].startswith("#4 swimmer")


def test_a_stream_has_times_of_day_and_keeps_no_secret(tmp_path):
    sea, told = [np.full((96, 160, 3), 90, np.uint8)] * 25, []
    with serve_rtsp([sea, sea]) as address:
        secret = address.replace("//", "//a:s3cret@") + "/password=s3cret?user=a@b&pass=s3cret"
        flight = Flight(secret, reconnect_s=0.7)
        contacts = survey(lambda _: boxes_at((50, 50)), flight, tmp_path, notify=told.append)
    stored = read_survey(tmp_path)
    assert len({row["group"] for row in stored.contacts}) == 1 and contacts[0].sightings > 10
    seen = datetime.fromisoformat(stored.contacts[0]["first_seen"])
    assert abs(seen - datetime.now(UTC)) < timedelta(minutes=1)
    assert "did not come back" in (tmp_path / "report.html").read_text()
    assert not any(b"s3cret" in p.read_bytes() for p in tmp_path.iterdir()) and "s3cret" not in str(
        told
    )


def test_ctrl_c_is_how_a_streams_survey_ends(tmp_path):
    calls = []

    def detect(_):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return boxes_at((50, 50))

    with serve_rtsp([[np.full((96, 160, 3), 90, np.uint8)] * 50]) as address:
        stored = surveyed(address, tmp_path, detect=detect)
    assert stored.about["finished"] and "frames dropped, reconnections: 0" in stored.notes[-1]


def test_a_stream_that_never_answers_leaves_the_folder_free(tmp_path):
    with (
        serve_rtsp([]) as address,
        pytest.raises(InputError, match="nothing could be searched: rtsp://127"),
    ):
        surveyed(address, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] in ([], [".lock"])


@pytest.mark.parametrize("option", ["--nonsense", "--telemetry", "--fov", "--timezone"])
def test_no_error_shows_a_password(option, tmp_path, capsys):
    command = ["survey", str(MODEL), str(MODEL.with_name("scene.jpg")), "--out", str(tmp_path)]
    try:
        status = main([*command, option, "rtsp://127.0.0.1:9/user=admin&password=s3cret"])
    except SystemExit as error:
        status = error.code
    assert status and "s3cret" not in str(capsys.readouterr())


def test_predicts_drawings_are_not_surveyed(tmp_path):
    write_video(tmp_path / "a.mp4", [scene(NORTH(0), [])] * 2, 5)
    write_photo(tmp_path / "b.jpg", fix_of(*NORTH(0)))
    assert main(["predict", str(MODEL), str(tmp_path), "--out", str(tmp_path / "found")]) == 0
    assert surveyed(tmp_path, tmp_path / "search").about["frames"] == 3
