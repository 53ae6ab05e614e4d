"""The survey on simulated flights, fed with their true boxes.

python -m benchmarks.survey_simulated [--flights 200] [--pitch DEG] [--noise SHARE]

Each flight is rendered as a video and a log, and surveyed from those files.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from benchmarks.simulated_files import true_detector, write_flight
from benchmarks.simulator import PITCHES_DEG, PLANE, SimulatedFlight
from maritime_detr.core.tables import as_markdown
from maritime_detr.survey import Flight, Setup, read_survey, survey


def fly(flight: SimulatedFlight, folder: Path) -> Path:
    """Renders and surveys a flight, and returns the survey's folder."""
    video, log = write_flight(flight, folder)
    out, setup = folder / "survey", Setup(takeoff_m=0)
    survey(true_detector(flight), Flight(video, log), out, setup, notify=lambda _: None)
    return out


def score(flight: SimulatedFlight, folder: Path) -> tuple[Counter[str], list[float]]:
    """Compares a survey with the truth. Returns the counts, and its people's radii."""
    stored, frames = read_survey(folder), defaultdict(list)
    for row in stored.sightings():
        frames[int(row["frame"])].append(row)
    things = defaultdict(dict)  # what each contact was, in each of its frames
    counts, radii = Counter(flights=1, warned=any("widened" in n for n in stored.notes)), []

    def holds(row: dict, index: int) -> bool:
        truth = flight.where(flight.things[index], int(row["frame"]) / flight.fps)
        east, north = PLANE(float(row["longitude"]), float(row["latitude"]))
        return bool(np.hypot(*(truth - (north, east))) <= float(row["error_m"]))

    for number, rows in frames.items():
        for row, index in zip(rows, flight.boxes(number / flight.fps), strict=True):
            things[int(row["contact"])][number] = index
            if row["error_m"]:
                counts.update(sightings=1, sightings_held=holds(row, index))
    groups, held = defaultdict(set), set()
    for contact in stored.contacts:
        each = set(things[contact["id"]].values())
        if people := {index for index in each if flight.things[index].is_person}:
            counts.update(contacts=1, merged=len(people) > 1, with_foam=people != each)
            groups[contact["group"]] |= people
            if contact["error_m"]:
                shown = things[contact["id"]][contact["frame"]]
                counts.update(placed=1, contacts_held=holds(contact, shown))
                held |= {shown} if holds(contact, shown) else set()
                radii.append(contact["error_m"])
        for other in contact["possibly_same_as"]:
            counts.update(links=1, links_right=each == set(things[other].values()))
    seen = set().union(*groups.values())
    counts.update(people=len(seen), people_held=len(seen & held), groups=len(groups))
    counts[f"at {flight.pitch_deg:g}"] = counts["sightings"]
    counts[f"held at {flight.pitch_deg:g}"] = counts["sightings_held"]
    return counts, radii


def _one(seed: int, **options: float) -> tuple[Counter[str], list[float]]:
    cv2.setNumThreads(1)
    flight = SimulatedFlight(seed, **options)
    with tempfile.TemporaryDirectory() as scratch:
        return score(flight, fly(flight, Path(scratch)))


def table(results: list[tuple[Counter[str], list[float]]]) -> str:
    """Sums the flights' scores."""
    n = sum((counts for counts, _ in results), Counter())
    rows = [
        ["Flights", n["flights"]],
        ["People seen", n["people"]],
        ["Contacts that hold two people", n["merged"]],
        ["Contacts that hold a person and foam", n["with_foam"]],
        ["Contacts a person", n["contacts"] / n["people"]],
        ["The same, after grouping", n["groups"] / n["people"]],
        ["Marks of possibly one that are right", n["links_right"] / n["links"]],
        ["People with a waypoint whose radius holds them", f"{n['people_held']} of {n['people']}"],
        ["Waypoints whose radius holds", n["contacts_held"] / n["placed"]],
        ["Sightings whose radius holds", n["sightings_held"] / n["sightings"]],
        *(
            [f"The same, at a pitch of {pitch}°", n[f"held at {pitch}"] / n[f"at {pitch}"]]
            for pitch in PITCHES_DEG
            if n[f"at {pitch}"]
        ),
        ["Median radius (m)", median(radius for _, radii in results for radius in radii)],
        ["Flights whose sound telemetry was doubted", n["warned"]],
    ]
    return as_markdown([["", ""], *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--flights", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--pitch", type=int, choices=PITCHES_DEG, help="default: from -90 to -30")
    parser.add_argument("--noise", type=float, default=1, help="as a share of the default errors")
    parser.add_argument("--fps", type=int, default=0, help="default: from 2 to 10")
    args = parser.parse_args()
    one = partial(_one, pitch_deg=args.pitch, noise=args.noise, fps=args.fps)
    with ProcessPoolExecutor() as pool:
        print(table([*pool.map(one, range(args.first_seed, args.first_seed + args.flights))]))


if __name__ == "__main__":
    main()
