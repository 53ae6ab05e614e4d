"""The records that every label format is read into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.errors import InputError, some_of

IGNORED = -1
"""The label of a region in which detections of any class count neither way."""

SAME_CLASSES = "every split must list the same classes"


class Fault(NamedTuple):
    """Something wrong in a data set. A `fatal` fault stops training; the others are mended."""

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


@dataclass(frozen=True, eq=False)
class LabelSet:
    """One split of a data set.

    Attributes:
        source: The file or folder that the labels came from.
        category_ids: The data set's own id of each class.
        labelled: False for a test split whose boxes are withheld.
        ignored_ids: The ids of categories that mark regions to ignore and are no class.
    """

    source: Path
    classes: tuple[str, ...]
    category_ids: tuple[int, ...]
    images: list[ImageRecord]
    labelled: bool = True
    faults: list[Fault] = field(default_factory=list)
    ignored_ids: tuple[int, ...] = ()

    def with_classes(self, classes: Sequence[str], advice: str = SAME_CLASSES) -> "LabelSet":
        """The same labels with their classes in the given order; other classes are refused."""
        if tuple(classes) == self.classes:
            return self
        if sorted(classes) != sorted(self.classes):
            extra = [name for name in self.classes if name not in classes]
            lacking = [name for name in classes if name not in self.classes]
            differences = [f"has {some_of(extra, 8)}"] if extra else []
            differences += [f"lacks {some_of(lacking, 8)}"] if lacking else []
            raise InputError(
                f"{self.source} does not have the expected classes: it "
                f"{' and '.join(differences)}; {advice}"
            )
        new_label = np.array([*(classes.index(name) for name in self.classes), IGNORED])
        return replace(
            self,
            classes=tuple(classes),
            category_ids=tuple(self.category_ids[self.classes.index(name)] for name in classes),
            images=[replace(image, labels=new_label[image.labels]) for image in self.images],
        )


Splits = dict[str, Callable[[], LabelSet]]
"""What a layout finds under a root: a reader for each of "train", "val" and "test" that exists."""


def make_record(
    image_id: int | str,
    path: Path,
    size_hw: tuple[int, int],
    rows: Sequence[Sequence[float]] | np.ndarray,
    faults: list[Fault],
) -> ImageRecord:
    """A record from rows of x, y, w, h, label, crowd and area, less the boxes that hold nothing."""
    table = np.array(rows, np.float64).reshape(-1, 7)
    corner, sides, size = table[:, :2], table[:, 2:4], np.array(size_hw[::-1])
    is_object = table[:, 5] == 0
    empty = ~(np.isfinite(table).all(1) & (sides > 0).all(1))
    outside = ~empty & ((corner >= size) | (corner + sides <= 0)).any(1)
    kept = ~empty & ~outside
    protruding = ((corner < -1) | (corner + sides > size + 1)).any(1)
    for kind, found in {
        "box of zero or negative size, dropped": empty,
        "box outside its image, dropped": outside,
        "box partly outside its image, clipped for training": kept & is_object & protruding,
        "box under one pixel across, not trained on": kept & is_object & (sides < 1).any(1),
    }.items():
        faults += [Fault(kind, str(path))] * int(found.sum())
    table = table[kept]
    return ImageRecord(
        image_id, path, size_hw, table[:, :4], table[:, 4].astype(int), table[:, 5] > 0, table[:, 6]
    )
