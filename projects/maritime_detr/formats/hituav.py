"""HIT-UAV: nearly COCO, with `DontCare` regions, and the flight's settings in each file name."""

import re
from pathlib import Path
from typing import Any

from . import coco
from .records import Splits


def describe(image: dict[str, Any]) -> dict[str, Any]:
    """The altitude and pitch in a name such as `1_130_90_0_04077.jpg`."""
    found = re.fullmatch(r"\d_(\d+)_(\d+)_\d_\d+\.\w+", image.get("filename", ""))
    return {"altitude_m": float(found[1]), "pitch_deg": float(found[2])} if found else {}


def find_splits(root: Path) -> Splits:
    """Readers for `annotations/{train,val,test}.json`."""
    return coco.find_splits(root, ignored_names={"DontCare"}, describe=describe)
