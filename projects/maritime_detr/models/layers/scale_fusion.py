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
from .parts import Affine, Parts, Pointwise, is_half_of, resize_like

_SLOPE = 0.1


@MODELS.register_module()
class TFE(nn.Module):
    """Triple feature encoding: three neighbouring levels, concatenated at the middle one's size."""

    def forward(self, large: Tensor, middle: Tensor, small: Tensor) -> Tensor:
        return Parts([self.pool(large), middle, small], middle).joined()

    def pool(self, large: Tensor) -> Tensor:
        """Halves the finest of the three."""
        return F.max_pool2d(large, 2, ceil_mode=True) + F.avg_pool2d(large, 2, ceil_mode=True)


class PooledProjection(Pointwise):
    """A projection and then `TFE.pool`, with the mean taken while the map is still narrow.

    A cell's mean is the same for its four pixels, so it can be added under the maximum.
    """

    def __init__(self, projection: Affine) -> None:
        super().__init__(Affine(projection.matrix, 2 * projection.offset))

    def forward(self, x: Tensor) -> Tensor:
        means = F.interpolate(F.avg_pool2d(x, 2, ceil_mode=True), scale_factor=2)
        wide = super().forward(x + means[:, :, : x.shape[2], : x.shape[3]])
        return F.max_pool2d(wide, 2, ceil_mode=True)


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
            return self._coarse_to_fine([self.conv(x) for x in maps])
        if self.training:
            stacked = torch.cat([resize_like(self.conv(x), levels[0]) for x in maps])
        else:  # as the paper does it, and counts it
            stacked = self.conv(torch.cat([resize_like(x, levels[0]) for x in maps]))
        # This form of the maximum has a far cheaper gradient. The activation commutes with it.
        top = reduce(lambda a, b: a + (b - a).relu_(), self.norm(stacked).chunk(len(maps)))
        return F.leaky_relu(top, _SLOPE)

    def _coarse_to_fine(self, maps: list[Tensor]) -> Tensor:
        # Resizing step by step picks the same pixels only where each step is a doubling.
        if not all(is_half_of(coarser, finer) for finer, coarser in pairwise(maps)):
            maps = [resize_like(x, maps[0]) for x in maps]
        top = reduce(lambda coarser, x: x.clamp_min_(resize_like(coarser, x)), reversed(maps))
        return F.leaky_relu_(top, _SLOPE)

    def streamline(self) -> None:
        """Folds the norm into the convolution, so that each level is mapped at its own size."""
        if isinstance(self.norm, nn.BatchNorm2d):
            self.conv, self.norm = fuse_conv_bn_eval(self.conv, self.norm), None
