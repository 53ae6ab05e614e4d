"""Picks our aircraft, gimbal and camera out of all that MAVLink tells, and joins their records."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import InputError, some_of
from ..fix import STALE_S, Fix, time_of
from .conventions import Ids
from .mavlink import OLDEST_GIMBAL, READ, System

_MOST_ROLL_DEG = 10.0  # of a gimbal that keeps the picture level
_SWAPPED = "the gimbal's MOUNT_STATUS shows it rolled, so its pitch and roll may be swapped"
_GIMBAL_STALE = "the gimbal's angles have stopped coming"
_VIEW_STALE = "the camera has not stated its view lately, and may have zoomed"
_NO_GIMBAL = (
    "MAVLink tells of no gimbal; for a camera that is fixed to the aircraft, give --mount "
    "airframe and --pitch"
)
_OLD_GIMBAL = (
    "the gimbal sends only MOUNT_STATUS, whose yaw is taken to be from the aircraft's nose; check "
    "a position against a known object"
)


class Records(NamedTuple):
    """One aircraft's records of each kind, in time order.

    Attributes:
        utc_s: The Unix time at 0 on our clock, once the aircraft knows it.
        notice: What is assumed about its gimbal.
    """

    places: Sequence[Fix]
    attitudes: Sequence[Fix]
    gimbal: Sequence[Fix]
    lenses: Sequence[Fix]
    utc_s: float | None
    notice: str | None

    def since(self, time_s: float) -> "Records":
        """Returns the later records, and at least the last of each kind."""
        recent: dict[str, Any] = {
            name: [each for each in kind if time_of(each) > time_s] or kind[-1:]
            for name, kind in self._asdict().items()
            if isinstance(kind, list)
        }
        return self._replace(**recent)


class Network:
    """Sorts arriving messages by their system, and picks out our aircraft's records."""

    def __init__(self, mount: str, ids: Ids) -> None:
        self.systems = defaultdict[int, System](System)
        self._mount, self._ids = mount, ids

    def take(self, message: Any, arrival_s: float) -> None:
        """Takes a message of any kind."""
        if message.get_msgId() in READ:
            self.systems[message.get_srcSystem()].take(message, arrival_s)

    def records(self) -> Records | None:
        """Returns a copy of our aircraft's records, or None if none has a position.

        Raises:
            InputError: It is not clear which aircraft, gimbal or camera is ours.
        """
        flying = {n: each for n, each in self.systems.items() if each.places and each.is_aircraft}
        if not flying:
            return None
        system = flying[_choose(flying, self._ids.aircraft, "aircraft")]
        autopilot, gimbal, notice = min(system.places), [], None
        if self._mount == "gimbal" and (system.gimbals or self._ids.gimbal):
            number = _choose({number for _, number in system.gimbals}, self._ids.gimbal, "gimbal")
            kind = min(kind for kind, each in system.gimbals if each == number)
            gimbal = list(system.gimbals[kind, number])
            if kind == OLDEST_GIMBAL:
                gimbal, notice = [*map(_unless_swapped, gimbal)], _OLD_GIMBAL
        elif self._mount == "gimbal":
            notice = _NO_GIMBAL
        lenses = []
        if system.cameras or self._ids.camera:
            lenses = list(
                system.cameras[_choose(system.cameras, self._ids.camera, "camera")].records
            )
        places = list(system.places[autopilot])
        attitudes = system.attitudes.get(autopilot, ())
        if attitudes or self._mount == "airframe":  # a position has only the heading
            places = [each._replace(airframe=None) if each.airframe else each for each in places]
        in_order = partial(sorted, key=time_of)
        kinds = in_order(places), in_order(attitudes), in_order(gimbal), in_order(lenses)
        return Records(*kinds, system.utc_s, notice)


def _choose(numbers: Iterable[int], wanted: int | None, what: str) -> int:
    known = sorted(numbers)
    if wanted in known or (wanted is None and len(known) == 1):
        return known[0] if wanted is None else wanted
    if wanted is None:
        raise InputError(f"MAVLink tells of {what} {some_of(known)}; give --{what} and a number")
    only = f", only of {some_of(known)}" * bool(known)
    raise InputError(f"MAVLink tells of no {what} {wanted}{only}; check --{what}")


def _unless_swapped(fix: Fix) -> Fix:
    return fix._replace(problem=_SWAPPED) if abs(fix.roll_deg or 0) > _MOST_ROLL_DEG else fix


def _nearest(times: np.ndarray, records: Sequence[Fix]) -> tuple[list[int], list[bool]]:
    """Returns the nearest of some records to each time, and whether it is fresh."""
    known = np.array([*map(time_of, records)])
    rows = np.searchsorted((known[1:] + known[:-1]) / 2, times)
    return rows.tolist(), (abs(known[rows] - times) <= STALE_S).tolist()


def _from_north(gimbal: Sequence[Fix], airframes: Sequence[Fix]) -> list[Fix]:
    """Adds the heading to yaws that are from the nose. Pitch and roll are from level already."""
    times = np.array([*map(time_of, gimbal)])
    headings = [math.nan] * len(gimbal)
    if airframes := [each for each in airframes if each.airframe]:
        yaws = np.unwrap([each.airframe[0] for each in airframes if each.airframe], period=360)
        between = np.interp(times, [*map(time_of, airframes)], yaws)
        headings = np.where(_nearest(times, airframes)[1], between, np.nan).tolist()
    fixes = []
    for fix, heading in zip(gimbal, headings, strict=True):
        yaw = ((fix.yaw_deg or 0) + (heading if fix.looks_ahead else 0)) % 360
        lacking = "the gimbal's yaw is from the aircraft's heading, which is not known"
        problem = lacking if math.isnan(yaw) else fix.problem
        fixes.append(
            fix._replace(
                yaw_deg=None if math.isnan(yaw) else yaw, looks_ahead=False, problem=problem
            )
        )
    return fixes


def joined(records: Records, utc_s: float | None) -> list[Fix]:
    """Merges an aircraft's records in time order, and gives each its clock and any `problem`.

    Args:
        utc_s: The Unix time at 0 on our clock.
    """
    gimbal = _from_north(records.gimbal, records.attitudes or records.places)
    fixes = sorted([*records.places, *records.attitudes, *gimbal, *records.lenses], key=time_of)
    times, problems = np.array([*map(time_of, fixes)]), [fix.problem for fix in fixes]
    for kind, stale in (gimbal, _GIMBAL_STALE), (records.lenses, _VIEW_STALE):
        if kind:
            nearest = zip(problems, *_nearest(times, kind), strict=True)
            problems = [
                own or (kind[row].problem if fresh else stale) for own, row, fresh in nearest
            ]
    unseen = records.notice == _NO_GIMBAL
    return [
        fix._replace(
            clock=None if utc_s is None else datetime.fromtimestamp(utc_s + time_of(fix), UTC),
            problem=problem,
            looks_ahead=unseen,
            may_be_fixed=unseen,
            fov_is_sure=True,
        )
        for fix, problem in zip(fixes, problems, strict=True)
    ]
