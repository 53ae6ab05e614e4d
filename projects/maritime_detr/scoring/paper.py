"""Precision, recall, mAP50 and mAP50:95 as the two papers compute them.

docs/evaluation.md says how this differs from COCO's protocol.
"""

from dataclasses import dataclass

import numpy as np

from .matching import Matching

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
CONFIDENCES = np.linspace(0, 1, 1000)
_SMOOTHING = 101  # points of CONFIDENCES


@dataclass(frozen=True, eq=False)
class PaperScores:
    """Curves for the `labels` that have objects, which are the first axis of each.

    Attributes:
        envelope: (class, IoU threshold, recall) the best precision at or beyond each recall.
        precision: (class, confidence), at IoU 0.5; likewise `recall`.
    """

    labels: list[int]
    envelope: np.ndarray
    precision: np.ndarray
    recall: np.ndarray

    @property
    def f1(self) -> np.ndarray:
        """The F1 score, as (class, confidence)."""
        return 2 * self.precision * self.recall / (self.precision + self.recall + 1e-16)

    @property
    def operating_point(self) -> int:
        """The index of the confidence at which the classes' smoothed mean F1 is highest."""
        padded = np.pad(self.f1.mean(0), _SMOOTHING // 2, mode="edge")
        return int(np.convolve(padded, np.ones(_SMOOTHING) / _SMOOTHING, "valid").argmax())

    def summary(self, label: int | None = None) -> dict[str, float | None]:
        """The papers' four figures, of one class or as a mean; None for a class without objects."""
        rows = [row for row, own in enumerate(self.labels) if label in (None, own)]
        if not rows:
            return dict.fromkeys(["precision", "recall", "mAP50", "mAP"])
        envelope, at = self.envelope[rows], self.operating_point
        ap = (envelope[..., 1:] + envelope[..., :-1]).mean(-1) / 2  # by trapezoids
        return {
            "precision": float(self.precision[rows, at].mean()),
            "recall": float(self.recall[rows, at].mean()),
            "mAP50": float(ap[:, 0].mean()),
            "mAP": float(ap.mean()),
        }


def score_paper(matching: Matching) -> PaperScores:
    """Scores every class that has objects."""
    labels, counts = np.unique(matching.object_labels, return_counts=True)
    envelope = np.zeros((len(labels), len(IOU_THRESHOLDS), len(RECALLS)))
    precision_at, recall_at = np.zeros((2, len(labels), len(CONFIDENCES)))
    for column, iou_thr in enumerate(IOU_THRESHOLDS):
        hits, false_alarms = matching.judge(iou_thr)
        for row, (label, count) in enumerate(zip(labels, counts, strict=True)):
            own = (matching.labels == label) & (hits | false_alarms)
            if not own.any():
                continue
            found = hits[own].cumsum()
            recall, precision = found / count, found / np.arange(1, len(found) + 1)
            # The curve is closed with a line to recall 1, precision 0.
            best = np.maximum.accumulate(np.r_[1, precision, 0][::-1])[::-1]
            envelope[row, column] = np.interp(RECALLS, np.r_[0, recall, 1], best)
            if column == 0:
                falling = -matching.scores[own]
                precision_at[row] = np.interp(-CONFIDENCES, falling, precision, left=1)
                recall_at[row] = np.interp(-CONFIDENCES, falling, recall, left=0)
    return PaperScores(labels.tolist(), envelope, precision_at, recall_at)
