"""Cuts one training crop out of a frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from ..core.resize import rescale, stretch_factor
from ..core.scale import COARSER, LARGEST_SHARE, LEAST_COARSE_PX
from .pool import Scene

_LEAST_VISIBLE = 0.35


@dataclass(frozen=True)
class Cropper:
    """Cuts a square around an object or anywhere, zoomed and mirrored in one resampling.

    Attributes:
        size: The square's side, a multiple of 32.
        zoom: The range of the random zoom, on top of the working scale.
        squeeze: The most that the two axes' zooms differ, as a ratio.
        flip: The probabilities of mirroring left to right and top to bottom.
        coarse: The share of crops that come from the search's first two coarse views. A crop around
            an object that is too long for it mostly comes from a coarse view.
    """

    size: int = 160
    zoom: Sequence[float] = (0.6, 1.6)
    squeeze: float = 1.3
    flip: Sequence[float] = (0.5, 0.5)
    coarse: float = 0.06

    def __call__(self, frame: Scene, on_object: bool, around: np.ndarray | None = None) -> Scene:
        """Cuts one crop, with the boxes that stay visible in it.

        The crop contains the box `around`, if that is given. With `on_object` it contains a random
        object, with every class equally likely. Otherwise it is placed at random.
        """
        image, xyxy, labels = frame
        draw = np.random.uniform
        zoom = np.exp(draw(*np.log(self.zoom))) * self.squeeze ** (
            draw(-0.5, 0.5) * np.array([1, -1])
        )
        shrink = COARSER ** (1 + (draw() < 1 / 3)) if draw() < self.coarse else 1
        centre, sides = draw(0, 1, 2) * image.shape[1::-1], np.zeros(2)
        if around is None and on_object and len(labels):
            classes = np.unique(labels)
            boxes = xyxy[labels == classes[np.random.randint(len(classes))]]
            around = boxes[np.random.randint(len(boxes))]
        if around is not None:
            low, high = around.reshape(2, 2)
            centre, sides = (low + high) / 2, high - low
            # The fine view must also learn to leave parts of long objects alone.
            if draw() < 0.8:
                while (sides * zoom).max() > self.size * shrink * (1 + LARGEST_SHARE) / 2:
                    shrink *= COARSER
        if shrink > 1:
            image = rescale(image, 1 / shrink)
            factor = stretch_factor(frame.image.shape[:2], image.shape[:2])
            xyxy, centre, sides = xyxy * np.tile(factor, 2), centre * factor, sides * factor

        # Anywhere that keeps the object whole, and the crop inside the frame.
        start = centre * zoom - self.size / 2 + draw(-0.5, 0.5, 2) * abs(self.size - sides * zoom)
        start = start.clip(0, (zoom * image.shape[1::-1] - self.size).clip(0))
        mirrored = draw(0, 1, 2) < self.flip
        gain, offset = (
            np.where(mirrored, -zoom, zoom),
            np.where(mirrored, self.size + start, -start),
        )
        # OpenCV counts from pixel centres, and boxes from pixel edges.
        matrix = np.column_stack([np.diag(gain), offset + (gain - 1) / 2])
        crop = cv2.warpAffine(image, matrix, (self.size,) * 2, borderMode=cv2.BORDER_REPLICATE)

        corners = np.sort(xyxy.reshape(-1, 2, 2) * gain + offset, 1)
        inside = corners.clip(0, self.size)
        whole, visible = (np.diff(each, axis=1)[:, 0].prod(1) for each in (corners, inside))
        least = LEAST_COARSE_PX if shrink > 1 else 1
        kept = (visible >= _LEAST_VISIBLE * whole) & (visible >= least**2)
        return Scene(crop, inside[kept].reshape(-1, 4).astype(np.float32), labels[kept])


def paint_out(image: np.ndarray, regions: np.ndarray, objects: np.ndarray) -> np.ndarray:
    """Fills each region with its median colour, and spares the smaller objects that lie in it.

    What is there may or may not be an object, so it must be taught as neither.
    """
    painted = image.copy() if len(regions) else image
    areas = (objects[:, 2:] - objects[:, :2]).prod(1)
    for x1, y1, x2, y2 in regions.round().clip(0).astype(int):
        if (region := image[y1:y2, x1:x2]).size:
            painted[y1:y2, x1:x2] = np.median(region, (0, 1))
            smaller = objects[areas < (x2 - x1) * (y2 - y1)].round().astype(int)
            for left, top, right, bottom in smaller:
                painted[top:bottom, left:right] = image[top:bottom, left:right]
    return painted
