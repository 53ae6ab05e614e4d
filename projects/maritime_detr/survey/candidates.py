"""Follows faint detections through the frames between two searches, with quick local looks.

A person's score changes from frame to frame, and may reach the threshold in only a few. Scores
here are shares of the threshold.
"""

from typing import NamedTuple

import numpy as np

from ..core.detections import Detections
from ..inference.routing import as_taken
from ..media.frame import Decoded, Frame
from .flow import Flow
from .registration import assign, centres
from .searcher import Foreseen, OneSearch

_LOST_S, _KEPT_S = 1.0, 3.0  # for which a spot is looked for in vain, and is remembered
_MOST_AT_ONCE = 4
_PATCHES_A_S, _MOST_SAVED = 50.0, 100.0  # of video; and how many may be saved up
_MOST_CALLS = 3  # for a whole search, by one candidate; it earns another each second
_REACH, _SLIP = 1.0, 0.25  # a match is within so many sizes, plus this share of the way moved
_NEARLY = 0.99  # a patch's scores differ a little from a whole search's
_SPOT = np.dtype(
    [
        *(("at", complex), ("velocity", complex), ("size", float), ("time_s", float)),
        *(("best", float), ("calls", float)),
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
        self._searched_s = 0.0
        self._flow: Flow | None = None

    def _open(self, time_s: float) -> np.ndarray:
        """Returns the rows of the candidates, the best first."""
        spots = self._spots
        recent = time_s - spots["time_s"] <= _LOST_S
        rows = np.flatnonzero((spots["best"] < 1) & recent & (spots["calls"] <= _MOST_CALLS - 1))
        return rows[np.argsort(-spots["best"][rows], kind="stable")]

    @property
    def any_open(self) -> bool:
        """Whether the last search left a candidate to follow."""
        return bool(len(self._open(self._searched_s)))

    def _expected(self, rows: np.ndarray, time_s: float) -> np.ndarray:
        spots = self._spots[rows]
        return spots["at"] + spots["velocity"] * (time_s - spots["time_s"])

    def _is_in_view(self, pixels: np.ndarray) -> np.ndarray:
        height, width = self._search.size_hw
        return (abs(pixels.real / width - 0.5) < 0.5) & (abs(pixels.imag / height - 0.5) < 0.5)

    def _match(self, rows: np.ndarray, seen: _People, time_s: float) -> tuple[np.ndarray, ...]:
        """Returns the rows of those spots that are seen again, and their detections."""
        spots, expected = self._spots[rows], self._expected(rows, time_s)
        reach = _REACH * spots["size"] + _SLIP * abs(expected - spots["at"])
        own, columns = assign(1 - abs(expected[:, None] - seen.at) / reach[:, None].clip(1))
        return rows[own], columns

    def _update(self, rows: np.ndarray, seen: _People, time_s: float) -> tuple[np.ndarray, ...]:
        """Moves those spots to the detections that they match, and returns the pairs."""
        spots, (rows, columns) = self._spots, self._match(rows, seen, time_s)
        spots["at"][rows], spots["time_s"][rows] = seen.at[columns], time_s
        spots["best"][rows] = np.maximum(spots["best"][rows], seen.score[columns])
        return rows, columns

    def _add(self, seen: _People, known: np.ndarray, time_s: float) -> None:
        """Makes a spot of each detection but the `known` ones."""
        new = np.zeros(len(seen.at), _SPOT)
        new["at"], new["size"], new["best"], new["time_s"] = *seen, time_s
        new["velocity"] = self._flow.velocity(seen.at) if self._flow else 0
        self._spots = np.concatenate([self._spots, np.delete(new, known)])

    def take(self, search: OneSearch, time_s: float, flow: Flow | None) -> None:
        """Takes a whole frame's search, and the motion since the one before."""
        self._search, self._searched_s, self._flow = search, time_s, flow
        spots = self._spots = self._spots[time_s - self._spots["time_s"] < _KEPT_S]
        seen = _people(search.found, search)
        if flow:
            spots["calls"] = (spots["calls"] - flow.seconds).clip(0)
            spots["velocity"] = flow.velocity(spots["at"])
        self._add(seen, self._update(np.arange(len(spots)), seen, time_s)[1], time_s)

    def foresee(self, frame: Frame) -> Foreseen:
        """Searches a later frame, so that its new candidates are looked for before it too."""
        search, time_s = self._search, frame.time_s or 0.0
        seen = _people(found := search.model(as_taken(search.model, frame.image)), search)
        _, known = self._match(np.arange(len(self._spots)), seen, time_s)
        self._add(seen, np.union1d(known, np.flatnonzero(seen.score >= 1)), time_s)
        return Foreseen(frame.image, search.scale, found)

    def shows_person(self, frame: Decoded) -> bool:
        """Looks at the candidates, and returns whether one reaches the threshold in this frame."""
        time_s = frame.time_s
        self._patches = min(_MOST_SAVED, self._patches + _PATCHES_A_S * (time_s - self._paid_s))
        self._paid_s, rows = time_s, self._open(time_s)
        rows = rows[self._is_in_view(self._expected(rows, time_s))]
        rows = rows[: min(_MOST_AT_ONCE, int(self._patches))]
        if not len(rows):
            return False
        self._patches -= len(rows)
        expected, search = self._expected(rows, time_s), self._search
        points = np.column_stack([expected.real, expected.imag])
        image = frame.around(points, search.model.card.search["patch"] / search.scale)
        seen = _people(search.model.around(points)(as_taken(search.model, image)), search)
        seen = seen._replace(score=seen.score.clip(0, _NEARLY))  # only a search finds a person
        rows, columns = self._update(rows, seen, time_s)
        self._spots["calls"][rows] += (reached := seen.score[columns] >= _NEARLY)
        return bool(reached.any())
