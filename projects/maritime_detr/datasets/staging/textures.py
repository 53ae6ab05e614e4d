"""Generated patterns of the sea: swell, ripples, light on the bottom, glint, foam and rain."""

import math
from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np

from .chance import Bank, between, chance, log_between

_TILE = 256
_TILE_CELL = 8  # the size of the smooth tile's features


@cache
def _tile(rough: bool) -> np.ndarray:
    """Returns a tile of noise with a standard deviation of 1, which repeats without a seam."""
    frequency = np.hypot(*np.meshgrid(np.fft.rfftfreq(_TILE), np.fft.fftfreq(_TILE))) * _TILE_CELL
    gain = frequency / (0.02 + frequency**2) ** 1.25 if rough else np.exp(-4 * frequency**2)
    white = np.random.default_rng(0).standard_normal((_TILE, _TILE))
    tile = np.fft.irfft2(np.fft.rfft2(white) * gain)
    return ((tile - tile.mean()) / tile.std()).astype(np.float32)


def noise(
    size_hw: tuple[int, ...],
    cell: float,
    rough: bool = False,
    stretch: float = 1.0,
    angle: float | None = None,
) -> np.ndarray:
    """Returns noise of unit deviation whose features are about `cell` pixels across.

    Args:
        rough: Adds finer and coarser detail, as clouds and coasts have.
        stretch: Makes the features so many times longer along `angle`, which is in radians.
    """
    angle = between(0, 2 * math.pi) if angle is None else angle
    cos, sin = (_TILE_CELL / cell * f(angle) for f in (math.cos, math.sin))
    matrix = [[cos / stretch, sin / stretch, between(0, _TILE)], [-sin, cos, between(0, _TILE)]]
    return cv2.warpAffine(
        _tile(rough),
        np.array(matrix),
        (size_hw[1], size_hw[0]),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_WRAP,
    )


def _clouds(size_hw: tuple[int, int]) -> np.ndarray:
    return noise(size_hw, log_between(5, 50), rough=True, stretch=log_between(1, 2))


def _waves(size_hw: tuple[int, int]) -> np.ndarray:
    along = partial(noise, size_hw, stretch=log_between(1, 4), angle=between(0, math.pi))
    cell = log_between(2, 14)
    waves = along(cell) + between(0.2, 1) * along(3 * cell) + between(0, 0.6) * along(cell / 2)
    # A wave's face mirrors either the sky or the deep, with a sharp line between them.
    return np.tanh(between(1, 3) * (waves - between(0, 1.5))) if chance(0.4) else waves / 1.4


def _stains(size_hw: tuple[int, int]) -> np.ndarray:
    """Returns soft, separate patches, most of them about a swimmer's size."""
    along = partial(noise, size_hw, stretch=log_between(1, 3), angle=between(0, math.pi))
    cell = log_between(4, 22)
    patches = along(cell) + between(0, 0.6) * along(cell / 3) + between(0, 0.7) * along(4 * cell)
    return (0.7 * (patches - between(0.3, 2.4))).clip(0, 1)


def _caustics(size_hw: tuple[int, int]) -> np.ndarray:
    cell = log_between(5, 24)
    lines = [np.exp(-between(3, 8) * abs(noise(size_hw, cell, stretch=1.5))) for _ in range(2)]
    return (lines[0] + lines[1]) * (1 + 0.4 * noise(size_hw, cell)) - 0.3


def _glint(size_hw: tuple[int, int]) -> np.ndarray:
    """Returns the opacity of sun glint, which shows where the surface's slopes mirror the sun."""
    along = partial(noise, size_hw, stretch=log_between(1, 3), angle=between(0, math.pi))
    cell = log_between(1.5, 8)
    slope = along(cell) + between(0, 1) * along(cell * between(3, 10)) - between(0.8, 4)
    miss = np.hypot(slope.clip(max=0), 0.6 * along(cell)) / between(0.15, 0.6)
    shine = between(1, 3) * np.exp(-(miss.clip(max=4) ** 2))
    return cv2.GaussianBlur(shine, (0, 0), between(0.4, 1)).clip(0, 1)


def lace(size_hw: tuple[int, ...], cover: np.ndarray, cell: float) -> np.ndarray:
    """Returns foam's opacity: solid where `cover` is above 1, threads below, and none under 0."""
    threads = 1.3 * cover - between(0.3, 0.9) * abs(noise(size_hw, cell, rough=chance(0.5)))
    return (threads * (1 + 0.25 * noise(size_hw, 2))).clip(0, 1)


def _foam(size_hw: tuple[int, int]) -> np.ndarray:
    patches = noise(size_hw, log_between(5, 50), rough=True, stretch=log_between(1, 4))
    return lace(size_hw, (patches - between(0, 2.2)) * between(0.5, 2), log_between(3, 10))


def _rain(size_hw: tuple[int, int]) -> np.ndarray:
    streaks = noise(size_hw, between(1.5, 3), stretch=log_between(4, 25))
    return (streaks - between(1, 2.2)).clip(0, 1)


def turned(pixels: np.ndarray) -> np.ndarray:
    """Returns a view that is mirrored or turned in one of the eight ways, in its last two axes."""
    pixels = pixels[..., :: 1 if chance(0.5) else -1, :: 1 if chance(0.5) else -1]
    return pixels.swapaxes(-1, -2) if chance(0.5) else pixels


class Textures:
    """Gives square patterns of one size, each cut from a larger one that serves many times."""

    def __init__(self, size: int) -> None:
        self._size = size
        self.clouds, self.waves, self.caustics, self.glint, self.foam, self.rain = map(
            self._source, (_clouds, _waves, _caustics, _glint, _foam, _rain)
        )
        self.stains = self._source(_stains)
        self.grain = self._source(partial(noise, cell=1.0))

    def _source(self, make: Callable[[tuple[int, int]], np.ndarray]) -> Callable[[], np.ndarray]:
        return partial(self._cut, Bank(partial(make, (3 * self._size // 2,) * 2), 16, 64))

    def _cut(self, bank: Bank[np.ndarray]) -> np.ndarray:
        top, left = (int(between(0, self._size // 2)) for _ in range(2))
        return np.ascontiguousarray(
            turned(bank()[top : top + self._size, left : left + self._size])
        )
