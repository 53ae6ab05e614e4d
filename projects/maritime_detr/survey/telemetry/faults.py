"""Finds where a track freezes or jumps, and says how far it may then be off."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from ...core.errors import some_of
from ...core.events import minutes_and_seconds
from ..fix import STALE_S, Fix, time_of
from ..geometry import offsets_from
from .alignment import seconds_between
from .timeline import REPEATED_S

_MOST_SPEED_M_S, _MOST_ACCELERATION_M_S2 = 60.0, 8.0
_NOISE_M, _MARGIN = 8.0, 1.25
_SUDDEN_STOP_M_S = 4.0  # no aircraft goes from this to a dead stop between two records
_NEIGHBOURS = 9  # steps, whose median velocity is the aircraft's
_ON_THE_GROUND_M = 2.0  # there, a receiver that is still finding satellites jumps harmlessly


class _Faults(NamedTuple):
    """Each record's possible error in metres, and the times of the track's freezes and jumps."""

    doubts: np.ndarray
    freezes: np.ndarray
    jumps: np.ndarray


def doubt_track(
    fixes: Sequence[Fix], name: str, tick_s: float = 0.02
) -> tuple[list[Fix], list[str]]:
    """Finds jumps and freezes in a track's positions and heights.

    It returns the fixes with their possible error in `doubt`, and a notice for each kind of fault.

    Args:
        tick_s: The resolution of their times.
    """
    fixes, notices = list(fixes), []
    if fixes[2:] and {fix.height_m for fix in fixes} - {None} == {0}:
        fixes = [fix._replace(height_m=None) for fix in fixes]
        notices.append(f"{name}: its height is 0 throughout, and is not used")
    for stated, field, what in (
        ("latitude", "gps_m", "GPS position"),
        ("height_m", "height_m", "height"),
    ):
        indices = [index for index, fix in enumerate(fixes) if getattr(fix, stated) is not None]
        if len(track := [fixes[index] for index in indices]) < 3:
            continue
        points = np.array([fix.height_m for fix in track])
        faults = _at_two_scales(
            track, offsets_from(track[0], track) if field == "gps_m" else points, tick_s
        )
        for row in np.flatnonzero(faults.doubts).tolist():
            doubt = track[row].doubt._replace(**{field: _MARGIN * float(faults.doubts[row])})
            fixes[indices[row]] = track[row]._replace(doubt=doubt)
        notices += [
            f"{name}: the {what} {verb} at {some_of(map(minutes_and_seconds, times))}, so the "
            "errors of the positions that it spoils are widened; fly over those contacts again"
            for verb, times in (("freezes", faults.freezes), ("jumps", faults.jumps))
            if len(times)
        ]
    return fixes, notices


def _at_two_scales(track: Sequence[Fix], points: np.ndarray, tick_s: float) -> _Faults:
    """Finds faults between records, or else between seconds, where a fast slide shows as a jump."""
    faults, times = _find(track, points, tick_s), np.array([*map(time_of, track)])
    rows = np.unique(np.floor(times), return_index=True)[1]
    if faults.doubts.any() or not 3 <= len(rows) < len(track) / 1.5:
        return faults
    coarse = _find([track[row] for row in rows], points[rows], 1.0)
    before = np.searchsorted(rows, np.arange(len(track)), "right") - 1
    after = np.minimum(before + 1, len(rows) - 1)
    return coarse._replace(doubts=np.maximum(coarse.doubts[before], coarse.doubts[after]))


def _find(track: Sequence[Fix], points: np.ndarray, tick_s: float) -> _Faults:
    """Finds the jumps and freezes in `points`, which are heights or complex horizontal offsets."""
    times, on_water = np.array([*map(time_of, track)]), np.iscomplexobj(points)
    starts = np.flatnonzero(np.diff(points, prepend=np.inf))  # of each run of one value
    ends = np.append(starts[1:], len(track))
    steps, held_s = np.diff(points[starts]), np.diff(times[starts]).clip(tick_s)
    if not len(steps):
        return _Faults(np.zeros(len(track)), times[:0], times[:0])
    # A value that is held for long should be left by a step as small as any other.
    last_s = times[starts[1:]] - times[starts[1:] - 1]
    step_s = np.where(held_s <= REPEATED_S, held_s, np.maximum(last_s, 1))
    velocities, usual = steps / held_s, 0j
    slack_m = _NOISE_M + 2 * on_water * max(fix.rounding_m for fix in track)
    allowed_m = slack_m + _MOST_ACCELERATION_M_S2 / 2 * step_s**2
    if len(steps) > 2:
        north, east = (
            median_filter(v, _NEIGHBOURS, mode="mirror") for v in (velocities.real, velocities.imag)
        )
        usual = north + 1j * east
        allowed_m += abs(usual) * (step_s / 2 + tick_s) + 4 * np.median(abs(steps - usual * held_s))
    else:  # too few to show the aircraft's speed
        allowed_m += _MOST_SPEED_M_S / 2 * step_s * on_water
    flying = [fix.height_m is None or abs(fix.height_m) > _ON_THE_GROUND_M for fix in track]
    odd = (abs(steps - usual * step_s) > allowed_m) & np.array(flying)[starts[1:]]
    for run in np.flatnonzero(odd).tolist():  # where clips were joined, the clock jumps too
        then, now = (track[starts[run + 1] + side].clock for side in (-1, 0))
        odd[run] = not (then and now and abs(seconds_between(then, now)) > last_s[run] + STALE_S)
    # Only a position shows that it was frozen: a height stays the same for minutes.
    frozen = odd & (held_s > REPEATED_S) & (held_s > last_s + tick_s) & on_water
    jumps = odd & ~(frozen & (abs(velocities) < _MOST_SPEED_M_S))

    doubts = _after_jumps((steps - usual * step_s)[jumps], starts[1:][jumps], len(track))
    freezes = np.flatnonzero(frozen).tolist()
    for run in freezes:
        doubts[starts[run] : ends[run]] += abs(steps[run])
    # The track may also end frozen. Only a sudden stop shows that.
    before = np.searchsorted(times, times[starts[-1]] - 1, "right") - 1
    if on_water and not odd[-1] and before >= 0 and flying[-1]:
        speed = abs(points[-1] - points[before]) / (times[starts[-1]] - times[before])
        speed, since_s = min(speed, abs(velocities[-1])), times[starts[-1] :] - times[starts[-1]]
        if speed > _SUDDEN_STOP_M_S and since_s[-1] > max(REPEATED_S, slack_m / speed):
            doubts[starts[-1] :] += speed * since_s
            freezes.append(len(steps))
    return _Faults(doubts, times[starts[freezes]], times[starts[1:][jumps]])


def _after_jumps(jumps: np.ndarray, firsts: np.ndarray, count: int) -> np.ndarray:
    """Returns each record's possible error in metres, from each jump and the record after it.

    If the jumps cancel out, only the records between them are in doubt. Otherwise nothing says
    which side of a jump is right.
    """
    doubts, offsets = np.zeros(count), np.cumsum([0, *jumps])
    if len(jumps):
        extent_m = np.hypot(np.ptp(offsets.real), np.ptp(offsets.imag))
        near_m = max(_NOISE_M, 0.3 * abs(jumps).min())
        returns = abs(offsets[-1]) < near_m
        for (first, end), offset in zip(pairwise([0, *firsts, count]), offsets, strict=True):
            doubts[first:end] = abs(offset) * (abs(offset) >= near_m) if returns else extent_m
    return doubts
