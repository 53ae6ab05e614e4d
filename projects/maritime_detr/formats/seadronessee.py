"""SeaDronesSee v2: COCO with an `ignored` category and telemetry for most frames."""

from pathlib import Path
from typing import Any

from . import coco
from .records import Splits


def _number(meta: dict[str, Any], *keys: str) -> float | None:
    return next((float(meta[key]) for key in keys if meta.get(key) not in (None, "")), None)


def describe(image: dict[str, Any]) -> dict[str, Any]:
    """The video, altitude and pitch, from whichever of its shapes the entry has."""
    meta, source = image.get("meta") or {}, image.get("source")
    return {
        "video": source.get("video") if isinstance(source, dict) else None,
        "altitude_m": _number(meta, "height_above_takeoff(meter)", "altitude"),
        "pitch_deg": _number(meta, "gimbal_pitch(degrees)", "gimbal_pitch"),
    }


def find_splits(root: Path) -> Splits:
    """Readers for `annotations/instances_*.json`, which the download may wrap in `compressed/`."""
    dialect = {"ignored_names": {"ignored"}, "describe": describe}
    return coco.find_splits(root, **dialect) or coco.find_splits(root / "compressed", **dialect)
