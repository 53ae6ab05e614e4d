"""Finds telemetry that is out of step with its video, from when each shows the same manoeuvre."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .camera import Camera
from .fix import Doubt

_BIN_S = 0.5
_BINS, _EVERY = 160, 4  # that are compared, and between comparisons
_LEAST_LAG, _MOST_LAG = 2, 40  # in bins; less is among the usual errors
_LEAST_MISFIT = 0.2  # of the picture's motion, before there is anything to explain
_EXPLAINED = 0.7  # of the misfit, by the lag
_LEAST_BINS = 3  # of misfit, since a single one may be a wrong measurement

_Pose = tuple[int, complex, float, float]  # at the end of a bin: frame, place, range and heading


def _misfit_left(these: np.ndarray, those: np.ndarray, misfit: np.ndarray) -> np.ndarray:
    """Returns the misfit under each lag. What a lag moves beside a gap, it does not explain."""
    shifted = sliding_window_view(np.pad(those, _MOST_LAG, constant_values=np.nan), len(those))
    misses = abs(these - shifted) ** 2
    return np.where(np.isfinite(misses), misses, misfit).sum(1)


class Lag:
    """Compares the speed of one video's picture as the telemetry tells it and as it was seen.

    Attributes:
        seconds: How late the telemetry tells of each moment; 0 until that shows.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self._bins: deque[np.ndarray] = deque(maxlen=_BINS)
        self._sums, self._filled_s, self._new = np.zeros(2, complex), 0.0, 0
        self._place = 0j
        self._path: list[_Pose] = []
        self._doubted = 0  # so many bins have had their doubt

    def add(
        self, index: int, seconds: float, told: complex, seen: complex, flown: complex, now: Camera
    ) -> None:
        """Takes the step to a frame: the picture's shift in pixels, or NaN, and the way flown."""
        speeds, flying = np.array([told, seen]) / seconds, flown / seconds
        while seconds > 1e-9:
            part_s = min(seconds, _BIN_S - self._filled_s)
            self._sums, self._filled_s = self._sums + speeds * part_s, self._filled_s + part_s
            self._place, seconds = self._place + flying * part_s, seconds - part_s
            if self._filled_s >= _BIN_S - 1e-9:
                self._bins.append(self._sums)
                self._sums, self._filled_s, self._new = np.zeros(2, complex), 0.0, self._new + 1
                range_m = abs(now.to_water(np.array([now.middle]), clip=True)[0])
                self._path.append((index, self._place, range_m, now.heading_deg))

    def compare(self) -> bool:
        """Looks for a lag if it is time to, and says whether it found a longer one than before."""
        if self._new < _EVERY:
            return False
        self._new = 0
        told, seen = np.array(self._bins).T
        misfit = np.nan_to_num(abs(seen - told) ** 2)
        if misfit.sum() <= _LEAST_MISFIT**2 * np.nansum(abs(seen) ** 2):
            return False
        if (misfit > misfit.max() / 10).sum() < _LEAST_BINS:
            return False
        left = np.maximum(_misfit_left(seen, told, misfit), _misfit_left(told, seen, misfit)[::-1])
        lag = int(left.argmin()) - _MOST_LAG
        if left.min() > (1 - _EXPLAINED) * misfit.sum() or abs(lag) < _LEAST_LAG:
            return False
        if longer := abs(lag * _BIN_S) > abs(self.seconds):
            self.seconds, self._doubted = lag * _BIN_S, 0
        return longer

    def doubts(self, first: int, end: int) -> Iterator[tuple[int, int, Doubt]]:
        """Yields (first frame, end, doubt) for each half second whose doubt may have grown.

        It is how far the pose moves within the lag. Telemetry that is late has not told that yet
        for the newest frames, so their pose is taken to go on moving as it does.

        Args:
            first: The video's first frame; and `end` follows its latest.
        """
        path, lag = self._path, round(self.seconds / _BIN_S)
        if not lag:
            return
        for now in range(max(0, self._doubted - max(lag, 0) - 1), len(path)):
            others = path[max(0, now + min(lag, 0)) : now + max(lag, 0) + 1]
            doubt = _moved(path[now], others)
            if untold := abs(lag) + 1 - len(others):
                beside = path[max(0, now - 1) : now + 2]
                doubt = Doubt(*np.add(doubt, np.multiply(_moved(path[now], beside), untold)))
            last = now == len(path) - 1
            yield path[now - 1][0] if now else first, end if last else path[now][0] + 1, doubt
        self._doubted = len(path)


def _moved(pose: _Pose, others: list[_Pose]) -> Doubt:
    _, place, range_m, heading = pose
    gps_m = max(math.hypot(abs(each[1] - place), each[2] - range_m) for each in others)
    return Doubt(gps_m, 0, max(abs(math.remainder(each[3] - heading, 360)) for each in others))
