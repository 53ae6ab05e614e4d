"""MSO-DETR's neck."""

from collections.abc import Sequence

from mmdet.utils import ConfigType, OptConfigType, OptMultiConfig
from mmengine.model import ModuleList
from torch import Tensor, nn

from ...registry import MODELS
from ..layers.conv import BN, SILU
from ..layers.parts import Parts
from ..layers.scale_fusion import SSFF, TFE, PooledProjection
from .base import HybridEncoder


@MODELS.register_module()
class STEFF(HybridEncoder):
    """Scale-tuned enhanced feature fusion (section 2.4), on three or more levels.

    A top-down path of TFE blocks ends at the second-finest level, where the bottom-up path starts
    and an SSFF is added. The finest level, the paper's small-object layer, is then built from
    that with a second SSFF.

    Args:
        lateral_channels: The width of the projections of finer neighbours and of the top-down path.
        middle_channels: The width that each TFE's middle input is projected to, or None to pass
            the backbone's map as it is.

    The other arguments are `HybridEncoder`'s. The default widths reproduce the paper's GFLOPs.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: int = 128,
        start_level: int = 0,
        num_outs: int | None = None,
        hidden_channels: int = 256,
        lateral_channels: int = 256,
        middle_channels: int | None = 128,
        encoder: OptConfigType = {"type": "maritime_detr.DHAIFI"},  # noqa: B006
        block: ConfigType = {"type": "maritime_detr.MDC_CSP"},  # noqa: B006
        downsample: ConfigType = {"type": "maritime_detr.PAD"},  # noqa: B006
        norm_cfg: OptConfigType = BN,
        act_cfg: OptConfigType = SILU,
        init_cfg: OptMultiConfig = None,
    ) -> None:
        if len(in_channels) < 3:
            raise ValueError(f"STEFF needs three or more levels, not in_channels={in_channels}")
        if num_outs is not None and num_outs < len(in_channels) - start_level:
            raise ValueError(
                f"STEFF: num_outs={num_outs} is less than its {len(in_channels) - start_level} "
                "levels from start_level on; give it fewer inputs"
            )
        super().__init__(
            in_channels,
            out_channels,
            start_level,
            num_outs,
            hidden_channels,
            encoder,
            block,
            downsample,
            norm_cfg,
            act_cfg,
            init_cfg,
        )
        # Each list below has one entry per level between the finest and the coarsest.
        middles = in_channels[1:-1]
        widths = [out_channels, *[lateral_channels] * (len(middles) - 1), hidden_channels]
        self.tfe = TFE()
        self.large_projs = ModuleList(self._proj(c, lateral_channels) for c in in_channels[:-2])
        self.middle_projs = ModuleList(
            self._proj(c, middle_channels) if middle_channels else nn.Identity() for c in middles
        )
        self.top_down = ModuleList(
            self._block(lateral_channels + (middle_channels or c) + coarser, out_channels)
            for c, coarser in zip(middles, widths[1:], strict=True)
        )
        self.laterals = ModuleList(
            [nn.Identity(), *(self._cbs(out_channels, lateral_channels) for _ in middles[1:])]
        )
        self._add_bottom_up(widths)
        if start_level <= 1:
            self.ssff = SSFF([*middles, hidden_channels], out_channels, norm_cfg, act_cfg)
        if start_level == 0:
            self.finest_proj: nn.Module = self._proj(in_channels[0], lateral_channels)
            self.finest_block = self._block(lateral_channels + out_channels, out_channels)
            self.finest_ssff = SSFF(
                [in_channels[0], out_channels, out_channels], out_channels, norm_cfg, act_cfg
            )

    def fuse(self, inputs: Sequence[Tensor], projected: Tensor, top: Tensor) -> list[Tensor]:
        maps = [top]
        for i in reversed(range(len(inputs) - 2)):
            large, middle = self.large_projs[i](inputs[i]), self.middle_projs[i](inputs[i + 1])
            if self.training or self.streamlined:
                pooled = isinstance(self.large_projs[i], PooledProjection)
                maps_in = [large if pooled else self.tfe.pool(large), middle, maps[0]]
                fused = self._run(self.top_down[i], Parts(maps_in, middle))
            else:
                fused = self.top_down[i](self.tfe(large, middle, maps[0]))
            maps.insert(0, self.laterals[i](fused))
        outs = self._run_bottom_up(maps)
        if self.start_level > 1:
            return outs[self.start_level - 1 :]
        outs[0] = outs[0] + self.ssff(*inputs[1:-1], projected)
        if self.start_level == 0:
            x = self.finest_proj(inputs[0])
            x = self._run(self.finest_block, Parts([x, outs[0]], x))
            outs.insert(0, self.finest_ssff(inputs[0], outs[0], outs[1]).add_(x))
        return outs

    def streamline(self) -> None:
        """Composes each projection with what reads it."""
        if self.streamlined:
            return
        self.streamlined = True
        for i, block in enumerate(self.top_down):
            start = self.large_projs[i].out_channels
            self.middle_projs[i] = self._absorb(block, start, self.middle_projs[i])
            if affine := self.large_projs[i].affine:
                self.large_projs[i] = PooledProjection(affine)
        if self.start_level == 0:
            self.finest_proj = self._absorb(self.finest_block, 0, self.finest_proj)
