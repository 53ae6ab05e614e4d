"""How much of one detector's output another keeps, as an export must of its checkpoint's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from hotcoco import mask

from ..core.boxes import xyxy_to_xywh
from ..core.defaults import SCORE_THR
from ..core.detections import Detections
from .coco import score_coco
from .matching import Pairs, match

_SMALL_PX = 32  # as in COCO


class Counterparts(NamedTuple):
    """For each of the reference's detections, the other's nearest one of the same class.

    Attributes:
        box_px: The largest difference of an edge; infinite if there is no counterpart.
    """

    reference_scores: np.ndarray
    scores: np.ndarray
    box_px: np.ndarray
    iou: np.ndarray


def counterparts(
    reference: Sequence[Detections], other: Sequence[Detections], at_least: int = 0
) -> Counterparts:
    """Pairs up the reference's confident detections, and `at_least` so many of each image."""
    rows = []
    for wanted, found in zip(reference, other, strict=True):
        wanted = wanted[: max(at_least, int((wanted.scores >= SCORE_THR).sum()))]
        for box, score, label in zip(wanted.xyxy, wanted.scores, wanted.labels, strict=True):
            alike = found[found.labels == label]
            if not len(alike):
                rows.append((score, 0, np.inf, 0))
                continue
            gaps = np.abs(alike.xyxy - box).max(1)
            xywh = xyxy_to_xywh(np.vstack([box, alike.xyxy], dtype=float))
            iou = np.asarray(mask.iou(xywh[1:], xywh[:1], [False]))[:, 0]
            # Several queries may sit on one object, and the score tells them apart.
            nearest = np.argmin(1 - iou + gaps / 1e3 + np.abs(alike.scores - score))
            rows.append((score, alike.scores[nearest], gaps[nearest], iou[nearest]))
    return Counterparts(*np.array(rows, float).reshape(-1, 4).T)


class Accuracy(NamedTuple):
    """COCO's mAP50, and the recall of small objects at IoU 0.5 and the default threshold.

    Small objects are those under 32 px, or the smallest third if that is more.
    """

    mAP50: float
    small_recall: float
    small_objects: int


def accuracy(pairs: Pairs, num_classes: int) -> Accuracy:
    """Scores detections against labels, which must hold at least one object."""
    matching = match([(image, found.above(SCORE_THR)) for image, found in pairs])
    sides = matching.object_sides
    small = (sides < _SMALL_PX) | (sides <= np.quantile(sides, 1 / 3))
    recall = small[matching.nominee[matching.judge(0.5)[0]]].sum() / small.sum()
    map50 = score_coco(pairs, num_classes).summary()["mAP50"] or 0.0
    return Accuracy(map50, float(recall), int(small.sum()))
