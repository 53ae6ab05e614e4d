"""The position of one pixel of one photo."""

import os
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.images import read_size
from .camera import Camera, why_unplaced
from .fix import Doubt
from .position import Position, project
from .setup import Setup
from .telemetry.photo import read_photo


def locate(
    photo_path: str | os.PathLike[str], x: float, y: float, setup: Setup | None = None
) -> Position:
    """Returns where on the water a photo's pixel is. InputError says why if that is not known."""
    setup, path = setup or Setup(), Path(photo_path)
    fix, (height, width) = read_photo(path, setup.mount), read_size(path)
    if not (0 <= x <= width and 0 <= y <= height):
        raise InputError(f"{x}, {y} is outside {path}, which is {width}x{height}")
    fix = setup.complete(fix, max(height, width) / min(height, width))
    if not (reason := why_unplaced(fix)):
        pixels = np.array([complex(x, y)])
        (position,) = project(
            Camera(fix, (height, width)), pixels, setup.errors, Doubt()
        ).positions()
        if not (reason := position.reason):
            return position
    raise InputError(f"cannot locate {x}, {y} in {path}: {reason}")
