"""Cuts things out of frames, and pastes them into crops."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from .chance import chance

_LEAST_CONTRAST = 28.0
_LEAST_SIDE = 4.5
_LEAST_INSIDE = 0.6
_MOST_COVERED = 0.25


class Sprite(NamedTuple):
    """(H, W, 4) float32 `pixels`, and the corners (N, 4) and `labels` (N,) of the objects in them.

    The last channel is opacity from 0 to 1. The others are BGR, already multiplied by it.
    """

    pixels: np.ndarray
    xyxy: np.ndarray = np.zeros((0, 4))
    labels: np.ndarray = np.zeros(0, np.int64)

    def resized(self, zoom: float) -> "Sprite":
        """Returns the sprite scaled by `zoom`, and mirrored or turned at random."""
        size = np.array(self.pixels.shape[1::-1])
        new = (size * zoom).round().clip(2).astype(int)
        method = cv2.INTER_AREA if zoom < 0.7 else cv2.INTER_LINEAR
        pixels = cv2.resize(self.pixels, new.tolist(), interpolation=method)
        corners = self.xyxy.reshape(-1, 2, 2) * (new / size)
        for axis in 0, 1:
            if chance(0.5):
                pixels = np.flip(pixels, 1 - axis)
                corners[..., axis] = new[axis] - corners[:, ::-1, axis]
        if chance(0.5):
            pixels, corners = pixels.swapaxes(0, 1), corners[..., ::-1]
        return Sprite(pixels, corners.reshape(-1, 4), self.labels)


def cut_out(image: np.ndarray, xyxy: np.ndarray, label: int | None) -> Sprite:
    """Cuts a box out of an image as a sprite.

    The more a pixel differs from the water around the box, the more opaque it is. A limb under
    water thus takes on the colour of the water that it is pasted into.
    """
    margin = 2 + 0.15 * (xyxy[2:] - xyxy[:2]).min()
    left, top, right, bottom = (xyxy + np.array([-1, -1, 1, 1]) * margin).clip(0).astype(int)
    patch = image[top:bottom, left:right].astype(np.float32)
    box = xyxy - (left, top, left, top)
    water = np.median(np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]), 0)
    y, x = (np.arange(side) + 0.5 for side in patch.shape[:2])
    fade_x, fade_y = (
        (1 + np.minimum(at - low, high - at) / margin).clip(0, 1) ** 2
        for at, low, high in ((x, box[0], box[2]), (y, box[1], box[3]))
    )
    fade = np.outer(fade_y, fade_x)[..., None]
    difference = np.linalg.norm(patch - water, axis=2, keepdims=True)
    opacity = (difference / max(60, 0.6 * difference.max())).clip(0, 1) ** 2
    pixels = (np.dstack([patch - (1 - opacity) * water, opacity]) * fade).astype(np.float32)
    return Sprite(pixels) if label is None else Sprite(pixels, box[None], np.array([label]))


class Collage:
    """A (3, H, W) float32 `picture` that is being pasted into, and its objects so far."""

    def __init__(self, picture: np.ndarray, xyxy: np.ndarray, labels: np.ndarray) -> None:
        self.picture = picture
        self.boxes: list[list[float]] = xyxy.tolist()
        self.labels: list[int] = labels.tolist()

    def paste(self, sprite: Sprite, centre_xy: tuple[float, float]) -> bool:
        """Pastes a sprite, and returns whether it did.

        It does not if the sprite would hide an object, or if its own objects would be hard to see.
        """
        height, width = sprite.pixels.shape[:2]
        left, top = int(centre_xy[0] - width / 2), int(centre_xy[1] - height / 2)
        rows, columns = self.picture.shape[1:]
        bounds = (0.0, 0.0, columns, rows)
        x1, y1, x2, y2 = map(int, _common([left, top, left + width, top + height], bounds))
        whole = np.add(sprite.xyxy, (left, top, left, top)).tolist()
        boxes = [_common(box, bounds) for box in whole]
        if x1 >= x2 or y1 >= y2 or not all(map(_shows_enough, boxes, whole)):
            return False
        for new in boxes or [[x1, y1, x2, y2]]:
            for old in self.boxes:
                if _area(_common(new, old)) > _MOST_COVERED * min(_area(old), _area(new)):
                    return False
        part = sprite.pixels[y1 - top : y2 - top, x1 - left : x2 - left].transpose(2, 0, 1)
        behind = self.picture[:, y1:y2, x1:x2]
        change = part[:3] - behind * part[3]
        if boxes and not _stands_out(change, behind):
            return False
        behind += change
        self.boxes += boxes
        self.labels += sprite.labels.tolist()
        return True


def _common(a: Sequence[float], b: Sequence[float]) -> list[float]:
    return [max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])]


def _area(box: list[float]) -> float:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])


def _shows_enough(inside: list[float], whole: list[float]) -> bool:
    return _area(inside) >= max(_LEAST_SIDE**2, _LEAST_INSIDE * _area(whole))


def _stands_out(change: np.ndarray, behind: np.ndarray) -> bool:
    """Returns whether at least six pixels change by well over the water's own variation."""
    least = max(_LEAST_CONTRAST, 2 * float(behind[1].std()))
    return int(np.count_nonzero(abs(change).max(0) > least)) >= 6
