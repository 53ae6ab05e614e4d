"""Reads each kind of telemetry file into fixes."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path

from ...core.errors import InputError
from ...core.images import is_image
from ...media.video import VIDEO_SUFFIXES
from ..fix import Fix, Recording, time_of
from .conventions import ANY_IDS, Ids, check_mount
from .flight_log import read_flight_log
from .footage import filled
from .photo import read_photo
from .seadronessee import read_seadronessee
from .subtitles import read_subtitles
from .timeline import Timeline

_LOG_SUFFIXES = (".csv", ".tsv", ".txt")


def read_recording(
    path: str | os.PathLike[str],
    gps_order: str | None = None,
    columns: Mapping[str, str] | None = None,
    mount: str = "gimbal",
    ids: Ids = ANY_IDS,
) -> Recording:
    """Reads a photo, subtitles, a video's subtitles, a log or SeaDronesSee's labels.

    Args:
        gps_order: "lat,lon" or "lon,lat", for subtitles whose `GPS(...)` does not show it.
        columns: A log's header for each of our names, with a unit if need be: `{"height":
            "Alt:ft"}`.
        mount: "gimbal", or "airframe" for a camera that is fixed to the aircraft.

    Raises:
        InputError: The file cannot be used, or holds no telemetry.
    """
    file, suffix = Path(path), Path(path).suffix.lower()
    check_mount(mount)
    if not file.is_file():
        raise InputError(f"no telemetry file at {path}")
    if suffix in _LOG_SUFFIXES:
        if gps_order:
            raise InputError(
                f"--gps-order is for subtitles; name the columns of {path} with --columns"
            )
        return read_flight_log(file, columns or {}, mount)
    if columns:
        raise InputError(f"--columns is for a flight log, which {path} is not; leave it out")
    if suffix == ".tlog":
        from .mavlink_log import read_tlog  # pymavlink is slow to import

        return read_tlog(file, mount, ids)
    if is_image(file):
        return Recording([read_photo(file, mount)])
    if suffix in (".srt", ".ass") or suffix in VIDEO_SUFFIXES:
        recording = read_subtitles(file, gps_order)
    elif suffix == ".json":
        recording = Recording(sorted(read_seadronessee(file).values(), key=time_of))
    else:
        raise InputError(f"{path} is not telemetry: a photo, or a .srt, .csv, .tlog or .json file")
    if not recording.fixes:
        raise InputError(f"{path} holds no telemetry; give the flight's subtitles or its log")
    return recording


def read_telemetry(
    path: str | os.PathLike[str],
    gps_order: str | None = None,
    columns: Mapping[str, str] | None = None,
    mount: str = "gimbal",
) -> list[Fix]:
    """Returns a telemetry file's fixes in time order, and warns of what was assumed or left out.

    The arguments are those of `read_recording`.
    """
    recording = read_recording(path, gps_order, columns, mount)
    for notice in recording.notices:
        warnings.warn(notice, stacklevel=2)
    if Path(path).suffix.lower() != ".tlog":
        return recording.fixes
    # Each of its messages states one thing, so the positions are completed from the others.
    timeline = Timeline(recording.fixes)
    places = (fix for fix in recording.fixes if fix.latitude is not None)
    return [(filled(f, timeline.at(time_of(f))) or f)._replace(around=()) for f in places]
