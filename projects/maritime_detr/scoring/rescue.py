"""What a rescuer asks: how many are found when the crew can bear so many false alarms?"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .matching import Matching

FALSE_ALARMS = (0.1, 1.0)
"""The rates, for each image, that are reported unless others are asked for."""

_SIDE_EDGES_PX = (16, 32, 64, 128)
_ALTITUDE_EDGES_M = (20, 50, 100, 150)
_PITCH_EDGES_DEG = (20, 40, 60, 80)


def _bands(values: np.ndarray, edges: Sequence[int], unit: str) -> dict[str, np.ndarray]:
    """A mask for each band, which includes its lower edge. Unknown values are NaN."""
    if np.isnan(values).all():
        return {}
    return {
        f"under {edges[0]} {unit}": values < edges[0],
        **{f"{a} to {b} {unit}": (values >= a) & (values < b) for a, b in pairwise(edges)},
        f"{edges[-1]} {unit} and over": values >= edges[-1],
        "not recorded": np.isnan(values),
    }


def score_rescue(matching: Matching, classes: Sequence[str], false_alarms: float) -> dict[str, Any]:
    """Recall at IoU 0.5, at the lowest threshold that keeps to `false_alarms` an image.

    One threshold serves all classes and groups, as it would in flight. `score_thr` is None if
    even the most confident detection is one false alarm too many.
    """
    hits, false = matching.judge(0.5)
    allowed = math.floor(false_alarms * len(matching.images) + 1e-9)
    too_many = matching.scores[false][allowed:]
    shown = matching.scores > (too_many[0] if len(too_many) else -np.inf)
    found = np.zeros(len(matching.object_labels), bool)
    found[matching.nominee[hits & shown]] = True

    def of_image(field: str) -> np.ndarray:
        values = np.array([getattr(image, field) for image in matching.images], float)
        return values[matching.object_images]

    groups = {
        "class": {name: matching.object_labels == label for label, name in enumerate(classes)},
        "size": _bands(matching.object_sides, _SIDE_EDGES_PX, "px"),
        "altitude": _bands(of_image("altitude_m"), _ALTITUDE_EDGES_M, "m"),
        "pitch": _bands(of_image("pitch_deg"), _PITCH_EDGES_DEG, "deg"),
    }
    return {
        "false_alarms_per_image": false_alarms,
        "score_thr": float(matching.scores[shown][-1]) if shown.any() else None,
        "objects": len(found),
        "recall": float(found.mean()) if len(found) else None,
        "by": {
            grouping: {
                name: {"objects": int(members.sum()), "recall": float(found[members].mean())}
                for name, members in masks.items()
                if members.any()
            }
            for grouping, masks in groups.items()
        },
    }
