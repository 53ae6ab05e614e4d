"""The records that every label format is read into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError, some_of
from .folders import fold

IGNORED = -1
"""The label of a region in which a detection is neither a hit nor a false alarm."""

NO_CATEGORY = -1
"""The category id of a class that a data set does not have."""

Row = Sequence[float]
"""One box as x, y, w, h, label, crowd and area."""

SAME_CLASSES = "every split must list the same classes"


def class_keys(*lists: Sequence[str]) -> list[list[str]]:
    """Returns the keys by which each list's class names are compared.

    Letter case is ignored, unless two classes in one list differ only by case.
    """
    folded = [[*map(fold, names)] for names in lists]
    return folded if all(len(set(keys)) == len(keys) for keys in folded) else [*map(list, lists)]


class Fault(NamedTuple):
    """Something wrong in a data set. A `fatal` fault stops training; others are worked around."""

    kind: str
    where: str
    fatal: bool = False


@dataclass(frozen=True, eq=False)
class ImageRecord:
    """One image and its boxes.

    Attributes:
        id: The data set's own id, which results files carry.
        xywh: (N, 4) left, top, width and height in pixels, as published.
        labels: (N,) indices into the classes, or `IGNORED`.
        crowd: (N,) whether the box is a region to ignore rather than an object.
        areas: (N,) the areas that sort objects into COCO's small, medium and large.
        video: The recording that the frame was cut from, where the data set says.
        pitch_deg: The camera's angle below the horizon.
        partial: Only the water around its boxes and `alarms` was looked at. The rest is regions to
            ignore, so it cannot measure a rate of false alarms.
        alarms: Left, top, width and height of what a detector mistook for an object.
        source: The folder name of its data set, where `read_sources` read it.
        negative: Whether it comes from a folder of negatives, and not from a data set.
        unlabelled: The classes that its data set does not label, so that it may show them unboxed.
    """

    id: int | str
    path: Path
    size_hw: tuple[int, int]
    xywh: np.ndarray
    labels: np.ndarray
    crowd: np.ndarray
    areas: np.ndarray
    video: str | None = None
    altitude_m: float | None = None
    pitch_deg: float | None = None
    partial: bool = False
    alarms: tuple[Row, ...] = ()
    source: str = ""
    negative: bool = False
    unlabelled: tuple[int, ...] = ()

    @property
    def is_empty(self) -> bool:
        """Whether it has no object. It may have regions to ignore."""
        return bool(self.crowd.all())


@dataclass(frozen=True, eq=False)
class LabelSet:
    """One split of a data set.

    Attributes:
        source: The file or folder that the labels came from.
        category_ids: The data set's own id of each class.
        labelled: False for a test split whose boxes are withheld.
        ignored_ids: The ids of categories that mark regions to ignore and are no class.
        images_checked: The images' sizes were read from their files, which are thus known good.
        notes: What a user should know of how the labels were joined or changed.
    """

    source: Path
    classes: tuple[str, ...]
    category_ids: tuple[int, ...]
    images: list[ImageRecord]
    labelled: bool = True
    faults: list[Fault] = field(default_factory=list)
    ignored_ids: tuple[int, ...] = ()
    images_checked: bool = False
    notes: list[str] = field(default_factory=list)

    def with_classes(
        self, classes: Sequence[str], advice: str = SAME_CLASSES, may_lack: bool = False
    ) -> "LabelSet":
        """Returns the same labels with their classes in the given order, and refuses others.

        With `may_lack`, a class that the labels lack gets the category id `NO_CATEGORY`.
        """
        if tuple(classes) == self.classes:
            return self
        own, wanted = class_keys(self.classes, classes)
        extra = [name for name, key in zip(self.classes, own, strict=True) if key not in wanted]
        lacking = [name for name, key in zip(classes, wanted, strict=True) if key not in own]
        differences = [f"has {some_of(extra, 8)}"] if extra else []
        differences += [f"lacks {some_of(lacking, 8)}"] if lacking and not may_lack else []
        if differences or len(set(wanted)) < len(wanted):
            raise InputError(
                f"{self.source} does not have the expected classes: it "
                f"{' and '.join(differences) or 'has each only once'}; {advice}"
            )
        category_of = dict(zip(own, self.category_ids, strict=True))
        new_label = np.array([*(wanted.index(key) for key in own), IGNORED])
        return replace(
            self,
            classes=tuple(classes),
            category_ids=tuple(category_of.get(key, NO_CATEGORY) for key in wanted),
            images=[replace(image, labels=new_label[image.labels]) for image in self.images],
        )


Reader = Callable[[], LabelSet]

Splits = dict[str, Reader]
"""What a layout finds under a root: a reader for each of "train", "val" and "test" that exists."""


class Entry(NamedTuple):
    """An `ImageRecord` before its rows of boxes are checked and turned into arrays."""

    id: int | str
    path: Path
    size_hw: tuple[int, int]
    rows: Sequence[Row]
    video: str | None = None
    altitude_m: float | None = None
    pitch_deg: float | None = None
    partial: bool = False
    alarms: tuple[Row, ...] = ()


def make_records(entries: Sequence[Entry], faults: list[Fault]) -> list[ImageRecord]:
    """Turns entries into records, and drops boxes that are invalid or outside their image.

    Each box that is dropped, sticks out of its image or is under a pixel across is added to
    `faults`.
    """
    table = np.array([row for entry in entries for row in entry.rows], np.float64).reshape(-1, 7)
    owners = np.repeat(np.arange(len(entries)), [len(entry.rows) for entry in entries])
    size = np.array([entry.size_hw[::-1] for entry in entries]).reshape(-1, 2)[owners]
    broken = ~np.isfinite(table).all(1)
    table[broken] = 1
    corner, sides, is_object = table[:, :2], table[:, 2:4], table[:, 5] == 0
    empty = (sides <= 0).any(1)
    outside = ~empty & ~broken & ((corner >= size) | (corner + sides <= 0)).any(1)
    kept = ~broken & ~empty & ~outside
    protruding = ((corner < -1) | (corner + sides > size + 1)).any(1)
    for kind, found in {
        "box that is not numbers, dropped": broken,
        "box of zero or negative size, dropped": empty,
        "box outside its image, dropped": outside,
        "box partly outside its image, clipped for training": kept & is_object & protruding,
        "box under one pixel across, not trained on": kept & is_object & (sides < 1).any(1),
    }.items():
        faults += [Fault(kind, str(entries[owner].path)) for owner in owners[found].tolist()]
    table = table[kept]
    xywh, labels, crowd, areas = table[:, :4], table[:, 4].astype(int), table[:, 5] > 0, table[:, 6]
    bounds = np.searchsorted(owners[kept], np.arange(len(entries) + 1)).tolist()
    return [
        ImageRecord(*entry[:3], xywh[a:b], labels[a:b], crowd[a:b], areas[a:b], *entry[4:])  # type: ignore[arg-type]
        for entry, (a, b) in zip(entries, pairwise(bounds), strict=True)
    ]
