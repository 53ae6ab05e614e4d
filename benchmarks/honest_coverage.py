"""Compares the chance of detection that a survey states with the share of people that it finds.

    python -m benchmarks.honest_coverage --data DIR --out work_dirs/honest

DIR holds the folders afo, seadronessee, mobdrone and land. Finished flights are kept.
"""

import argparse
import json
import shutil
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry import shape

from maritime_detr import Detector
from maritime_detr.core.files import write_json
from maritime_detr.core.tables import as_markdown
from maritime_detr.survey import Flight, Setup, survey

from . import scenes
from .pasted_flights import WATERS, PastedSea, open_water, people_at, people_found, swimmers
from .shipped import held_out
from .simulated_files import write_log, write_video
from .simulator import PLANE, SENSORS

VIEWS = [(30, -90), (60, -90), (110, -90), (40, -45), (30, -25), (70, -35)]
"""Heights and pitches."""

_SIZE_HW, _FOV_DEG, _FRAMES_A_LEG, _PEOPLE = (1080, 1920), 70, 9, 150
_TURN_S = 40


def stated_at(coverage: Path, places: np.ndarray) -> np.ndarray:
    """Returns the chance that a coverage file gives at each north and east, or NaN for none."""
    points, stated = (
        shapely.points(*PLANE(*places.T[::-1], inverse=True)),
        np.full(len(places), np.nan),
    )
    for feature in json.loads(coverage.read_text())["features"]:
        if (chance := feature["properties"].get("detection_probability")) is not None:
            stated[shapely.contains(shape(feature["geometry"]), points)] = chance
    return stated


def fly(
    detector: Detector, water: np.ndarray, cuts: list, view: tuple, seed: int, folder: Path
) -> list[tuple[float, bool]]:
    """Flies two legs that partly overlap. Returns each person's stated chance, and if found."""
    rng, (height, pitch) = np.random.default_rng(seed), view
    slant_m = height / np.sin(np.radians(-pitch))
    # Straight down, the water gets either one look a pass or three.
    step_m = 0.75 * height / rng.choice([1, 3])
    length_m, ahead_m, width_m = (
        step_m * _FRAMES_A_LEG,
        np.sqrt(slant_m**2 - height**2),
        1.4 * slant_m,
    )
    extent = np.array([length_m + 2 * ahead_m, 2.2 * width_m])
    cells = rng.permutation(np.indices((count := 16, count)).reshape(2, -1).T)[:_PEOPLE]
    places = (cells + rng.uniform(0.25, 0.75, cells.shape)) / count * extent - (
        ahead_m,
        0.8 * width_m,
    )
    people = people_at(places, cuts, rng)
    sea, errors = PastedSea(water, people, _SIZE_HW), np.append(rng.normal(0, SENSORS), 0)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    poses, times, boxes, images = [], [], [], []
    for leg, number in product((0, 1), range(_FRAMES_A_LEG)):
        north = abs(leg * length_m - number * step_m)
        poses.append(np.array([north, 0.6 * width_m * leg, height, 180 * leg, pitch, 0, _FOV_DEG]))
        times.append(leg * (_TURN_S + 4 * _FRAMES_A_LEG) + 4 * number)
        image, shown = sea(poses[-1])
        images.append(image)
        boxes.append(shown)
    video = write_video(folder / "flight.mp4", images, 1, times)
    told = ((t, pose + errors) for t, pose in zip(times, poses, strict=True))
    log = write_log(folder / "log.csv", told)
    survey(detector, Flight(video, log), folder / "out", Setup(takeoff_m=0), notify=lambda _: None)
    found = people_found(
        folder / "out", lambda row: boxes[times.index(round(float(row["time_s"])))]
    )
    stated = stated_at(folder / "out/coverage.geojson", places)
    return [(chance, index in found) for index, chance in enumerate(np.nan_to_num(stated).tolist())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="sea")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    cuts = swimmers(scenes.labelled(args.data / "afo", ["test"])) + swimmers(held_out(args.data))
    detector, groups = Detector(args.model), defaultdict(list)
    for number, (name, view) in enumerate(product(WATERS, VIEWS)):
        folder = args.out / f"{args.seed}_{name}_{view[0]}_{-view[1]}"
        if not (done := folder / "people.json").exists():
            water, seed = open_water(args.data / "afo", name), 1000 * args.seed + number
            write_json(done, fly(detector, water, cuts, view, seed, folder))
        for group in "All", "Straight down" if view[1] == -90 else "Oblique", f"{name} water":
            groups[group] += json.loads(done.read_text())
    bands = sorted({stated for stated, _ in groups["All"]})
    rows = [["Stated", *(f"{band:.0%}" if band else "Not searched" for band in bands)]]
    for group in sorted(groups):
        stated, found = np.transpose(groups[group])
        shares = (found[stated == band] for band in bands)
        rows.append([group, *(f"{s.mean():.0%} of {len(s)}" if len(s) else "" for s in shares)])
    print(f"{len(cuts)} swimmers\n{as_markdown(rows)}")


if __name__ == "__main__":
    main()
