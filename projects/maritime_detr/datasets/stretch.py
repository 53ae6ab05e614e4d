"""Transforms that bring a frame to the network's input size."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform

from ..core.errors import InputError
from ..core.resize import stretch, stretch_factor
from ..registry import TRANSFORMS
from .cache import FrameCache
from .dataset import read_frame

_LEAST_SIDE = 32  # one position of the coarsest map


@TRANSFORMS.register_module()
class Stretch(BaseTransform):
    """Resizes the image, and the boxes if they are loaded, to exactly `size_hw`."""

    def __init__(self, size_hw: Sequence[int]) -> None:
        height, width = size_hw
        if min(height, width) < _LEAST_SIDE:
            raise InputError(f"the input is at least {_LEAST_SIDE} px a side, not {height}x{width}")
        self.size_hw = (height, width)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        frame = results["img"]
        return self._store(results, stretch(frame, self.size_hw), frame.shape[:2])

    def _store(
        self, results: dict[str, Any], image: np.ndarray, frame_hw: tuple[int, int]
    ) -> dict[str, Any]:
        factor = stretch_factor(frame_hw, self.size_hw)
        results.update(img=image, img_shape=self.size_hw, scale_factor=factor)
        if "gt_bboxes" in results:
            results["gt_bboxes"].rescale_(factor)
        return results


@TRANSFORMS.register_module()
class LoadStretched(Stretch):
    """Loads and resizes an image, and caches it so that a 4K frame is decoded once in a run.

    It follows `LoadAnnotations`.

    Args:
        cache_gb: The most memory to use. It never takes more than a quarter of what is free.
    """

    def __init__(self, size_hw: Sequence[int], cache_gb: float = 4.0) -> None:
        super().__init__(size_hw)
        self.cache = FrameCache((*self.size_hw, 3), cache_gb)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image = self.cache.get(
            results["sample_idx"], lambda: stretch(read_frame(results), self.size_hw)
        )
        results["ori_shape"] = results["height"], results["width"]
        return self._store(results, image, results["ori_shape"])
