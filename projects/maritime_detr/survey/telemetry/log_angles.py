"""Tells the camera's angles in a flight log from the airframe's."""

from statistics import median
from typing import NamedTuple

from ...core.errors import InputError
from ..fix import Angles
from .conventions import airframe_of
from .log_cells import read_numbers
from .log_profiles import PLAIN
from .log_table import Table

_AXES = ("yaw", "pitch", "roll")
_AIRFRAME_DEG = 20  # it seldom flies more steeply tilted
_STILL_DEG = 3
_TURN_DEG = 45

Degrees = list[float | None]


class Attitudes(NamedTuple):
    """Each row's angles.

    Attributes:
        camera: The columns of yaw, pitch and roll, by those names.
        looks_ahead: The camera follows the airframe's heading, and its own is not known.
    """

    camera: dict[str, Degrees]
    airframe: list[Angles | None]
    looks_ahead: bool


def _stated(values: Degrees) -> list[float]:
    return [value for value in values if value is not None]


def _off_deg(angle: float) -> float:
    return abs((angle + 180) % 360 - 180)


def _follows_the_nose(gimbal: Degrees, airframe: Degrees) -> bool:
    """Returns whether the gimbal's yaw stays at 0 as the aircraft turns, so is not from north."""
    yaws, headings = _stated(gimbal), _stated(airframe)
    still = sum(_off_deg(yaw) < _STILL_DEG for yaw in yaws) > 0.9 * len(yaws)
    away = sum(_off_deg(heading) > _TURN_DEG for heading in headings) > 0.2 * len(headings)
    return still and away and any(_off_deg(each - headings[0]) > _TURN_DEG for each in headings)


def _bare_axes_of_the_camera(table: Table, bare: dict[str, Degrees]) -> list[str]:
    """Returns which of a plain log's `yaw`, `pitch` and `roll` are taken as the camera's."""
    free = [
        axis
        for axis in _AXES
        if axis in table.columns
        and not table.columns[axis].mapped
        and f"gimbal_{axis}" not in table.columns
    ]
    axes = free if free[:2] == ["yaw", "pitch"] else [axis for axis in free if axis != "roll"]
    names = " and ".join(repr(table.columns[axis].header) for axis in axes)
    if "pitch" in axes and abs(median(_stated(bare["pitch"]) or [-90])) < _AIRFRAME_DEG:
        table.notices.append(
            f"{table.path}: {names} may be the airframe's, and are not used as the camera's; "
            "give --mount airframe if the camera is fixed to it, or map them with --columns"
        )
        return []
    if axes:
        table.notices.append(
            f"{table.path}: {names} taken as the camera's, not the airframe's; "
            "give --mount airframe if the camera is fixed to it"
        )
    return axes


def read_attitudes(table: Table, mount: str) -> Attitudes:
    """Returns the camera's and the airframe's angles in each row."""
    camera = {axis: read_numbers(table, f"gimbal_{axis}", -360, 360) for axis in _AXES}
    bare = {axis: read_numbers(table, axis, -360, 360) for axis in _AXES}
    nothing: Degrees = [None] * len(table.lines)
    looks_ahead = False
    if table.profile is PLAIN:
        axes = _bare_axes_of_the_camera(table, bare) if mount == "gimbal" else []
        camera |= {axis: bare[axis] for axis in axes}
        if "yaw" in axes and ("pitch" in axes or "pitch" not in table.columns):
            bare["yaw"] = nothing
        elif "pitch" in axes:
            bare["pitch"] = nothing
        pitches = _stated(camera["pitch"])
        if pitches and median(pitches) > 1 and max(pitches) > -min(pitches):
            raise InputError(
                f"{table.path}: pitch is mostly positive, which is upwards; down is negative"
            )
    elif any(camera["pitch"]) and _follows_the_nose(camera["yaw"], bare["yaw"]):
        table.notices.append(
            f"{table.path}: {table.columns['gimbal_yaw'].header!r} stays at 0 while the aircraft "
            "turns, so is not used; the camera is taken to look ahead"
        )
        camera["yaw"], looks_ahead = nothing, True
    if mount == "airframe" and (lacking := [axis for axis in _AXES if axis not in table.columns]):
        table.notices.append(
            f"{table.path} lacks the airframe's {' and '.join(lacking)}, which --mount airframe "
            "needs; name the headers with --columns"
        )
    rows = zip(bare["yaw"], bare["pitch"], bare["roll"], strict=True)
    return Attitudes(camera, [airframe_of(*row, mount) for row in rows], looks_ahead)
