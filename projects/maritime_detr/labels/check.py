"""Checks a split's image files against its labels, so that no run fails hours in."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.images import read_size
from .records import Fault, ImageRecord, LabelSet

_LEAST_BOXES, _MOST_BOXES = 5, 10_000  # how many are needed, and used, to guess their format


def refuse_other_boxes(images: Iterable[tuple[Any, tuple[int, int]]], source: object) -> None:
    """Raises if the boxes look like corners or fractions, and not x, y, w, h in pixels."""
    sample = ((*row[:4], width, height) for rows, (height, width) in images for row in rows)
    table = np.array([*islice(sample, _MOST_BOXES)], float).reshape(-1, 3, 2)
    first, second, size = table[table[:, 1].any(1)].swapaxes(0, 1)
    if len(first) < _LEAST_BOXES:
        return
    fractions = (np.maximum(first, second) <= 1.01).all()
    as_corners = ((first <= second) & (second <= 1.1 * size)).all(1).mean()
    beyond = (first + second > 1.1 * size).any(1).mean()
    if fractions or (as_corners > 0.95 and beyond > 0.1):
        meant = "fractions of the image" if fractions else "two corners"
        raise InputError(
            f"the boxes in {source} look like {meant}; write left, top, width and height in pixels"
        )


def _check_image(record: ImageRecord) -> Fault | None:
    try:
        height, width = read_size(record.path)
    except InputError as error:
        if not record.path.is_file():
            return Fault("missing image", str(record.path), fatal=True)
        return Fault("unreadable file", str(error), fatal=True)
    if (height, width) != record.size_hw:
        sizes = f"is {width}x{height}, labelled as {record.size_hw[1]}x{record.size_hw[0]}"
        return Fault("image of another size than its labels", f"{record.path} {sizes}", fatal=True)
    return None


def find_faults(labels: LabelSet) -> list[Fault]:
    """Returns the faults found while reading the labels, and those of the image files."""
    if not labels.images and not labels.faults:
        return [Fault("split without images", str(labels.source), fatal=True)]
    unchecked = () if labels.images_checked else labels.images
    return [*labels.faults, *filter(None, map(_check_image, unchecked))]


def nothing_to_learn(labels: LabelSet) -> str | None:
    """Returns why a split cannot be trained or validated on, or None if it can."""
    if not labels.images or any((im.xywh[~im.crowd, 2:] > 1).all(1).any() for im in labels.images):
        return None
    if not labels.labelled:
        return f"no labels were found for images such as {labels.images[0].path}"
    return f"{labels.source} has no object of over one pixel that is not marked as ignored"


def summarise(faults: Iterable[Fault]) -> list[str]:
    """Returns one line for each kind of fault, with its first place and a count."""
    places = defaultdict(list)
    for fault in faults:
        places[fault.kind].append(fault.where)
    return [
        f"{kind}: {where[0]}" + (f" and {len(where) - 1} more" if len(where) > 1 else "")
        for kind, where in places.items()
    ]


def refuse_fatal(faults: Iterable[Fault], subject: object) -> None:
    """Raises if any of the faults is fatal."""
    if fatal := summarise(fault for fault in faults if fault.fatal):
        raise InputError(f"{subject} cannot be used: {'; '.join(fatal)}; check-data lists them all")
