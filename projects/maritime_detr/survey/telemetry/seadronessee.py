"""Reads telemetry from the `meta` records in SeaDronesSee's labels."""

import math
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from ...core.errors import InputError, first_line
from ...core.files import read_json
from ...core.numbers import number
from ...labels.folders import parts_of
from ...labels.telemetry import describe_flight
from ..fix import Fix, place, time_of
from .conventions import ZONE_STEP_S
from .timeline import Timeline

_SYNC_S = 0.3


def _name(image: dict[str, Any]) -> str:
    return Path(*parts_of(image["file_name"])).stem


def _fix(image: dict[str, Any]) -> Fix:
    meta, flight, clock = image.get("meta") or {}, describe_flight(image), None
    with suppress(TypeError, ValueError):
        clock = datetime.fromisoformat(image.get("date_time") or meta.get("date_time", ""))
    position = place(meta.get("latitude"), meta.get("longitude"))
    if not position and (position := place(meta.get("gps_latitude"), meta.get("gps_longitude"))):
        position["latitude"] *= -1 if meta.get("gps_latitude_ref") == "S" else 1
        position["longitude"] *= -1 if meta.get("gps_longitude_ref") == "W" else 1
    return Fix(
        height_m=flight["altitude_m"],
        yaw_deg=number(meta.get("gimbal_heading(degrees)")),
        pitch_deg=flight["pitch_deg"] and -flight["pitch_deg"],  # theirs is positive downwards
        clock=clock,
        takeoff_m=0.0,  # the data set gives its heights as the camera's over the water
        **position or place(meta.get("gps_latitude_ref"), meta.get("gps_longitude_ref")),
    )


def _interpolated(images: list[dict[str, Any]], fixes: dict[str, Fix]) -> dict[str, Fix]:
    """Interpolates the fixes of a video's frames, whose labels hold the nearest whole second's."""
    logs: dict[str, list[Fix]] = defaultdict(list)
    frames = {}
    for image in images:
        fix, video = fixes[_name(image)], describe_flight(image)["video"]
        if video and fix.clock and (stamp := (image.get("meta") or {}).get("datetime(utc)")):
            ahead_s = (datetime.fromisoformat(stamp) - fix.clock).total_seconds()
            time_s = round(time_of(fix) + math.remainder(ahead_s, ZONE_STEP_S), 3)
            logs[video].append(fix._replace(time_s=time_s))
            frames[_name(image)] = video
    timelines = {video: Timeline(sorted(log, key=time_of)) for video, log in logs.items()}
    between = {
        name: timelines[video].at(time_of(fixes[name]), _SYNC_S) for name, video in frames.items()
    }
    return {name: fix._replace(clock=fixes[name].clock) for name, fix in between.items() if fix}


def read_seadronessee(path: Path) -> dict[str, Fix]:
    """Returns each image's fix, by its name without the suffix, which differs between copies."""
    data = read_json(path)
    try:
        images = data["images"]
        fixes = {_name(image): _fix(image) for image in images}
        start = min((fix.clock for fix in fixes.values() if fix.clock), default=datetime.min)
        for name, fix in fixes.items():
            if fix.clock:
                fixes[name] = fix._replace(time_s=(fix.clock - start).total_seconds())
        return fixes | _interpolated(images, fixes)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not SeaDronesSee's labels: {first_line(error)}") from error
