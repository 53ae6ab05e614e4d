"""The flight's track and the area seen, thinned so that a long flight takes no more memory."""

from typing import Any, NamedTuple

import numpy as np

from .camera import Camera
from .geometry import offset_between

_MOST_POINTS = 1500
_LEAST_STEP_M = 2.0


class Footprint(NamedTuple):
    """In metres north + i east of the origin. Without a full pose there are no `corners`."""

    aircraft: complex
    corners: tuple[complex, ...]


class Coverage:
    """Keeps a footprint whenever the aircraft or a corner of its view has moved a step."""

    def __init__(self) -> None:
        self.origin: Any = None
        self.footprints: list[Footprint] = []
        self._step_m = _LEAST_STEP_M

    def add(self, fix: Any, camera: Camera | None) -> None:
        """Takes a frame's fix, which has a position, and its camera if the frame was searched."""
        self.origin = self.origin or fix
        here, corners = offset_between(self.origin, fix), np.zeros(0)
        if camera:
            pixels = 2 * camera.middle.real * np.array([0, 1, 1, 0])
            pixels = pixels + 2j * camera.middle.imag * np.array([0, 0, 1, 1])
            if np.isfinite(camera.to_water(pixels)).any():
                corners = here + camera.to_water(pixels, clip=True)
        new = Footprint(here, tuple(corners.tolist()))
        if self.footprints and len(new.corners) == len((last := self.footprints[-1]).corners):
            turned_m = np.abs(np.subtract(new.corners, last.corners)).max(initial=0)
            if max(abs(here - last.aircraft), turned_m / 4) < self._step_m:
                return
        self.footprints.append(new)
        if len(self.footprints) > _MOST_POINTS:
            self.footprints, self._step_m = self.footprints[::2], 2 * self._step_m
