"""Times a live survey from a person entering the picture to the Cursor-on-Target packet.

    python -m benchmarks.live_delay --data DIR --out work_dirs/live --minutes 60

It runs the command on 1080p at 30 frames a second with MAVLink, and samples its memory.
DIR holds the folders afo and seadronessee.
"""

import argparse
import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from lxml import etree

from maritime_detr.core.tables import as_markdown

from . import scenes
from .pasted_flights import PERIOD_M, PastedSea, open_water, swimmers
from .simulated_link import free_port, messages, send_telemetry, send_video, wait_until, write_clip
from .simulator import PLANE

_FPS, _LOOP_S, _LOOP_M, _HEIGHT_M = 30, 20, PERIOD_M, 35
_PEOPLE = [(30.0, 5.0), (91.0, -9.0)]  # in each loop
_NEAR_M, _RECORDS_A_S = 6.0, 5


def _pose(time_s: float) -> np.ndarray:
    return np.array([time_s * _LOOP_M / _LOOP_S, 0, _HEIGHT_M, 0, -90, 0, 70])


def _make_clip(data: Path, path: Path) -> list[int]:
    """Writes a stretch of flight that repeats, and returns each person's first whole frame."""
    cuts = swimmers(scenes.labelled(data / "seadronessee", ["val"]))
    cuts = sorted(cuts, key=np.size)[-len(_PEOPLE) :]
    people = [(*place, 1.1, cut) for place, cut in zip(_PEOPLE, cuts, strict=True)]
    sea, firsts = PastedSea(open_water(data / "afo", "green"), people, (1080, 1920)), {}

    def image(number: int) -> np.ndarray:
        picture, boxes = sea(_pose(number / _FPS))
        firsts.update({index: number for index in boxes if index not in firsts})
        return picture

    if not (listed := path.with_suffix(".json")).exists():
        write_clip(path, map(image, range(_FPS * _LOOP_S)), _FPS, preset="veryfast", b="6M")
        listed.write_text(json.dumps([*firsts.values()]))
    return json.loads(listed.read_text())


def _collect(atak: socket.socket, heard: list) -> None:
    """Keeps when each marker was first heard of, and where it was."""
    known = set()
    while data := atak.recv(2**16):
        now_s, event = time.monotonic(), etree.fromstring(data)
        if event.get("uid") not in known:
            known.add(event.get("uid"))
            heard.append((now_s, *PLANE(*(float(event[0].get(n)) for n in ("lon", "lat")))[::-1]))


@contextmanager
def flying(
    data: Path, out: Path, seconds: int, link: str, options: Sequence[str]
) -> Iterator[tuple[subprocess.Popen, float, list[int]]]:
    """Runs the command and the aircraft. Gives the process, the start, and `_make_clip`'s list."""
    out.mkdir(parents=True, exist_ok=True)
    firsts = _make_clip(data, clip := out / "clip.ts")
    shutil.rmtree(out / "survey", ignore_errors=True)
    video, radio = f"{link}://127.0.0.1:{free_port()}", free_port()
    command = [
        *(Path(sys.executable).with_name("maritime-detr"), "survey", "sea", video),
        *("--out", out / "survey", "--takeoff-height", "0", "--latency", "0.05"),
        *("--telemetry", f"udp://127.0.0.1:{radio}", *options),
    ]
    with (out / "log.txt").open("w") as log:
        run = subprocess.Popen(command, stdout=log, stderr=log)
    while "Waiting" not in (out / "log.txt").read_text() and run.poll() is None:
        time.sleep(0.2)
    began_s, utc_s = time.monotonic() + 0.5, time.time() + 0.5
    said = (
        (began_s + t, messages(t, _pose(t), np.zeros(3), "vehicle", utc_s + t))
        for t in np.arange(0, seconds + 1, 1 / _RECORDS_A_S)
    )
    for target, *given in [
        (send_telemetry, radio, said),
        (send_video, clip, video, range(_FPS * seconds), lambda number: began_s + number / _FPS),
    ]:
        threading.Thread(target=target, args=given, daemon=True).start()
    try:
        yield run, began_s, firsts
    finally:
        run.send_signal(signal.SIGTERM)
        run.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=int, default=2)
    parser.add_argument("--link", choices=["udp", "rtmp"], default="udp")
    args, options = parser.parse_known_args()  # the others go to the command
    (atak := socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", 0))
    heard, memory, seconds = [], [], 60 * args.minutes
    threading.Thread(target=_collect, args=(atak, heard), daemon=True).start()
    options += "--cot", f"udp://127.0.0.1:{atak.getsockname()[1]}"
    with flying(args.data, args.out, seconds, args.link, options) as (run, began_s, firsts):
        for _ in range(args.minutes):
            time.sleep(60)
            memory.append(psutil.Process(run.pid).memory_info().rss / 1e6)
            print(f"{len(memory)} min: {memory[-1]:.0f} MB, {len(heard)} markers", flush=True)
        wait_until(began_s + seconds + 1)

    markers, delays = np.array(heard), []
    for loop in range(seconds // _LOOP_S):
        for (north, east), first in zip(_PEOPLE, firsts, strict=True):
            near = np.hypot(*(markers[:, 1:] - (north + loop * _LOOP_M, east)).T) < _NEAR_M
            entered_s = began_s + loop * _LOOP_S + first / _FPS
            delays.append(
                markers[near & (markers[:, 0] > entered_s), 0].min(initial=np.inf) - entered_s
            )
    rows, parts = (
        [["Minutes", "People", "Median (s)", "Worst (s)", "Memory (MB)"]],
        min(6, args.minutes),
    )
    for minutes in [*np.array_split(np.arange(args.minutes), parts), np.arange(args.minutes)]:
        part = np.reshape(delays, (args.minutes, -1))[minutes]
        figures = f"{np.median(part):.2f}", f"{part.max():.2f}", f"{memory[minutes[-1]]:.0f}"
        rows.append([f"{minutes[0]} to {minutes[-1] + 1}", str(part.size), *figures])
    print(as_markdown(rows), *(args.out / "log.txt").read_text().splitlines()[-3:], sep="\n")


if __name__ == "__main__":
    main()
