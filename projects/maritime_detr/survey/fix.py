"""Where the camera was, and where it looked."""

import math
from datetime import datetime
from typing import Any, NamedTuple

from ..core.numbers import number

STALE_S = 2.0
"""A record from further off in time says nothing about a frame."""

_METRES_A_DEGREE = 111e3


Angles = tuple[float, float, float]
"""Yaw, pitch and roll in degrees, applied in that order to axes that point north, east and down."""


class Lens(NamedTuple):
    """A calibrated lens in OpenCV's model. Lengths are shares of the picture's longer side.

    Attributes:
        centre_x: How far the optical axis lies to the right of the picture's middle.
        centre_y: How far it lies below the middle.
        distortion: k1, k2, p1, p2 and k3, for a picture that was not corrected.
    """

    focal_x: float
    focal_y: float
    centre_x: float = 0.0
    centre_y: float = 0.0
    distortion: tuple[float, ...] = ()


class Doubt(NamedTuple):
    """How far telemetry may be off, where there is a sign that it is."""

    gps_m: float = 0.0
    height_m: float = 0.0
    yaw_deg: float = 0.0

    def worst(self, other: "Doubt") -> "Doubt":
        """Returns the larger of each."""
        return Doubt(*map(max, self, other))


class Fix(NamedTuple):
    """One record of telemetry. Whatever its source does not state is None.

    Attributes:
        time_s: Since the start of the video or the log.
        height_m: Above the take-off point.
        yaw_deg: The camera's heading, clockwise from north.
        pitch_deg: The camera's; 0 is level and -90 straight down.
        roll_deg: The camera's, clockwise as seen from behind it.
        fov_deg: The field of view along the picture's longer side, before `zoom`.
        clock: The date and time on the source's own clock, with a zone if it states one.
        rounding_m: The step between the positions that the source can write.
        focal_mm: The 35 mm-equivalent focal length, where `fov_deg` was worked out from it without
            knowing the picture's shape.
        fov_is_sure: `fov_deg` is the picture's own, with any zoom and crop in it.
        zoom: The magnification on top of `fov_deg` or `lens`.
        other_zoom: A second reading of `zoom` that the source leaves open.
        lens: A calibration, which is surer than `fov_deg`.
        laser_m: The range to what the middle of the picture shows.
        airframe: The aircraft's own attitude.
        looks_ahead: The camera cannot pan, so the airframe's yaw is near its heading.
        may_be_fixed: Nothing shows that the camera has a gimbal.
        recording: Whether the camera was recording a video.
        problem: Why this record can locate nothing, with the remedy if there is one.
        takeoff_m: The take-off point's height above the water.
        doubt: What is known to be wrong with it, beyond the sensors' usual errors.
        around: The fixes that hold if its timing is off by two standard deviations, each way.
        instead: Other fixes, any of which may be the true one.
    """

    time_s: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    height_m: float | None = None
    yaw_deg: float | None = None
    pitch_deg: float | None = None
    roll_deg: float | None = None
    fov_deg: float | None = None
    clock: datetime | None = None
    rounding_m: float = 0.0
    focal_mm: float | None = None
    zoom: float = 1.0
    other_zoom: float | None = None
    lens: Lens | None = None
    laser_m: float | None = None
    airframe: Angles | None = None
    looks_ahead: bool = False
    recording: bool | None = None
    problem: str | None = None
    takeoff_m: float | None = None
    doubt: Doubt = Doubt()
    around: tuple["Fix", ...] = ()
    instead: tuple["Fix", ...] = ()
    fov_is_sure: bool = False
    may_be_fixed: bool = False


class Recording(NamedTuple):
    """All that one file of telemetry says.

    Attributes:
        fixes: In time order.
        notices: What was assumed or left out, in a line each.
        starts_with_video: Its times count from a video's first frame, as subtitles' do.
        end_s: When its last record ends, if it says so.
        began: The clock of the computer that wrote it, at its time 0.
    """

    fixes: list[Fix]
    notices: tuple[str, ...] = ()
    starts_with_video: bool = False
    end_s: float | None = None
    began: datetime | None = None


def place(latitude: Any, longitude: Any) -> dict[str, Any]:
    """Those fields of a fix. A receiver without a position writes 0, 0 or values out of range."""
    north, east = number(latitude), number(longitude)
    if north is None or east is None or abs(north) > 90 or abs(east) > 180 or north == east == 0:
        return {}
    written = [each.strip() for each in (latitude, longitude) if isinstance(each, str)]
    decimals = max((len(each.replace(",", ".").partition(".")[2]) for each in written), default=9)
    # Fewer than four are a round figure with its zeros left off.
    return {
        "latitude": north,
        "longitude": east,
        "rounding_m": _METRES_A_DEGREE / 10 ** max(decimals, 4),
    }


def fov_of(focal_35mm: float | None, shape: float = 4 / 3, sensor: float = 4 / 3) -> float | None:
    """Returns the field of view along a picture's longer side, in degrees.

    Args:
        focal_35mm: The focal length that would give 35 mm film the whole sensor's diagonal view.
        shape: The picture's longer side over its shorter. It is the largest such cut of the sensor.
        sensor: The same ratio for the sensor.
    """
    if not focal_35mm or focal_35mm < 0:
        return None
    width_mm = math.hypot(36, 24) / math.hypot(sensor, 1) * min(shape, sensor)
    return 2 * math.degrees(math.atan(width_mm / 2 / focal_35mm))


def time_of(fix: Fix) -> float:
    """A key that puts fixes in time order."""
    return fix.time_s or 0
