"""Counts the people whom a survey finds in the frames that it chooses, and in every frame.

    python -m benchmarks.frame_choice --data DIR --out work_dirs/choice

DIR holds the folders afo, seadronessee, mobdrone and land. The videos and the surveys of every
frame are kept.
"""

import argparse
import pickle
import shutil
import time
from collections import Counter
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from maritime_detr import Detector
from maritime_detr.core.memory import reuse_freed_memory
from maritime_detr.core.tables import as_markdown
from maritime_detr.survey import Flight, Setup, read_survey, survey

from . import scenes
from .pasted_flights import WATERS, PastedSea, open_water, people_at, people_found, swimmers
from .shipped import held_out
from .simulated_files import write_log, write_video
from .simulator import SENSORS, homography

FLIGHTS = {
    "Straight down": (30, -90, 5, 0),
    "Low and fast": (18, -90, 12, 0),
    "Oblique": (20, -40, 8, 0),
    "Sweeping": (20, -45, 4, 45),
}
"""The height, the pitch, the speed, and how far the camera swings to each side."""

_SIZE_HW, _FOV_DEG, _FPS, _SECONDS, _SWEEP_S = (720, 1280), 70, 30, 12, 6
_PEOPLE, _BRIEF = 20, 0.4  # in a flight; and the share who come up for one second only
_AS_AN_AIRCRAFT = {"preset": "superfast", "b": "12M", "g": str(_FPS), "bf": "0"}


def _pose(kind: str, time_s: float) -> np.ndarray:
    height, pitch, speed, swing = FLIGHTS[kind]
    yaw = swing * np.sin(2 * np.pi * time_s / _SWEEP_S)
    return np.array([speed * time_s, 0, height, yaw, pitch, 0, _FOV_DEG])


def film(kind: str, water: np.ndarray, cuts: list, seed: int, folder: Path) -> None:
    """Writes a flight's video, its log, and the true boxes of each frame."""
    rng = np.random.default_rng(seed)
    seen_s = rng.uniform(0.5, _SECONDS - 0.5, _PEOPLE)
    pixels = rng.uniform(0.08, 0.92, (_PEOPLE, 2)) * _SIZE_HW[::-1]
    rays = [
        np.linalg.solve(homography(_pose(kind, time_s), _SIZE_HW), [*pixel, 1])
        for time_s, pixel in zip(seen_s, pixels, strict=True)
    ]
    sea = PastedSea(water, people_at([ray[:2] / ray[2] for ray in rays], cuts, rng), _SIZE_HW)
    brief, boxes = rng.random(_PEOPLE) < _BRIEF, []

    def draw(time_s: float) -> np.ndarray:
        under = np.flatnonzero(brief & (abs(time_s - seen_s) > 0.5)).tolist()
        image, shown = sea(_pose(kind, time_s), under)
        boxes.append(shown)
        return cv2.add(image, rng.integers(0, 6, image.shape, np.uint8))  # the sensor's noise

    folder.mkdir(parents=True, exist_ok=True)
    times = np.arange(_SECONDS * _FPS) / _FPS
    write_video(folder / "flight.mp4", map(draw, times), _FPS, **_AS_AN_AIRCRAFT)
    errors = np.append(rng.normal(0, SENSORS), 0)
    write_log(folder / "log.csv", ((t, _pose(kind, t) + errors) for t in [*times[::3], _SECONDS]))
    (folder / "boxes.pkl").write_bytes(pickle.dumps((boxes, brief)))


def compare(detector: Detector, folder: Path) -> Counter[str]:
    """Surveys a flight both ways, and returns the counts."""
    boxes, brief = pickle.loads((folder / "boxes.pkl").read_bytes())
    flight, counts, found = Flight(folder / "flight.mp4", folder / "log.csv"), Counter(), {}
    shutil.rmtree(folder / "chosen", ignore_errors=True)
    for way in "every", "chosen":
        began, options = time.process_time(), {"resume": True, "every_frame": way == "every"}
        survey(detector, flight, folder / way, Setup(takeoff_m=0), notify=lambda _: None, **options)
        found[way] = people_found(folder / way, lambda row: boxes[int(row["frame"])])
        counts[f"{way} false"] = len(found[way].pop(-1, ()))
        counts[f"{way} contacts"] = sum(map(len, found[way].values()))
        counts[f"{way} frames"] = read_survey(folder / way).about["frames"]
    counts["seconds"] = time.process_time() - began
    for index in found["every"]:
        counts.update({"people": 1, "kept": int(index in found["chosen"])})
        if brief[index]:
            counts.update({"brief": 1, "brief kept": int(index in found["chosen"])})
    return counts


def _row(name: str, n: Counter[str]) -> list[str]:
    return [
        name,
        f"{n['chosen frames'] / n['every frames']:.0%}",
        f"{n['kept']} of {n['people']}",
        f"{n['brief kept']} of {n['brief']}",
        *(f"{n['chosen ' + key]}; {n['every ' + key]}" for key in ("contacts", "false")),
        f"{n['seconds'] * _FPS / n['every frames']:.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="sea")
    parser.add_argument("--seed", type=int, default=1, help="the rules were set on seed 0")
    args = parser.parse_args()
    reuse_freed_memory()
    cuts = swimmers(scenes.labelled(args.data / "afo", ["test"])) + swimmers(held_out(args.data))
    detector, sums = Detector(args.model), {kind: Counter() for kind in FLIGHTS}
    for number, (name, kind) in enumerate(product(WATERS, FLIGHTS)):
        folder = args.out / f"{args.seed}_{name}_{number}"
        if not (folder / "boxes.pkl").exists():
            film(kind, open_water(args.data / "afo", name), cuts, 1000 * args.seed + number, folder)
        sums[kind] += compare(detector, folder)
    header = ["", "Frames searched", "People found", "Of those up for a second"]
    header += ["Their contacts: chosen; every frame", "False contacts", "CPU time a second (s)"]
    sums["All"] = sum(sums.values(), Counter())
    print(as_markdown([header, *(_row(name, counts) for name, counts in sums.items())]))


if __name__ == "__main__":
    main()
