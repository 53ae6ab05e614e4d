"""Synthetic sea scenes for the demo: waves and glint, with small swimmers and boats.

They show that the code learns. They say nothing about accuracy on real water.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..labels.coco_writer import Annotation, write_coco

CLASSES = ("swimmer", "boat")

_SUBSAMPLES = 4  # objects are drawn this much larger, for smooth edges
_SKIN = [(150, 185, 230), (105, 145, 200), (70, 100, 150)]
_VESTS = [(20, 110, 250), (40, 40, 220), (30, 210, 240), (35, 30, 30)]
_HULLS = [(240, 240, 235), (205, 205, 200), (50, 60, 190), (60, 150, 230)]


def _noise(
    rng: np.random.Generator, size_hw: tuple[int, int], cell_h: float, cell_w: float
) -> np.ndarray:
    coarse = (int(size_hw[0] / cell_h) + 2, int(size_hw[1] / cell_w) + 2)
    cells = rng.standard_normal(coarse, np.float32)
    return cv2.resize(cells, size_hw[::-1], interpolation=cv2.INTER_CUBIC)


def draw_sea(rng: np.random.Generator, size_hw: tuple[int, int]) -> np.ndarray:
    """Returns BGR water with waves and glint, as floats."""
    noise = partial(_noise, rng, size_hw)
    y, x = np.indices(size_hw, np.float32)
    heading, wavelength = rng.normal(np.pi / 2, 0.5), rng.uniform(14, 40)
    phase = (x * np.cos(heading) + y * np.sin(heading)) * (2 * np.pi / wavelength)
    ripples = noise(2, 5)
    waves = 0.7 * np.sin(phase + 1.5 * noise(30, 50)) + 0.7 * noise(6, 14) + 0.5 * ripples
    colour = np.array([rng.uniform(90, 150), rng.uniform(80, 125), rng.uniform(25, 70)])
    water = colour * (1 + 0.05 * noise(90, 90))[..., None] + rng.uniform(4, 11) * waves[..., None]
    sun_x, sun_y = rng.uniform(0, 1, 2) * size_hw[::-1]
    sun = np.exp(-((x - sun_x) ** 2 + (y - sun_y) ** 2) / rng.uniform(30, 90) ** 2)
    glint = (ripples + 0.5 * waves + 2.2 * sun - 3.2).clip(0, 1)[..., None]
    return water + (250 - water) * glint


def _sprite(rng: np.random.Generator, label: int) -> np.ndarray:
    """Draws one object as BGRA with premultiplied alpha, cropped to its bounding box."""
    length = (rng.uniform(9, 15) if label == 0 else rng.uniform(24, 56)) * _SUBSAMPLES
    side = int(length * 1.5) // _SUBSAMPLES * _SUBSAMPLES
    canvas = np.zeros((side, side, 4), np.uint8)
    angle = rng.uniform(0, 2 * np.pi)
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * length

    def paint(outline: Any, colour: tuple[int, int, int]) -> None:
        points = (np.array(outline) @ axes + side / 2).astype(np.int32)
        cv2.fillPoly(canvas, [points], (*colour, 255))

    if label == 0:
        turn = np.linspace(0, 2 * np.pi, 16)
        circle, skin = np.column_stack([np.cos(turn), np.sin(turn)]), _SKIN[rng.integers(3)]
        paint(circle * (0.1, 0.45) + (0.1, 0), skin)
        paint(circle * (0.38, 0.26) - (0.12, 0), _VESTS[rng.integers(4)])
        paint(circle * 0.18 + (0.32, 0), skin)
    else:
        hull = np.array([(-0.5, -0.16), (0.2, -0.19), (0.5, 0), (0.2, 0.19), (-0.5, 0.16)])
        paint(hull, _HULLS[rng.integers(4)])
        paint(hull * 0.72, (130, 150, 165))
        paint([(-0.1, -0.1), (0.12, -0.1), (0.12, 0.1), (-0.1, 0.1)], (70, 60, 55))
    small = cv2.resize(canvas, (side // _SUBSAMPLES,) * 2, interpolation=cv2.INTER_AREA)
    left, top, width, height = cv2.boundingRect((small[..., 3] > 64).astype(np.uint8))
    return small[top : top + height, left : left + width]


def make_scene(
    rng: np.random.Generator, size_hw: tuple[int, int], boats: int = 0, swimmers: int = 0
) -> tuple[np.ndarray, list[tuple[int, list[int]]]]:
    """Returns a BGR scene, and each object's label and [x, y, w, h] in pixels.

    If `boats` or `swimmers` is 0, that count is drawn at random.
    """
    image, occupied, objects = draw_sea(rng, size_hw), np.zeros(size_hw, bool), []
    for label in [1] * (boats or rng.integers(0, 3)) + [0] * (swimmers or rng.integers(0, 6)):
        sprite = _sprite(rng, label)
        height, width = sprite.shape[:2]
        top, left = rng.integers(0, np.subtract(size_hw, (height, width)) + 1).tolist()
        place = np.s_[top : top + height, left : left + width]
        if not occupied[place].any():
            occupied[place] = True
            image[place] = image[place] * (1 - sprite[..., 3:] / 255) + sprite[..., :3]
            objects.append((label, [left, top, width, height]))
    return image.clip(0, 255).astype(np.uint8), objects


def write_scenes(
    root: Path, counts: Mapping[str, int], size_hw: tuple[int, int] = (192, 256)
) -> None:
    """Writes a COCO data set with `counts` scenes in each split; no scene is in two."""
    rng = np.random.default_rng(0)
    for split, count in counts.items():
        write_split(root, split, CLASSES, (make_scene(rng, size_hw) for _ in range(count)))


def write_split(root: Path, split: str, classes: Sequence[str], scenes: Iterable[Any]) -> None:
    """Writes scenes, as `make_scene` gives them, as one split of a COCO data set."""
    folder = root / "images" / split
    folder.mkdir(parents=True, exist_ok=True)
    images: list[dict[str, Any]] = []
    boxes: list[Annotation] = []
    for index, (scene, objects) in enumerate(scenes):
        name, (height, width, _) = f"synthetic_{index:04d}.jpg", scene.shape
        cv2.imencode(".jpg", scene)[1].tofile(folder / name)
        images.append({"id": index, "file_name": name, "height": height, "width": width})
        boxes += [Annotation(index, classes[label], xywh) for label, xywh in objects]
    write_coco(root, split, classes, images, boxes, "synthetic sea scenes")
