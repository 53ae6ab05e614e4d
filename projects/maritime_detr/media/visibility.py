"""Notices frames that are too dark or too foggy to show a person."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from ..core.events import Loss, Notice
from .frame import Finished, Frame

DARK, FOGGY = "the picture is too dark", "the picture is washed out, as by fog or glare"
BLANK = "the picture is blank, as when the link to the camera fails"

# In levels from 0 to 255. The clear frames of five real data sets keep well away from these.
_LEAST_LIGHT, _TEXTURED = 30, 6
_EDGE = 8  # one part in so many of each side is left out at each end
_MOST_DARKEST, _LEAST_SPAN = 100, 64
_IGNORED_SHARE = 0.001  # of the pixels at each end: hot pixels, a light, a caption
# A video whose contrast suddenly falls to the first share is foggy until it regains the second.
_FALLEN, _REGAINED = 0.35, 0.5
_SAME_SCENE = 0.25  # the least response of phase correlation
_LEAST_VEIL = (
    10  # levels by which fog moves the median, where the frames are too far apart to match
)
_STILL_PX = 2


def _levels(levels: np.ndarray) -> list[int]:
    """Returns the darkest level, the first and last decile's, and the brightest."""
    shares = cv2.calcHist([levels], [0], None, [256], [0, 256]).cumsum() / levels.size
    return np.searchsorted(shares, [_IGNORED_SHARE, 0.1, 0.9, 1 - _IGNORED_SHARE]).tolist()


class _Judge:
    """Says why each frame of one source shows too little, if it does."""

    def __init__(self) -> None:
        self._clear: tuple[np.ndarray, int] | None = None  # the last clear frame, and its contrast
        self._fallen = False

    def __call__(self, small: np.ndarray, after_gap: bool = False) -> str | None:
        # Bars and captions lie along the edges.
        rows, columns = (slice(side // _EDGE, side - side // _EDGE) for side in small.shape[:2])
        small = np.ascontiguousarray(small[rows, columns])
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        low, dark, light, high = _levels(grey)
        if light < _LEAST_LIGHT:
            return DARK
        if self._clear and light == dark and self._clear[1] >= _TEXTURED:
            return BLANK
        if high - low < _LEAST_SPAN:
            # Fog adds its light to every colour, where clear water is dark in at least one.
            if _levels(small.reshape(len(small), -1))[0] > _MOST_DARKEST:
                return FOGGY
            if self._clear and self._has_faded(grey, light - dark, after_gap):
                self._fallen = True
                return FOGGY
        self._clear, self._fallen = (grey, light - dark), False
        return None

    def _has_faded(self, grey: np.ndarray, contrast: int, after_gap: bool) -> bool:
        """Whether the scene lost its contrast at once. Passing from land to calm water does not.

        Args:
            after_gap: Frames were passed over, in which the last land may have left the picture.
        """
        assert self._clear
        clear, before = self._clear
        if self._fallen:
            return contrast < _REGAINED * before
        if not 0 < contrast < _FALLEN * before or clear.shape != grey.shape:
            return False
        if after_gap and abs(np.median(grey) - np.median(clear)) >= _LEAST_VEIL:
            return True
        shift, response = cv2.phaseCorrelate(clear.astype(np.float32), grey.astype(np.float32))
        return response > _SAME_SCENE and not (after_gap and math.hypot(*shift) > _STILL_PX)


class Visibility:
    """Passes events on. Frames that show too little are marked `damaged`, and named in a `Loss`.

    Attributes:
        loss: One that is going on, and has not been passed on yet.
    """

    def __init__(self) -> None:
        self.loss: Loss | None = None

    def __call__(self, events: Iterable[Any]) -> Iterator[Any]:
        judge = _Judge()
        for event in events:
            cause = judge(event.thumbnail, bool(event.passed)) if isinstance(event, Frame) else None
            if self.loss and isinstance(event, Frame | Finished) and cause != self.loss.cause:
                ended, self.loss = self.loss, None
                if isinstance(event, Frame) and event.passed and not cause:
                    ended = replace(ended, end_s=event.time_s)  # those passed over may be as bad
                yield ended
            if isinstance(event, Finished):
                judge = _Judge()
            if cause:
                if not self.loss and event.source.kind == "stream":
                    yield Notice(f"{event.source} cannot be searched now: {cause}")
                end_s = None if event.time_s is None else event.time_s + float(1 / event.rate)
                loss = self.loss or Loss(str(event.source), cause, event.since_s, blind=True)
                self.loss, event = replace(loss, end_s=end_s), replace(event, damaged=True)
            yield event
