"""Follows faint detections through the frames between two searches, with quick local looks.

A person's score changes from frame to frame, and may reach the threshold in only a few.
"""

from typing import NamedTuple

import numpy as np

from ..core.detections import Detections
from ..inference.routing import as_taken
from ..media.frame import Frame
from .flow import Flow
from .registration import assign, centres
from .searcher import OneSearch

_MOST_AT_ONCE = 4
_PATCHES_A_S, _MOST_SAVED = 40.0, 40.0  # of video; and how many may be saved up
_LEAST_STEP_S = 0.03
_MOST_MISSES = 3
_MOST_CALLS = 3  # for a whole search, by one candidate
_KEPT_S = 3.0
_REACH, _SLIP = 1.0, 0.25  # a match is within so many sizes, plus this share of the way moved
_NEARLY = 0.99  # of the threshold; a patch's scores differ a little from a whole search's
_CLOSE = 0.8  # of the threshold
_SPOT = np.dtype(
    [
        *(("at", complex), ("velocity", complex), ("size", float), ("time_s", float)),
        *(("score", float), ("misses", int), ("calls", int)),
    ]
)


class _People(NamedTuple):
    """Detections' middles, sizes, and scores as a person, in shares of the threshold."""

    at: np.ndarray
    size: np.ndarray
    score: np.ndarray


def _people(found: Detections, search: OneSearch) -> _People:
    """Returns whatever reaches half the threshold as a person."""
    labels = [label for label, name in enumerate(found.class_names) if name in search.people]
    parts = [found] if found.faint is None else [found, found.faint]
    scores = np.concatenate([part.best_score_among(labels) for part in parts])
    shares = scores / max(search.model.score_thr, 1e-6)
    xyxy = np.concatenate([part.xyxy for part in parts])[shares >= 0.5].astype(float)
    return _People(centres(xyxy), (xyxy[:, 2:] - xyxy[:, :2]).max(1), shares[shares >= 0.5])


class Candidates:
    """One model's spots in one video. A spot is a candidate until a search finds a person there."""

    def __init__(self, search: OneSearch) -> None:
        self._search, self._spots = search, np.zeros(0, _SPOT)
        self._patches, self._paid_s, self._looked_s = _MOST_SAVED, 0.0, 0.0

    @property
    def _open(self) -> np.ndarray:
        """The rows of the candidates that are followed now."""
        spots = self._spots
        rows = np.flatnonzero(
            (spots["score"] < 1) & (spots["misses"] < _MOST_MISSES) & (spots["calls"] < _MOST_CALLS)
        )
        return rows[np.argsort(-spots["score"][rows], kind="stable")[:_MOST_AT_ONCE]]

    @property
    def is_close(self) -> bool:
        """Whether a candidate has come near the threshold."""
        return bool((self._spots["score"][self._open] >= _CLOSE).any())

    def _expected(self, rows: np.ndarray, time_s: float) -> np.ndarray:
        spots = self._spots[rows]
        return spots["at"] + spots["velocity"] * (time_s - spots["time_s"])

    def _pair(self, rows: np.ndarray, seen: _People, time_s: float) -> tuple[np.ndarray, ...]:
        """Moves those spots to the detections that they match, and returns the pairs."""
        spots, expected = self._spots, self._expected(rows, time_s)
        reach = _REACH * spots["size"][rows] + _SLIP * abs(expected - spots["at"][rows])
        own, columns = assign(1 - abs(expected[:, None] - seen.at) / reach[:, None].clip(1))
        spots["misses"][rows] += 1
        rows = rows[own]
        spots["at"][rows], spots["time_s"][rows] = seen.at[columns], time_s
        spots["misses"][rows] = 0
        return rows, columns

    def take(self, search: OneSearch, time_s: float, flow: Flow | None) -> None:
        """Takes a whole frame's search, and the motion since the one before."""
        self._search, self._looked_s = search, time_s
        spots = self._spots = self._spots[time_s - self._spots["time_s"] < _KEPT_S]
        seen = _people(search.found, search)
        if flow:
            spots["velocity"] = flow.velocity(spots["at"])
        rows, columns = self._pair(np.arange(len(spots)), seen, time_s)
        spots["score"][rows] = np.maximum(spots["score"][rows], seen.score[columns])
        new = np.zeros(len(seen.at), _SPOT)
        new["at"], new["size"], new["score"], new["time_s"] = *seen, time_s
        new["velocity"] = flow.velocity(seen.at) if flow else 0
        self._spots = np.concatenate([spots, np.delete(new, columns)])

    def is_due(self, time_s: float) -> bool:
        """Returns whether there are candidates to look at in the frame of that time."""
        self._patches = min(_MOST_SAVED, self._patches + _PATCHES_A_S * (time_s - self._paid_s))
        self._paid_s = time_s
        return time_s - self._looked_s >= _LEAST_STEP_S and 0 < len(self._open) <= self._patches

    def shows_person(self, frame: Frame) -> bool:
        """Looks at the candidates, and returns whether one reaches the threshold in this frame."""
        rows, time_s, spots = self._open, frame.time_s or 0.0, self._spots
        self._patches, self._looked_s = self._patches - len(rows), time_s
        points = self._expected(rows, time_s)
        model = self._search.model.around(np.column_stack([points.real, points.imag]))
        seen = _people(model(as_taken(model, frame.image)), self._search)
        rows, columns = self._pair(rows, seen, time_s)
        scores = seen.score[columns].clip(0, _NEARLY)  # only a whole search finds a person
        spots["score"][rows] = np.maximum(spots["score"][rows], scores)
        spots["calls"][rows] += (reached := scores == _NEARLY)
        return bool(reached.any())
