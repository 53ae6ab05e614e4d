"""What the user says about the aircraft, and how that completes its telemetry."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ..core.errors import InputError
from .fix import Doubt, Fix, fov_of
from .geometry import angles_of, axes_of
from .telemetry.conventions import check_mount

LEAST_FOV_DEG, MOST_FOV_DEG = 1, 150

_FOLLOWING_DEG = 15.0  # a gimbal that cannot pan may trail the airframe by this much
_LEAST_LASER_DEG = 10.0  # of depression; a flatter beam says little about the height
_LASER_AGREES_M = 5.0
_CROP_AT_MOST = 1.5  # a focal length that is longer than the user's by more is another lens's
_ANGLES = ("yaw_deg", "pitch_deg", "roll_deg")


class Errors(NamedTuple):
    """Standard deviations of what the telemetry says. `gps_m` is for each of north and east.

    Attributes:
        tilt_deg: Of the camera's tilt, in each direction.
        fov: As a share of the focal length.
        sync_s: Between a video's frames and its telemetry.
    """

    gps_m: float = 2.0
    height_m: float = 1.5
    yaw_deg: float = 3.0
    tilt_deg: float = 1.0
    fov: float = 0.03
    sync_s: float = 0.3


def half_width(fov_deg: float) -> float:
    """Returns half of a picture's longer side, in focal lengths."""
    return math.tan(math.radians(fov_deg) / 2)


@dataclass(frozen=True)
class Setup:
    """What the telemetry lacks. Pitch, heading and height give way to telemetry that has them.

    Attributes:
        fov_deg: The unzoomed lens's field of view along the picture's longer side.
        pitch_deg: 0 is level and -90 straight down.
        height_m: Above the take-off point.
        takeoff_m: The take-off point's height above the water, if it is known.
        mount: "airframe" for a camera without a gimbal. Its `pitch_deg` and `yaw_deg` are then
            from the aircraft's nose.
    """

    fov_deg: float | None = None
    pitch_deg: float | None = None
    yaw_deg: float | None = None
    height_m: float | None = None
    takeoff_m: float | None = None
    errors: Errors = field(default_factory=Errors)
    mount: str = "gimbal"

    def __post_init__(self) -> None:
        if self.fov_deg is not None and not LEAST_FOV_DEG <= self.fov_deg <= MOST_FOV_DEG:
            limits = f"from {LEAST_FOV_DEG} to {MOST_FOV_DEG} degrees"
            raise InputError(f"a field of view is {limits}, not {self.fov_deg:g}")
        if self.pitch_deg is not None and not -90 <= self.pitch_deg <= 0:
            raise InputError(f"pitch is from 0 (level) to -90 (down), not {self.pitch_deg:g}")
        check_mount(self.mount)
        if self.mount == "airframe" and self.pitch_deg is None:
            raise InputError("--mount airframe needs --pitch, the camera's angle from the nose")

    def complete(self, fix: Fix, shape: float, widest_deg: float | None = None) -> Fix:
        """Returns the fix with the camera's attitude, its lens and the take-off height filled in.

        Args:
            shape: The picture's longer side over its shorter.
            widest_deg: The widest field of view that the flight's telemetry states.
        """
        if fix.height_m is None:
            fix = fix._replace(height_m=self.height_m)
        given, fix = fix, self._over_water(self._with_lens(self._aimed(fix), shape, widest_deg))
        around, instead = (
            tuple(self.complete(each, shape, widest_deg) for each in others)
            for others in (fix.around, fix.instead)
        )
        if fix.other_zoom:
            instead += (fix._replace(zoom=fix.other_zoom, around=(), instead=()),)
        if self._doubts_laser(fix):
            instead += (fix._replace(takeoff_m=self.takeoff_m or 0.0, around=(), instead=()),)
        if fix.may_be_fixed and self.mount == "gimbal" and self.pitch_deg is not None:
            fixed = replace(self, mount="airframe")
            instead += (fixed.complete(given._replace(around=(), instead=()), shape, widest_deg),)
        return fix._replace(around=around, instead=instead)

    def _aimed(self, fix: Fix) -> Fix:
        angles: dict[str, Any]
        if self.mount == "airframe":
            if not fix.airframe:
                lack = (
                    "the telemetry has no yaw, pitch and roll of the airframe; give a log of them"
                )
                return fix._replace(problem=fix.problem or lack)
            fixed = axes_of((self.yaw_deg or 0, self.pitch_deg or 0, 0))
            angles = dict(zip(_ANGLES, angles_of(axes_of(fix.airframe) @ fixed), strict=True))
            return fix._replace(**angles)
        angles = {name: getattr(self, name) for name in _ANGLES[:2] if getattr(fix, name) is None}
        fix = fix._replace(**angles)
        if fix.yaw_deg is None and fix.looks_ahead and fix.airframe:
            doubt = fix.doubt.worst(Doubt(yaw_deg=_FOLLOWING_DEG))
            return fix._replace(yaw_deg=fix.airframe[0], doubt=doubt)
        return fix

    def _with_lens(self, fix: Fix, shape: float, widest_deg: float | None) -> Fix:
        stated = fov_of(fix.focal_mm, shape, min(shape, 4 / 3)) if fix.focal_mm else fix.fov_deg
        if self.fov_deg is None or (fix.fov_is_sure and stated):
            return fix._replace(fov_deg=stated)
        zoom, other = 1.0, fix.other_zoom
        if fix.fov_deg and 0 < fix.fov_deg < 180:
            # A focal length that has grown is a zoom. One that is long all along may be one too.
            widest = half_width(max(widest_deg or 0, fix.fov_deg))
            zoom = widest / half_width(fix.fov_deg)
            if (longer := half_width(self.fov_deg) / widest) > _CROP_AT_MOST:
                other = (other or fix.zoom) * longer
        lens = fix.lens
        if lens:
            by = 0.5 / half_width(self.fov_deg) / lens.focal_x
            lens = lens._replace(focal_x=lens.focal_x * by, focal_y=lens.focal_y * by)
        return fix._replace(
            fov_deg=self.fov_deg, lens=lens, zoom=fix.zoom * zoom, other_zoom=other and other * zoom
        )

    def _over_water(self, fix: Fix) -> Fix:
        if fix.laser_m and fix.pitch_deg is not None and -fix.pitch_deg >= _LEAST_LASER_DEG:
            above_m = fix.laser_m * math.sin(math.radians(-fix.pitch_deg))
            height_m = above_m if fix.height_m is None else fix.height_m
            return fix._replace(height_m=height_m, takeoff_m=above_m - height_m)
        takeoff_m = fix.takeoff_m if self.takeoff_m is None else self.takeoff_m
        return fix._replace(takeoff_m=takeoff_m, laser_m=None)

    def _doubts_laser(self, fix: Fix) -> bool:
        """Whether it may have hit a ship or a cliff, since the water should be elsewhere."""
        if not fix.laser_m or fix.takeoff_m is None:
            return False
        if self.takeoff_m is None:
            return fix.takeoff_m < -_LASER_AGREES_M
        return abs(fix.takeoff_m - self.takeoff_m) > _LASER_AGREES_M
