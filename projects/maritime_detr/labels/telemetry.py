"""Reads the video, altitude and camera pitch from SeaDronesSee's and HIT-UAV's image entries."""

import re
from contextlib import suppress
from typing import Any

_HITUAV_NAME = re.compile(r"\d_(?P<altitude>\d+)_(?P<gimbal_pitch>\d+)_\d_\d+\.\w+")


def _number(meta: dict[str, Any], *keys: str) -> float | None:
    """Returns the value of the first key that holds a number, or None."""
    for key in keys:
        with suppress(KeyError, TypeError, ValueError):
            return float(meta[key])
    return None


def describe_flight(image: dict[str, Any]) -> dict[str, Any]:
    """Returns an image entry's `video`, `altitude_m` and `pitch_deg`, each None if not stated."""
    meta, source = image.get("meta"), image.get("source")
    if not isinstance(meta, dict):
        named = _HITUAV_NAME.fullmatch(image.get("filename", ""))
        meta = named.groupdict() if named else {}
    return {
        "video": source.get("video") if isinstance(source, dict) else None,
        "altitude_m": _number(meta, "height_above_takeoff(meter)", "altitude"),
        "pitch_deg": _number(meta, "gimbal_pitch(degrees)", "gimbal_pitch"),
    }
