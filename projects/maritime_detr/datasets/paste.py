"""Pastes objects of earlier images into later ones, so that each step has more to learn from."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np
from mmcv.transforms import BaseTransform

from ..registry import TRANSFORMS

_BANK = 1000
_LEAST_SIDE = 3


class _Cutout(NamedTuple):
    """An object cut out with a margin: its pixels, their opacity, and its box within them."""

    pixels: np.ndarray
    opacity: np.ndarray
    xyxy: np.ndarray
    label: int


def _fade(length: int, margin: int) -> np.ndarray:
    """Returns an opacity ramp that rises from nearly 0 at both ends to 1 at `margin` pixels in."""
    inward = np.minimum(np.arange(length), np.arange(length)[::-1])
    return np.minimum(1, (inward + 1) / margin, dtype=np.float32)


def _touching(xyxy: np.ndarray, others: np.ndarray) -> np.ndarray:
    return ((xyxy[:2] < others[:, 2:]) & (xyxy[2:] > others[:, :2])).all(1)


@TRANSFORMS.register_module()
class PasteObjects(BaseTransform):
    """Adds objects from the images that it has seen lately, where they cover no other object.

    Only objects that are whole, and have no other within their margin, are taken. An image
    without objects is left so.

    Args:
        most: Each image is offered from none to this many. One that finds no room is left out.
        margin: The pixels around an object over which it fades into its new surroundings.
        largest: An object is not taken if a side of it is more than this share of the image's.
    """

    def __init__(self, most: int = 16, margin: int = 4, largest: float = 0.4) -> None:
        if most < 0 or margin < 1 or not 0 < largest <= 1:
            raise ValueError("PasteObjects needs most >= 0, margin >= 1 and 0 < largest <= 1")
        self.most, self.margin, self.largest = most, margin, largest
        self._bank: deque[_Cutout] = deque(maxlen=_BANK)

    def _cutouts(self, image: np.ndarray, boxes: np.ndarray, labels: np.ndarray) -> list[_Cutout]:
        size, cutouts = np.array(image.shape[1::-1]), []
        for index in np.random.permutation(len(boxes))[: self.most]:
            box = boxes[index]
            low = np.floor(box[:2]).astype(int) - self.margin
            high = np.ceil(box[2:]).astype(int) + self.margin
            sides = box[2:] - box[:2]
            whole = (low >= 0).all() and (high <= size).all()
            fitting = (sides >= _LEAST_SIDE).all() and (sides <= self.largest * size).all()
            if whole and fitting and _touching(np.r_[low, high], boxes).sum() == 1:
                pixels = image[low[1] : high[1], low[0] : high[0]].copy()
                opacity = np.outer(*(_fade(side, self.margin) for side in pixels.shape[:2]))
                cutouts.append(
                    _Cutout(pixels, opacity[..., None], box - np.tile(low, 2), labels[index])
                )
        return cutouts

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image, own = results["img"].copy(), results["gt_bboxes"]
        boxes, labels = own.numpy(), results["gt_bboxes_labels"]
        fresh = self._cutouts(image, boxes, labels)
        offered = np.random.randint(self.most + 1) if self._bank and len(boxes) else 0
        for _ in range(offered):
            cutout = self._bank[np.random.randint(len(self._bank))]
            extent = np.array(cutout.pixels.shape[1::-1])
            room = np.array(image.shape[1::-1]) - extent
            if (room < 0).any():
                continue
            low = np.random.randint(room + 1)
            high = low + extent
            if not _touching(np.r_[low, high], boxes).any():
                place = image[low[1] : high[1], low[0] : high[0]]
                place[:] = cutout.opacity * cutout.pixels + (1 - cutout.opacity) * place + 0.5
                boxes = np.vstack([boxes, cutout.xyxy + np.tile(low, 2)])
                labels = np.append(labels, cutout.label)
        self._bank.extend(fresh)
        flags = np.pad(results["gt_ignore_flags"], (0, len(boxes) - len(own)))
        pasted = type(own)(boxes.astype(np.float32))
        return results | dict(
            img=image, gt_bboxes=pasted, gt_bboxes_labels=labels, gt_ignore_flags=flags
        )
