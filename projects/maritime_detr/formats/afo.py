"""AFO, the Aerial Dataset of Floating Objects: YOLO rows, with the images spread over parts."""

from functools import partial
from pathlib import Path

from .folders import SPLIT_NAMES, ImageFinder
from .records import LabelSet, Splits
from .text_labels import read_list, read_records
from .yolo import parse_row

_LABEL_SET = "6categories"  # the other two sets are coarser classes of the same objects


def _read(root: Path, listing: Path) -> LabelSet:
    classes = tuple(read_list(listing.with_name(f"{_LABEL_SET}.names")))
    folders = sorted([*root.glob("PART_*/PART_*/images"), *root.glob("PART_*/images")])
    finder = ImageFinder(folders or [listing.with_name("images")])
    images = map(finder.find, read_list(listing))
    pairs = [(image, listing.with_name(_LABEL_SET) / f"{image.stem}.txt") for image in images]
    records, faults = read_records(pairs, partial(parse_row, num_classes=len(classes)), True)
    return LabelSet(listing, classes, tuple(range(len(classes))), records, True, faults)


def find_splits(root: Path) -> Splits:
    """Readers for `train.txt`, `validation.txt` and `test.txt` under `PART_1/PART_1`."""
    return {
        split: partial(_read, root, listing)
        for folder in (root / "PART_1", root / "PART_1" / "PART_1")
        for split, spellings in SPLIT_NAMES.items()
        for name in spellings
        if (listing := folder / f"{name}.txt").is_file()
    }
