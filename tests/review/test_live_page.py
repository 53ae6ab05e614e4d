"""`survey --serve` on a stream, from before its first picture until after its last."""

import http.client
import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from playwright.sync_api import expect

from benchmarks.simulated_link import free_port, send_video, write_clip
from maritime_detr.review.archive import Archive
from maritime_detr.review.server import serving
from maritime_detr.review.watch import Watch
from maritime_detr.survey import Flight, Setup, read_survey
from maritime_detr.survey.run import _router, run_survey
from tests.flights import MODEL, find_orange, north_at, scene
from tests.reviewed import command

FPS, FRAMES = 10, 50


def test_a_new_person_raises_the_alarm_and_a_lost_picture_is_told(visit, tmp_path):
    images = (scene(north_at(0)(0), [(3, 5)] * (n >= 10)) for n in range(FRAMES))
    clip, link, out = (
        write_clip(tmp_path / "a.ts", images, FPS),
        f"udp://127.0.0.1:{free_port()}",
        tmp_path / "out",
    )
    watch, flight = Watch(True), Flight(link, reconnect_s=4)
    with (
        serving(Archive(out, newest=watch.found), "127.0.0.1", 0, watch=watch) as (address,),
        ThreadPoolExecutor() as pool,
    ):
        page = (operator := visit(address)).page
        operator.sees("#links", "Waiting for video")
        operator.audit("waiting")
        page.click("h1")  # a browser allows sound only after this
        operator.view("live")
        router = _router(find_orange, None, "colour")
        job = pool.submit(
            run_survey, router, flight, out, Setup(), notify=lambda _: None, watchers=[watch]
        )
        began = time.monotonic() + 1
        pool.submit(send_video, clip, link, range(FRAMES), lambda n: began + n / FPS)
        operator.sees("#links", "Video good")
        operator.sees("#links", "No position")
        operator.sees("#banner", "New possible person: #1")
        assert page.evaluate("tones") >= 3
        expect(page.locator("#live img")).to_have_js_property("naturalWidth", 640)
        operator.audit("live")
        operator.sees("#links", "Video LOST")
        operator.audit("lost")
        operator.do("b", "Show")
        operator.at(1).do("u", "Unsure")
        expect(page.locator("#banner")).to_be_hidden()
        operator.view("frame")
        operator.sees("#caption", "Sighting")  # from the recording
        job.result(30)
        operator.sees("#links", "The survey has ended")
    assert [row["verdict"] for row in read_survey(out).contacts] == ["unsure"]


def test_the_command_goes_on_serving_when_the_flight_has_ended(flown, tmp_path):
    arguments = "survey", MODEL, flown.parent / "a.mp4", "--out", tmp_path, "--max-frames", 3
    with command(*arguments, "--serve") as (process, address):
        assert any("Ctrl-C" in line for line in process.stdout)
        link = http.client.HTTPConnection(urlsplit(address).netloc, timeout=20)
        link.request("GET", "/changes")
        changes = json.load(link.getresponse())
        assert changes["frames"] == 3 and changes["live"]["ended"]
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 0
