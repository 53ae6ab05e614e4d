"""COCO results lists, which are also what SeaDronesSee's server takes as a submission."""

import json
import os
import re
import warnings
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..core.boxes import xywh_to_xyxy, xyxy_to_xywh
from ..core.detections import Detections
from ..core.errors import InputError, some_of
from ..core.files import MOST_TEXT_BYTES, atomic_write, read_json
from ..core.memory import collector_paused
from .check import refuse_other_boxes
from .folders import image_id
from .json_entries import box_of, parse_each, whole_number
from .records import IGNORED, NO_CATEGORY, ImageRecord, LabelSet

_PIECE = 2**20  # characters that are parsed at once
_LAST_COMMA = re.compile(r".*\}\s*(,)\s*\{", re.DOTALL)  # between two objects


def write_results(
    path: str | os.PathLike[str],
    pairs: Iterable[tuple[ImageRecord, Detections]],
    category_ids: Sequence[int],
) -> None:
    """Writes one entry for each detection, under the data set's own ids, an image at a time.

    Detections of a class that the data set does not have are left out.
    """
    with atomic_write(path) as file:
        file.write(b"[")
        separator = ""
        for image, found in pairs:
            boxes = xyxy_to_xywh(found.xyxy.astype(float)).tolist()
            rows = zip(boxes, found.scores.tolist(), found.labels.tolist(), strict=True)
            entries = [
                {"image_id": image.id, "category_id": category_ids[n], "bbox": box, "score": score}
                for box, score, n in rows
                if category_ids[n] != NO_CATEGORY
            ]
            if entries:
                file.write((separator + json.dumps(entries)[1:-1]).encode())
                separator = ",\n"
        file.write(b"]")


def _pieces(path: Path, complaint: str) -> Iterator[list[Any]]:
    """Yields a JSON list's entries some thousands at a time, which bounds the memory it takes.

    A piece parses only if it was cut between two entries. If one does not, the file is read whole,
    which also finds its encoding or says what is wrong with it.
    """
    done = 0
    with suppress(OSError, ValueError, RecursionError):
        if _PIECE < path.stat().st_size <= MOST_TEXT_BYTES:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(_PIECE)
                while (more := file.read(_PIECE)) and (cut := _LAST_COMMA.match(text)):
                    yield (entries := json.loads(text[: cut.start(1)] + "]"))
                    done, text = done + len(entries), "[" + text[cut.end(1) :] + more
                if done and not more:
                    yield json.loads(text)
                    return
    if not isinstance(entries := read_json(path), list):
        raise InputError(complaint)
    yield entries[done:]


def _read_table(path: Path) -> tuple[np.ndarray, list[str], list[int]]:
    """Returns rows of image, category, score and box, and the ids that the first two index."""
    images: dict[str, int] = {}
    categories: dict[int, int] = {}

    def row(entry: dict[str, Any]) -> tuple[float, ...]:
        image = images.setdefault(str(image_id(entry["image_id"])), len(images))
        category = categories.setdefault(whole_number(entry["category_id"]), len(categories))
        return image, category, float(entry["score"]), *box_of(entry)

    complaint = f"{path} is not a list of image_id, category_id, bbox and score"
    numbers = array("d")
    for entries in _pieces(path, complaint):
        numbers.frombytes(np.array(parse_each(entries, row, complaint), float).tobytes())
    return np.frombuffer(numbers).reshape(-1, 7), list(images), list(categories)


def _look_up(keys: list[Any], known: dict[Any, int], complaint: str) -> np.ndarray:
    if unknown := [key for key in keys if key not in known]:
        raise InputError(complaint.format(some_of(unknown)))
    return np.array([known[key] for key in keys], int)


@collector_paused()
def read_results(path: Path, labels: LabelSet) -> list[tuple[ImageRecord, Detections]]:
    """Reads a COCO results list, and returns every labelled image with its detections."""
    table, image_ids, category_ids = _read_table(path)
    scores, xywh = table[:, 2], table[:, 3:]
    if not (np.isfinite(xywh).all() and np.isfinite(scores).all()):
        raise InputError(f"{path} has boxes or scores that are not finite")

    if ((scores < 0) | (scores > 1.001)).any():
        raise InputError(f"{path} has scores from {scores.min():g} to {scores.max():g}, not 0 to 1")

    indices = {str(image.id): index for index, image in enumerate(labels.images)}
    padded = {str(int(key)): index for key, index in indices.items() if key.isdecimal()}
    if len(padded) == len(indices):  # other tools turn a name such as 0001 into the number 1
        indices |= padded
    complaint = "the results are of images that the labels lack: {}"
    images = _look_up(image_ids, indices, complaint)[table[:, 0].astype(int)]
    label_of = dict.fromkeys(labels.ignored_ids, IGNORED)
    label_of |= {category: label for label, category in enumerate(labels.category_ids)}
    complaint = (
        f"the results have category {{}}; the labels' are {some_of(labels.category_ids, 12)}"
    )
    classes = _look_up(category_ids, label_of, complaint)[table[:, 1].astype(int)]

    if ignored := int((classes == IGNORED).sum()):
        warnings.warn(
            f"{ignored} of {len(classes)} detections are left out, as their category marks regions "
            f"to ignore; the classes' ids are {some_of(labels.category_ids, 12)}",
            stacklevel=2,
        )

    order = np.lexsort((-scores, images))
    order = order[classes[order] != IGNORED]
    bounds = np.searchsorted(images[order], np.arange(1, len(labels.images)))
    groups = list(zip(labels.images, np.split(order, bounds), strict=True))
    refuse_other_boxes(((xywh[rows], image.size_hw) for image, rows in groups), path)
    return [
        (image, Detections(xywh_to_xyxy(xywh[rows]), scores[rows], classes[rows], labels.classes))
        for image, rows in groups
    ]
