"""Reads each kind of telemetry into fixes."""

import os
from pathlib import Path

from ...core.errors import InputError
from ...core.images import is_image
from ...media.video import VIDEO_SUFFIXES
from ..fix import Fix, time_of
from .flight_log import read_flight_log
from .photo import read_photo
from .seadronessee import read_seadronessee
from .subtitles import read_subtitles


def read_telemetry(path: str | os.PathLike[str], gps_order: str | None = None) -> list[Fix]:
    """The fixes of a photo, DJI subtitles, a CSV log or SeaDronesSee's labels, in time order.

    Args:
        gps_order: "lat,lon" or "lon,lat", for subtitles whose `GPS(...)` does not show it.
    """
    file, suffix = Path(path), Path(path).suffix.lower()
    if not file.is_file():
        raise InputError(f"no telemetry file at {path}")
    if is_image(file):
        return [read_photo(file)]
    if suffix == ".srt" or suffix in VIDEO_SUFFIXES:
        fixes = read_subtitles(file, gps_order)
    elif suffix in (".csv", ".tsv", ".txt"):
        fixes = read_flight_log(file)
    elif suffix == ".json":
        fixes = list(read_seadronessee(file).values())
    else:
        raise InputError(f"{path} is not telemetry: a photo, or a .srt, .csv or .json file")
    if not fixes:
        raise InputError(f"{path} holds no telemetry")
    return sorted(fixes, key=time_of)
