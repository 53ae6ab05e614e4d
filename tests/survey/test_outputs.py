"""The files in independent readers, and the command from end to end."""

import csv
import json
import shutil
import signal
import struct
import subprocess
import sys
import time

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from pyogrio.raw import read

from maritime_detr.cli import main
from maritime_detr.media.video import Frame, VideoWriter
from maritime_detr.survey import Flight, Setup, survey
from tests.flights import SIZE_HW, boxes_at, fix_of, fly, miss_m, write_photo
from tests.rtsp import serve_rtsp

LABEL = '=1+1 <b id="injected">swimmer</b> & co'
NAME = "=cmd<img id=injected src=x>\x01.mp4"


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def film(path, count):
    writer = VideoWriter(path)
    for number in range(count):
        writer.write(Frame(np.full((108, 192, 3), 90, np.uint8), number, number / 10))
    writer.close()
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A boat, a person, one with only the aircraft's position, and one with none."""
    out, fix = tmp_path_factory.mktemp("survey"), fix_of(0, 0, 40, 0, -90)
    image = np.full((*SIZE_HW, 3), 90, np.uint8)
    frames = [(0, boxes_at((100, 100), name="boat", score=0.99), fix, image)]
    frames += [(10 + n, boxes_at((960, 540), name=LABEL), fix, image) for n in range(3)]
    frames += [(30, boxes_at((9, 9), score=0.9), fix_of(50, 0, 40, None, -90), image)]
    fly(out, [*frames, (50, boxes_at((9, 9), score=0.3), None, image)], NAME)
    return out


@pytest.mark.parametrize("suffix", ["geojson", "gpx", "kml"])
def test_gdal_reads_the_map_files(suffix, folder):
    layer = "waypoints" if suffix == "gpx" else None
    about, _, points, columns = read(folder / f"contacts.{suffix}", layer=layer)
    names = columns[[field.lower() for field in about["fields"]].index("name")]
    assert names[0] == f"#2 {LABEL}" and names[1] == "#3 swimmer (unconfirmed) (AIRCRAFT position)"
    assert struct.unpack("<dd", points[0][5:21]) == pytest.approx((-71.7, -33.9), abs=1e-7)
    assert len(points) == (4 if suffix == "geojson" else 3)


def test_the_tables_hide_nothing_and_hold_no_formula(folder):
    rows = table(folder / "contacts.csv")
    assert [row["position"] for row in rows] == ["object", "aircraft", "none", "object"]
    assert rows[1]["reason"] == "the telemetry has no heading" and rows[1]["error_m"] == ""
    assert rows[0]["label"] == f"'{LABEL}" and float(rows[0]["latitude"]) == -33.9
    assert [row["source"][:2] for row in table(folder / "sightings.csv")] == ["'="] * 6


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
def test_the_report_in_a_browser(folder):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, asked = browser.new_context(offline=True).new_page(), []
        page.on("request", lambda request: asked.append(request.url[:5]))
        page.goto((folder / "report.html").as_uri())
        assert page.inner_text("h1") == "People: 1 confirmed, 2 unconfirmed"
        titles = page.locator("h3").all_text_contents()
        assert titles == [f"#2 {LABEL}", "#3 swimmer", "#4 swimmer", "#1 boat"]
        assert "33°54.000'S 071°42.000'W" in page.text_content("#contact-2")
        assert "The aircraft's position" in page.text_content("#contact-3")
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [128] * 4
        assert page.locator("svg a").count() == 3 and not page.locator("#injected").count()
        assert set(asked) <= {"file:", "data:"}
        browser.close()


def test_a_video_takes_the_subtitles_beside_it_until_they_go_stale(tmp_path):
    fix = fix_of(0, 0, 40, 0, -90)
    (tmp_path / "a.SRT").write_text(
        f"1\n00:00:00,000 --> 00:00:01,000\n[latitude: {fix.latitude}] "
        f"[longitude: {fix.longitude}] [rel_alt: 40]\n"
    )
    setup = Setup(fov_deg=90, pitch_deg=-90, yaw_deg=90)
    (contact,) = survey(
        lambda _: boxes_at((144, 54)), film(tmp_path / "a.mp4", 40), tmp_path / "o", setup
    )
    assert contact.sightings == 40 and miss_m(contact.located.position, (-20, 0)) < 0.01
    kinds = [row["position"] for row in table(tmp_path / "o/sightings.csv")]
    assert kinds == ["object"] * 21 + ["none"] * 19


def test_photos_go_by_their_clocks_and_can_take_a_log(tmp_path):
    for name, second in ("a", 9), ("b", 1):
        write_photo(
            tmp_path / f"{name}.jpg", fix_of(0, 0, 40, None, -90), f"2027:01:02 11:00:0{second}"
        )
    (tmp_path / "cut.jpg").write_bytes(b"no photo")
    rows = "2027-01-02 10:00:01,-33.9,-71.7,10\n2027-01-02 10:00:09,-33.9,-71.7,20\n"
    (tmp_path / "log.csv").write_text(f"datetime(utc),lat,lon,yaw\n{rows}")
    flight = Flight(tmp_path, tmp_path / "log.csv", log_offset_s=-3600, notify=lambda _: None)
    seen = [
        (moment.source[-5:], moment.time_s, fix.yaw_deg, fix.height_m) for _, moment, fix in flight
    ]
    assert seen == [("b.jpg", 0, 10, 40), ("a.jpg", 8, 20, 40)] and len(flight.skipped) == 1


def with_a_log(folder, row, **dji):
    """The fix of a photo that looks down and south, and the flight's notes."""
    write_photo(folder / "a.jpg", fix_of(0, 0, 40, 180, -90), **dji)
    (folder / "log.csv").write_text(f"time,lat,lon,gimbal_yaw,fov\n2027-01-02 {row}\n")
    flight = Flight(folder, folder / "log.csv")
    return next(iter(flight)).fix, flight.notes


@pytest.mark.parametrize("row", ["12:00:00,-33.9,-71.7,0,", "10:00:00,-33.902,-71.7,0,"])
def test_a_log_of_another_time_or_place_is_named_and_not_used(row, tmp_path):
    fix, notes = with_a_log(tmp_path, row)
    assert (fix.latitude, fix.yaw_deg) == pytest.approx((-33.9, 180))
    assert "not used for 1 of 1 photos" in notes[0] and "--log-offset" in notes[1]


def test_a_logs_heading_does_not_take_the_roll_that_went_with_the_photos(tmp_path):
    fix, _ = with_a_log(tmp_path, "10:00:00,-33.9,-71.7,0,", GimbalRollDegree=180)
    assert (fix.yaw_deg, fix.roll_deg) == (0, None)
    fix, _ = with_a_log(tmp_path, "10:00:00,-33.9,-71.7,,", GimbalRollDegree=180)
    assert (fix.yaw_deg, fix.roll_deg) == (180, 180)


@pytest.mark.parametrize("fov", [0, -70, 200])
def test_an_impossible_field_of_view_gives_no_position(fov, tmp_path):
    run = fly(tmp_path, [(0, boxes_at((9, 9)), fix_of(0, 0, 40, 0, -90, fov=fov))])
    position = run.contacts[0].located.position
    assert position.kind == "aircraft" and "field of view" in position.reason


def test_a_stream_keeps_its_contacts_through_a_reconnection(tmp_path):
    sea, told = [np.full((96, 160, 3), 90, np.uint8)] * 25, []
    with serve_rtsp([sea, sea]) as address:
        flight = Flight(address.replace("//", "//a:s3cret@"), reconnect_s=0.7, notify=told.append)
        (contact,) = survey(lambda _: boxes_at((50, 50)), flight, tmp_path, notify=told.append)
    assert contact.confirmed and "reconnections: 1" in told[-1]
    assert "did not come back" in (tmp_path / "report.html").read_text()
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_killed_survey_leaves_whole_files_that_say_so(tmp_path):
    code = """
import sys, time
from maritime_detr.survey import survey
from tests.flights import boxes_at
survey(lambda _: time.sleep(0.05) or boxes_at((50, 50)), *sys.argv[1:], notify=print)
"""
    command = [sys.executable, "-uc", code, film(tmp_path / "a.mp4", 400), tmp_path / "o"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("#1 swimmer") for line in process.stdout)
        while not (tmp_path / "o/report.html").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    stored = json.loads((tmp_path / "o/contacts.geojson").read_text())
    assert stored["format_version"] == len(stored["features"]) == 1
    assert "not reached the end" in stored["notes"][0] and table(tmp_path / "o/sightings.csv")


def test_the_command_on_a_checkpoint(trained, tmp_path, capsys):
    photo = write_photo(tmp_path / "a.jpg", fix_of(0, 0, 40, 0, -90))
    command = ["survey", str(trained / "last.pth"), str(photo), "--out", str(tmp_path / "o")]
    assert main([*command, "--pitch", "90"]) == 1 and "-90 (down)" in capsys.readouterr().err
    assert main([*command, "--score-thr", "0", "--gps-error", "20"]) == 0
    rows = table(tmp_path / "o/contacts.csv")
    assert len(rows) == capsys.readouterr().out.count(" m (") == 30
    assert all(45 < float(row["error_m"]) < 55 for row in rows)
    assert main(command) == 1 and "holds a survey already" in capsys.readouterr().err
