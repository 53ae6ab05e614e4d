"""The two cross-scale operations that STEFF takes from ASF-YOLO (MSO-DETR, section 2.4.1)."""

from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

import torch
import torch.nn.functional as F
from mmcv.cnn import build_norm_layer
from mmdet.utils import OptConfigType
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...registry import MODELS
from .conv import BN, CBS, SILU
from .parts import Parts, resize_like


@MODELS.register_module()
class TFE(nn.Module):
    """Triple feature encoding: three neighbouring levels, concatenated at the middle one's size."""

    def forward(self, large: Tensor, middle: Tensor, small: Tensor) -> Tensor:
        return self.parts(large, middle, small).joined()

    def parts(self, large: Tensor, middle: Tensor, small: Tensor) -> Parts:
        """The same, not yet concatenated."""
        large = F.max_pool2d(large, 2, ceil_mode=True) + F.avg_pool2d(large, 2, ceil_mode=True)
        return Parts([large, middle, small], middle)


@MODELS.register_module()
class SSFF(nn.Module):
    """Scale sequence feature fusion: the maximum over levels of one shared pointwise map.

    The paper stacks the levels on a third axis for a 1x1x1 convolution and a 3-D batch norm.
    Stacking them on the batch axis gives the same result with the faster 2-D operators.

    Args:
        in_channels: The widths of the levels, fine to coarse. The output has the finest's size.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: int = 128,
        norm_cfg: OptConfigType = BN,
        act_cfg: OptConfigType = SILU,
    ) -> None:
        super().__init__()
        self.inputs = nn.ModuleList(
            nn.Identity()
            if level == 0 and channels == out_channels
            else CBS(channels, out_channels, norm_cfg=norm_cfg, act_cfg=act_cfg)
            for level, channels in enumerate(in_channels)
        )
        self.conv = nn.Conv2d(out_channels, out_channels, 1)
        self.norm = build_norm_layer(norm_cfg, out_channels)[1] if norm_cfg else nn.Identity()

    def forward(self, *levels: Tensor) -> Tensor:
        maps = [f(x) for f, x in zip(self.inputs, levels, strict=True)]
        if self.norm is None:
            maps = [self.conv(x) for x in maps]
        else:
            stacked = torch.cat([resize_like(x, levels[0]) for x in maps])
            maps = list(self.norm(self.conv(stacked)).unflatten(0, (len(maps), -1)).unbind())
        # Resizing step by step picks the same pixels only where each step is a doubling.
        if any(a.shape[i] != 2 * b.shape[i] for a, b in pairwise(maps) for i in (2, 3)):
            maps = [resize_like(x, levels[0]) for x in maps]
        top = reduce(lambda coarser, x: x.maximum(resize_like(coarser, x)), reversed(maps))
        return F.leaky_relu(top, 0.1, inplace=self.norm is None)  # it commutes with the maximum

    def streamline(self) -> None:
        """With its norm in the convolution, each level is mapped at its own size."""
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), None
