"""The blocks that fuse concatenated maps. The papers' are cross-stage partial (CSP)."""

from functools import partial
from operator import attrgetter

import torch
import torch.nn.functional as F
from mmcv.cnn import build_activation_layer
from mmdet.utils import OptConfigType
from torch import Tensor, nn

from ...registry import MODELS
from .conv import BN, CBS, SILU
from .parts import Parts


@MODELS.register_module()
class ConvFusion(nn.Sequential):
    """A 1x1 and a 3x3 convolution: the fewest passes over memory, for narrow necks."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        norm_cfg: OptConfigType = BN,
        act_cfg: OptConfigType = SILU,
    ) -> None:
        cbs = partial(CBS, norm_cfg=norm_cfg, act_cfg=act_cfg)
        super().__init__(cbs(in_channels, out_channels), cbs(out_channels, out_channels, 3))


class RepUnit(nn.Module):
    """A 3x3 and a 1x1 convolution side by side, which fold into one for inference."""

    def __init__(self, channels: int, norm_cfg: OptConfigType, act_cfg: OptConfigType) -> None:
        super().__init__()
        self.square = CBS(channels, channels, 3, norm_cfg=norm_cfg, act_cfg=None)
        self.point: CBS | None = CBS(channels, channels, norm_cfg=norm_cfg, act_cfg=None)
        self.activate = build_activation_layer(act_cfg) if act_cfg else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        if self.point is None:
            return self.activate(self.square(x))
        return self.activate(self.square(x) + self.point(x))

    def fold(self) -> None:
        """Adds the 1x1 kernel to the 3x3 one, provided that their norms have been folded."""
        if self.point is not None and not self.point.with_norm:
            self.square.conv.weight += F.pad(self.point.conv.weight, (1, 1, 1, 1))
            self.square.conv.bias += self.point.conv.bias
            self.point = None


@MODELS.register_module()
class RepC3(nn.Module):
    """RT-DETR's fusion block: Rep units on one half-width path, added to the other."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_blocks: int = 3,
        norm_cfg: OptConfigType = BN,
        act_cfg: OptConfigType = SILU,
    ) -> None:
        super().__init__()
        cbs = partial(CBS, norm_cfg=norm_cfg, act_cfg=act_cfg)
        half = out_channels // 2
        self.main = cbs(in_channels, half)
        self.short = cbs(in_channels, half)
        self.units = nn.Sequential(*(RepUnit(half, norm_cfg, act_cfg) for _ in range(num_blocks)))
        self.out = cbs(half, out_channels)

    def forward(self, x: Tensor | Parts) -> Tensor:
        return self.out(self.units(self.main(x)) + self.short(x))


@MODELS.register_module(name=["DilatedCSP", "MDC_CSP", "CSP_PAC"])
class DilatedCSP(nn.Module):
    """Three parallel dilated convolutions on one half-width path, joined to the other.

    MSO-DETR calls it the multi-dilated convolution block (MDC_CSP, section 2.4.2) and SR-DETR
    the parallel atrous convolution block (CSP-PAC, section 3.3).
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        norm_cfg: OptConfigType = BN,
        act_cfg: OptConfigType = SILU,
    ) -> None:
        super().__init__()
        cbs = partial(CBS, norm_cfg=norm_cfg, act_cfg=act_cfg)
        half = out_channels // 2
        widths = {1: half, 2: half // 2, 3: half // 2}  # by dilation
        self.main = cbs(in_channels, half)
        self.short = cbs(in_channels, half)
        self.branches = nn.ModuleList(
            cbs(half, width, 3, dilation=dilation) for dilation, width in widths.items()
        )
        self.merge = cbs(sum(widths.values()), half)
        self.out = cbs(2 * half, out_channels)

    def forward(self, x: Tensor | Parts) -> Tensor:
        main = self.main(x)
        main = self.merge(torch.cat([branch(main) for branch in self.branches], 1))
        return self.out(torch.cat([main, self.short(x)], 1))


def entries(block: nn.Module) -> list[nn.Conv2d]:
    """Returns the 1x1 convolutions that read a block's input, or none if the block is not ours."""
    names = {ConvFusion: ["0"], RepC3: ["main", "short"], DilatedCSP: ["main", "short"]}
    return [attrgetter(f"{name}.conv")(block) for name in names.get(type(block), [])]
