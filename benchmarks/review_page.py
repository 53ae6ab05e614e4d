"""Times the review page in Chromium: on 5,000 contacts, and beside a live survey.

    python -m benchmarks.review_page --out work_dirs/page [--data DIR]

The live survey needs DIR, which holds the folders afo and seadronessee.
"""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser

from maritime_detr import Detections
from maritime_detr.core.tables import as_markdown
from maritime_detr.survey import Flight, Setup, survey

from .browser import chromium
from .live_delay import flying
from .simulated_files import water, write_log, write_video

_FRAMES, _EACH, _SIZE_HW = 500, 10, (1080, 1920)
_LAPTOP = {"width": 1366, "height": 768}
_VERDICTS, _TURNS, _TURN_S = 100, 15, 10
# From a key until the picture of the screen that has another card.
_TIME_CARDS = """window.waits = [];
let pressed = null;
addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => {
  if (pressed) waits.push(performance.now() - pressed);
  pressed = null;
}))).observe(document.querySelector("#card"), { childList: true })"""


def _crowded_survey(out: Path) -> Path:
    """Surveys generated water, with detections at random places."""
    if (out / "survey").exists():
        return out / "survey"
    out.mkdir(parents=True, exist_ok=True)
    poses = [np.array([60 * n, 0, 50, 0, -90, 0, 70]) for n in range(_FRAMES)]
    times, rng = np.arange(_FRAMES) * 6, np.random.default_rng(0)
    images = (water(pose, _SIZE_HW) for pose in poses)
    video = write_video(out / "a.mp4", images, 1, times.tolist(), g="30")

    def detect(_: np.ndarray) -> Detections:
        corners = rng.uniform(0, 0.95, (_EACH, 2)) * _SIZE_HW[::-1]
        xyxy, scores = np.hstack([corners, corners + 25]), rng.uniform(0.3, 0.9, _EACH)
        return Detections(xyxy, scores, np.zeros(_EACH, int), ("swimmer",))

    flight = Flight(video, write_log(out / "log.csv", zip(times, poses, strict=True)))
    survey(detect, flight, out / "survey", Setup(takeoff_m=0), notify=lambda _: None)
    return out / "survey"


def _work_the_queue(browser: Browser, folder: Path) -> list[list[str]]:
    (folder / "verdicts.jsonl").unlink(missing_ok=True)
    began, command = time.monotonic(), [sys.executable, "-m", "maritime_detr", "review", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        address, started = server.stdout.readline().split()[-1], time.monotonic() - began
        page, began = browser.new_page(viewport=_LAPTOP), time.monotonic()
        page.goto(address)
        page.wait_for_function("() => document.querySelector('#card h3')")
        usable = time.monotonic() - began
        rows = [
            ["Contacts", page.inner_text("#progress").split()[2]],
            ["From the command to its address", f"{started:.2f} s"],
            ["From opening the page to the first contact", f"{usable:.2f} s"],
        ]
        page.evaluate(_TIME_CARDS)
        for number in range(_VERDICTS):  # in a pause, the server writes the survey's files
            page.wait_for_timeout(2200 if number % 10 == 9 else 700)
            page.keyboard.press("x" if number % 3 else "p")
        page.wait_for_timeout(1000)
        waits = page.evaluate("waits")
        page.close()
        server.terminate()
    figures = " / ".join(f"{each:.0f}" for each in np.percentile(waits, [50, 95, 100]))
    return [*rows, [f"Next contact, of {len(waits)}: median / 95% / worst", f"{figures} ms"]]


def _beside_a_live_survey(browser: Browser, data: Path, out: Path) -> list[list[str]]:
    """Opens and closes the page in turns, and counts the frames that are searched meanwhile."""
    rates: tuple[list[float], list[float]] = [], []

    def frames() -> int:
        return (out / "survey/frames.jsonl").read_bytes().count(b'"size_hw"')

    with flying(data, out, 2 * _TURNS * (_TURN_S + 4) + 5, "udp", ["--serve"]):
        address = re.search(r"http://\S+", (out / "log.txt").read_text())[0]
        page = browser.new_page(viewport=_LAPTOP)
        for turn in range(2 * _TURNS):
            page.goto(address if turn % 2 else "about:blank")
            page.wait_for_timeout(3000)
            began, before = time.monotonic(), frames()
            page.wait_for_timeout(1000 * _TURN_S)
            rates[turn % 2].append((frames() - before) / (time.monotonic() - began))
    closed, opened = map(np.array, rates)
    lost = 100 * (closed - opened) / closed.mean()
    figures = f"{closed.mean():.2f} / {opened.mean():.2f}, {lost.mean():.1f}% fewer"
    figures += f" (standard error {lost.std(ddof=1) / np.sqrt(_TURNS):.1f})"
    return [["Live frames searched a second: page closed / open", figures]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--data", type=Path)
    args = parser.parse_args()
    with chromium() as browser:
        rows = _work_the_queue(browser, _crowded_survey(args.out / "crowded"))
        rows += _beside_a_live_survey(browser, args.data, args.out / "live") if args.data else []
    print(as_markdown([["", "Measured"], *rows]))


if __name__ == "__main__":
    main()
