"""What a detector found in one image."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .boxes import iou
from .defaults import SCORE_THR

_SATURATED_SHARE = 0.8  # of the queries; even in a crowd, some of them stay unused
_CROWD = 100  # objects
_FAINT = SCORE_THR / 2  # the least score that a search keeps at every threshold
_SAME_IOU = 0.5

POSSIBLE_PERSON = "possible person"
"""The class of a detection that may be a person, although another class scores more."""


def is_saturated(scores: np.ndarray, capacity: int) -> bool:
    """Returns whether a model that can report `capacity` objects came near that limit."""
    return bool((scores >= SCORE_THR).sum() >= _SATURATED_SHARE * capacity)


def is_crowded(scores: np.ndarray) -> bool:
    """Returns whether a window may hold more objects than its queries can report.

    It takes each query's best score. Low scores are ignored, since rough water gives them too.
    """
    return bool((scores >= SCORE_THR).mean() >= 0.5)


def is_fading_crowd(scores: np.ndarray, score_thr: float) -> bool:
    """Returns whether a frame holds a dense crowd, part of which scores under the threshold."""
    shown, faint = (scores >= max(score_thr, SCORE_THR)).sum(), (scores >= _FAINT).sum()
    return bool(shown >= _CROWD and faint - shown >= shown / 4)


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one image, most confident first.

    Attributes:
        xyxy: (N, 4) left, top, right and bottom, in pixels of the upright image.
        scores: (N,) confidences from 0 to 1.
        labels: (N,) indices into `class_names`.
        class_names: Every class that the model knows.
        saturated: Objects may be missing, as the model used nearly all its queries, or its scores
            fell in a crowd.
        class_scores: (N, classes) each object's score for every class, if the model gives them.
        faint: The objects that fell short of the threshold but reached half of it, if known.
    """

    xyxy: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    class_names: tuple[str, ...]
    saturated: bool = False
    class_scores: np.ndarray | None = None
    faint: "Detections | None" = None

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: int | slice | np.ndarray) -> "Detections":
        """Returns the detections that an index, slice or mask selects."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        return replace(
            self,
            xyxy=self.xyxy[rows],
            scores=self.scores[rows],
            labels=self.labels[rows],
            class_scores=None if self.class_scores is None else self.class_scores[rows],
        )

    def above(self, score_thr: float) -> "Detections":
        """Returns the detections that score `score_thr` or more."""
        return self[self.scores >= score_thr]

    def best_score_among(self, labels: Sequence[int]) -> np.ndarray:
        """Returns each object's best score for those classes, or 0 where that is not known."""
        if self.class_scores is None:
            return np.where(np.isin(self.labels, labels), self.scores, 0)
        return self.class_scores[:, list(labels)].max(1, initial=0)

    def with_possible_people(self, people: Collection[str], score_thr: float) -> "Detections":
        """Adds a possible person for each other object that reaches the threshold as a person too.

        It has that object's box and its score as a person. None is added over a person's box.
        """
        labels = [label for label, name in enumerate(self.class_names) if name in people]
        as_person, is_person = self.best_score_among(labels), np.isin(self.labels, labels)
        rows = np.flatnonzero(~is_person & (as_person >= score_thr) & (as_person > 0))
        rows = rows[~(iou(self.xyxy[rows], self.xyxy[is_person]) >= _SAME_IOU).any(1)]
        if not len(rows):
            return self
        both = Detections(
            np.concatenate([self.xyxy, self.xyxy[rows]]),
            np.concatenate([self.scores, as_person[rows]]),
            np.concatenate([self.labels, np.full(len(rows), len(self.class_names))]),
            (*self.class_names, POSSIBLE_PERSON),
            self.saturated,
        )
        return both[np.argsort(-both.scores, kind="stable")]

    @property
    def names(self) -> list[str]:
        """The class name of each detection."""
        return [self.class_names[label] for label in self.labels]
