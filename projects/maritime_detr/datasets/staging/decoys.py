"""Draws things that are of no class: weed, rocks, foam, sparkles, driftwood and litter."""

import cv2
import numpy as np

from .canvas import bright_colour
from .chance import between, chance, colour_among, log_between
from .sprites import Sprite
from .textures import lace, noise
from .water import shine

SIDE = 64

_WEEDS = ((25, 45, 35), (30, 65, 80), (45, 50, 30), (40, 110, 110))
_ROCKS = ((110, 115, 120), (60, 65, 70), (140, 165, 180), (80, 105, 130), (190, 195, 200))
_AT = np.linspace(-1, 1, SIDE, dtype=np.float32)


def _blob(raggedness: float, longest: float) -> np.ndarray:
    """Returns a blob-shaped map that is 1 in the middle and falls to 0 at a ragged outline."""
    angle, length = between(0, np.pi), log_between(1, longest)
    along = _AT * np.cos(angle) + _AT[:, None] * np.sin(angle)
    across = _AT[:, None] * np.cos(angle) - _AT * np.sin(angle)
    distance = np.hypot(along, across * length) / 0.65
    ragged = 1 - distance + raggedness * noise(distance.shape, between(4, 9), rough=True)
    return np.minimum(ragged, 4 * (1 - np.hypot(_AT, _AT[:, None]))).astype(np.float32)


def _sparkles() -> Sprite:
    """Draws the sun's glint on one wave."""
    facets = noise((SIDE, SIDE), between(3, 9), stretch=log_between(1, 3)) * between(0.2, 1)
    blob = _blob(0.3, 4)
    opacity = (3 * (facets + blob - between(0.4, 1))).clip(0, 1) * (3 * blob + 0.5).clip(0, 1)
    opacity = cv2.GaussianBlur(opacity * between(0.3, 1.0), (0, 0), log_between(0.5, 2.5))
    on_black_and_white = np.zeros((3, SIDE, 2 * SIDE), np.float32)
    on_black_and_white[..., SIDE:] = 255
    shine(on_black_and_white, np.tile(opacity, 2))
    black, white = np.split(on_black_and_white, 2, 2)
    return Sprite(np.dstack([*black, 1 - (white[0] - black[0]) / 255]))


def draw_litter() -> Sprite:
    """Draws what lies about on land: a rock or bush, or planks, slabs and pipes with a shadow."""
    if chance(0.4):
        return draw_decoy()
    pixels = np.zeros((SIDE, SIDE, 4), np.float32)
    for _ in range(int(between(1, 4))):
        colour = (colour_among(_ROCKS, 0.2) if chance(0.8) else bright_colour()).tolist()
        centre = np.random.normal(SIDE / 2, 4, 2)
        shape = (between(12, 36), log_between(3, 30)), between(0, 180)
        width, is_round = -1 if chance(0.7) else int(between(2, 7)), chance(0.3)
        for at, paint in (centre + between(0, 3), (10, 10, 10, 0.6)), (centre, (*colour, 1)):
            if is_round:
                cv2.ellipse(pixels, (at.tolist(), *shape), paint, width)
            else:
                corners = cv2.boxPoints((at.tolist(), *shape)).astype(np.int32)
                cv2.drawContours(pixels, [corners], 0, paint, width)
    pixels[..., :3] *= 1 + between(0.02, 0.15) * noise((SIDE, SIDE), 5)[..., None]
    return Sprite(cv2.GaussianBlur(pixels, (0, 0), between(0.5, 1.2)))


def draw_decoy() -> Sprite:
    """Draws a distractor in water, such as weed, a rock or foam, `SIDE` pixels across."""
    if chance(0.25):
        return _sparkles()
    kind, shape = np.random.random(), (SIDE, SIDE)
    light = 1 + between(0.03, 0.15) * noise(shape, between(2, 6), rough=True)
    if kind < 0.3:
        colour = np.array([240, 240, 235]) * between(0.85, 1.05)
        opacity, light = lace(shape, _blob(0.4, 4) * between(0.8, 2), between(3, 9)), light**0
    elif kind < 0.65:
        colour = colour_among(_WEEDS, 0.2)
        opacity = (_blob(between(0.15, 0.6), 3) * between(1, 4)).clip(0, 1) * between(0.3, 1)
        opacity = cv2.GaussianBlur(opacity, (0, 0), log_between(0.5, 3))
    else:
        height = _blob(0.15, 2) if kind < 0.92 else _blob(0.15, 16)
        height = cv2.GaussianBlur(height, (0, 0), between(0.7, 2.5))
        colour = colour_among(_ROCKS, 0.15)
        light += between(0.2, 0.9) * cv2.Sobel(height, cv2.CV_32F, 1, 0).clip(-0.8, 0.8)
        opacity = (height * 8).clip(0, 1) * (1 if chance(0.6) else between(0.3, 0.8))
    pixels = np.dstack([(colour * light[..., None]).clip(0, 255), np.ones(shape)])
    return Sprite((pixels * opacity[..., None]).astype(np.float32))
