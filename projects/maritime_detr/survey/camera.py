"""A camera above a flat sea.

Pixels are complex numbers, x + iy, and points on the water are offsets from the spot under the
camera, north + i east.
"""

import math
from functools import lru_cache

import numpy as np

from .fix import Fix, Lens
from .geometry import axes_of, offset_between
from .setup import LEAST_FOV_DEG, MOST_FOV_DEG, half_width

LEAST_DEPRESSION_DEG = 5.0
"""Nearer the horizon, a degree of pitch moves a point by a fifth of its range or more."""

_LEAST_HEIGHT_M = 1.0
_LEAST_SLOPE = math.tan(math.radians(LEAST_DEPRESSION_DEG))
_UNDISTORTING_STEPS = 30
_OPTIONS = {
    "height_m": ("height", "--height"),
    "yaw_deg": ("heading", "--heading"),
    "pitch_deg": ("pitch", "--pitch"),
    "fov_deg": ("field of view", "--fov"),
}


def why_unplaced(fix: Fix | None) -> str | None:
    """Says why nothing in a frame can be located, with the remedy; or None if it can."""
    if fix is None:
        return "there is no telemetry for this frame; give a log with --telemetry"
    if fix.problem:
        return fix.problem
    if fix.latitude is None:
        return "the telemetry has no position; give a log that has with --telemetry"
    lacking = [_OPTIONS[name] for name in _OPTIONS if getattr(fix, name) is None]
    if lacking := [each for each in lacking if not (fix.lens and each[1] == "--fov")]:
        words, options = zip(*lacking, strict=True)
        return f"the telemetry has no {', '.join(words)}; give {', '.join(options)}, or a log"
    if not fix.lens and not LEAST_FOV_DEG <= (fix.fov_deg or 0) <= MOST_FOV_DEG:
        limits = f"from {LEAST_FOV_DEG} to {MOST_FOV_DEG}°"
        return f"the telemetry's field of view is not {limits}; give --fov"
    if (fix.height_m or 0) + (fix.takeoff_m or 0) < _LEAST_HEIGHT_M:
        return "the camera is under 1 m above the water; check --takeoff-height"
    return None


def _distorted(points: np.ndarray, *coefficients: float) -> np.ndarray:
    """Applies OpenCV's model to points that are in focal lengths from the optical axis."""
    k1, k2, p1, p2, k3 = coefficients
    r2, slant = abs(points) ** 2, complex(p2, p1)
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    return points * radial + 2 * slant * r2 + slant.conjugate() * points**2


class Camera:
    """Maps between a picture and the water, for a fix that `why_unplaced` has nothing against.

    Args:
        pixel_aspect: A pixel's width over its height.

    Attributes:
        height_m: Above the water. Where the take-off height is not known, it is taken as 0.
        focal: In pixels along x.
    """

    def __init__(self, fix: Fix, size_hw: tuple[int, int], pixel_aspect: float = 1.0) -> None:
        self.fix, self.size_hw, self.pixel_aspect = fix, size_hw, pixel_aspect
        self.latitude, self.longitude = fix.latitude, fix.longitude
        self.height_m = (fix.height_m or 0) + (fix.takeoff_m or 0)
        self.middle = complex(size_hw[1], size_hw[0]) / 2
        self._axes = axes_of((fix.yaw_deg or 0, fix.pitch_deg or 0, fix.roll_deg or 0))
        lens = fix.lens or Lens(focal := 0.5 / half_width(fix.fov_deg or 0), focal)
        side = max(size_hw[1], size_hw[0] / pixel_aspect)
        self.focal = side * lens.focal_x * fix.zoom
        self._focal_y = side * lens.focal_y * fix.zoom * pixel_aspect
        self._axis = self.middle + side * complex(lens.centre_x, lens.centre_y * pixel_aspect)
        self._distortion = lens.distortion
        north, east, self._down = self._axes.tolist()  # each of the axes ahead, right and down
        self._along = [complex(*parts) for parts in zip(north, east, strict=True)]

    @property
    def ahead(self) -> tuple[complex, float]:
        """The optical axis, as `rays` gives a ray."""
        return self._along[0], self._down[0]

    @property
    def furthest_m(self) -> float:
        """How far off the water is where it comes too near the horizon to be placed."""
        return self.height_m / _LEAST_SLOPE

    @property
    def heading_deg(self) -> float:
        """The bearing that the picture's top points to, which also holds straight down."""
        return math.degrees(math.atan2(-self._axes[0, 1], self._axes[1, 1]))

    def swing_deg(self, other: "Camera") -> tuple[float, float]:
        """Returns the angle between two cameras' attitudes, and that between their tilts."""
        cosines = (np.vdot(self._axes, other._axes) - 1) / 2, self._axes[2] @ other._axes[2]
        turn_deg, tilt_deg = (math.degrees(math.acos(max(-1, min(1, c)))) for c in cosines)
        return turn_deg, tilt_deg

    def rays(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the part of each pixel's ray along the water, and the part down."""
        offsets = pixels - self._axis
        x, y = offsets.real / self.focal, offsets.imag / self._focal_y
        if self._distortion:
            points = seen = x + 1j * y
            with np.errstate(all="ignore"):
                for _ in range(_UNDISTORTING_STEPS):
                    points = points + (miss := seen - _distorted(points, *self._distortion))
                points = np.where(abs(miss) < 1e-3, points, np.nan)
            x, y = points.real, points.imag
        along, down = self._along, self._down
        return along[0] + along[1] * x + along[2] * y, down[0] + down[1] * x + down[2] * y

    def to_water(self, pixels: np.ndarray, clip: bool = False) -> np.ndarray:
        """Projects pixels. One near or above the horizon gives NaN, or with `clip` is cut short."""
        along, down = self.rays(pixels)
        least = np.abs(along) * _LEAST_SLOPE
        return along * (self.height_m / np.where(down >= least, down, least if clip else np.nan))

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """Inverts `to_water`. A point behind the camera gives NaN."""
        depth, x, y = (
            (points * along.conjugate()).real + down * self.height_m
            for along, down in zip(self._along, self._down, strict=True)
        )
        depth = np.where(depth > 0, depth, np.nan)
        x, y = x / depth, y / depth
        if self._distortion:  # far outside the picture, the model folds back into it
            seen, corner = x + 1j * y, abs(self.middle) / self.focal
            seen = np.where(abs(seen) < 1.5 * corner, _distorted(seen, *self._distortion), seen)
            x, y = seen.real, seen.imag
        return self._axis + x * self.focal + 1j * self._focal_y * y

    def carry(self, pixels: np.ndarray, later: "Camera") -> np.ndarray:
        """Returns where a later picture shows the water at these pixels."""
        return later.to_pixels(self.to_water(pixels, clip=True) + offset_between(later, self))

    def scale(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the pixels in a metre across the view, and the share of that along it."""
        along, down = self.rays(pixels)
        down = np.maximum(down, np.abs(along) * _LEAST_SLOPE)
        return self.focal * down / self.height_m, down / np.hypot(abs(along), down)


@lru_cache(2)  # each step of a survey asks for the same frame's
def camera_of(fix: Fix | None, size_hw: tuple[int, int], pixel_aspect: float) -> Camera | None:
    """Returns a frame's camera, if its telemetry is enough for one."""
    return Camera(fix, size_hw, pixel_aspect) if fix and not why_unplaced(fix) else None
