"""AFO, the Aerial Dataset of Floating Objects: YOLO rows, with the images spread over parts."""

from functools import partial
from pathlib import Path

from .folders import SPLIT_NAMES, Finder, glob, split_paths
from .records import LabelSet, Splits
from .text_labels import LabelFinder, read_list, read_records
from .yolo import parse_row

_LABEL_SET = "6categories"  # the other two sets are coarser classes of the same objects


def _read(root: Path, listing: Path) -> LabelSet:
    finder = Finder()
    names, folder = (
        finder.find(listing.parent, [name]) or listing.with_name(name)
        for name in (f"{_LABEL_SET}.names", _LABEL_SET)
    )
    classes = tuple(read_list(names))
    folders = sorted(glob(root, "part_*/part_*/images") + glob(root, "part_*/images"))
    folders = folders or [listing.with_name("images")]
    images = [finder.image(name, folders) for name in read_list(listing)]
    label_file = LabelFinder(images)
    pairs = [(im, label_file(im, [folder]) or folder / f"{im.stem}.txt") for im in images]
    records, faults = read_records(pairs, partial(parse_row, num_classes=len(classes)), True)
    ids = tuple(range(len(classes)))
    return LabelSet(listing, classes, ids, records, faults=faults, images_checked=True)


def find_splits(root: Path) -> Splits:
    """Returns readers for `train.txt`, `validation.txt` and `test.txt` in `PART_1/PART_1`."""
    return {
        split: partial(_read, root, listing)
        for pattern in ("part_1/{}.txt", "part_1/part_1/{}.txt")
        for split in SPLIT_NAMES
        for listing in split_paths(root, split, pattern)
    }
