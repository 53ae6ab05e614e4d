"""Rules that hold for photos, subtitles and logs alike."""

import math
from collections.abc import Collection, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ..fix import STALE_S, Angles, Fix

MOUNTS = ("gimbal", "airframe")

ZONE_STEP_S = 900
"""Every time zone differs from UTC by a multiple of this many seconds."""

_WIDEST_MM = 19  # no drone camera that zooms has a shorter 35 mm-equivalent focal length
_LEAST_RUN = 5  # fewer records that are out of order are a glitch, not another flight


class Ids(NamedTuple):
    """Which aircraft, gimbal and camera are meant, where MAVLink tells of several."""

    aircraft: int | None = None
    gimbal: int | None = None
    camera: int | None = None


ANY_IDS = Ids()


class Zoom(NamedTuple):
    """A 35 mm-equivalent focal length, and `Fix.zoom` and `Fix.other_zoom` on top of it."""

    focal_mm: float | None
    zoom: float = 1.0
    other_zoom: float | None = None


def check_mount(mount: str) -> None:
    """Raises InputError unless `mount` is one of `MOUNTS`."""
    if mount not in MOUNTS:
        raise InputError(f"the mount is {' or '.join(MOUNTS)}, not {mount!r}")


def zoom_of(focal_mm: float | None, ratio: float | None, lenses_mm: Collection[float] = ()) -> Zoom:
    """Works out whether a focal length already includes a digital zoom, on which makers differ.

    Args:
        lenses_mm: Focal lengths that the same camera is known to have without the zoom.
    """
    if not ratio or ratio <= 1:
        return Zoom(focal_mm)
    if not focal_mm or focal_mm / ratio < _WIDEST_MM:
        return Zoom(focal_mm, ratio)
    apart = focal_mm in lenses_mm
    included = any(math.isclose(focal_mm / ratio, each, rel_tol=0.03) for each in lenses_mm)
    if apart == included:
        return Zoom(focal_mm, ratio, 1.0)
    return Zoom(focal_mm / ratio if included else focal_mm, ratio)


def airframe_of(
    yaw: float | None, pitch: float | None, roll: float | None, mount: str = "gimbal"
) -> Angles | None:
    """Returns the airframe's attitude. With a gimbal, its yaw alone is enough."""
    if yaw is None or (mount == "airframe" and None in (pitch, roll)):
        return None
    return yaw, pitch or 0.0, roll or 0.0


def gimbal_is_unknown(fixes: Sequence[Fix]) -> bool:
    """Returns whether yaw, pitch and any roll are exactly 0 throughout, which means unknown."""
    yaws, pitches = {fix.yaw_deg for fix in fixes}, {fix.pitch_deg for fix in fixes}
    return yaws - {None} == pitches - {None} == {0} and not any(fix.roll_deg for fix in fixes)


def without_gimbal(fix: Fix) -> Fix:
    """Removes placeholder angles. Aircraft that write them cannot pan, so it looks ahead."""
    return fix._replace(yaw_deg=None, pitch_deg=None, roll_deg=None, looks_ahead=True)


def drop_zero_gimbal(fixes: list[Fix], path: Path, notices: list[str]) -> list[Fix]:
    """Removes gimbal angles that are placeholders throughout a file, with a notice."""
    if not gimbal_is_unknown(fixes):
        return fixes
    notices.append(f"{path}: the gimbal's angles are all 0, which means unknown; give --pitch")
    return [without_gimbal(fix) for fix in fixes]


def refuse_restart(times_s: Sequence[float], path: Path) -> None:
    """Raises InputError if the times, in the file's order, run through one stretch twice."""
    drops = [i for i, (a, b) in enumerate(pairwise(times_s), 1) if b < a - STALE_S]
    runs = [times_s[a:b] for a, b in pairwise([0, *drops, len(times_s)]) if b - a >= _LEAST_RUN]
    for (_, end_s), (start_s, _) in pairwise(sorted((min(run), max(run)) for run in runs)):
        if start_s < end_s - STALE_S:
            raise InputError(
                f"{path}: its time goes back from {end_s:g} s to {start_s:g} s, as in files that "
                "were joined; give each part on its own"
            )
