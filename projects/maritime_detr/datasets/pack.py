"""The last transform of the full-resolution pipelines."""

from typing import Any

import numpy as np
import torch
from mmdet.datasets.transforms import PackDetInputs

from ..registry import TRANSFORMS


@TRANSFORMS.register_module()
class PackFrame(PackDetInputs):
    """Packs a sample as `PackDetInputs` does, but does not copy the image.

    On a 4K frame that copy takes longer than the search.
    """

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image = np.require(results.pop("img"), requirements=["C", "W"])
        packed = super().transform(results)
        objects = packed["data_samples"].gt_instances
        if "bboxes" in objects:
            objects.bboxes = getattr(objects.bboxes, "tensor", objects.bboxes)
        return {**packed, "inputs": torch.from_numpy(image).permute(2, 0, 1)}
