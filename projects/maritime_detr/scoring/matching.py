"""Pairs detections with objects by the papers' rule.

Each detection nominates the object of its class that it overlaps most. The most confident nominee
finds the object, and the others have no second choice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from hotcoco import mask

from ..core.boxes import xyxy_to_xywh
from ..core.detections import Detections
from ..labels.records import IGNORED, ImageRecord

Pairs = Sequence[tuple[ImageRecord, Detections]]

_BATCH = 50_000  # detections; scoring one takes ten times the memory of keeping it


def in_batches(pairs: Pairs) -> Iterator[tuple[int, Pairs]]:
    """Yields runs of images that are small enough to score at once, each after its first index."""
    start = count = 0
    for end, (_, found) in enumerate(pairs, 1):
        count += len(found)
        if count >= _BATCH or end == len(pairs):
            yield start, pairs[start:end]
            start, count = end, 0


def all_detections(pairs: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns each detection's image index, corners, label and score, leaving out any with NaNs."""
    found = [detections for _, detections in pairs]
    images = np.repeat(np.arange(len(found)), [len(each) for each in found])
    xyxy = np.concatenate([each.xyxy for each in found], dtype=float)
    labels = np.concatenate([each.labels for each in found])
    scores = np.concatenate([each.scores for each in found], dtype=float)
    finite = np.isfinite(xyxy).all(1) & np.isfinite(scores)
    return images[finite], xyxy[finite], labels[finite], scores[finite]


def _best_class_only(
    images: np.ndarray, xyxy: np.ndarray, labels: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Returns a mask that drops the weaker classes of a box that is listed under several."""
    order = np.lexsort((-scores, *xyxy.T, images))
    keys = np.column_stack([images, xyxy])[order]
    starts = np.ones(len(order), bool)
    starts[1:] = (keys[1:] != keys[:-1]).any(1)
    best = np.empty_like(order)
    best[order] = order[starts][starts.cumsum() - 1]
    return (labels == labels[best]) | (scores == scores[best])


@dataclass(frozen=True, eq=False)
class Matching:
    """All detections, most confident first, against all objects.

    Attributes:
        nominee: The index of the object that each detection overlaps most, and `iou` by how much.
        cover: The largest share of each detection that lies in an ignored region.
        object_images: Each object's index into `images`.
        object_sides: The square root of each object's box area, in pixels.
    """

    images: list[ImageRecord]
    scores: np.ndarray
    labels: np.ndarray
    nominee: np.ndarray
    iou: np.ndarray
    cover: np.ndarray
    object_images: np.ndarray
    object_labels: np.ndarray
    object_sides: np.ndarray

    def judge(self, iou_thr: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns masks of the hits and the false alarms. One in an ignored region is neither."""
        candidates = np.flatnonzero(self.iou >= iou_thr)
        hits = np.zeros(len(self.scores), bool)
        hits[candidates[np.unique(self.nominee[candidates], return_index=True)[1]]] = True
        return hits, ~hits & (self.cover < iou_thr)


def _nominate(pairs: Pairs, first_object: int, across_classes: bool) -> tuple[np.ndarray, ...]:
    """Returns `Matching`'s five arrays of detections, with objects numbered from `first_object`."""
    records = [image for image, _ in pairs]
    images, xyxy, labels, scores = all_detections(pairs)
    kept = _best_class_only(images, xyxy, labels, scores)
    images, xywh, labels, scores = (
        images[kept],
        xyxy_to_xywh(xyxy[kept]),
        labels[kept],
        scores[kept],
    )

    nominee, iou, cover = np.zeros(len(scores), int), np.zeros(len(scores)), np.zeros(len(scores))
    bounds = np.searchsorted(images, np.arange(len(records) + 1)).tolist()
    for record, start, end in zip(records, bounds, bounds[1:], strict=False):
        objects = ~record.crowd
        if start < end and len(objects):
            own = slice(start, end)
            overlap = np.asarray(mask.iou(xywh[own], record.xywh, record.crowd.tolist()))
            if not across_classes:
                overlap *= (labels[own, None] == record.labels) | (record.labels == IGNORED)
            cover[own] = overlap.max(1, initial=0, where=record.crowd)
            if (overlap := overlap[:, objects]).size:
                nominee[own], iou[own] = first_object + overlap.argmax(1), overlap.max(1)
        first_object += int(objects.sum())
    return scores, labels, nominee, iou, cover


def match(pairs: Pairs, across_classes: bool = False) -> Matching:
    """Finds each detection's nominee: an object of its class, or with `across_classes` of any."""
    records = [image for image, _ in pairs]
    objects = ~np.concatenate([record.crowd for record in records])
    object_images = np.repeat(np.arange(len(records)), [len(record.crowd) for record in records])
    object_images = object_images[objects]
    batches = (
        _nominate(batch, int(object_images.searchsorted(start)), across_classes)
        for start, batch in in_batches(pairs)
    )
    columns = [np.concatenate(parts) for parts in zip(*batches, strict=True)]
    order = np.argsort(-columns[0], kind="stable")
    for column in columns:
        column[:] = column[order]
    scores, labels, nominee, iou, cover = columns
    return Matching(
        records,
        scores,
        labels,
        nominee,
        iou,
        cover,
        object_images,
        np.concatenate([record.labels for record in records])[objects],
        np.sqrt(np.concatenate([record.xywh for record in records])[objects, 2:].prod(1)),
    )


def confusion_matrix(pairs: Pairs, num_classes: int, score_thr: float) -> np.ndarray:
    """Counts at IoU 0.5, true classes by row and found ones by column. The last is background."""
    confident = [(image, found.above(score_thr)) for image, found in pairs]
    matching = match(confident, across_classes=True)
    hits, false_alarms = matching.judge(0.5)
    found_as = np.full(len(matching.object_labels), num_classes)
    found_as[matching.nominee[hits]] = matching.labels[hits]
    matrix = np.zeros((num_classes + 1, num_classes + 1), int)
    np.add.at(matrix, (matching.object_labels, found_as), 1)
    np.add.at(matrix, (num_classes, matching.labels[false_alarms]), 1)
    return matrix
