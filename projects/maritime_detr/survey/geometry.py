"""Offsets on the water, and attitudes as rotations.

An offset is a complex number, north + i east, in metres. Multiplying it by exp(i angle) turns it
clockwise. A place is anything with a `latitude` and a `longitude`.
"""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pyproj import Geod

from .fix import Angles

EARTH = Geod(ellps="WGS84")


class Place(NamedTuple):
    """In degrees of WGS 84."""

    latitude: float
    longitude: float


def _repeated(start: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    return np.full(count, start.longitude, float), np.full(count, start.latitude, float)


def offsets_at(start: Any, latitudes: Any, longitudes: Any) -> np.ndarray:
    """Returns the offset from one place to each pair of coordinates."""
    ends = np.array(longitudes, float), np.array(latitudes, float)
    bearings, _, distances = EARTH.inv(*_repeated(start, len(latitudes)), *ends)
    return np.atleast_1d(np.exp(1j * np.radians(bearings)) * distances)


def offsets_from(start: Any, ends: Sequence[Any]) -> np.ndarray:
    """Returns the offset from one place to each of some others."""
    return offsets_at(start, [end.latitude for end in ends], [end.longitude for end in ends])


def coordinates_at(start: Any, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Inverts `offsets_at`."""
    ways = np.degrees(np.angle(offsets)), abs(offsets)
    longitudes, latitudes, _ = EARTH.fwd(*_repeated(start, len(offsets)), *ways)
    return latitudes, longitudes


def offset_and_turn(start: Any, end: Any) -> tuple[complex, complex]:
    """Returns the offset to a place, and what turns offsets from there to the start's north."""
    out, back, distance = EARTH.inv(start.longitude, start.latitude, end.longitude, end.latitude)
    return cmath.rect(distance, math.radians(out)), cmath.rect(1, math.radians(out - back + 180))


def offset_between(start: Any, end: Any) -> complex:
    """Returns the offset from one place to another."""
    bearing, _, distance = EARTH.inv(start.longitude, start.latitude, end.longitude, end.latitude)
    return cmath.rect(distance, math.radians(bearing))


def coordinates(start: Any, offset: complex) -> tuple[float, float]:
    """Returns the latitude and longitude at an offset from a place."""
    bearing = math.degrees(cmath.phase(offset))
    longitude, latitude, _ = EARTH.fwd(start.longitude, start.latitude, bearing, abs(offset))
    return latitude, longitude


def axes_of(angles: Angles) -> np.ndarray:
    """Returns a matrix whose columns point ahead, right and down, in north, east and down.

    It equals SciPy's `Rotation.from_euler("ZYX")`, which is too slow to call for every pose.
    """
    (cy, cp, cr), (sy, sp, sr) = (
        [f(math.radians(a)) for a in angles] for f in (math.cos, math.sin)
    )
    return np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )


def angles_of(axes: np.ndarray) -> Angles:
    """Inverts `axes_of`. Straight down, where yaw and roll are one turn, the roll is 0."""
    (north, right_north, _), (east, right_east, _), (down, right_down, below) = axes.tolist()
    level = math.hypot(north, east)
    yaw, roll = math.atan2(east, north), math.atan2(right_down, below)
    if level < 1e-6:
        yaw, roll = math.atan2(-right_north, right_east), 0.0
    return math.degrees(yaw) % 360, math.degrees(math.atan2(-down, level)), math.degrees(roll)
