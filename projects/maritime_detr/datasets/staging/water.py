"""Changes the water in a crop: its colour, its waves, its bottom and what shines on it.

Pictures here are (3, H, W) float32 in BGR, from 0 to 255, and are changed in place.
"""

import cv2
import numpy as np

from .chance import between, chance, colour_among, log_between, one_of
from .textures import Textures

_WATERS = (
    (110, 60, 20),  # deep ocean
    (160, 115, 50),
    (175, 170, 60),  # a lagoon
    (170, 185, 130),  # shallows over sand
    (125, 190, 175),
    (110, 125, 50),
    (70, 105, 70),  # a lake in bloom
    (45, 55, 35),
    (35, 30, 20),  # peat
    (70, 105, 125),  # a river in flood
    (110, 145, 160),
    (115, 110, 100),  # under cloud
    (180, 165, 150),
)
_SKIES = ((1.1, 1.0, 0.9), (1.0, 1.0, 1.0), (1.2, 1.0, 0.7), (0.7, 0.9, 1.3))
_TINTS = ((0.2, 0, 1), (0, 0.4, 1), (0.8, 0.3, 0.9), (1, 1, 1), (-1, -1, -1), (-1, -0.6, -0.2))
_BOTTOMS = ((30, 45, 35), (40, 70, 70), (70, 60, 30), (150, 185, 195), (90, 110, 120))
_GROUNDS = ((45, 55, 65), (90, 120, 145), (150, 170, 185), (45, 75, 60), (120, 120, 120))
_FRINGES = ((200, 150, 255), (120, 170, 255), (255, 170, 200))
_SUNS = ((255, 255, 255), (255, 250, 240), (225, 245, 255), (190, 225, 255))
_FOAMS = ((245, 245, 240), (225, 225, 205), (200, 215, 220))
_NOT_WATER = 110.0  # a pixel that differs by this much, over all channels, keeps its colour


def as_planes(colour: np.ndarray) -> np.ndarray:
    """Reshapes a BGR colour to (3, 1, 1), so that it broadcasts over a picture."""
    return colour[:, None, None]


def blend(picture: np.ndarray, colour: np.ndarray, opacity: np.ndarray | float) -> None:
    """Lays a colour over the picture."""
    picture += (as_planes(colour) - picture) * opacity


def change_water(
    picture: np.ndarray, textures: Textures, ground: np.ndarray | None, strength: float
) -> None:
    """Gives the water another colour, other waves and a bottom, and spares what floats in it.

    Args:
        ground: A picture of land, to show through as the bottom.
        strength: From 0 to 1. Strong patterns would hide a faint swimmer who is labelled.
    """
    own = as_planes(np.median(picture[:, 4::12, 4::12].reshape(3, -1), 1))
    detail = picture - own
    water = own + detail * (log_between(0.5, 1.8) ** strength)
    water += as_planes(colour_among(_WATERS, 0.15)) - own
    if chance(0.45):
        _show_bottom(water, textures, ground, strength)
    if chance(0.2):
        water *= 1 + strength * between(0.05, 0.4) * textures.caustics()
    if chance(0.6):
        sky = as_planes(colour_among(_SKIES)) * (strength * log_between(3, 24))
        water += sky * textures.waves()
    wetness = (1.2 - abs(detail).sum(0) / _NOT_WATER).clip(0, 1)
    picture += (water - picture) * wetness


def _show_bottom(
    water: np.ndarray, textures: Textures, ground: np.ndarray | None, strength: float
) -> None:
    if ground is not None and chance(0.5):
        relief = ground / (1 + ground.mean((1, 2), keepdims=True)) - 1
        grey = relief.mean(0)  # water takes most of the colour
        water *= 1 + strength * between(0.2, 1) * (grey + between(0, 0.5) * (relief - grey))
    else:
        patches = ((textures.clouds() - between(-0.5, 1.5)) * log_between(0.3, 4)).clip(0, 1)
        blend(water, colour_among(_BOTTOMS, 0.2), strength * between(0.2, 0.9) * patches)


def add_stains(picture: np.ndarray, textures: Textures, strength: float) -> None:
    """Adds faint patches of colour, as reflections, silt and a camera's colour noise give."""
    tint = np.add(one_of(_TINTS), np.random.normal(0, 0.15, 3)).astype(np.float32)
    picture += as_planes(tint * strength * log_between(10, 60)) * textures.stains()


def add_foam(picture: np.ndarray, textures: Textures, strength: float) -> None:
    """Adds whitecaps or surf."""
    blend(picture, colour_among(_FOAMS, 0.04), strength * between(0.6, 1) * textures.foam())


def add_glint(picture: np.ndarray, textures: Textures, strength: float) -> None:
    """Adds the sun's reflections. A lower `strength` lets them cover less of the water."""
    glint = textures.glint()
    dimmed = min(1.0, between(0.15, 1.4), 0.3 * strength**2 / (1e-6 + float(glint.mean())))
    shine(picture, dimmed * glint)


def shine(picture: np.ndarray, opacity: np.ndarray) -> None:
    """Adds highlights, at times with the coloured fringe that a lens gives them."""
    if chance(0.6):
        halo = cv2.GaussianBlur(opacity, (0, 0), between(0.8, 2)) * between(0.8, 2.5)
        blend(picture, colour_among(_FRINGES), halo.clip(0, 0.7))
    blend(picture, colour_among(_SUNS, 0.03), opacity)


def change_ground(picture: np.ndarray) -> None:
    """Gives land the colour of other soil, sand, grass or stone."""
    picture *= as_planes(colour_among(_GROUNDS, 0.2)) / (1 + picture.mean((1, 2), keepdims=True))
