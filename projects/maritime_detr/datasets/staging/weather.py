"""Simulates weather, light, the lens, sensor noise and compression."""

import cv2
import numpy as np

from .chance import between, chance, colour_among, log_between
from .textures import Textures
from .water import as_planes, blend

_AIRS = ((215, 210, 205), (190, 185, 180), (220, 200, 180), (170, 185, 195), (140, 140, 140))
_LIGHTS = ((1.0, 1.0, 1.0), (1.15, 0.95, 0.8), (0.7, 0.9, 1.2))


def add_weather(picture: np.ndarray, textures: Textures) -> None:
    """Adds rain, haze, dusk or glare to a (3, H, W) float32 picture, in place."""
    if chance(0.15):
        blend(picture, colour_among(_AIRS), between(0.2, 0.7) * textures.rain())
    contrast = 1.0
    if chance(0.45):
        contrast = between(0.25, 0.9)
        blend(picture, colour_among(_AIRS), 1 - contrast)
    elif chance(0.55):
        contrast = log_between(0.2, 0.8)
        picture *= as_planes(colour_among(_LIGHTS)) * contrast
    elif chance(0.7):
        picture *= between(1.1, 1.8)
    if chance(0.4):
        grain = np.stack([textures.grain() for _ in range(3)]) if chance(0.5) else textures.grain()
        picture += grain * between(1, 3 + 6 * contrast)


def through_camera(bgr: np.ndarray) -> np.ndarray:
    """Returns the picture softened, sharpened, without colour or compressed, each at times."""
    if chance(0.3):
        soft = cv2.GaussianBlur(bgr, (0, 0), between(0.4, 1.3), sigmaY=between(0.4, 1.3))
        amount = between(0.3, 1.5) if chance(0.4) else -1
        bgr = cv2.addWeighted(bgr, 1 + amount, soft, -amount, 0)
    if chance(0.06):
        bgr = cv2.cvtColor(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    if chance(0.3):
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(log_between(15, 90))]
        decoded = cv2.imdecode(cv2.imencode(".jpg", bgr, quality)[1], cv2.IMREAD_COLOR)
        assert decoded is not None
        bgr = decoded
    return bgr
