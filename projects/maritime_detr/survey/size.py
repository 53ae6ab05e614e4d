"""Measures a detection in metres, and says whether a person or a boat could be of that size."""

from typing import NamedTuple

import numpy as np

from .camera import Camera
from .fix import Doubt
from .position import HIGHEST_TAKEOFF_M
from .registration import centres
from .setup import Errors

# Of a box's longer side. SeaDronesSee's labelled swimmers span 0.4 to 6.4 m, splashes included.
_LEAST_M, _MOST_PERSON_M, _MOST_OTHER_M = 0.1, 8.0, 500.0
_SIGMAS = 3


class Size(NamedTuple):
    """A box's longer side across the view, and whether its class could have it, if that shows."""

    metres: float | None = None
    fits: bool | None = None


def sizes_of(
    camera: Camera,
    xyxy: np.ndarray,
    people: list[bool],
    cut: np.ndarray,
    errors: Errors,
    doubt: Doubt,
) -> list[Size]:
    """Returns each box's size. It is unfit only if it is so at every height and tilt in question.

    A person is too large only if the camera states its view, as any other may have zoomed.

    Args:
        cut: Whether each box touches the picture's edge, so that its object may be larger.
    """
    fix, pixels = camera.fix, centres(xyxy)
    metre_px, steepness = camera.scale(pixels)
    metres = ((xyxy[:, 2:] - xyxy[:, :2]) / (1, camera.pixel_aspect)).max(1) / metre_px
    share = (_SIGMAS * errors.height_m + doubt.worst(fix.doubt).height_m) / camera.height_m
    share += _SIGMAS * (errors.fov + np.radians(errors.tilt_deg) / steepness)
    lower = HIGHEST_TAKEOFF_M * (fix.takeoff_m is None) / camera.height_m
    too_large = metres / (1 + share) > np.where(people, _MOST_PERSON_M, _MOST_OTHER_M)
    too_small = (metres * (1 + share + lower) / steepness < _LEAST_M) & ~cut
    placed = np.isfinite(camera.to_water(pixels))
    other_lens = any((each.zoom, each.fov_deg) != (fix.zoom, fix.fov_deg) for each in fix.instead)
    unfits = too_large | too_small
    unsure = other_lens | (cut & ~unfits) | (too_large & people & (not fix.fov_is_sure))
    rows = zip(metres.tolist(), placed, unfits, unsure, strict=True)
    return [
        Size(size, None if doubted else not unfit) if known else Size()
        for size, known, unfit, doubted in rows
    ]
