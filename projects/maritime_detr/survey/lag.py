"""Finds telemetry that is out of step with its video, from when each shows the same manoeuvre."""

from collections import deque
from typing import NamedTuple

import numpy as np

_BIN_S = 0.5
_BINS, _EVERY = 160, 4  # that are kept, and between estimates
_LEAST_LAG, _MOST_LAG = 2, 40  # in bins; less is among the usual errors
_LEAST_MISFIT = 0.2  # of the picture's motion, before there is anything to explain
_EXPLAINED = 0.7  # of the misfit, by the lag


class Estimate(NamedTuple):
    """The telemetry tells of each moment `seconds` late, which is worth up to `metres`."""

    seconds: float
    metres: float


class Lag:
    """Keeps the picture's recent speed, as the telemetry tells it and as it was seen."""

    def __init__(self) -> None:
        self._bins: deque[np.ndarray] = deque(maxlen=_BINS)
        self._sums, self._seconds, self._new = np.zeros(3, complex), 0.0, 0

    def add(self, seconds: float, told_px: complex, seen_px: complex, view_m: float) -> None:
        """Takes one step between frames. What was not seen is NaN."""
        speeds = np.array([told_px, seen_px, view_m]) / seconds
        while seconds > 1e-9:
            part_s = min(seconds, _BIN_S - self._seconds)
            self._sums, self._seconds = self._sums + speeds * part_s, self._seconds + part_s
            seconds -= part_s
            if self._seconds >= _BIN_S - 1e-9:
                self._bins.append(self._sums)
                self._sums, self._seconds, self._new = np.zeros(3, complex), 0.0, self._new + 1

    def estimate(self) -> Estimate | None:
        """Returns the lag, if it is time to look and one explains far more than none does."""
        if self._new < _EVERY:
            return None
        self._new = 0
        told, seen, view = np.array(self._bins).T
        misfit = np.nan_to_num(abs(seen - told) ** 2)
        if misfit.sum() <= _LEAST_MISFIT**2 * np.nansum(abs(seen) ** 2):
            return None
        lags = np.arange(-_MOST_LAG, _MOST_LAG + 1)
        padded = np.pad(told, _MOST_LAG, constant_values=np.nan)
        shifted = abs(seen - np.lib.stride_tricks.sliding_window_view(padded, len(told))) ** 2
        # Where a lag leaves nothing to compare with, it explains nothing.
        left = np.where(np.isfinite(shifted), shifted, misfit).sum(1)
        lag = lags[left.argmin()]
        if abs(lag) < _LEAST_LAG or left.min() > (1 - _EXPLAINED) * misfit.sum():
            return None
        ways = np.convolve(view.real, np.ones(abs(lag) + 1))
        return Estimate(float(lag * _BIN_S), float(ways.max()))
