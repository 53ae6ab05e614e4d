"""Where on Earth a pixel is, and how sure that is."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from .camera import LEAST_DEPRESSION_DEG, Camera, why_unplaced
from .fix import Doubt, Fix
from .geometry import coordinates, offset_between
from .setup import Errors

HIGHEST_TAKEOFF_M = 30.0
"""Where the take-off point's height above the water is not known, radii cover up to this."""

_NEAR_HORIZON = f"it is within {LEAST_DEPRESSION_DEG:g}° of the horizon, or above it; fly nearer"
_HELD = 0.96  # of the draws; a little over 95%, since a contact shows its surest sighting
_SIGMAS = Doubt(2.5, 1.9, 1.9)  # a doubt is so many standard deviations, which the radius covers
_SOURCES = 9  # of error: north, east, height, heading, two tilts, timing, focal length, take-off
_WANDERING = 7  # the first so many change during a flight
_WANDER_S, _JITTER = 120.0, 0.01  # they are new after so long, and by this share in each record


class Position(NamedTuple):
    """In WGS 84.

    Attributes:
        error_m: The true position is this near 95 times in 100.
        kind: "object"; "aircraft" if this is only where the aircraft was; or "none".
        reason: Why it is not the object's.
    """

    latitude: float | None = None
    longitude: float | None = None
    error_m: float | None = None
    kind: str = "none"
    reason: str | None = None


def fallback(fix: Fix | None, reason: str | None) -> Position:
    """Returns the aircraft's position, if that is known."""
    if fix is None or fix.latitude is None:
        return Position(reason=reason)
    return Position(fix.latitude, fix.longitude, None, "aircraft", reason)


@cache
def _draws() -> np.ndarray:
    """Returns (sources, N, 1) errors in standard deviations, the same each time.

    They are normal, except that the take-off point is always at its highest.
    """
    half = np.random.default_rng(0).standard_normal((_SOURCES - 1, 300))
    half = np.linalg.solve(np.linalg.cholesky(half @ half.T / 300), half)
    return np.vstack([np.hstack([half, -half]), np.full(600, 2.0)])[..., None]


def _furthest(camera: Camera, fixes: tuple[Fix, ...], pixels: np.ndarray) -> np.ndarray:
    """Returns each pixel's largest move on the water, were one of these fixes the true one."""
    points, largest = camera.to_water(pixels, clip=True), np.zeros(len(pixels), complex)
    for fix in fixes:
        if not why_unplaced(fix):
            other = Camera(fix, camera.size_hw, camera.pixel_aspect)
            moves = other.to_water(pixels, clip=True) + offset_between(camera, other) - points
            largest = np.where(abs(moves) > abs(largest), moves, largest)
    return largest


def _moves(
    camera: Camera, pixels: np.ndarray, errors: Errors, doubt: Doubt, draws: np.ndarray
) -> np.ndarray:
    """Returns (draws, pixels): how far each draw of the errors moves each point on the water."""
    north, east, height, yaw, tilt_north, tilt_east, timing, focal, takeoff = draws
    fix, (along, down), (axis_along, axis_down) = camera.fix, camera.rays(pixels), camera.ahead
    points = along * (camera.height_m / down.clip(1e-3))
    gps_m, height_m, yaw_deg = (
        math.hypot(usual, extra / sigmas)
        for usual, extra, sigmas in zip(errors, doubt.worst(fix.doubt), _SIGMAS, strict=False)
    )
    gps_m = math.hypot(gps_m, fix.rounding_m / math.sqrt(12))
    lower_m = HIGHEST_TAKEOFF_M / 2 if fix.takeoff_m is None else 0
    along = along + (along - axis_along) * (focal * errors.fov)
    down = down + (down - axis_down) * (focal * errors.fov)
    tilt = (tilt_north + 1j * tilt_east) * math.radians(errors.tilt_deg)
    along, down = along + tilt * down, down - (tilt.conj() * along).real
    heights = camera.height_m + height * height_m + takeoff * lower_m
    moved = along * np.exp(1j * math.radians(yaw_deg) * yaw) * (heights / down.clip(1e-3))
    late = _furthest(camera, fix.around, pixels) / 2
    return moved + (north + 1j * east) * gps_m + timing * late - points


def effects(camera: Camera, pixels: np.ndarray, errors: Errors, doubt: Doubt) -> np.ndarray:
    """Returns (pixels, sources): how a standard deviation of each error moves each point."""
    return _moves(camera, pixels, errors, doubt, np.eye(_SOURCES)[..., None]).T


def error_between(first: np.ndarray, second: np.ndarray, apart_s: np.ndarray | float) -> np.ndarray:
    """Returns the standard deviation, each way, of the offset between two sightings' positions.

    It takes their `effects`. What the errors do to both alike cancels, until they have wandered.
    """
    wandered = np.minimum(1, _JITTER + np.abs(apart_s) / _WANDER_S)
    own = (abs(first[..., :_WANDERING]) ** 2 + abs(second[..., :_WANDERING]) ** 2).sum(-1)
    return np.sqrt(((abs(first - second) ** 2).sum(-1) + wandered * own) / 2)


def positions(camera: Camera, pixels: np.ndarray, errors: Errors, doubt: Doubt) -> list[Position]:
    """Places pixels on the water.

    The radius comes from sampling the errors. Unlike a linear estimate, that also holds near the
    horizon and for a lost heading.
    """
    misses = abs(_moves(camera, pixels, errors, doubt, _draws()))
    rank = round(_HELD * len(misses))
    radii = np.partition(misses, rank, axis=0)[rank]
    if camera.fix.instead:
        radii = radii + abs(_furthest(camera, camera.fix.instead, pixels))
    return [
        Position(*coordinates(camera, point), radius, "object")
        if math.isfinite(point.real)
        else fallback(camera.fix, _NEAR_HORIZON)
        for point, radius in zip(camera.to_water(pixels).tolist(), radii.tolist(), strict=True)
    ]
