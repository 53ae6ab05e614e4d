"""Works out how the water moved through the picture between two looks."""

import numpy as np

from .look import Look

_SPOTS = np.add.outer([0.1, 0.5, 0.9], [0.1j, 0.5j, 0.9j]).ravel()  # as shares of the sides


class Flow:
    """The motion from one frame of a video to a later one, by the telemetry and by the pictures.

    Attributes:
        seconds: Between the two.
    """

    def __init__(self, before: Look, look: Look) -> None:
        self._then, self._now, self._shift = before.camera, look.camera, look.shift
        self._size_hw = look.size_hw
        self.seconds = max((look.moment.time_s or 0) - (before.moment.time_s or 0), 1e-3)

    def _told(self, pixels: np.ndarray) -> np.ndarray | None:
        """Returns how far the telemetry moves some pixels. One that it loses moves far away."""
        if not (self._then and self._now):
            return None
        return np.nan_to_num(self._then.carry(pixels, self._now) - pixels, nan=1e6)

    def velocity(self, pixels: np.ndarray) -> np.ndarray:
        """Returns how fast the water at some pixels moves, in pixels a second; 0 if not known."""
        told = self._told(np.append(pixels, complex(*self._size_hw[::-1]) / 2))
        told = np.zeros(len(pixels) + 1, complex) if told is None else told
        correction = 0 if self._shift is None else self._shift - told[-1]
        return (told[:-1] + correction) / self.seconds

    @property
    def speed(self) -> float | None:
        """The share of the picture that the fastest water crosses in a second, if that is known.

        It is the larger of the two estimates, since telemetry may lag or lack the camera's turns.
        """
        height, width = self._size_hw
        told = self._told(width * _SPOTS.real + 1j * height * _SPOTS.imag)
        if not (known := [each for each in (told, self._shift) if each is not None]):
            return None
        moves = np.hstack(known)
        return max(abs(moves.real).max() / width, abs(moves.imag).max() / height) / self.seconds
