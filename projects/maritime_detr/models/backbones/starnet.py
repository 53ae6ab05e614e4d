"""StarNet (Ma et al., "Rewrite the Stars"), MSO-DETR's backbone, under timm's parameter names."""

from collections import OrderedDict
from collections.abc import Sequence

import torch.nn.functional as F
from mmdet.utils import OptMultiConfig
from mmengine.model import BaseModule
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...registry import MODELS
from ..layers.depthwise import DepthwiseConv
from .freezing import apply_freezing
from .imagenet import load_pretrained

# The first stage's width, which doubles with each stage, and the blocks in each.
ARCHITECTURES = {
    "s1": (24, (2, 2, 8, 3)),
    "s2": (32, (1, 2, 6, 2)),
    "s3": (32, (2, 2, 8, 4)),
    "s4": (32, (3, 3, 12, 5)),
}
_STEM_CHANNELS = 32


def _conv(in_channels: int, out_channels: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2)


def _unit(conv: nn.Conv2d, norm: bool = True) -> nn.Sequential:
    layers: OrderedDict[str, nn.Module] = OrderedDict(conv=conv)
    if norm:
        layers["bn"] = nn.BatchNorm2d(conv.out_channels)
    return nn.Sequential(layers)


class StarBlock(nn.Module):
    """Multiplies two pointwise expansions of a depthwise feature (the "star" operation)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.dwconv = _unit(DepthwiseConv(channels, 7))
        self.f1 = _unit(_conv(channels, 4 * channels, 1), norm=False)
        self.f2 = _unit(_conv(channels, 4 * channels, 1), norm=False)
        self.g = _unit(_conv(4 * channels, channels, 1))
        self.dwconv2 = _unit(DepthwiseConv(channels, 7), norm=False)

    def forward(self, x: Tensor) -> Tensor:
        local = self.dwconv(x)
        gate, value = self.f1(local), self.f2(local)
        star = F.relu6(gate) * value if gate.requires_grad else F.relu6(gate, True).mul_(value)
        return self.dwconv2(self.g(star)).add_(x)


@MODELS.register_module()
class StarNet(BaseModule):
    """Four stages at strides 4, 8, 16 and 32.

    Its kernels start as timm's do. PyTorch's default is up to six times as large, which slows
    learning and lets the blocks' products run away at inference; see docs/papers.md.

    Args:
        arch: "s1" to "s4".
        out_indices: The stages to return. `out_channels` gives their widths.
        frozen_stages: -1 freezes nothing, 0 the stem, n the stem and the first n stages.
        norm_eval: Keeps the batch statistics fixed while training.
    """

    def __init__(
        self,
        arch: str = "s1",
        out_indices: Sequence[int] = (0, 1, 2, 3),
        frozen_stages: int = -1,
        norm_eval: bool = False,
        init_cfg: OptMultiConfig = None,
    ) -> None:
        super().__init__(init_cfg)
        if arch.lower() not in ARCHITECTURES:
            raise ValueError(f"StarNet's arch is one of {', '.join(ARCHITECTURES)}, not {arch!r}")
        if not out_indices or not set(out_indices) <= {0, 1, 2, 3}:
            raise ValueError(f"StarNet's out_indices are among 0 to 3, not {out_indices}")
        base, depths = ARCHITECTURES[arch.lower()]
        widths = [_STEM_CHANNELS, *(base * 2**stage for stage in range(4))]
        self.out_indices = tuple(out_indices)
        self.out_channels = tuple(widths[stage + 1] for stage in out_indices)
        self.frozen_stages = frozen_stages
        self.norm_eval = norm_eval
        self.stem = nn.Sequential(
            _unit(_conv(3, _STEM_CHANNELS, 3, stride=2)), nn.ReLU6(inplace=True)
        )
        self.stages = nn.ModuleList(
            nn.Sequential(
                _unit(_conv(widths[stage], widths[stage + 1], 3, stride=2)),
                *(StarBlock(widths[stage + 1]) for _ in range(depths[stage])),
            )
            for stage in range(max(out_indices) + 1)
        )
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.trunc_normal_(module.weight, std=0.02)
        self.train()

    def init_weights(self) -> None:
        """Loads `Pretrained` weights whole or not at all."""
        if not load_pretrained(self):
            super().init_weights()

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        maps = [self.stem(x)]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return tuple(maps[stage + 1] for stage in self.out_indices)

    def streamline(self) -> None:
        """Merges each batch norm into its convolution, which the papers' count does not."""
        for unit in list(self.modules()):
            if isinstance(getattr(unit, "bn", None), nn.BatchNorm2d):
                unit.conv = fuse_conv_bn_eval(unit.conv, unit.bn)
                del unit.bn

    def train(self, mode: bool = True) -> "StarNet":
        super().train(mode)
        apply_freezing(self, [self.stem, *self.stages][: self.frozen_stages + 1], self.norm_eval)
        return self
