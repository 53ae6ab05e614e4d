"""Runs Ultralytics' YOLO as a peer: YOLO11n for our training recipes, and YOLO26n for speed.

Ultralytics is AGPL and sends usage data, so it runs offline in a Python environment of its own.
"""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import yaml

from maritime_detr.labels.layouts import read_split
from maritime_detr.labels.people import people_among
from maritime_detr.labels.records import LabelSet

from .people import Finder

THRESHOLD = 0.25
"""Its default."""

_TRAIN = """
import json, os, sys
import torch
from ultralytics import YOLO

model, threads = YOLO("yolo11n.yaml"), int(os.environ["OMP_NUM_THREADS"])
# Left alone, it keeps one core idle.
model.add_callback("on_train_start", lambda _: torch.set_num_threads(threads))
model.train(**json.load(sys.stdin))
"""
_PREDICT = """
import json, sys
from ultralytics import YOLO

model, (size, images) = YOLO("run/weights/last.pt"), json.load(sys.stdin)
found = [model(path, imgsz=size, conf=0.001, verbose=False)[0] for path in images]
json.dump([each.boxes.data.tolist() for each in found], open("found.json", "w"))
"""
_EXPORT = """
import json, sys
from ultralytics import YOLO

YOLO("yolo26n.yaml").export(format="onnx", imgsz=json.load(sys.stdin), simplify=False)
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


def _run(python: str, program: str, given: object, folder: Path, threads: int) -> None:
    with (folder / "log.txt").open("a") as log:
        subprocess.run(
            [python, "-c", program],
            input=json.dumps(given),
            text=True,
            cwd=folder,
            env=os.environ | dict(YOLO_OFFLINE="true", OMP_NUM_THREADS=str(threads)),
            stdout=log,
            stderr=log,
            check=True,
        )


def export_26n(python: str, folder: Path, size_hw: Sequence[int]) -> Path:
    """Writes YOLO26n as ONNX. Its weights are random, which does not change its time."""
    _run(python, _EXPORT, list(size_hw), folder, 1)
    return folder / "yolo26n.onnx"


def train(python: str, root: Path, folder: Path, minutes: float, seed: int, threads: int) -> None:
    """Trains on the data under `root`, and leaves the weights in `folder`."""
    labels, folder = read_split(root, "train"), folder.resolve()
    _write_split(labels, folder, "train")
    _write_split(read_split(root, "val"), folder, "val")
    data = dict(path=str(folder), train="images/train", val="images/val", names=[*labels.classes])
    (folder / "data.yaml").write_text(yaml.safe_dump(data))
    settings = dict(data="data.yaml", imgsz=640, batch=4, nbs=4, time=minutes / 60, amp=False)
    settings |= dict(cache="ram", val=False, plots=False, seed=seed, device="cpu")
    settings |= dict(project=str(folder), name="run")
    if len(labels.images) > 1000:  # About two epochs fit: the default warm-up would outlast them.
        settings |= dict(warmup_epochs=0.2, close_mosaic=0)
    _run(python, _TRAIN, settings, folder, threads)


def _predict(python: str, folder: Path, paths: Sequence[Path], size: int) -> list[np.ndarray]:
    """Returns each image's rows of corners, score and label."""
    _run(python, _PREDICT, [size, [str(path.resolve()) for path in paths]], folder, os.cpu_count())
    found = json.loads((folder / "found.json").read_text())
    return [np.reshape(rows, (-1, 6)) for rows in found]


def finder(python: str, folder: Path) -> Finder:
    """Runs it at 1280 px, where it finds more people on other water than at 640."""
    classes = yaml.safe_load((folder / "data.yaml").read_text())["names"]
    people = [classes.index(name) for name in people_among(classes)]

    def find(paths: Sequence[Path]) -> list[tuple[np.ndarray, np.ndarray]]:
        found = [
            rows[np.isin(rows[:, 5], people)] for rows in _predict(python, folder, paths, 1280)
        ]
        return [(rows[:, :4], rows[:, 4]) for rows in found]

    return find


def train_and_predict(python: str, root: Path, folder: Path, minutes: float, seed: int) -> None:
    """Writes `folder/results.json`, the COCO results on the val split of the data under `root`."""
    train(python, root, folder, minutes, seed, os.cpu_count())
    ids, val = read_split(root, "train").category_ids, read_split(root, "val").images
    found = _predict(python, folder, [image.path for image in val], 640)
    results = [
        dict(
            image_id=image.id,
            category_id=ids[int(label)],
            bbox=[x1, y1, x2 - x1, y2 - y1],
            score=score,
        )
        for image, rows in zip(val, found, strict=True)
        for x1, y1, x2, y2, score, label in rows.tolist()
    ]
    (folder / "results.json").write_text(json.dumps(results))
