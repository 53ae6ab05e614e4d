"""COCO's box metrics, equal to pycocotools'."""

from collections.abc import Sequence
from dataclasses import dataclass

import hotcoco
import numpy as np

from ..core.boxes import xyxy_to_xywh
from ..labels.records import IGNORED, ImageRecord
from .matching import Pairs, all_detections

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
        """The usual figures, of one class or as a mean over all."""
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


def _ground_truth(images: Sequence[ImageRecord], num_classes: int) -> hotcoco.COCO:
    labels = np.concatenate([image.labels for image in images])
    # COCO ignores regions class by class, so a region for all is listed once under each.
    rows, categories = (
        (labels[:, None] == np.arange(num_classes)) | (labels == IGNORED)[:, None]
    ).nonzero()
    return hotcoco.COCO.from_arrays(
        [{"id": i, "height": im.size_hw[0], "width": im.size_hw[1]} for i, im in enumerate(images)],
        [{"id": label, "name": str(label)} for label in range(num_classes)],
        np.repeat(np.arange(len(images)), [len(image.labels) for image in images])[rows],
        categories,
        np.concatenate([image.xywh for image in images])[rows],
        area=np.concatenate([image.areas for image in images])[rows],
        iscrowd=np.concatenate([image.crowd for image in images])[rows],
    )


def score_coco(pairs: Pairs, num_classes: int, max_detections: int = MAX_DETECTIONS) -> CocoScores:
    """Scores each image's detections against its record."""
    truth = _ground_truth([image for image, _ in pairs], num_classes)
    images, xyxy, labels, scores = all_detections(pairs)
    table = np.column_stack([images, xyxy_to_xywh(xyxy), scores, labels])
    evaluation = hotcoco.COCOeval(truth, truth.load_res(table), "bbox")
    evaluation.params.max_dets = [max_detections]
    evaluation.evaluate()
    evaluation.accumulate()
    tables = evaluation.eval
    assert tables is not None
    return CocoScores(tables["precision"][..., 0], tables["recall"][..., 0])
