"""COCO's box metrics, equal to pycocotools'."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import hotcoco
import numpy as np

from ..core.boxes import xyxy_to_xywh
from ..labels.records import IGNORED, ImageRecord
from .matching import Pairs, all_detections, in_batches

MAX_DETECTIONS = 100
"""COCO's limit for each image and class."""

_ALL, _SMALL, _MEDIUM, _LARGE = range(4)
_IOU_50, _IOU_75 = 0, 5


def _mean(values: np.ndarray) -> float | None:
    """The mean over the classes that have objects, which are those not marked -1."""
    present = values[values > -1]
    return float(present.mean()) if present.size else None


@dataclass(frozen=True, eq=False)
class CocoScores:
    """COCO's `precision` (IoU, recall, class, size) and `recall` (IoU, class, size) tables.

    Each figure is a fraction, or None where there is no object to find.
    """

    precision: np.ndarray
    recall: np.ndarray

    def summary(self, label: int | None = None) -> dict[str, float | None]:
        """Returns COCO's usual figures, of one class or as a mean over all."""
        classes = slice(None) if label is None else label
        precision, recall = self.precision[:, :, classes], self.recall[:, classes]
        return {
            "mAP": _mean(precision[..., _ALL]),
            "mAP50": _mean(precision[_IOU_50, ..., _ALL]),
            "mAP75": _mean(precision[_IOU_75, ..., _ALL]),
            "mAP_small": _mean(precision[..., _SMALL]),
            "mAP_medium": _mean(precision[..., _MEDIUM]),
            "mAP_large": _mean(precision[..., _LARGE]),
            "mAR": _mean(recall[..., _ALL]),
        }


def _ground_truth(
    images: Sequence[ImageRecord], first: int, num_classes: int
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Returns COCO's lists of images and annotations, with the images numbered from `first`."""
    listed = []
    boxes: list[dict[str, Any]] = []
    for index, image in enumerate(images, first):
        listed.append({"id": index, "height": image.size_hw[0], "width": image.size_hw[1]})
        columns = image.labels, image.xywh, image.areas, image.crowd
        for label, box, area, crowd in zip(*(each.tolist() for each in columns), strict=True):
            entry = {"image_id": index, "bbox": box, "area": area, "iscrowd": int(crowd)}
            # COCO ignores regions class by class, so a region for all is listed once under each.
            for category in range(num_classes):
                if label in (category, IGNORED):
                    boxes.append({"id": len(boxes) + 1, "category_id": category, **entry})
    return listed, boxes


def score_coco(pairs: Pairs, num_classes: int, max_detections: int = MAX_DETECTIONS) -> CocoScores:
    """Scores each image's detections against its record."""
    params = hotcoco.Params("bbox")
    params.max_dets = [max_detections]
    categories = [{"id": label, "name": str(label)} for label in range(num_classes)]
    stream = hotcoco.StreamingEval(categories, params=params)
    for first, batch in in_batches(pairs):
        images, xyxy, labels, scores = all_detections(batch)
        table = np.column_stack([first + images, xyxy_to_xywh(xyxy), scores, labels])
        truth = _ground_truth([image for image, _ in batch], first, num_classes)
        stream.update(*truth, table[labels < num_classes])  # a head may have spare classes
    evaluation = stream.finalize()
    evaluation.accumulate()
    tables = evaluation.eval
    assert tables is not None
    return CocoScores(tables["precision"][..., 0], tables["recall"][..., 0])
