"""Interpolates telemetry to any moment between its records."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from datetime import timedelta
from itertools import groupby
from typing import Any

import cv2
import numpy as np

from ..fix import STALE_S, Angles, Fix, time_of
from ..geometry import angles_of, axes_of

REPEATED_S = 1.5
"""A log may repeat a slow sensor's reading for up to this long, until there is a new one."""

_BETWEEN_RECORDS = 0.4  # of the time between them counts as an error of timing
_ANGLES = ("yaw_deg", "pitch_deg", "roll_deg")


class _Series:
    """The values of one field over time, without the repeats of a slow sensor."""

    def __init__(self, times: Sequence[float], values: Sequence[Any]) -> None:
        self.times: list[float] = []
        self.values: list[Any] = []
        runs = [
            (value, [time_s for time_s, _ in run])
            for value, run in groupby(zip(times, values, strict=True), lambda pair: pair[1])
        ]
        for index, (value, run) in enumerate(runs, 1):
            following = runs[index][1] if index < len(runs) else []
            repeated = following[1:] and following[0] - run[0] <= REPEATED_S
            for time_s in run[:1] if repeated else run:
                if not self.times or time_s > self.times[-1]:
                    self.times.append(time_s)
                    self.values.append(value)

    def _sides(self, time_s: float) -> tuple[int, int]:
        """Returns the records to interpolate between, or the nearest twice if there are not two."""
        after = bisect_left(self.times, time_s)
        before, after = max(after - 1, 0), min(after, len(self.times) - 1)
        if self.times[after] - self.times[before] > 2 * STALE_S:
            before = after = min(before, after, key=lambda i: abs(self.times[i] - time_s))
        return before, after

    def nearest(self, time_s: float) -> tuple[float, Any]:
        """Returns how far ahead the nearest record is, and its value."""
        index = min(self._sides(time_s), key=lambda i: abs(self.times[i] - time_s))
        return self.times[index] - time_s, self.values[index]

    def is_fresh(self, time_s: float) -> bool:
        return bool(self.times and abs(self.nearest(time_s)[0]) <= STALE_S)

    def vagueness_s(self, time_s: float) -> float:
        """Returns the timing error, in seconds, that comes from the spacing of the records."""
        before, after = self._sides(time_s)
        held_s = max(0, self.times[before] - time_s, time_s - self.times[after])
        before = max(0, min(before, after - 1))
        after = min(before + 1, len(self.times) - 1)
        return _BETWEEN_RECORDS * min(self.times[after] - self.times[before], 2 * STALE_S) + held_s

    def between(self, time_s: float) -> tuple[Any, Any, float]:
        """Returns the values on each side, and how far the time is from one to the other."""
        before, after = self._sides(time_s)
        span_s = self.times[after] - self.times[before]
        share = (time_s - self.times[before]) / span_s if span_s else 0
        return self.values[before], self.values[after], share

    def value(self, time_s: float, wraps: bool = False) -> float:
        first, last, share = self.between(time_s)
        return first + share * (math.remainder(last - first, 360) if wraps else last - first)

    def attitude(self, time_s: float) -> Angles:
        """Returns the attitude at a time, interpolated as a rotation and not angle by angle."""
        first, last, share = self.between(time_s)
        start = axes_of(first)
        turn, _ = cv2.Rodrigues(start.T @ axes_of(last))
        return angles_of(start @ cv2.Rodrigues(share * turn)[0])


class Timeline:
    """The records of one file, each field interpolated between those that state it."""

    def __init__(self, fixes: Sequence[Fix]) -> None:
        def series(*names: str) -> _Series:
            stated = [fix for fix in fixes if getattr(fix, names[0]) is not None]
            columns = [[getattr(fix, name) for fix in stated] for name in names]
            values = list(zip(*columns, strict=True)) if names[1:] else columns[0]
            return _Series([*map(time_of, stated)], values)

        self.start_s, self.end_s = time_of(fixes[0]), time_of(fixes[-1])
        self._records = _Series([*map(time_of, fixes)], fixes)
        self._places = series("latitude", "longitude", "rounding_m", "doubt")
        names = "height_m", "fov_deg", "focal_mm", *_ANGLES
        self._numbers = {name: series(name) for name in names}
        if any(fix.zoom != 1 for fix in fixes):
            self._numbers["zoom"] = series("zoom")
        self._airframe = series("airframe")
        self._camera = None
        angles = [self._numbers[name] for name in _ANGLES]
        if angles[0].times and angles[1].times:
            # Where each angle has rows of its own, the others are filled in first.
            times = [time_of(f) for f in fixes if any(getattr(f, n) is not None for n in _ANGLES)]
            columns = (self._column(fixes, name, times) for name in _ANGLES)
            self._camera = _Series(times, list(zip(*columns, strict=True)))

    @staticmethod
    def _column(fixes: Sequence[Fix], name: str, times: list[float]) -> list[float]:
        stated = [(time_of(f), getattr(f, name)) for f in fixes if getattr(f, name) is not None]
        when, angles = np.transpose(stated or [(0, 0)])
        return np.interp(times, when, np.unwrap(angles, period=360)).tolist()

    def place_at(self, time_s: float) -> Fix | None:
        """Returns the position alone, quickly, or None if it is stale."""
        return Fix(**self._place(time_s)) if self._places.is_fresh(time_s) else None

    def _place(self, time_s: float) -> dict[str, Any]:
        first, last, share = self._places.between(time_s)
        east = first[1] + share * math.remainder(last[1] - first[1], 360)
        return {
            "latitude": first[0] + share * (last[0] - first[0]),
            "longitude": math.remainder(east, 360),
            "rounding_m": first[2],
            "doubt": first[3].worst(last[3]),
        }

    def at(self, time_s: float, sync_s: float = 0.0, others_s: Sequence[float] = ()) -> Fix | None:
        """Returns the fix at a time, without the fields that are stale; or None if all are.

        Args:
            sync_s: The standard deviation of that time. With the records' spacing, it gives the
                fix's `around`.
            others_s: Other times that may be the true one, for the fix's `instead`.
        """
        if not self._records.is_fresh(time_s):
            return None
        fresh = {name: each for name, each in self._numbers.items() if each.is_fresh(time_s)}
        camera = self._camera if "yaw_deg" in fresh and "pitch_deg" in fresh else None
        airframe = self._airframe if self._airframe.is_fresh(time_s) else None
        places = self._places if self._places.is_fresh(time_s) else None
        vague_s = (each.vagueness_s(time_s) for each in (places, camera, airframe) if each)
        sync_s = math.hypot(sync_s, max(vague_s, default=0))
        fixes = []
        for when in time_s, time_s - 2 * sync_s, time_s + 2 * sync_s, *others_s:
            fields = self._place(when) if places else {}
            if camera:
                fields.update(zip(_ANGLES, camera.attitude(when), strict=True))
            if airframe:
                fields["airframe"] = airframe.attitude(when)
            for name in fresh.keys() - fields.keys():
                fields[name] = fresh[name].value(when, wraps=name in _ANGLES)
            # The nearest record gives what is not interpolated.
            ahead_s, record = self._records.nearest(when)
            clock = record.clock and record.clock - timedelta(seconds=ahead_s)
            fixes.append(record._replace(time_s=when, clock=clock, **fields))
        return fixes[0]._replace(around=tuple(fixes[1:3]), instead=tuple(fixes[3:]))
