"""The project's own small backbone."""

from collections.abc import Sequence
from functools import partial

from mmdet.utils import OptConfigType, OptMultiConfig
from mmengine.model import BaseModule
from torch import Tensor, nn

from ...registry import MODELS
from ..layers.conv import BN, CBS, RELU
from .freezing import apply_freezing


class _Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


@MODELS.register_module()
class NanoNet(BaseModule):
    """Plain 3x3 convolutions in stages at strides 4, 8, 16 and 32.

    Small networks wait for memory, not for arithmetic. So it has no map at stride 2, and no
    depthwise or expanding layers. Nothing in it looks at the whole input.

    Args:
        widths: Of each stage.
        depths: The residual convolutions that follow each stage's first one.
        out_indices: The stages to return. `out_channels` gives their widths.
        frozen_stages: So many stages are not trained.
        norm_eval: Keeps the batch statistics fixed while training.
    """

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96, 128),
        depths: Sequence[int] = (1, 2, 2, 1),
        out_indices: Sequence[int] = (1, 2, 3),
        frozen_stages: int = -1,
        norm_eval: bool = False,
        norm_cfg: OptConfigType = BN,
        act_cfg: OptConfigType = RELU,
        init_cfg: OptMultiConfig = None,
    ) -> None:
        super().__init__(init_cfg)
        if len(widths) != len(depths) or not set() < set(out_indices) <= {*range(len(widths))}:
            raise ValueError(
                f"NanoNet needs a depth for each width, and out_indices below {len(widths)}"
            )
        self.out_indices = tuple(out_indices)
        self.out_channels = tuple(widths[stage] for stage in out_indices)
        self.frozen_stages, self.norm_eval = frozen_stages, norm_eval
        conv = partial(CBS, norm_cfg=norm_cfg, act_cfg=act_cfg)
        self.stages = nn.ModuleList(
            nn.Sequential(
                conv(widths[stage - 1], width, 3, 2) if stage else conv(3, width, 6, 4, padding=1),
                *(_Residual(conv(width, width, 3)) for _ in range(depths[stage])),
            )
            for stage, width in enumerate(widths[: max(out_indices) + 1])
        )
        self.train()

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        maps = []
        for stage in self.stages:
            maps.append(x := stage(x))
        return tuple(maps[stage] for stage in self.out_indices)

    def train(self, mode: bool = True) -> "NanoNet":
        super().train(mode)
        apply_freezing(self, list(self.stages)[: max(0, self.frozen_stages)], self.norm_eval)
        return self
