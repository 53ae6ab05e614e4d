"""Works out which moment of a log a video or a photo belongs to."""

import math
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from statistics import median
from typing import NamedTuple

import numpy as np

from ..fix import Fix, Recording, time_of
from ..geometry import offset_between
from .conventions import ZONE_STEP_S
from .timeline import Timeline

MOST_SLACK_S = 60.0
"""Telemetry that outlasts its video by more than this is used only if the start is known."""

_APART_M = 12.0  # two records of one receiver and moment agree more closely
_FITS_S = 3.0  # the most by which a flagged recording and its video differ in length
_BETTER_S = 1.0  # a length that fits better by less than this does not settle the choice
_TURNED_DEG = 25.0  # two records of one airframe's heading agree more closely
_CLOCKS_DIFFER_S = 90.0  # a camera's clock is looked for within this of the log's
_SAME_CLOCK_S, _OTHER_CLOCK_S = 0.3, 1.0  # errors of a recording's start, against a log's clock
_SAMPLES = 25


class Start(NamedTuple):
    """When a video starts in a log: at `time_s`, or up to `slack_s` later.

    Attributes:
        error_s: A standard deviation of that time, beyond the usual one.
    """

    time_s: float
    slack_s: float = 0.0
    error_s: float = 0.0


def seconds_between(first: datetime, last: datetime) -> float:
    """Returns the seconds between two clock readings. Zones count only if both have one."""
    if not (first.tzinfo and last.tzinfo):
        first, last = first.replace(tzinfo=None), last.replace(tzinfo=None)
    return (last - first).total_seconds()


def apart_m(own: Fix, logged: Fix | None) -> float:
    """Returns how much further apart two positions are than their rounding and timing explain."""
    if own.latitude is None or logged is None or logged.latitude is None:
        return 0.0
    nearest = min(abs(offset_between(own, each)) for each in (logged, *logged.around))
    explained = own.rounding_m + logged.rounding_m + own.doubt.gps_m + logged.doubt.gps_m
    return max(0.0, nearest - explained)


def disagree(own: Fix, logged: Fix) -> bool:
    """Returns whether two fixes differ too much in position or heading to be of one moment."""
    headings = [each.airframe[0] for each in (logged, *logged.around) if each.airframe]
    turns = [math.remainder(each - own.airframe[0], 360) for each in headings if own.airframe]
    turned = bool(turns) and (min(turns) > _TURNED_DEG or max(turns) < -_TURNED_DEG)
    return turned or apart_m(own, logged) > _APART_M


class Log:
    """Finds where videos and photos belong in a flight log."""

    def __init__(self, recording: Recording) -> None:
        self.recording, self.timeline = recording, Timeline(recording.fixes)
        self._dated = next((fix for fix in recording.fixes if fix.clock), None)
        flagged = [fix for fix in recording.fixes if fix.recording is not None]
        runs = (list(run) for on, run in groupby(flagged, lambda fix: fix.recording) if on)
        self._spans = [(time_of(run[0]), time_of(run[-1])) for run in runs]

    @property
    def is_dated(self) -> bool:
        """Whether it has a clock."""
        return self._dated is not None

    def time_of(self, clock: datetime) -> float:
        """Converts a reading of the log's clock to the log's time in seconds."""
        assert self._dated and self._dated.clock
        return time_of(self._dated) + seconds_between(self._dated.clock, clock)

    def start_at(self, utc: datetime) -> Start | None:
        """Returns the start of a video that began at that time by this computer's clock."""
        if began := self.recording.began:
            return Start(seconds_between(began, utc), error_s=_SAME_CLOCK_S)
        zoned = self._dated and self._dated.clock and self._dated.clock.tzinfo
        return Start(self.time_of(utc), error_s=_OTHER_CLOCK_S) if zoned else None

    def _miss_m(self, fixes: Sequence[Fix], times: Sequence[float], shift_s: float) -> float:
        """Returns the median distance from some positions to the log's, at shifted times."""
        logged = (self.timeline.place_at(time_s + shift_s) for time_s in times)
        pairs = zip(fixes, logged, strict=True)
        misses = [apart_m(own, other) for own, other in pairs if other]
        return median(misses) if misses else math.inf

    def _zone_shifts(self, fixes: Sequence[Fix], times: Sequence[float]) -> list[float]:
        """Returns the time zone offsets that would put some of these clocks inside the log."""
        if fixes[0].clock and fixes[0].clock.tzinfo and self._dated.clock.tzinfo:  # type: ignore[union-attr]
            return [0.0]
        low = self.timeline.start_s - max(times) - _CLOCKS_DIFFER_S
        high = self.timeline.end_s - min(times) + _CLOCKS_DIFFER_S
        return [s for s in sorted(ZONE_STEP_S * np.arange(-56.0, 57), key=abs) if low <= s <= high]

    def _sample(self, fixes: Sequence[Fix]) -> tuple[list[Fix], list[float]]:
        """Returns a few of the fixes with a clock and a position, and those clocks as log times."""
        usable = [fix for fix in fixes if fix.clock and fix.latitude is not None and self._dated]
        usable = usable[:: -(-len(usable) // _SAMPLES) or 1]
        return usable, [self.time_of(fix.clock) for fix in usable if fix.clock]

    def zone_shift_s(self, photos: Sequence[Fix]) -> float:
        """Returns the time zone offset at which the photos' positions match the log's, or 0."""
        fixes, times = self._sample(photos)
        shifts = self._zone_shifts(fixes, times) if fixes else []
        return next((s for s in shifts if self._miss_m(fixes, times, s) <= _APART_M), 0.0)

    def clock_shift_s(self, own: Sequence[Fix]) -> float | None:
        """Returns the log's clock minus the footage's, by matching their positions; or None."""
        fixes, times = self._sample(own)
        seconds = sorted(np.arange(-_CLOCKS_DIFFER_S, _CLOCKS_DIFFER_S, 0.5).tolist(), key=abs)
        zones = self._zone_shifts(fixes, times) if fixes else []
        misses = {z + s: self._miss_m(fixes, times, z + s) for s in seconds for z in zones}
        least_m = min(misses.values(), default=math.inf)
        if least_m > _APART_M:
            return None
        return next(shift for shift, miss_m in misses.items() if miss_m <= least_m + 1)

    def starts(self, videos: Sequence[tuple[float, Sequence[Fix]]]) -> list[Start | None]:
        """Finds each video's start in the log, given their lengths and subtitles in name order."""
        lengths = [length_s for length_s, _ in videos]
        shown = [self._by_subtitles(subtitles) for _, subtitles in videos]
        by_length = [self._by_length(length_s, len(videos) > 1) for length_s in lengths]
        starts = [
            a or b or c for a, b, c in zip(shown, self._in_order(lengths), by_length, strict=True)
        ]
        # A length proves nothing where another video claims the same time.
        spans = [
            (s.time_s, s.time_s + length_s)
            for s, length_s in zip(starts, lengths, strict=True)
            if s
        ]
        for index, (start, length_s) in enumerate(zip(starts, lengths, strict=True)):
            if start and not shown[index]:
                common = (min(b, start.time_s + length_s) - max(a, start.time_s) for a, b in spans)
                if sum(each > length_s / 2 for each in common) > 1:
                    starts[index] = None
        return starts

    def unfilmed_s(self, end_s: float, starts: Sequence[float]) -> float:
        """Returns how long the recording went on after a video's end, up to the next's start."""
        ends = [last for first, last in self._spans if first <= end_s < last]
        until_s = min([*ends, *(each for each in starts if each > end_s - _FITS_S)], default=end_s)
        return until_s - end_s if ends and until_s - end_s > _FITS_S else 0.0

    def _by_subtitles(self, subtitles: Sequence[Fix]) -> Start | None:
        first = next((fix for fix in subtitles if fix.clock), None)
        if not (first and first.clock and self._dated):
            return None
        read_s = self.time_of(first.clock) - time_of(first)
        fixes, _ = self._sample(subtitles)
        times, shift_s = [*map(time_of, fixes)], self.clock_shift_s(subtitles)
        # In a hover any moment has the right position, so a flag that fits is surer than a clock.
        flagged = sorted((abs(math.remainder(s - read_s, ZONE_STEP_S)), s) for s, _ in self._spans)
        for off_s, start_s in flagged:
            if shift_s is None:
                if off_s <= _FITS_S:
                    return Start(start_s)
            elif abs(start_s - read_s - shift_s) <= _CLOCKS_DIFFER_S:
                best_m = self._miss_m(fixes, times, read_s + shift_s)
                if self._miss_m(fixes, times, start_s) <= best_m + 2:
                    return Start(start_s)
        return None if shift_s is None else Start(read_s + shift_s)

    def _in_order(self, lengths: Sequence[float]) -> list[Start | None]:
        """Fits the videos end to end into the flagged recordings, since a camera splits them."""
        starts: list[Start | None] = []
        unknown: list[Start | None] = [None] * len(lengths)
        for start_s, end_s in self._spans:
            at_s, times = start_s, list[float]()
            while len(starts) + len(times) < len(lengths) and (not times or at_s < end_s - _FITS_S):
                at_s += lengths[len(starts) + len(times)]
                times.append(at_s - lengths[len(starts) + len(times)])
            if not times or abs(at_s - end_s) > _FITS_S:
                return unknown
            best_s = min(abs(last - first - (at_s - start_s)) for first, last in self._spans)
            if abs(at_s - end_s) > best_s + _BETTER_S:  # the names are not in the order filmed
                return unknown
            starts += [Start(time_s, max(0.0, end_s - at_s)) for time_s in times]
        return starts if len(starts) == len(lengths) else unknown

    def _by_length(self, length_s: float, among_others: bool) -> Start | None:
        if self.recording.starts_with_video:
            return None if among_others else Start(0.0)
        whole = self.timeline.start_s, self.timeline.end_s
        spans = self._spans or [whole] * (not among_others)
        slacks = [(start_s, end_s - start_s - length_s, end_s) for start_s, end_s in spans]
        best_s = min((abs(each[1]) for each in slacks), default=math.inf)
        if best_s <= _FITS_S:
            fitting = [each for each in slacks if abs(each[1]) <= best_s + _BETTER_S]
            return None if fitting[1:] else Start(fitting[0][0], max(0.0, fitting[0][1]))
        # It may have been trimmed, or the log may end before the recording did.
        possible = [each for each in slacks if each[1] >= -_FITS_S or each[2] == whole[1]]
        if len(possible) != 1 or among_others or possible[0][1] > MOST_SLACK_S:
            return None
        return Start(possible[0][0], max(0.0, possible[0][1]))
