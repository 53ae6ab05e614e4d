"""VisDrone2019-DET."""

from functools import partial
from pathlib import Path

from ..core.images import is_image
from .records import IGNORED, LabelSet, Splits
from .text_labels import orphans, read_records

CLASSES = (
    *("pedestrian", "people", "bicycle", "car", "van"),
    *("truck", "tricycle", "awning-tricycle", "bus", "motor"),
)
_IGNORED_REGION, _OTHERS = 0, 11
_FOLDERS = {"train": "train", "val": "val", "test": "test-dev"}


def parse_row(line: str, size_hw: tuple[int, int]) -> list[float]:
    """x, y, w, h, score, category, and two fields that are not used. A score of 0 means ignore."""
    x, y, w, h, score, category = map(float, line.split(",")[:6])
    if category not in range(_OTHERS + 1):
        raise ValueError(f"category {category:g} is not one of 0 to {_OTHERS}")
    label = IGNORED if category in (_IGNORED_REGION, _OTHERS) else category - 1
    return [x, y, w, h, label, label == IGNORED or score == 0, w * h]


def _read(folder: Path) -> LabelSet:
    labels = folder / "annotations"
    labelled = labels.is_dir()
    images = sorted(filter(is_image, (folder / "images").iterdir()))
    pairs = {image: labels / f"{image.stem}.txt" if labelled else None for image in images}
    records, faults = read_records(pairs.items(), parse_row, by_video=True)
    faults += orphans(labels.glob("[!.]*.txt"), pairs.values(), fatal=True)
    return LabelSet(folder, CLASSES, tuple(range(1, _OTHERS)), records, labelled, faults)


def find_splits(root: Path) -> Splits:
    """Readers for the `VisDrone2019-DET-*` folders, which unpacking may have nested twice."""
    return {
        split: partial(_read, folder)
        for split, suffix in _FOLDERS.items()
        for name in [f"VisDrone2019-DET-{suffix}"]
        for folder in (root / name, root / name / name)
        if (folder / "images").is_dir()
    }
