"""The proxy's data: a small tile around an object of each HIT-UAV image, at its own scale."""

from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from maritime_detr.core.boxes import clip, xywh_to_xyxy
from maritime_detr.core.files import write_json
from maritime_detr.core.images import read_image
from maritime_detr.labels.layouts import read_split
from maritime_detr.labels.records import ImageRecord

SIDE, TRAINING_TILES = 160, 2000
CLASSES = ("Person", "Car", "Bicycle")


def _cut(record: ImageRecord, wanted: np.ndarray, random: np.random.Generator):
    """Returns a tile that holds one of the `wanted` objects' centres, and the objects in it."""
    xyxy = xywh_to_xyxy(record.xywh[wanted])
    centre = random.choice(xyxy).reshape(2, 2).mean(0)
    corner = centre - random.uniform(0.1, 0.9, 2) * SIDE
    left, top = corner.clip(0, np.array(record.size_hw[::-1]) - SIDE).astype(int)
    inside = clip(xyxy - [left, top, left, top], (SIDE, SIDE))
    xywh = np.column_stack([inside[:, :2], inside[:, 2:] - inside[:, :2]])
    kept = xywh[:, 2:].prod(1) >= 0.5 * record.xywh[wanted, 2:].prod(1)
    tile = read_image(record.path)[top : top + SIDE, left : left + SIDE]
    return tile, zip(xywh[kept].tolist(), record.labels[wanted][kept].tolist(), strict=True)


def make_tiles(hituav: Path, out: Path) -> None:
    """Writes them in COCO's layout, unless they are there. An object counts if half of it shows."""
    for seed, split in enumerate(("train", "val")):
        if (file := out / "annotations" / f"{split}.json").exists():
            continue
        labels, random = read_split(hituav, split), np.random.default_rng(seed)
        ids = [labels.classes.index(name) for name in CLASSES]
        frames = [(each, np.isin(each.labels, ids) & ~each.crowd) for each in labels.images]
        frames = [(record, wanted) for record, wanted in frames if wanted.any()]
        count = TRAINING_TILES if split == "train" else len(frames)
        images, boxes = [], []
        (out / split).mkdir(parents=True, exist_ok=True)
        for number, frame in enumerate(islice(cycle(frames), count)):
            tile, objects = _cut(*frame, random)
            cv2.imwrite(str(out / split / f"{number}.png"), tile)
            images.append(dict(id=number, file_name=f"{number}.png", width=SIDE, height=SIDE))
            boxes += [
                dict(image_id=number, bbox=box, category_id=ids.index(label))
                for box, label in objects
            ]
        file.parent.mkdir(exist_ok=True)
        categories = [dict(id=number, name=name) for number, name in enumerate(CLASSES)]
        annotations = [dict(box, id=number) for number, box in enumerate(boxes, 1)]
        write_json(file, dict(images=images, annotations=annotations, categories=categories))
