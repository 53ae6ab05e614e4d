"""Reads a photo's telemetry from its EXIF and XMP."""

import math
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from ...core.errors import InputError, first_line
from ...core.images import open_header
from ...core.numbers import number
from ...media.xmp import Xmp, read_xmp
from ..fix import Fix, place
from .conventions import ZONE_STEP_S, check_mount
from .photo_crop import corner_crops, matches_thumbnail
from .photo_lens import read_optics
from .photo_pose import read_pose

_SQUAREST, _WIDEST = 1.2, 1.95  # the shapes that cameras take, from 5:4 to 17:9
_MOST_CLOCK_ERROR_S = 120
_MOST_ZONE_S = 14 * 3600
_STATED_SIZE, _SAME_SIZE = (Base.ExifImageWidth, Base.ExifImageHeight), 1.01

Tags = Mapping[int, Any]


def _sexagesimal(value: Any) -> float | None:
    """Converts (degrees or hours, minutes, seconds) to one decimal number."""
    parts = [number(part) for part in (value if isinstance(value, tuple) else [value])]
    if not parts or None in parts:
        return None
    return sum((part or 0) / 60**index for index, part in enumerate(parts))


def _degrees(gps: Tags, value: GPS, side: GPS) -> float | None:
    sign = {"N": 1, "E": 1, "S": -1, "W": -1}.get(str(gps.get(side))[:1].upper())
    degrees = _sexagesimal(gps.get(value))
    return sign * abs(degrees) if sign and degrees is not None else None


def _position(gps: Tags, xmp: Xmp) -> dict[str, Any]:
    if xmp.get("dji:GpsStatus") == "Invalid":
        return {}
    north = _degrees(gps, GPS.GPSLatitude, GPS.GPSLatitudeRef)
    east = _degrees(gps, GPS.GPSLongitude, GPS.GPSLongitudeRef)
    dji_east = xmp.get("dji:GpsLongitude", xmp.get("dji:GpsLongtitude"))
    return (
        place(north, east)
        or place(xmp.get("dji:GpsLatitude"), dji_east)
        or place(xmp.get("skydio:Latitude"), xmp.get("skydio:Longitude"))
    )


def _zone(clock: datetime, shot: Tags, gps: Tags) -> timezone | None:
    """Returns the stated zone, or else the one that makes the clock agree with the GPS's."""
    with suppress(ValueError):
        text = str(shot.get(Base.OffsetTimeOriginal)).strip("\0 ")
        return timezone(datetime.strptime(text, "%z").utcoffset() or timedelta())
    with suppress(ValueError):
        day = datetime.strptime(str(gps.get(GPS.GPSDateStamp))[:10], "%Y:%m:%d")
        if (hours := _sexagesimal(gps.get(GPS.GPSTimeStamp))) is not None:
            ahead_s = (clock - day).total_seconds() - 3600 * hours
            error_s = math.remainder(ahead_s, ZONE_STEP_S)
            if abs(error_s) <= _MOST_CLOCK_ERROR_S and abs(ahead_s - error_s) <= _MOST_ZONE_S:
                return timezone(timedelta(seconds=round(ahead_s - error_s)))
    return None


def _clock(shot: Tags, gps: Tags) -> datetime | None:
    try:
        clock = datetime.strptime(str(shot.get(Base.DateTimeOriginal))[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None
    fraction = str(shot.get(Base.SubsecTimeOriginal, "")).strip("\0 ")
    clock += timedelta(seconds=float(f"0.{fraction}") if fraction.isdecimal() else 0)
    return clock.replace(tzinfo=_zone(clock, shot, gps))


def _problem(xmp: Xmp, shape: float, stated_shape: float) -> str | None:
    """Returns why nothing in a photo can be located, or None. Shapes are width over height."""
    stitched = "gpano:ProjectionType" in xmp or "gpano:FullPanoWidthPixels" in xmp
    if stitched or max(shape, 1 / shape) > _WIDEST:
        return "it is a panorama or a strip of a photo; survey the camera's own single photos"
    if xmp.get("pix4d:ModelType", "").lower() == "fisheye":
        return "it is a fisheye picture; survey photos that the camera has made rectilinear"
    if (shape - 1) * (stated_shape - 1) < 0:
        return "it was turned or cropped after it was taken; survey the camera's own file"
    return None


def read_photo(path: str | os.PathLike[str], mount: str = "gimbal") -> Fix:
    """Returns a photo's fix, from the file's header.

    A photo that was cropped to another shape has no field of view, and one that is stored turned
    has no heading. One that may have been cropped to the same shape has those crops as `instead`.

    Args:
        mount: "gimbal", or "airframe" for a camera that is fixed to the aircraft.
    """
    check_mount(mount)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow warns of each damaged tag that it skips
            with open_header(path) as image:
                exif, xmp, (width, height) = image.getexif(), read_xmp(image), image.size
                shot, gps = exif.get_ifd(IFD.Exif), exif.get_ifd(IFD.GPSInfo)
                names = exif.get(Base.Make), exif.get(Base.Model), xmp.get("tiff:Make")
                turned = exif.get(Base.Orientation, 1) not in (0, 1)
                wide, high = (number(shot.get(tag)) for tag in _STATED_SIZE)
                smaller = wide / width if wide and high else 1.0
                may_be_cropped = smaller > _SAME_SIZE and not matches_thumbnail(image)
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, LookupError) as error:  # as Pillow meets damage
        raise InputError(f"cannot read {path}: {first_line(error)}") from error
    camera, shape = " ".join(map(str, names)).lower(), width / height
    stated_shape = wide / high if wide and high else shape
    fix = read_pose(xmp, camera, mount)._replace(
        clock=_clock(shot, gps), problem=_problem(xmp, shape, stated_shape), **_position(gps, xmp)
    )
    cropped = abs(stated_shape / shape - 1) > 0.01 or xmp.get("crs:HasCrop", "").lower() == "true"
    if fix.problem or cropped or max(shape, 1 / shape) < _SQUAREST:
        fix = fix._replace(laser_m=None)
        may_be_cropped = False
    else:
        fix = fix._replace(**read_optics(shot, xmp, (width, height), camera))
    if turned:
        fix = fix._replace(yaw_deg=None, lens=None, airframe=None, looks_ahead=False)
    elif may_be_cropped:
        fix = fix._replace(instead=corner_crops(fix, (width, height), smaller))
    return fix
