"""Follows faint detections through the frames between two searches, with quick local looks.

A person's score changes from frame to frame, and may reach the threshold in only a few. Scores
here are shares of the threshold.
"""

from typing import NamedTuple

import numpy as np

from ..core.detections import Detections
from ..inference.routing import as_taken
from ..media.frame import Decoded
from .flow import Flow
from .registration import assign, centres
from .searcher import OneSearch

# A candidate is close once it has scored the first; or the second, until it has had so many looks.
_CLOSE, _PROMISING, _TRIAL_LOOKS = 0.8, 0.65, 20
_CLOSE_STEP_S, _FAINT_STEP_S = 0.03, 0.09  # between looks at a close candidate, and at another
_CLOSE_LOST_S, _FAINT_LOST_S = 0.6, 0.2  # for which each is looked for in vain
_KEPT_S = 3.0
_MOST_AT_ONCE = 4
_PATCHES_A_S, _MOST_SAVED = 75.0, 75.0  # of video; and how many may be saved up
_MOST_CALLS = 3  # for a whole search, by one candidate; it earns another each second
_REACH, _SLIP = 1.0, 0.25  # a match is within so many sizes, plus this share of the way moved
_NEARLY = 0.99  # a patch's scores differ a little from a whole search's
_SPOT = np.dtype(
    [
        *(("at", complex), ("velocity", complex), ("size", float), ("time_s", float)),
        *(("best", float), ("looks", int), ("calls", float)),
    ]
)


class _People(NamedTuple):
    """Detections' middles, sizes, and scores as a person."""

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
        self._patches, self._paid_s = _MOST_SAVED, 0.0
        self._looked_s = self._all_looked_s = 0.0

    def _open(self, time_s: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns the rows of the candidates, the best first, and whether each is close."""
        spots = self._spots
        close = spots["best"] >= np.where(spots["looks"] < _TRIAL_LOOKS, _PROMISING, _CLOSE)
        recent = time_s - spots["time_s"] <= np.where(close, _CLOSE_LOST_S, _FAINT_LOST_S)
        rows = np.flatnonzero((spots["best"] < 1) & recent & (spots["calls"] <= _MOST_CALLS - 1))
        rows = rows[np.lexsort((-spots["best"][rows], ~close[rows]))[:_MOST_AT_ONCE]]
        return rows, close[rows]

    @property
    def is_close(self) -> bool:
        """Whether a candidate is so near the threshold that it needs every frame."""
        return bool(self._open(self._looked_s)[1].any())

    def _expected(self, rows: np.ndarray, time_s: float) -> np.ndarray:
        spots = self._spots[rows]
        return spots["at"] + spots["velocity"] * (time_s - spots["time_s"])

    def _pair(self, rows: np.ndarray, seen: _People, time_s: float) -> tuple[np.ndarray, ...]:
        """Updates those spots by the detections that they match, and returns the pairs."""
        spots, expected = self._spots, self._expected(rows, time_s)
        reach = _REACH * spots["size"][rows] + _SLIP * abs(expected - spots["at"][rows])
        own, columns = assign(1 - abs(expected[:, None] - seen.at) / reach[:, None].clip(1))
        rows = rows[own]
        spots["at"][rows], spots["time_s"][rows] = seen.at[columns], time_s
        spots["best"][rows] = np.maximum(spots["best"][rows], seen.score[columns])
        spots["looks"][rows] += 1
        return rows, columns

    def take(self, search: OneSearch, time_s: float, flow: Flow | None) -> None:
        """Takes a whole frame's search, and the motion since the one before."""
        self._search, self._looked_s, self._all_looked_s = search, time_s, time_s
        spots = self._spots = self._spots[time_s - self._spots["time_s"] < _KEPT_S]
        seen = _people(search.found, search)
        if flow:
            spots["calls"] = (spots["calls"] - flow.seconds).clip(0)
            spots["velocity"] = flow.velocity(spots["at"])
        _, columns = self._pair(np.arange(len(spots)), seen, time_s)
        new = np.zeros(len(seen.at), _SPOT)
        new["at"], new["size"], new["best"], new["time_s"] = *seen, time_s
        new["velocity"] = flow.velocity(seen.at) if flow else 0
        self._spots = np.concatenate([spots, np.delete(new, columns)])

    def _due(self, time_s: float) -> np.ndarray:
        """Returns the rows of the candidates that it can afford to look at in a frame."""
        self._patches = min(_MOST_SAVED, self._patches + _PATCHES_A_S * (time_s - self._paid_s))
        self._paid_s, (rows, close) = time_s, self._open(time_s)
        if time_s - self._looked_s < _CLOSE_STEP_S:
            return rows[:0]
        all_due = time_s - self._all_looked_s >= _FAINT_STEP_S
        return (rows if all_due else rows[close])[: int(self._patches)]

    def shows_person(self, frame: Decoded) -> bool:
        """Looks at the candidates, and returns whether one reaches the threshold in this frame."""
        if not len(rows := self._due(time_s := frame.time_s)):
            return False
        self._patches, self._looked_s = self._patches - len(rows), time_s
        if time_s - self._all_looked_s >= _FAINT_STEP_S:
            self._all_looked_s = time_s
        expected, search = self._expected(rows, time_s), self._search
        points = np.column_stack([expected.real, expected.imag])
        image = frame.around(points, search.model.card.search["patch"] / search.scale)
        seen = _people(search.model.around(points)(as_taken(search.model, image)), search)
        seen = seen._replace(score=seen.score.clip(0, _NEARLY))  # only a search finds a person
        rows, columns = self._pair(rows, seen, time_s)
        self._spots["calls"][rows] += (reached := seen.score[columns] >= _NEARLY)
        return bool(reached.any())
