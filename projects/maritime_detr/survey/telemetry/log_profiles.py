"""The headers under which each exporter of flight logs writes each value."""

from collections.abc import Mapping
from typing import NamedTuple


class Profile(NamedTuple):
    """One layout of a log. A header that is written here without a unit matches any unit.

    Attributes:
        signs: Sets of headers. A log that has all of any one set is of this layout.
        headers: For each of our names, the headers that give it, the surest first. `date` goes
            with a `clock` that is only a time of day, and `local` is the clock in the pilot's zone.
        units: The unit of a column whose header states none.
        month_first: Whether a date such as 6/7/2026 has its month first.
    """

    name: str
    signs: tuple[tuple[str, ...], ...]
    headers: Mapping[str, tuple[str, ...]]
    units: Mapping[str, str] = {}
    month_first: bool = False


PLAIN = Profile(
    "plain",
    signs=(),
    headers={
        "time": ("time", "fly_time", "elapsed", "seconds"),
        "clock": ("clock", "datetime", "timestamp", "utc"),
        "latitude": ("latitude", "lat"),
        "longitude": ("longitude", "lon", "lng", "long"),
        "height": ("height_above_takeoff", "rel_alt", "relative_altitude", "height"),
        "gimbal_yaw": ("gimbal_heading", "gimbal_yaw"),
        "gimbal_pitch": ("gimbal_pitch",),
        "gimbal_roll": ("gimbal_roll",),
        "fov": ("fov", "hfov"),
        "zoom": ("zoom",),
        "yaw": ("yaw", "heading"),
        "pitch": ("pitch",),
        "roll": ("roll",),
        "recording": ("recording", "is_recording", "is_video"),
    },
)
"""Our own documented columns. Their names are those that a user can map."""

_APP_COLUMNS = {
    "time": ("time(millisecond)",),
    "clock": ("datetime(utc)",),
    "local": ("datetime(local)",),
    "latitude": ("latitude",),
    "longitude": ("longitude",),
    "pitch": ("pitch",),
    "roll": ("roll",),
}
_DJI_RECORD = {
    "time": ("OSD.flyTime [s]", "OSD.flyTime"),
    "latitude": ("OSD.latitude", "OSD.lalitude"),  # as some versions of dji-log-parser spell it
    "longitude": ("OSD.longitude",),
    "height": ("OSD.height [m]", "OSD.height"),
    "gimbal_yaw": ("GIMBAL.yaw",),
    "gimbal_pitch": ("GIMBAL.pitch",),
    "gimbal_roll": ("GIMBAL.roll",),
    "yaw": ("OSD.yaw",),
    "pitch": ("OSD.pitch",),
    "roll": ("OSD.roll",),
    "recording": ("CAMERA.isVideo", "CUSTOM.isVideo"),
}

EXPORTERS = (
    Profile(
        "Litchi",
        signs=(("time(millisecond)", "isTakingVideo"), ("time(millisecond)", "gimbalPitchRaw")),
        headers={
            **_APP_COLUMNS,
            "height": ("altitude",),
            "gimbal_yaw": ("gimbalYawRaw",),
            "gimbal_pitch": ("gimbalPitchRaw",),
            "gimbal_roll": ("gimbalRollRaw",),
            "yaw": ("yaw",),
            "recording": ("isTakingVideo",),
        },
        units=dict.fromkeys(("gimbal_yaw", "gimbal_pitch", "gimbal_roll"), "ddeg"),
    ),
    Profile(
        "Airdata",
        signs=(
            ("time(millisecond)", "datetime(utc)", "latitude", "height_above_takeoff"),
            ("time(millisecond)", "latitude", "compass_heading"),
        ),
        headers={
            **_APP_COLUMNS,
            "height": ("height_above_takeoff", "ascent"),
            "gimbal_yaw": ("gimbal_heading",),
            "gimbal_pitch": ("gimbal_pitch",),
            "gimbal_roll": ("gimbal_roll",),
            "yaw": ("compass_heading",),
            "recording": ("isVideo",),
        },
    ),
    Profile(
        "PhantomHelp or Flight Reader",
        signs=(("CUSTOM.date", "CUSTOM.updateTime"),),
        headers={**_DJI_RECORD, "date": ("CUSTOM.date",), "clock": ("CUSTOM.updateTime",)},
        month_first=True,
    ),
    Profile(
        "TXTlogToCSV",
        signs=(("CUSTOM.updateTime",),),
        headers={**_DJI_RECORD, "clock": ("CUSTOM.updateTime",)},
        units={"clock": "utc"},
    ),
    Profile(
        "dji-log-parser",
        signs=(("OSD.longitude",),),
        headers={**_DJI_RECORD, "clock": ("CUSTOM.dateTime",)},
    ),
)
"""The first that fits is used."""
