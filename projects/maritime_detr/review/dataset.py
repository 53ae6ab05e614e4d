"""Writes the judged frames of a reviewed survey as a COCO data set."""

from collections import Counter, defaultdict
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..core.boxes import clip, xyxy_to_xywh
from ..core.detections import POSSIBLE_PERSON
from ..core.errors import InputError
from ..core.files import atomic_write
from ..labels.coco_writer import Annotation, write_coco
from ..survey.observer import crop_side
from ..survey.outputs.record import frame_of
from .archive import Archive
from .judged_frames import Labelled, judged_frames, people_in

IGNORED = "ignored"
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 95]


def outside(boxes: np.ndarray, size_hw: tuple[int, int]) -> list[np.ndarray]:
    """Returns rectangles that cover the part of a frame that is outside these boxes."""
    xs, ys = (
        np.unique([0, end, *boxes[:, axis::2].flat]) for axis, end in enumerate(size_hw[::-1])
    )

    def free(top: float, bottom: float) -> list[tuple[float, float]]:
        crossing = boxes[(boxes[:, 1] < bottom) & (boxes[:, 3] > top)]
        taken = ((crossing[:, :1] < xs[1:]) & (crossing[:, 2:3] > xs[:-1])).any(0)
        ends = xs[np.flatnonzero(np.diff(~taken, prepend=False, append=False))]
        return list(zip(ends[::2], ends[1::2], strict=True))

    rectangles = []
    for spans, alike in groupby(pairwise(ys), lambda band: free(*band)):
        bands = list(alike)
        rectangles += [np.array([left, bands[0][0], right, bands[-1][1]]) for left, right in spans]
    return rectangles


def _xywh(box: np.ndarray) -> list[float]:
    return xyxy_to_xywh(box[None])[0].round(2).tolist()


class _Split:
    """Gathers one split's images and annotations."""

    def __init__(self) -> None:
        self.images: list[dict[str, Any]] = []
        self.boxes: list[Annotation] = []

    def add(self, image: dict[str, Any], labelled: Labelled, whole: bool) -> None:
        size_hw, margin = (image["height"], image["width"]), np.array([-1, -1, 1, 1])
        ignored = [box + margin * np.tile(box[2:] - box[:2], 2) / 4 for box in labelled.unjudged]
        if not whole:
            judged = *(box for _, box in labelled.objects), *labelled.false_alarms
            # Only the water that a contact's picture shows counts as looked at.
            seen = [np.tile(box[:2] + box[2:], 2) + crop_side(box) * margin for box in judged]
            ignored += outside(clip(np.array(seen) / 2, size_hw).round(), size_hw)
        alarms = [*map(_xywh, labelled.false_alarms)]
        self.images.append(image | {"partly_labelled": not whole, "false_alarms": alarms})
        for name, box in [*labelled.objects, *((IGNORED, box) for box in ignored)]:
            xywh = _xywh(clip(box[None], size_hw)[0])
            self.boxes.append(Annotation(image["id"], name, xywh, crowd=name == IGNORED))


def write_dataset(
    archive: Archive, out: Path, whole_frames: bool = False
) -> dict[str, Counter[str]]:
    """Writes the data set, and returns each split's counts of frames, objects and false alarms.

    Args:
        whole_frames: The operator looked over all of the frame that was shown for each contact, so
            the rest of it is empty water.
    """
    if archive.is_old:
        raise InputError(f"{archive.folder} has format 1, which keeps no frames; survey it again")
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty; choose another --out")
    board, about = archive.board(), archive.findings().about
    frames = list(judged_frames(archive, board))
    for _, _, line, _ in frames:  # nothing is written unless all the footage is there
        archive.footage.find(frame_of(line).look, about)
    splits, counts = defaultdict[str, _Split](_Split), defaultdict[str, Counter[str]](Counter)
    classes: dict[str, None] = {}
    shown = {e["look"] for n, e in board.entries.items() if board.decisions.verdict(n)}
    for split, look, line, labelled in frames:
        picture, name = archive.image(look), f"{about['id']}_{look:06}.jpg"
        with atomic_write(out / "images" / split / name) as file:
            file.write(cv2.imencode(".jpg", picture, _JPEG)[1].tobytes())
        image = {
            "id": look + 1,
            "file_name": name,
            "height": len(picture),
            "width": picture.shape[1],
        }
        splits[split].add(image, labelled, whole_frames and look in shown)
        classes |= dict.fromkeys([*line["classes"], *people_in(line)])
        counts[split].update(["frames", *(name for name, _ in labelled.objects)])
        counts[split]["false alarms"] += len(labelled.false_alarms)
    classes.pop(POSSIBLE_PERSON, None)
    description = f"A detector's boxes in {about['name']}, as an operator judged them"
    for split, gathered in splits.items():
        write_coco(out, split, [*classes, IGNORED], gathered.images, gathered.boxes, description)
    return counts
