"""Our detectors from 8-bit pixels to decoded boxes: what runs in torch, and what is exported."""

from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from torch import Tensor, nn

from ..inference.windows import BLOCK


def _in_pixels(xyxy: Tensor, rgb: Tensor) -> Tensor:
    _, height, width, _ = rgb.shape
    across = torch.arange(4, device=xyxy.device) % 2 == 0
    return torch.where(across, xyxy * width, xyxy * height)


class Network(nn.Module):
    """Takes (B, H, W, 3) uint8 RGB on the model's device, and never waits for that device."""

    outputs: ClassVar[tuple[str, ...]]

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model: Any = model
        self.training = False

    @torch.no_grad()
    def on_array(self, rgb: np.ndarray) -> list[np.ndarray]:
        """The same from and to NumPy."""
        pixels = torch.from_numpy(rgb).to(self.model.data_preprocessor.device)
        return [output.cpu().numpy() for output in self(pixels)]


class FrameNetwork(Network):
    """For a stretched frame: corners (B, K, 4) in its pixels, scores and labels, the best first."""

    outputs = ("boxes", "scores", "labels")

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        settings = model.data_preprocessor
        self._takes_rgb = settings._channel_conversion
        self._mean, self._std = 0.0, 1.0
        if settings._enable_normalize:
            # One number for all channels is cheaper, and engines fold it into the first layer.
            self._mean, self._std = (
                each[0].item() if len(each.unique()) == 1 else each.flatten()
                for each in (settings.mean, settings.std)
            )

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        pixels = (rgb if self._takes_rgb else rgb.flip(3)).float()
        if isinstance(self._mean, Tensor) or self._mean:
            pixels.sub_(self._mean)
        pixels = pixels.div_(self._std).permute(0, 3, 1, 2)
        xyxy, scores, labels = self.model.bbox_head.rank(*self.model._forward(pixels))
        return _in_pixels(xyxy, rgb), scores, labels


class WindowNetwork(Network):
    """For a search's windows: each query's corners (B, Q, 4) in pixels, and its class scores."""

    outputs = ("boxes", "class_scores")

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        logits, boxes = self.model._forward(self.model.data_preprocessor.as_input(rgb))
        return _in_pixels(bbox_cxcywh_to_xyxy(boxes), rgb), logits.sigmoid()


class ScoutNetwork(Network):
    """For each block of a search's windows, a score that an object is there."""

    outputs = ("heat",)

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        logits = self.model.scout(self.model.data_preprocessor.as_input(rgb)).float()
        return (F.max_pool2d(logits, BLOCK // self.model.scout.stride)[:, 0].sigmoid(),)
