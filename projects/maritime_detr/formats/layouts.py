"""Chooses the reader for a data set's folder."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from . import afo, coco, visdrone, yolo
from .check import find_faults, refuse_fatal
from .records import LabelSet, Splits


class Layout(NamedTuple):
    """A way to lay out a data set, and what to tell a user whose folder does not follow it."""

    find_splits: Callable[[Path], Splits]
    expects: str


LAYOUTS = {
    "afo": Layout(afo.find_splits, "PART_1/PART_1/ with its list of {split} images"),
    "visdrone": Layout(visdrone.find_splits, "VisDrone2019-DET-{split}/"),
    "coco": Layout(coco.find_splits, "annotations/[instances_]{split}.json and the images"),
    "yolo": Layout(yolo.find_splits, "a data.yaml that names the classes and the {split} images"),
}
"""In the order in which "auto" tries them. SeaDronesSee and HIT-UAV are "coco"."""

_ANY = "COCO labels (annotations/{split}.json), a YOLO data.yaml with names, AFO or VisDrone"


def _advice(layout: str, split: str) -> str:
    expects = LAYOUTS[layout].expects if layout in LAYOUTS else _ANY
    return f"point --data-root at the folder that holds {expects.format(split=split)}"


def recognise(root: str | os.PathLike[str], layout: str = "auto") -> tuple[str, Splits]:
    """The layout's name and a reader for each split under `root`, of which there may be none."""
    folder = Path(root).expanduser()
    if folder.is_file() and folder.name in ("data.yaml", "data.yml"):
        folder = folder.parent
    if layout != "auto" and layout not in LAYOUTS:
        raise InputError(f"unknown layout {layout!r}; it is auto, {', '.join(LAYOUTS)}")
    if not folder.is_dir():
        raise InputError(f"no data set at {folder}; {_advice(layout, 'train')}")
    for name in LAYOUTS if layout == "auto" else [layout]:
        if splits := LAYOUTS[name].find_splits(folder):
            return name, splits
    return layout, {}


def missing_split(root: str | os.PathLike[str], split: str, layout: str) -> str:
    """The message for a split that is not there."""
    return f"{root} has no {split} labels; {_advice(layout, split)}"


def read_split(root: str | os.PathLike[str], split: str, layout: str = "auto") -> LabelSet:
    """Reads the "train", "val" or "test" labels under `root`."""
    name, splits = recognise(root, layout)
    if split not in splits:
        raise InputError(missing_split(root, split, name))
    return splits[split]()


def read_for_classes(root: str | os.PathLike[str], split: str, classes: Sequence[str]) -> LabelSet:
    """A usable split, numbered by a checkpoint's classes, of which it may lack some."""
    labels = read_split(root, split)
    absent = tuple(name for name in classes if name not in labels.classes)
    labels = replace(
        labels,
        classes=labels.classes + absent,
        category_ids=labels.category_ids + (-1,) * len(absent),
    ).with_classes(classes, "the checkpoint was not trained on those")
    refuse_fatal(find_faults(labels), f"the {split} split")
    return labels
