"""Who may ask the server, and what it gives."""

import http.client
import json
import shutil
import socket
from pathlib import Path
from urllib.parse import urlsplit

import av
import cv2
import numpy as np
import psutil
import pytest

from benchmarks.simulated_files import write_video
from maritime_detr.core.sockets import Endpoint
from maritime_detr.review.app import make_app
from maritime_detr.review.archive import Archive
from maritime_detr.review.desk import Desk
from maritime_detr.review.server import serving
from maritime_detr.survey import read_survey
from maritime_detr.survey.verdicts import Journal
from tests.flights import surveyed
from tests.reviewed import command, judge, rows
from tests.tiny import run

VERDICT = {"do": "verdict", "id": 1, "verdict": "false alarm"}


def client_of(folder, *footage):
    return make_app(Desk(Archive(folder, footage)), None, None, None).test_client()


def status(address, path):
    link = http.client.HTTPConnection(urlsplit(address).netloc, timeout=20)
    link.request("GET", path)
    return link.getresponse().status


def test_it_listens_on_loopback_and_serves_nothing_outside_the_survey(folder):
    (folder / "secret.txt").write_text("secret")
    with command("review", folder) as (process, address):
        assert {each.laddr.ip for each in psutil.Process(process.pid).net_connections()} == {
            "127.0.0.1"
        }
        assert status(address, "/static/main.js") == 200
        for path in (
            *(
                "/static/../app.py",
                "/static/%2e%2e/app.py",
                "/static/..%2fapp.py",
                "/static/..%5capp.py",
            ),
            *(f"/static/{folder}/secret.txt", "/../secret.txt", "/secret.txt", "/frames/-1.jpg"),
        ):
            assert status(address, path) in (308, 404), path


def test_only_the_surveys_own_files_can_be_made(client):
    assert client.post("/files/frames.jsonl", json=[1]).status_code == 404
    assert client.post("/files/contacts.csv", json=["1"]).status_code == 422
    assert len(client.post("/files/contacts.csv", json=[2, 4]).text.splitlines()) == 3


def test_beyond_loopback_every_request_needs_the_printed_token(folder, monkeypatch):
    monkeypatch.setattr(Endpoint, "is_loopback", False)  # so that the test can stay on it
    with serving(Archive(folder), "127.0.0.1", 0) as (address,):
        query = urlsplit(address).query
        for path in (
            "/",
            "/changes",
            "/contacts/1.jpg",
            "/frames/0.jpg",
            "/static/main.js",
            "/nothing",
        ):
            assert [
                status(address, f"{path}?{q}") for q in ("", "token=", "token=%C3%A4", query[:-1])
            ] == [403] * 4
        assert status(address, f"/changes?{query}") == 200 and len(query) >= len("token=") + 16


def test_the_token_is_kept_in_a_cookie_that_scripts_cannot_read(folder):
    client = make_app(Desk(Archive(folder)), None, "abc", None).test_client()
    assert client.post("/steps", json=VERDICT).status_code == 403
    assert "HttpOnly" in client.get("/?token=abc").headers["Set-Cookie"]
    assert (
        client.post("/steps", json=VERDICT, headers={"Origin": "http://other.test"}).status_code
        == 403
    )
    assert client.post("/steps", json=VERDICT).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.test"},
        {"Origin": "http://localhost:81"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.test", "Origin": "http://rebound.test"},
    ],
)
def test_other_sites_are_refused(client, folder, headers):
    assert client.post("/steps", json=VERDICT, headers=headers).status_code == 403
    assert client.get("/contacts/1.jpg", headers=headers).status_code == 403
    assert not Journal(folder).read().steps


def shade(client, look):
    data = client.get(f"/frames/{look}.jpg").data
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE).mean()


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.mkv", "a.h264", "a.avi"])
def test_each_frame_is_found_again_in_any_order(tmp_path, name):
    noise = np.random.default_rng(0).integers(0, 30, (96, 128, 3), np.uint8)
    images = (np.roll(noise, n, 1) + 20 + 5 * n for n in range(36))
    video = write_video(tmp_path / name, images, 10, preset="medium", g="8", bf="2")
    with av.open(video) as container:
        truth = [frame.to_ndarray(format="bgr24").mean() for frame in container.decode(video=0)]
    client = client_of(surveyed(video, tmp_path / "out", every_frame=True).folder)
    order = [35, 0, 17, 18, 16, 7, 8, 30]
    assert [shade(client, n) for n in order] == pytest.approx([truth[n] for n in order], abs=1.5)
    folder = surveyed(video, tmp_path / "chosen").folder
    lines = map(json.loads, (folder / "frames.jsonl").read_text().splitlines())
    chosen, client = [truth[each["frame"]] for each in lines if "frame" in each], client_of(folder)
    assert len(chosen) < 36
    assert [shade(client, n) for n in range(len(chosen))] == pytest.approx(chosen, abs=1.5)


def test_footage_that_has_moved_is_asked_for_and_other_footage_is_never_shown(flown, tmp_path):
    video = Path(shutil.copy(flown.parent / "a.mp4", tmp_path))
    folder = surveyed(video, tmp_path / "out", max_frames=2).folder
    (moved := tmp_path / "card").mkdir()
    video.rename(moved / "a.mp4")
    write_video(video, [np.zeros((360, 640, 3), np.uint8)] * 3, 5)
    assert "a.mp4 has moved or changed" in client_of(folder).get("/frames/0.jpg").text
    assert shade(client_of(folder, moved), 0) > 50


def test_a_survey_of_format_1_opens_and_its_files_stay_as_they_are(tmp_path):
    old = Path(__file__).parents[1] / "stored/format_1/survey"
    folder = shutil.copytree(old, tmp_path / "old")
    stored, client = read_survey(old).contacts, client_of(folder)
    assert {n: row["latitude"] for n, row in rows(client).items()} == {
        r["id"]: r["latitude"] for r in stored
    }
    first = stored[0]["id"]
    assert client.get(f"/contacts/{first}.jpg").data.startswith(b"\xff\xd8")
    judge(client, first, "person")
    with serving(Archive(folder), "127.0.0.1", 0):
        for name in (
            "contacts.gpx",
            "contacts.kml",
            "contacts.csv",
            "contacts.geojson",
            "report.html",
        ):
            text = (
                client_of(folder)
                .post(f"/files/{name}", data="null", mimetype="application/json")
                .text
            )
            assert "(PERSON)" in text or "People confirmed: 1" in text
    assert all((folder / path.name).read_bytes() == path.read_bytes() for path in old.iterdir())


def test_mistakes_get_one_line(folder, tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, cause in [
            (["review", tmp_path], "survey"),
            (["review", folder, "--tiles", "http://127.0.0.1/map"], "{z}"),
            (["review", folder, "--footage", tmp_path / "none"], "not a folder"),
            (["review", folder, "--port", taken.getsockname()[1]], "in use"),
            (["survey", "sea", "a.mp4", "--out", tmp_path, "--port", 0], "need --serve"),
        ]:
            assert run(*arguments) == 1
            (line,) = capsys.readouterr().err.splitlines()
            assert cause in line
