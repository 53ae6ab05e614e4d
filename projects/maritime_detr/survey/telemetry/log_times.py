"""Gives each row of a flight log a time and a clock, from columns that may each be coarse."""

from collections import defaultdict
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from ...core.errors import InputError
from .conventions import ZONE_STEP_S
from .log_cells import UnreadableColumn
from .log_dates import read_moments
from .log_profiles import PLAIN
from .log_table import Table

_FIRST_YEAR = 2000  # a clock that is not yet set counts from 1970 or 1980
_JITTER_S = 2.0
_MOST_GLITCHES = 0.02  # as a share of the rows
_EPOCH = datetime(1970, 1, 1)

Seconds = list[float | None]
Clocks = list[datetime | None]


class Times(NamedTuple):
    """Each row's time and clock.

    Attributes:
        counted: Whether the times are a column's own seconds, rather than worked out from dates.
    """

    seconds: Seconds
    clocks: Clocks
    counted: bool


def _stamp(clock: datetime) -> float:
    """Returns a clock's reading in seconds, whatever zone this computer is in."""
    return clock.timestamp() if clock.tzinfo else (clock - _EPOCH).total_seconds()


def _is_fly_time(table: Table) -> bool:
    """Returns whether the seconds are an exporter's flight time, whose zero is arbitrary."""
    mapped = "time" in table.columns and table.columns["time"].mapped
    return table.profile is not PLAIN and not mapped


def _read(table: Table) -> tuple[Seconds, Clocks]:
    """Reads the seconds and the dates. Either column may hold either, and one may be unreadable."""
    seconds: Seconds = [None] * len(table.lines)
    clocks: Clocks = [None] * len(table.lines)
    failures = []
    names = [name for name in ("clock", "time") if name in table.columns]
    for name in sorted(names, key=lambda name: table.columns[name].mapped):  # the last one wins
        try:
            moments = read_moments(table, name)
        except UnreadableColumn as error:
            failures.append(error)
            continue
        if any(isinstance(each, float) for each in moments):
            seconds = [each if isinstance(each, float) else None for each in moments]
        dates = [m if isinstance(m, datetime) and m.year >= _FIRST_YEAR else None for m in moments]
        clocks = dates if any(dates) else clocks
    if set(seconds) == {None} and not any(clocks):
        raise failures[-1] if failures else InputError(f"{table.path}: no row has a time")
    table.notices.extend(f"{error}; the log is read without that column" for error in failures)
    return seconds, clocks


def _in_local_zone(clocks: Clocks, table: Table) -> Clocks:
    """Moves UTC clocks into the zone that a second, local clock shows."""
    with suppress(UnreadableColumn):
        for clock, local in zip(clocks, read_moments(table, "local"), strict=True):
            if clock and clock.tzinfo and isinstance(local, datetime):
                steps = round((_stamp(local.replace(tzinfo=None)) - _stamp(clock)) / ZONE_STEP_S)
                with suppress(ValueError):  # the two are more than a day apart
                    zone = timezone(timedelta(seconds=steps * ZONE_STEP_S))
                    return [each and each.astimezone(zone) for each in clocks]
    return clocks


def _step_s(pairs: list[tuple[float, float]]) -> float:
    """Returns a clock's resolution in seconds (60, 1, or 0 if finer), from (time, clock) pairs."""
    if any(stamp % 1 for _, stamp in pairs):
        return 0
    if any(stamp % 60 for _, stamp in pairs):
        return 1
    first_s = {stamp: time_s for time_s, stamp in reversed(pairs)}
    return 60 if any(abs(time_s - first_s[stamp]) >= 1 for time_s, stamp in pairs) else 1


def _rebuilt(seconds: Seconds, clocks: Clocks, step_s: float, table: Table) -> Clocks:
    """Returns exact readings for a coarse clock, from the times at which it changes."""
    rows = sorted(
        ((t, clock) for t, clock in zip(seconds, clocks, strict=True) if t is not None and clock),
        key=lambda row: row[0],
    )
    starts = sorted(
        (
            clock - timedelta(seconds=time_s)
            for (before_s, before), (time_s, clock) in pairwise(rows)
            if _stamp(clock) != _stamp(before) and time_s - before_s <= min(step_s, 5)
        ),
        key=_stamp,
    )
    if starts:
        start = starts[len(starts) // 2]
        return [None if t is None else start + timedelta(seconds=t) for t in seconds]
    if step_s == 1:
        return clocks
    table.notices.append(
        f"{table.path}: its clock has no seconds, and is not used; a spreadsheet may have cut them"
    )
    return [None] * len(clocks)


def _reconciled(seconds: Seconds, clocks: Clocks, table: Table) -> tuple[Seconds, Clocks]:
    """Makes the clock and the seconds agree, dropping a flight time that stalls or restarts."""
    pairs = [(t, _stamp(c)) for t, c in zip(seconds, clocks, strict=True) if t is not None and c]
    if not pairs:
        return seconds, clocks
    step_s, ahead_s = _step_s(pairs), median(stamp - time_s for time_s, stamp in pairs)
    apart = sum(abs(stamp - time_s - ahead_s) > step_s + _JITTER_S for time_s, stamp in pairs)
    rising = all(before[0] < after[0] for before, after in pairwise(pairs))
    if apart <= (_MOST_GLITCHES * len(pairs) if rising else 0):
        if step_s:
            return seconds, _rebuilt(seconds, clocks, step_s, table)
        return seconds, [
            c if c and t is not None and abs(_stamp(c) - t - ahead_s) <= _JITTER_S else None
            for t, c in zip(seconds, clocks, strict=True)
        ]
    times, stamps = zip(*pairs, strict=True)
    clock_runs = max(stamps) - min(stamps) >= max(times) - min(times) - _JITTER_S
    if _is_fly_time(table) and step_s < 60 and clock_runs:
        return [None] * len(seconds), clocks
    return seconds, [None] * len(clocks) if step_s == 60 else clocks


def _spread(times: Times, table: Table) -> Times:
    """Spreads rows over the whole second that they share, each kind of row on its own."""
    seconds, clocks = list(times.seconds), list(times.clocks)
    if any(time_s % 1 for time_s in seconds if time_s is not None):
        return times
    kinds = [table.cells[n] for n in ("latitude", "gimbal_yaw", "gimbal_pitch") if n in table.cells]
    kinds += [table.cells[n] for n in ("height", "yaw", "fov") if n in table.cells]
    ties = defaultdict(list)
    for row, time_s in enumerate(seconds):
        if time_s is not None:
            ties[time_s, tuple(bool(cells[row].strip()) for cells in kinds)].append(row)
    by_minutes = not times.counted and not any(clock.second for clock in clocks if clock)
    for (time_s, _), rows in ties.items():
        if by_minutes and len(rows) > 1:
            raise InputError(
                f"{table.path}: its times have no seconds, as after a spreadsheet has cut them; "
                "use the log as it was written"
            )
        for index, row in enumerate(rows[1:], 1):
            seconds[row], clock = time_s + index / len(rows), clocks[row]
            if clock and clock == clocks[rows[0]]:
                clocks[row] = clock + timedelta(seconds=index / len(rows))
    return Times(seconds, clocks, times.counted)


def read_times(table: Table) -> Times:
    """Returns each row's time. Those of an exporter's log, or of dates, count from the earliest."""
    seconds, clocks = _read(table)
    seconds, clocks = _reconciled(seconds, clocks, table)
    if "local" in table.columns:
        clocks = _in_local_zone(clocks, table)
    counted = set(seconds) != {None}
    if not counted:
        seconds = [_stamp(clock) if clock else None for clock in clocks]
    if not counted or _is_fly_time(table):
        start_s = min(time_s for time_s in seconds if time_s is not None)
        seconds = [None if time_s is None else round(time_s - start_s, 6) for time_s in seconds]
    return _spread(Times(seconds, clocks, counted), table)
