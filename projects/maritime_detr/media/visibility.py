"""Notices frames that are too dark or too foggy to show a person."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import median
from typing import Any

import cv2
import numpy as np

from ..core.events import Loss, Notice
from .frame import Finished, Frame

DARK, FOGGY = "the picture is too dark", "the picture is washed out, as by fog or glare"

# In levels from 0 to 255. The clear frames of five real data sets keep well away from these.
_LEAST_BRIGHTEST = 30
_MOST_DARKEST, _LEAST_SPAN = 100, 64
_IGNORED_SHARE = 0.001  # of the pixels at each end: hot pixels, a light, a caption
# A video whose detail suddenly falls to the first share is foggy until it regains the second.
_FALLEN, _REGAINED = 0.35, 0.5
_RECENT_FRAMES = 15


def _range(levels: np.ndarray) -> tuple[int, int]:
    """Returns the darkest and the brightest level, apart from a few pixels."""
    shares = cv2.calcHist([levels], [0], None, [256], [0, 256]).cumsum() / levels.size
    low, high = np.searchsorted(shares, [_IGNORED_SHARE, 1 - _IGNORED_SHARE])
    return int(low), int(high)


class _Judge:
    """Says why each frame of one source shows too little, if it does."""

    def __init__(self) -> None:
        self._details: deque[float] = deque(maxlen=_RECENT_FRAMES)  # of the last clear frames
        self._fallen = False

    def __call__(self, small: np.ndarray) -> str | None:
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        low, high = _range(grey)
        if high < _LEAST_BRIGHTEST:
            return DARK
        # Fog adds its light to every colour, where clear water is dark in at least one.
        if high - low < _LEAST_SPAN and _range(small.reshape(len(small), -1))[0] > _MOST_DARKEST:
            return FOGGY
        detail = cv2.mean(cv2.absdiff(grey, cv2.blur(grey, (9, 9))))[0]
        least = (_REGAINED if self._fallen else _FALLEN) * median(self._details or [0])
        self._fallen = detail < least and high - low < _LEAST_SPAN
        if self._fallen:
            return FOGGY
        self._details.append(detail)
        return None


def watch_visibility(events: Iterable[Any]) -> Iterator[Any]:
    """Passes events on. Frames that show too little are marked `damaged`, and named in a `Loss`."""
    judge, loss = _Judge(), None
    for event in events:
        cause = judge(event.thumbnail) if isinstance(event, Frame) else None
        if loss and isinstance(event, Frame | Finished) and cause != loss.cause:
            yield loss
            loss = None
        if isinstance(event, Finished):
            judge = _Judge()
        if cause:
            if not loss and event.source.kind == "stream":
                yield Notice(f"{event.source} cannot be searched now: {cause}")
            end_s = None if event.time_s is None else event.time_s + float(1 / event.rate)
            loss = loss or Loss(str(event.source), cause, event.time_s, blind=True)
            loss, event = replace(loss, end_s=end_s), replace(event, damaged=True)
        yield event
    if loss:
        yield loss
