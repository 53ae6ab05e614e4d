"""Steps between neighbouring pyramid levels. Each keeps the width."""

from functools import partial

import torch
import torch.nn.functional as F
from mmdet.utils import OptConfigType
from torch import Tensor, nn

from ...registry import MODELS
from .conv import BN, CBS, SILU
from .parts import Parts


@MODELS.register_module()
class ConvDownsample(CBS):
    """RT-DETR's 3x3 convolution of stride 2."""

    def __init__(
        self, channels: int, norm_cfg: OptConfigType = BN, act_cfg: OptConfigType = SILU
    ) -> None:
        super().__init__(channels, channels, 3, stride=2, norm_cfg=norm_cfg, act_cfg=act_cfg)


class _GatedResample(nn.Module):
    """A learned and a fixed resampling, concatenated and gated by the input's channel means."""

    def __init__(self, channels: int, learned: CBS, fixed: nn.Module, cbs: partial[CBS]) -> None:
        super().__init__()
        self.gate = nn.Conv2d(channels, channels, 1)
        self.learned = learned
        self.fixed = nn.Sequential(fixed, cbs(channels, channels - learned.out_channels))
        self.out = cbs(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        gate = F.hardsigmoid(self.gate(x.mean((2, 3), keepdim=True)))
        learned, fixed = self.learned(x), self.fixed(x)
        if fixed.shape[2:] == learned.shape[2:]:
            return self.out(torch.cat([learned, fixed], 1) * gate)
        first, second = gate.split([learned.shape[1], fixed.shape[1]], 1)
        return self.out(Parts([learned * first, fixed * second], learned))


@MODELS.register_module(name=["AttentionDownsample", "PAD"])
class AttentionDownsample(_GatedResample):
    """Halves a map, rounding up. MSO-DETR calls it parallel aggregation downsampling (PAD)."""

    def __init__(
        self, channels: int, norm_cfg: OptConfigType = BN, act_cfg: OptConfigType = SILU
    ) -> None:
        cbs = partial(CBS, norm_cfg=norm_cfg, act_cfg=act_cfg)
        learned = cbs(channels, channels // 2, 3, stride=2)
        super().__init__(channels, learned, nn.MaxPool2d(2, ceil_mode=True), cbs)


@MODELS.register_module()
class AttentionUpsample(_GatedResample):
    """Doubles a map (SR-DETR, section 3.3)."""

    def __init__(
        self, channels: int, norm_cfg: OptConfigType = BN, act_cfg: OptConfigType = SILU
    ) -> None:
        cbs = partial(CBS, norm_cfg=norm_cfg, act_cfg=act_cfg)
        learned = cbs(channels, channels // 2, 2, stride=2, conv_cfg={"type": "deconv"})
        super().__init__(channels, learned, nn.Upsample(scale_factor=2), cbs)

    def streamline(self) -> None:
        """Leaves the fixed branch at the coarse size until its last convolution is done."""
        self.fixed[0] = nn.Identity()
