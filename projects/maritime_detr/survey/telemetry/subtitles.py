"""The subtitles that DJI's aircraft write beside a video, or into it."""

import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import av

from ...core.errors import InputError
from ...media.video import open_file
from ..fix import Fix, fov_of, number, place

GPS_ORDERS = ("lat,lon", "lon,lat")

_VALUE = r"\s*([-+]?\d+(?:\.\d+)?)"
_NAMED = re.compile(rf"(\w+)\s*:{_VALUE}")
_GPS = re.compile(r"(?:GPS|RTK)\s*\(([^,)]*),([^,)]*)(?:,([^,)]*))?")
_HEIGHT = re.compile(rf"\bH{_VALUE}\s*(m|ft)")
_GIMBAL = re.compile(rf"G\.PRY\s*\({_VALUE}[^,]*,{_VALUE}[^,]*,{_VALUE}")
_CLOCK = re.compile(r"(\d{4})[-.](\d\d?)[-.](\d\d?)\s+(\d\d?):(\d\d):(\d\d)(?:[.,](\d{3}))?")


def _order(text: str, gps: re.Match[str]) -> str | None:
    """Which coordinate comes first, where the values or the dialect show it."""
    first, second = (abs(number(value) or 0) for value in gps.groups()[:2])
    if (first > 90) != (second > 90):
        return "lon,lat" if first > 90 else "lat,lon"
    if (gps[3] or "").rstrip().endswith("M"):  # the Matrice 300
        return "lat,lon"
    return "lon,lat" if "HOME" in text or "H.S" in text else None


def _parse(text: str, time_s: float, gps_order: str | None, path: Path) -> Fix:
    named = {name.lower(): value for name, value in _NAMED.findall(text)}
    position = place(named.get("latitude"), named.get("longitude", named.get("longtitude")))
    if not position and (gps := _GPS.search(text)) and any(map(number, gps.groups()[:2])):
        if not (order := gps_order or _order(text, gps)):
            raise InputError(
                f"{path} does not show whether latitude or longitude comes first in "
                f"{gps[0]}); give --gps-order {' or '.join(GPS_ORDERS)}"
            )
        position = place(*gps.group(1, 2) if order == "lat,lon" else gps.group(2, 1))
    # A bare "altitude" is from the sea's level on some aircraft, and from take-off on others.
    height_m = number(named.get("rel_alt", named.get("barometer")))
    if height := _HEIGHT.search(text):
        height_m = float(height[1]) * (0.3048 if height[2] == "ft" else 1)
    gimbal = _GIMBAL.search(text)
    angles = gimbal.groups() if gimbal else map(named.get, ("gb_pitch", "gb_roll", "gb_yaw"))
    pitch_deg, roll_deg, yaw_deg = map(number, angles)
    focal = number(named.get("focal_len"))
    if focal and focal >= 100 and "." not in named["focal_len"]:
        focal /= 10
    zoomed = number(named.get("dzoom_ratio", 1)) not in (1, 10_000)
    clock = None
    with suppress(ValueError):
        if stamp := _CLOCK.search(text):
            year, month, day, hour, minute, second, ms = map(int, stamp.groups("0"))
            clock = datetime(year, month, day, hour, minute, second, 1000 * ms)
    fov_deg = None if zoomed else fov_of(focal)
    fix = Fix(time_s, None, None, height_m, yaw_deg, pitch_deg, roll_deg, fov_deg, clock)
    return fix._replace(**position)


def read_subtitles(path: Path, gps_order: str | None = None) -> list[Fix]:
    """A fix for each cue, or none at all if no cue holds telemetry."""
    if gps_order not in (None, *GPS_ORDERS):
        raise InputError(f"gps_order is {' or '.join(GPS_ORDERS)}, not {gps_order!r}")
    kind = "srt" if path.suffix.lower() == ".srt" else None
    try:
        with open_file(path, kind) as container:
            fixes = [
                _parse(
                    bytes(cue).decode(errors="replace"),
                    float(cue.pts * cue.time_base),
                    gps_order,
                    path,
                )
                for stream in container.streams.subtitles[:1]
                for cue in container.demux(stream)
                if cue.pts is not None
            ]
    except av.FFmpegError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    return fixes if any(f.latitude is not None or f.height_m is not None for f in fixes) else []
