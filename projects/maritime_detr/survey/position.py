"""Where on Earth a pixel is, and how sure that is."""

import math
from functools import lru_cache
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
_DRAWS = 400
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


@lru_cache(maxsize=16)
def _draws(errors: Errors, lower_m: float) -> list[np.ndarray]:
    """Returns (draws, 1) of each error, in the form that moves a ray. They are always the same.

    The first are one standard deviation of each source alone. The rest are of all at once: normal,
    except that the water is always at its lowest.
    """
    raw = np.random.default_rng(0).standard_normal((_SOURCES - 1, _DRAWS // 2))
    half = np.linalg.solve(np.linalg.cholesky(raw @ raw.T / raw.shape[1]), raw)
    together = np.vstack([np.hstack([half, -half]), np.full(_DRAWS, 2.0)])
    drawn = np.hstack([np.eye(_SOURCES), together])[..., None].astype(np.float32)
    north, east, height, yaw, tilt_north, tilt_east, timing, focal, lower = drawn
    return [
        (north + 1j * east) * errors.gps_m,
        height * errors.height_m + lower * lower_m / 2,
        np.exp(1j * math.radians(errors.yaw_deg) * yaw),
        (tilt_north + 1j * tilt_east) * math.radians(errors.tilt_deg),
        timing / 2,
        focal * errors.fov,
    ]


def furthest_move(
    camera: Camera, fixes: tuple[Fix, ...], pixels: np.ndarray, points: np.ndarray
) -> np.ndarray:
    """Returns each pixel's largest move on the water, were one of these fixes the true one."""
    largest = np.zeros(len(pixels), complex)
    for fix in fixes:
        if not why_unplaced(fix):
            other = Camera(fix, camera.size_hw, camera.pixel_aspect)
            moves = other.to_water(pixels, clip=True) + (offset_between(camera, other) - points)
            largest = np.where(abs(moves) > abs(largest), moves, largest)
    return largest


class Projection(NamedTuple):
    """Pixels on the water.

    Attributes:
        points: NaN near the horizon.
        radii: That hold 95%. They come from sampling the errors, which unlike a linear estimate
            also holds near the horizon and for a lost heading.
        effects: (pixels, sources): how a standard deviation of each error moves each point.
    """

    camera: Camera
    points: np.ndarray
    radii: np.ndarray
    effects: np.ndarray

    def positions(self) -> list[Position]:
        """Returns each on the Earth."""
        return [
            Position(*coordinates(self.camera, point), radius, "object")
            if math.isfinite(point.real)
            else fallback(self.camera.fix, _NEAR_HORIZON)
            for point, radius in zip(self.points.tolist(), self.radii.tolist(), strict=True)
        ]


def project(camera: Camera, pixels: np.ndarray, errors: Errors, doubt: Doubt) -> Projection:
    """Projects pixels, under the sensors' errors and any doubt beside the fix's own."""
    fix, points = camera.fix, camera.to_water(pixels, clip=True)
    gps_m, height_m, yaw_deg = (
        math.hypot(usual, extra / sigmas)
        for usual, extra, sigmas in zip(errors, doubt.worst(fix.doubt), _SIGMAS, strict=False)
    )
    errors = Errors(
        math.hypot(gps_m, fix.rounding_m / math.sqrt(12)), height_m, yaw_deg, *errors[3:]
    )
    gps, height, yaw, tilt, timing, focal = _draws(
        errors, HIGHEST_TAKEOFF_M * (fix.takeoff_m is None)
    )
    (along, down), (axis_along, axis_down) = camera.rays(pixels), camera.ahead
    along, down = along.astype(np.complex64), down.astype(np.float32)
    start = along * (camera.height_m / np.maximum(down, 1e-3))
    along, down = along + (along - axis_along) * focal, down + (down - axis_down) * focal
    along, down = along + tilt * down, down - (tilt.conj() * along).real
    moves = along * yaw * ((camera.height_m + height) / np.maximum(down, 1e-3)) + gps - start
    if fix.around:
        moves += timing * furthest_move(camera, fix.around, pixels, points).astype(np.complex64)
    rank = round(_HELD * _DRAWS)
    radii = np.partition(abs(moves[_SOURCES:].T), rank)[:, rank].astype(float)
    if fix.instead:
        radii += abs(furthest_move(camera, fix.instead, pixels, points))
    return Projection(camera, camera.to_water(pixels), radii, moves[:_SOURCES].T.astype(complex))


def positions_of(
    fix: Fix | None, camera: Camera | None, pixels: np.ndarray, errors: Errors, doubt: Doubt
) -> list[Position]:
    """Returns where each pixel is or, if the fix gives no camera, what is known instead."""
    if not (len(pixels) and camera):
        return [fallback(fix, why_unplaced(fix))] * len(pixels)
    return project(camera, pixels, errors, doubt).positions()


def error_between(first: np.ndarray, second: np.ndarray, apart_s: np.ndarray | float) -> np.ndarray:
    """Returns the standard deviation, each way, of the offset between two sightings' positions.

    It takes their effects. What the errors do to both alike cancels, until they have wandered.
    """
    wandered = np.minimum(1, _JITTER + np.abs(apart_s) / _WANDER_S)
    own = (abs(first[..., :_WANDERING]) ** 2 + abs(second[..., :_WANDERING]) ** 2).sum(-1)
    return np.sqrt(((abs(first - second) ** 2).sum(-1) + wandered * own) / 2)
