"""Chooses the reader for a data set's folder."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from . import coco, hituav, seadronessee
from .records import LabelSet, Splits


class Layout(NamedTuple):
    """A way to lay out a data set, and what to tell a user whose folder does not follow it."""

    find_splits: Callable[[Path], Splits]
    expects: str


LAYOUTS = {
    "seadronessee": Layout(
        seadronessee.find_splits, "annotations/instances_{split}.json and images/{split}/"
    ),
    "hituav": Layout(hituav.find_splits, "annotations/{split}.json and {split}/"),
    "coco": Layout(coco.find_splits, "annotations/instances_{split}.json and images/{split}/"),
}


def read_split(root: str | os.PathLike[str], split: str, layout: str) -> LabelSet:
    """Reads the "train", "val" or "test" labels under `root`."""
    folder = Path(root).expanduser()
    if layout not in LAYOUTS:
        raise InputError(f"unknown layout {layout!r}; the layouts are {', '.join(LAYOUTS)}")
    expects = LAYOUTS[layout].expects.format(split=split)
    advice = f"point --data-root at the folder that holds {expects}"
    if not folder.is_dir():
        raise InputError(f"no data set at {folder}; {advice}")
    splits = LAYOUTS[layout].find_splits(folder)
    if split not in splits:
        raise InputError(f"{folder} has no {split} labels; {advice}")
    return splits[split]()
