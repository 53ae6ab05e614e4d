"""Notices a video that stands still while the aircraft flies on, as when its link fails."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from ..core.events import Loss
from ..media.frame import Frame
from .fix import Fix
from .geometry import offset_between

FROZEN = "the picture is frozen while the aircraft moves; survey the aircraft's own recording"

_SAME, _LEAST_CONTRAST = 1.2, 6.0  # in levels: a mean difference, and a span
_LEAST_FLOWN_M = 20.0


class Freeze:
    """Takes a video's frames in turn.

    Attributes:
        loss: That of a freeze which is going on.
    """

    def __init__(self) -> None:
        self.loss: Loss | None = None
        self._has_moved = False  # a video that never does is a still, not a failed link
        self._first: tuple[np.ndarray, float | None, Fix] | None = None  # of the same picture

    def take(self, frame: Frame, fix: Fix | None) -> Iterator[Loss]:
        """Takes a frame, and yields the loss that it ends, if any."""
        small, first = frame.thumbnail, self._first
        alike = first and first[0].shape == small.shape
        same = alike and first and cv2.norm(first[0], small, cv2.NORM_L1) < _SAME * small.size
        if not (first and same and fix and fix.latitude is not None):
            yield from self.end()
            self._has_moved = first is not None
            if fix and fix.latitude is not None and not frame.damaged:
                self._first = small, frame.time_s, fix
        elif self.loss or (self._has_moved and self._should_have_moved(first[0], first[2], fix)):
            loss = self.loss or Loss(str(frame.source), FROZEN, first[1])
            self.loss = replace(loss, end_s=(frame.time_s or 0) + float(1 / frame.rate))

    @staticmethod
    def _should_have_moved(small: np.ndarray, then: Fix, now: Fix) -> bool:
        """Blank water looks the same from anywhere, and so does a hover whose GPS jumps."""
        if abs(offset_between(then, now)) < _LEAST_FLOWN_M + now.doubt.gps_m + then.doubt.gps_m:
            return False
        deciles = np.quantile(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), (0.1, 0.9))
        return bool(np.ptp(deciles) >= _LEAST_CONTRAST)

    def end(self) -> Iterator[Loss]:
        """Yields the loss of a freeze that is going on, and starts afresh."""
        if self.loss:
            yield self.loss
        self.loss = self._first = None
