"""A small survey to review, and the command that serves it."""

import subprocess
import sys
from contextlib import contextmanager

import cv2

from benchmarks.simulated_files import write_subtitles, write_video
from maritime_detr.survey import Setup
from tests.flights import north_at, scene, surveyed

PEOPLE = [(5, 10), (25, -10), (45, 4), (62, -15), (80, 12)]
"""North and east of contacts 1 to 5."""

MISSED, MISSED_IN, MISSED_AT = (20, 15), 10, (491, 180)
"""Someone in white, whom the detector does not see: their place, a frame, and their pixel in it."""

POSE, FPS, SECONDS = north_at(10), 5, 9
HOSTILE = '=1+1 <img id="injected" src=x> & "co" ]]>'


def picture(number):
    image = scene(POSE(number / FPS), PEOPLE)
    return cv2.circle(image, MISSED_AT, 6, (255, 255, 255), -1) if number == MISSED_IN else image


def write_survey(root):
    write_subtitles(root / "a.srt", POSE, SECONDS)
    video = write_video(root / "a.mp4", map(picture, range(FPS * SECONDS)), FPS, g="10")
    return surveyed(video, root / "search", Setup(70, takeoff_m=0), every_frame=True).folder


@contextmanager
def command(*arguments):
    """Runs a command that serves the page, and gives its process and the address."""
    words = [sys.executable, "-m", "maritime_detr", *map(str, arguments)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        try:
            line = next(line for line in process.stdout if line.startswith("The page is at"))
            yield process, line.split()[-1]
        finally:
            process.kill()


def step(client, **asked):
    return client.post("/steps", json=asked)


def judge(client, number, verdict, was=None):
    return step(client, do="verdict", id=number, verdict=verdict, was=was)


def rows(client):
    return {row["id"]: row for row in client.get("/changes").json["contacts"]}
