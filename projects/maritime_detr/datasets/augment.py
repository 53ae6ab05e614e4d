"""The colour and geometry augmentations of the papers' recipe.

MMDetection's nearest equivalents add to the colour where these multiply, and scale about the
image's corner where these scale about its centre.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from mmcv.transforms import BaseTransform

from ..registry import TRANSFORMS


@TRANSFORMS.register_module()
class RandomHSVGain(BaseTransform):
    """Multiplies hue, saturation and value, each by a factor drawn from 1 +/- its gain."""

    def __init__(self, hue: float = 0.015, saturation: float = 0.7, value: float = 0.4) -> None:
        self.gains = np.array([hue, saturation, value])

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        table = np.arange(256)[:, None] * (1 + np.random.uniform(-1, 1, 3) * self.gains)
        table[:, 0] %= 180
        hsv = cv2.cvtColor(results["img"], cv2.COLOR_BGR2HSV)
        hsv = cv2.LUT(hsv, table.clip(0, 255).astype(np.uint8)[None])
        results["img"] = cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)
        return results


@TRANSFORMS.register_module()
class RandomScaleShift(BaseTransform):
    """Scales about the centre and shifts by a fraction of the size, keeping the image's shape.

    Boxes are clipped; follow it with `FilterAnnotations` to drop those that have left the image.
    """

    def __init__(
        self, scale_range: Sequence[float] = (0.5, 1.5), shift: float = 0.1, fill: int = 114
    ) -> None:
        self.scale_range = scale_range
        self.shift = shift
        self.fill = fill

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        height, width = results["img"].shape[:2]
        scale = np.random.uniform(self.scale_range[0], self.scale_range[1])
        offset = ((1 - scale) / 2 + np.random.uniform(-1, 1, 2) * self.shift) * (width, height)
        # OpenCV counts from pixel centres, and boxes from pixel edges.
        matrix = np.column_stack([np.eye(2) * scale, offset + (scale - 1) / 2])
        results["img"] = cv2.warpAffine(
            results["img"], matrix, (width, height), borderValue=(self.fill,) * 3
        )
        boxes = results["gt_bboxes"]
        boxes.rescale_((scale, scale))
        boxes.translate_(offset.tolist())
        boxes.clip_((height, width))
        return results
