"""Finds where a GPS track freezes or jumps, and says how far it may then be off."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.ndimage import median_filter

from ...core.errors import some_of
from ...core.events import minutes_and_seconds
from ..fix import STALE_S, Doubt, Fix, time_of
from ..geometry import offsets_from
from .alignment import seconds_between
from .timeline import REPEATED_S

_MOST_SPEED_M_S, _MOST_ACCELERATION_M_S2 = 60.0, 10.0
_NOISE_M, _MARGIN = 10.0, 1.25
_SUDDEN_STOP_M_S = 4.0  # no aircraft goes from this to a dead stop between two records
_NEIGHBOURS = 9  # steps, whose median speed is the aircraft's
_ON_THE_GROUND_M = 2.0  # there, a receiver that is still finding satellites jumps harmlessly


def doubt_track(fixes: Sequence[Fix], name: str) -> tuple[list[Fix], list[str]]:
    """Returns the fixes with their `doubt`, and a notice for each kind of fault."""
    indices = [index for index, fix in enumerate(fixes) if fix.latitude is not None]
    if len(placed := [fixes[index] for index in indices]) < 3:
        return list(fixes), []
    times, points = np.array([*map(time_of, placed)]), offsets_from(placed[0], placed)
    starts = np.flatnonzero(np.diff(points, prepend=np.inf))  # of each run of one position
    ends = np.append(starts[1:], len(placed))
    steps, held_s = np.diff(points[starts]), np.diff(times[starts])
    # A position that is held for long should be left by a step as small as any other.
    last_s = times[starts[1:]] - times[starts[1:] - 1]
    step_s = np.where(held_s <= REPEATED_S, held_s, np.maximum(last_s, 1)).clip(0.02)
    speeds = abs(steps) / held_s.clip(0.02)
    velocities = steps / held_s.clip(0.02)
    usual, north, east = (
        median_filter(each, _NEIGHBOURS, mode="mirror") if len(steps) > 2 else 0
        for each in (speeds, velocities.real, velocities.imag)
    )
    slack_m = _NOISE_M + 2 * max(fix.rounding_m for fix in placed)
    fastest = np.minimum(1.5 * usual + _MOST_ACCELERATION_M_S2 / 2 * step_s, _MOST_SPEED_M_S)
    if len(steps) <= 2:  # too few to show the aircraft's speed
        fastest = _MOST_SPEED_M_S / 2
    flying = [fix.height_m is None or abs(fix.height_m) > _ON_THE_GROUND_M for fix in placed]
    odd = (abs(steps) > fastest * step_s + slack_m) & np.array(flying)[starts[1:]]
    for run in np.flatnonzero(odd).tolist():  # where clips were joined, the clock jumps too
        then, now = (placed[starts[run + 1] + side].clock for side in (-1, 0))
        odd[run] = not (then and now and abs(seconds_between(then, now)) > last_s[run] + STALE_S)
    frozen = odd & (held_s > REPEATED_S) & (held_s > last_s)
    jumps = odd & ~(frozen & (speeds < _MOST_SPEED_M_S))

    doubts = _after_jumps(
        (steps - (north + 1j * east) * held_s)[jumps], starts[1:][jumps], len(placed)
    )
    freezes = {run: abs(steps[run]) for run in np.flatnonzero(frozen).tolist()}
    for run, step_m in freezes.items():
        doubts[starts[run] : ends[run]] += step_m
    # The track may also end frozen. Only a sudden stop shows that.
    before = np.searchsorted(times, times[starts[-1]] - 1, "right") - 1
    if len(steps) and not odd[-1] and before >= 0 and flying[-1]:
        speed = abs(points[-1] - points[before]) / (times[starts[-1]] - times[before])
        since_s = times[starts[-1] :] - times[starts[-1]]
        speed = min(speed, speeds[-1])
        if speed > _SUDDEN_STOP_M_S and since_s[-1] > max(REPEATED_S, slack_m / speed):
            doubts[starts[-1] :] += speed * since_s
            freezes[len(steps)] = 0

    doubted = list(fixes)
    for index in np.flatnonzero(doubts).tolist():
        doubted[indices[index]] = placed[index]._replace(
            doubt=Doubt(_MARGIN * float(doubts[index]))
        )
    faults = {"freezes": starts[list(freezes)], "jumps": starts[1:][jumps]}
    return doubted, [
        f"{name}: the GPS position {verb} at {some_of(map(minutes_and_seconds, times[where]))}, "
        "so the errors of the positions that it spoils are widened; fly over those contacts again"
        for verb, where in faults.items()
        if len(where)
    ]


def _after_jumps(jumps: np.ndarray, firsts: np.ndarray, count: int) -> np.ndarray:
    """Returns each record's doubt in metres, given each jump and the first record after it.

    If the track ends where it began, only the excursions are in doubt. Otherwise nothing says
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
