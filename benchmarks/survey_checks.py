"""The survey on real flights, fed with their labelled boxes.

python -m benchmarks.survey_checks DATA

DATA holds seadronessee_labels/instances_val.json, the seadronessee sample and dji_photos.
"""

import argparse
import csv
import json
import tempfile
from collections import defaultdict
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from maritime_detr import Detections
from maritime_detr.core.boxes import xywh_to_xyxy
from maritime_detr.core.images import read_image
from maritime_detr.core.tables import as_markdown
from maritime_detr.survey import Position, Setup, Survey, locate
from maritime_detr.survey.camera import offset_between
from maritime_detr.survey.contacts import Contact, Moment
from maritime_detr.survey.telemetry.seadronessee import read_seadronessee

CIRCLED = {
    "NorthSea_Fri_DJI_0112": "buoy",
    "NorthSea_Fri_DJI_0114": "buoy",
    "NorthSea_Sat_DJI_0122": "life_saving_appliances",
}
CLIP = "NorthSea_Sat_Z30_DJI003"
_SETUP = Setup(fov_deg=69)


def replay(
    labels: list[Path], flight: str, out: Path, images: Path | None = None
) -> tuple[list[Contact], dict[int, list]]:
    """The contacts, and for each of them where its sightings were."""
    frames, places = [], defaultdict(list)
    for path in labels:
        data, fixes = json.loads(path.read_bytes()), read_seadronessee(path)
        names = tuple(each["name"] for each in sorted(data["categories"], key=lambda c: c["id"]))
        for image in (i for i in data["images"] if i["source"]["folder_name"] == flight):
            boxes = [each for each in data["annotations"] if each["image_id"] == image["id"]]
            xyxy = xywh_to_xyxy(np.array([each["bbox"] for each in boxes], float))
            ids = np.array([each["category_id"] for each in boxes])
            found = Detections(xyxy, np.ones(len(ids)), ids, names)
            frames.append((image, found, fixes[Path(image["file_name"]).stem]))
    frames.sort(key=lambda frame: frame[2].clock)
    with closing(Survey(out, flight, _SETUP, notify=lambda _: None)) as run:
        for number, (image, found, fix) in enumerate(frames):
            time_s = (fix.clock - frames[0][2].clock).total_seconds()
            pixels = images and read_image(next(images.glob(f"*/{image['file_name']}")))
            size_hw, moment = (
                (image["height"], image["width"]),
                Moment(flight, number, time_s, fix.clock),
            )
            run.add(found, moment, fix, size_hw, pixels)
    with (out / "sightings.csv").open(encoding="utf-8-sig") as journal:
        for row in filter(lambda row: row["error_m"], csv.DictReader(journal)):
            places[int(row["contact"])].append(
                Position(*(float(row[n]) for n in Position._fields[:3]))
            )
    return run.contacts, places


def scatter(places: list) -> tuple[float, float]:
    """The median distance from their median, and the share that is within its own radius of it."""
    points = np.array([offset_between(places[0], each) for each in places])
    distances = abs(points - complex(np.median(points.real), np.median(points.imag)))
    return np.median(distances), np.mean(distances <= [each.error_m for each in places])


def feature_gap_m(first: Path, second: Path) -> float:
    """The median distance between where two photos put the same SIFT feature."""
    greys = (cv2.imread(str(path), cv2.IMREAD_REDUCED_GRAYSCALE_4) for path in (first, second))
    (a, of_a), (b, of_b) = (cv2.SIFT.create(3000).detectAndCompute(grey, None) for grey in greys)
    pairs = [
        (a[best.queryIdx].pt, b[best.trainIdx].pt)
        for best, other in cv2.BFMatcher().knnMatch(of_a, of_b, 2)
        if best.distance < 0.6 * other.distance
    ]
    pixels = 4 * np.array(pairs[:: -(-len(pairs) // 40)])
    return np.median(
        [abs(offset_between(locate(first, *p), locate(second, *q))) for p, q in pixels]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    rows = [["Flight", "Swimmers", "Circled class", "Sightings", "Scatter (m)", "In radius"]]
    with tempfile.TemporaryDirectory() as scratch:
        for flight, label in CIRCLED.items():
            labels = [data / "seadronessee_labels/instances_val.json"]
            contacts, places = replay(labels, flight, Path(scratch, flight))
            circled = [len(places[each.id]) for each in contacts if each.best.label == label]
            main = max((c for c in contacts if c.best.label == label), key=lambda c: c.sightings)
            swimmers = sum(contact.is_person for contact in contacts)
            rows.append([flight, swimmers, label, circled, *scatter(places[main.id])])
        sample = data / "seadronessee"
        labels = sorted(sample.glob("annotations/*.json"))
        for images in sample / "images", None:
            contacts, _ = replay(labels, CLIP, Path(scratch, str(bool(images))), images)
            people = [contact.sightings for contact in contacts if contact.is_person]
            print(
                f"The clip, with{'' if images else 'out'} pictures: {len(people)} swimmers {people}"
            )
    print(f"\n{as_markdown(rows)}\n")
    photos = sorted((data / "dji_photos").glob("*.JPG"))
    for first, second in *pairwise(photos[:3]), photos[3:]:
        print(f"{first.name} and {second.name}: {feature_gap_m(first, second):.1f} m")


if __name__ == "__main__":
    main()
