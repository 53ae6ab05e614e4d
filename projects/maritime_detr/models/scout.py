"""The cheap first pass of a sparse search."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from ..registry import MODELS
from .heads.dense import object_heat
from .heads.targets import Targets
from .layers.conv import CBS, RELU

_PRIOR = 0.01


@MODELS.register_module()
class Scout(nn.Sequential):
    """Gives the logit that an object of any class is centred in each cell of 16 pixels.

    It shares nothing with the detector, so it costs the same beside any of them.

    Args:
        widths: At strides 4, 8 and 16.
        depth: How many more convolutions follow at stride 16.
    """

    def __init__(
        self, widths: Sequence[int] = (16, 16, 32), depth: int = 1, loss_weight: float = 0.25
    ) -> None:
        conv = partial(CBS, act_cfg=RELU)
        super().__init__(
            conv(3, widths[0], 4, 4, padding=0),
            *(conv(finer, width, 3, 2) for finer, width in pairwise(widths)),
            *(conv(widths[-1], widths[-1], 3) for _ in range(depth)),
            last := nn.Conv2d(widths[-1], 1, 1),
        )
        assert last.bias is not None
        nn.init.constant_(last.bias, math.log(_PRIOR))
        self.loss_weight, self.stride = loss_weight, 2 * 2 ** len(widths)

    def loss(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        """Cross-entropy against a Gaussian on each object. It never waits for the device."""
        logits = self(images).float().permute(0, 2, 3, 1)
        heat = object_heat(targets, [logits]).amax(1)
        entropy = F.binary_cross_entropy_with_logits(logits.flatten(1), heat, reduction="sum")
        return {"loss_scout": self.loss_weight * entropy / targets.counts.sum().clamp(min=1)}
