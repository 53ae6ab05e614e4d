"""Our detectors from 8-bit pixels to decoded boxes: what runs in torch, and what is exported."""

from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from torch import Tensor, nn

from ..runtime.windows import BLOCK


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

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        settings = self.model.data_preprocessor
        pixels = (rgb if settings._channel_conversion else rgb.flip(3)).permute(0, 3, 1, 2).float()
        if settings._enable_normalize:
            pixels = pixels.sub_(settings.mean).div_(settings.std)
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
