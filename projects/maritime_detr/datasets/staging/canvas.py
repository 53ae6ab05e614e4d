"""A patch of water seen from a random direction, on which things are drawn in metres."""

import colorsys
import math
from collections.abc import Mapping

import cv2
import numpy as np

from .chance import between, chance
from .sprites import Sprite
from .textures import lace, noise

PX_PER_M = 36

_STEPS = np.linspace(0, 1, 4)[:, None]  # each rod is drawn in pieces, which lie at their own depths
_ABSORBED = np.array([0.15, 0.1, 0.9])  # of blue, green and red, in a metre of water
_SEEN = 0.22  # the opacity from which a part counts towards its object's box
_SHIFT = 4  # OpenCV takes coordinates in sixteenths of a pixel


def bright_colour() -> np.ndarray:
    """Returns a random BGR colour for clothes or a hull: near white, or a bright hue."""
    saturation = between(0, 0.15) if chance(0.25) else between(0.4, 1)
    return 255 * np.array(colorsys.hsv_to_rgb(between(0, 1), saturation, between(0.55, 1)))


def rotation(axis: int, angle: float) -> np.ndarray:
    """Returns the matrix that turns by `angle` radians about x, y or z."""
    return cv2.Rodrigues(np.eye(3)[axis] * angle)[0]


class Canvas:
    """Holds what has been drawn, and each object's kind and outline. The water is at z = 0.

    Args:
        reach_m: How far from the middle there is room to draw.
        clarity_m: The depth at which about a third of a thing's contrast is left.
    """

    def __init__(self, reach_m: float, clarity_m: float = 0.5) -> None:
        self._side, self._clarity_m = int(2 * reach_m * PX_PER_M), clarity_m
        self._pixels: np.ndarray = np.zeros((self._side, self._side, 4), np.float32)
        self._objects: list[tuple[str, np.ndarray]] = []
        tilt = between(0, 0.3) if chance(0.5) else between(0.3, 1.2)
        turn = rotation(2, between(0, 2 * math.pi))
        self._view = rotation(2, between(-0.2, 0.2)) @ rotation(0, tilt) @ turn

    def _project(self, points: np.ndarray) -> np.ndarray:
        """Returns each point's column, row and nearness to the camera, all in pixels."""
        return points @ self._view.T * PX_PER_M + self._side / 2

    def rods(
        self, ends: np.ndarray, radii: np.ndarray, colours: np.ndarray, kind: str | None = None
    ) -> None:
        """Draws rounded rods between (N, 2, 3) `ends`, which fade as they go under water."""
        points = ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * _STEPS
        pieces = np.stack([points[:, :-1], points[:, 1:]], 2).reshape(-1, 2, 3)
        radii, colours = (each.repeat(len(_STEPS) - 1, 0) for each in (radii, colours))
        depth = -(pieces[..., 2].mean(1) + 0.6 * radii).clip(max=0)[:, None]
        opacity = np.exp(-depth / self._clarity_m) * np.where(depth > 0, between(0.7, 1), 1)
        paint = np.hstack([colours * np.exp(-depth * _ABSORBED), np.ones_like(depth)]) * opacity
        seen = self._project(pieces)
        lines = (seen[..., :2] * 2**_SHIFT).astype(int).tolist()
        widths = (2 * PX_PER_M * radii).round().clip(1).astype(int).tolist()
        layer = np.zeros_like(self._pixels)
        for index in np.argsort(seen[..., 2].mean(1) + PX_PER_M * radii).tolist():
            start, end = lines[index]
            cv2.line(layer, start, end, paint[index].tolist(), widths[index], cv2.LINE_8, _SHIFT)
        self._lay(self._shaded(layer, 2.0), kind)

    def plate(self, outline: np.ndarray, colour: np.ndarray, kind: str | None = None) -> None:
        """Draws a flat shape with an (N, 3) outline."""
        corners = (self._project(outline)[:, :2] * 2**_SHIFT).astype(np.int32)
        layer = np.zeros_like(self._pixels)
        cv2.fillPoly(layer, [corners], (*colour.tolist(), 1), cv2.LINE_8, _SHIFT)
        self._lay(self._shaded(layer, 1.5), kind)

    def splash(self, centre: np.ndarray, radius_m: float) -> None:
        """Draws broken water around a point."""
        x, y = (np.arange(self._side, dtype=np.float32) - at for at in self._project(centre)[:2])
        cover = between(0.6, 1.2) - np.hypot(x, y[:, None]) / (radius_m * PX_PER_M)
        shape = cover.shape
        foam = lace(shape, cover + 0.25 * noise(shape, 6), between(3, 7)) * between(0.4, 0.95)
        self._lay(cv2.merge([240 * foam, 240 * foam, 235 * foam, foam]), None)

    def _shaded(self, layer: np.ndarray, roundness: float) -> np.ndarray:
        """Lights one side of a shape, darkens the other, and mottles it."""
        relief = cv2.GaussianBlur(layer[..., 3], (0, 0), roundness)
        slope = cv2.Sobel(relief, cv2.CV_32F, *((1, 0) if chance(0.5) else (0, 1)))
        light = 1 + between(-0.3, 0.3) * slope + between(0.02, 0.13) * noise(slope.shape, 5)
        return layer * cv2.merge([light, light, light, np.ones_like(light)])

    def _lay(self, layer: np.ndarray, kind: str | None) -> None:
        self._pixels *= cv2.merge([1 - layer[..., 3]] * 4)
        self._pixels += layer
        if kind:
            self._objects.append((kind, layer[..., 3]))

    def sprite(self, labels: Mapping[str, int], exposure: float = 1.0) -> Sprite:
        """Returns the drawing, rippled and with a shadow. Only kinds in `labels` get a box."""
        pixels, shape = self._pixels, self._pixels.shape[:2]
        solid = pixels[..., 3]
        pixels[..., :3] = np.minimum(exposure * pixels[..., :3], 255 * solid[..., None])
        ripple = between(0.3, 2) * (1.15 - cv2.dilate(solid, np.ones((3, 3))))
        rows, columns = np.indices(shape, np.float32)
        moved = [each + ripple * noise(shape, between(4, 10)) for each in (columns, rows)]
        pixels = cv2.remap(pixels, moved[0], moved[1], cv2.INTER_LINEAR)
        if chance(0.35):
            shift = np.hstack([np.eye(2), np.random.normal(0, 0.2 * PX_PER_M, (2, 1))])
            shadow = cv2.GaussianBlur(cv2.warpAffine(solid, shift, shape), (0, 0), between(1, 4))
            pixels[..., 3] += (1 - pixels[..., 3]) * between(0.15, 0.6) * shadow
        pixels = cv2.GaussianBlur(pixels, (0, 0), between(0.5, 1))
        left, top, right, bottom = _bounds(pixels[..., 3] > 0.02)
        known = [(labels[kind], mask) for kind, mask in self._objects if kind in labels]
        xyxy = np.array([_bounds(mask > _SEEN) for _, mask in known], float).reshape(-1, 4)
        return Sprite(
            pixels[top:bottom, left:right].copy(),
            xyxy - (left + 0.5, top + 0.5, left - 0.5, top - 0.5),
            np.array([label for label, _ in known], np.int64),
        )


def _bounds(mask: np.ndarray) -> tuple[int, int, int, int]:
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return left, top, left + max(1, width), top + max(1, height)
