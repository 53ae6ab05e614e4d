"""Trains Ultralytics' YOLO11n for a fixed time, as the peer of `convergence.py`.

Ultralytics is AGPL and sends usage data, so it runs offline in a Python environment of its own.
"""

import json
import os
import subprocess
from pathlib import Path

import yaml

from maritime_detr.labels.layouts import read_split
from maritime_detr.labels.records import LabelSet

_PROGRAM = """
import json, os, sys
import torch
from ultralytics import YOLO

settings, images = json.load(sys.stdin)
model = YOLO("yolo11n.yaml")
# Left alone, it keeps one core idle.
model.add_callback("on_train_start", lambda _: torch.set_num_threads(os.cpu_count()))
model.train(**settings)
model = YOLO("run/weights/last.pt")
found = [model(path, conf=0.001, verbose=False)[0].boxes.data.tolist() for path in images]
json.dump(found, open("found.json", "w"))
"""


def _write_split(labels: LabelSet, folder: Path, split: str) -> None:
    for kind in ("images", "labels"):
        (folder / kind / split).mkdir(parents=True)
    for image in labels.images:
        (folder / "images" / split / image.path.name).symlink_to(image.path.resolve())
        size = image.size_hw[::-1]
        rows = []
        for box, label in zip(image.xywh[~image.crowd], image.labels[~image.crowd], strict=True):
            low, high = (box[:2] / size).clip(0, 1), ((box[:2] + box[2:]) / size).clip(0, 1)
            rows.append(" ".join(map(str, [label, *(low + high) / 2, *(high - low)])))
        (folder / "labels" / split / f"{image.path.stem}.txt").write_text("\n".join(rows))


def train_and_predict(python: str, root: Path, folder: Path, minutes: float, seed: int) -> None:
    """Writes `folder/results.json`, the COCO results on the val split of the data under `root`."""
    train, val = read_split(root, "train"), read_split(root, "val")
    folder = folder.resolve()
    _write_split(train, folder, "train")
    _write_split(val, folder, "val")
    data = dict(path=str(folder), train="images/train", val="images/val", names=[*train.classes])
    (folder / "data.yaml").write_text(yaml.safe_dump(data))
    settings = dict(data="data.yaml", imgsz=640, batch=4, nbs=4, time=minutes / 60, amp=False)
    settings |= dict(cache="ram", val=False, plots=False, seed=seed, device="cpu")
    settings |= dict(project=str(folder), name="run")
    if len(train.images) > 1000:  # About two epochs fit: the default warm-up would outlast them.
        settings |= dict(warmup_epochs=0.2, close_mosaic=0)
    with (folder / "log.txt").open("w") as log:
        subprocess.run(
            [python, "-c", _PROGRAM],
            input=json.dumps([settings, [str(image.path.resolve()) for image in val.images]]),
            text=True,
            cwd=folder,
            env=os.environ | dict(YOLO_OFFLINE="true", OMP_NUM_THREADS=str(os.cpu_count())),
            stdout=log,
            stderr=log,
            check=True,
        )
    found = json.loads((folder / "found.json").read_text())
    results = [
        dict(
            image_id=image.id,
            category_id=train.category_ids[int(label)],
            bbox=[x1, y1, x2 - x1, y2 - y1],
            score=score,
        )
        for image, rows in zip(val.images, found, strict=True)
        for x1, y1, x2, y2, score, label in rows
    ]
    (folder / "results.json").write_text(json.dumps(results))
