"""VisDrone2019-DET."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ..core.images import is_image
from .folders import glob
from .records import IGNORED, LabelSet, Row, Splits
from .text_labels import LabelFinder, numbers, orphans, read_records

CLASSES = (
    *("pedestrian", "people", "bicycle", "car", "van"),
    *("truck", "tricycle", "awning-tricycle", "bus", "motor"),
)
_IGNORED_REGION, _OTHERS = 0, 11
_FOLDERS = {"train": "train", "val": "val", "test": "test-dev"}


def parse_row(line: str, size_hw: tuple[int, int]) -> Row:
    """Parses a row of x, y, w, h, score, category and two unused fields.

    A score of 0 marks a region to ignore.
    """
    if not 6 <= len(values := numbers(line)) <= 8:
        raise ValueError(f"a row has 8 numbers, not {len(values)}")
    x, y, w, h, score, category = values[:6]
    if category not in range(_OTHERS + 1):
        raise ValueError(f"category {category:g} is not one of 0 to {_OTHERS}")
    label = IGNORED if category in (_IGNORED_REGION, _OTHERS) else category - 1
    return x, y, w, h, label, label == IGNORED or score == 0, w * h


def _read(image_folder: Path) -> LabelSet:
    folder, images = image_folder.parent, sorted(filter(is_image, image_folder.iterdir()))
    folders, label_file = glob(folder, "annotations")[:1], LabelFinder(images)
    pairs: dict[Path, Path | None] = dict.fromkeys(images)
    if folders:
        pairs = {im: label_file(im, folders) or folders[0] / f"{im.stem}.txt" for im in images}
    records, faults = read_records(pairs.items(), parse_row, by_video=True)
    faults += orphans(folders, pairs.values(), fatal=True)
    labels = LabelSet(folder, CLASSES, tuple(range(1, _OTHERS)), records, bool(folders), faults)
    return replace(labels, images_checked=True)


def find_splits(root: Path) -> Splits:
    """Returns readers for the `VisDrone2019-DET-*` folders, which may be nested twice."""
    return {
        split: partial(_read, folder)
        for split, suffix in _FOLDERS.items()
        for name in [f"visdrone2019-det-{suffix}"]
        for folder in glob(root, f"{name}/images") + glob(root, f"{name}/{name}/images")
    }
