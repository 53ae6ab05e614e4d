"""What the three necks share: their interface, the coarsest level and the bottom-up path."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from mmdet.registry import MODELS
from mmdet.utils import ConfigType, OptConfigType, OptMultiConfig
from mmengine.model import BaseModule, ModuleList
from torch import Tensor, nn

from ..layers.conv import CBS
from ..layers.csp import entries
from ..layers.parts import Affine, Parts
from ..precision import declare


class HybridEncoder(BaseModule):
    """A transformer layer on the coarsest level, then convolutional fusion of all levels.

    Args:
        in_channels: The widths of the backbone's maps, fine to coarse, an octave apart. All of
            them are fused.
        out_channels: The width of every output.
        start_level: The input whose stride the first output has.
        num_outs: How many outputs; those past the coarsest input are each half as large again.
            With fewer than there are levels, the bottom-up path ends early.
        hidden_channels: The width of the encoder layer.
        encoder: Config of the encoder layer, or None for none. It is given `embed_dims`.
        block: Config of the fusion block. It is given `in_channels` and `out_channels`.
        downsample: Config of the step to a coarser level. It is given `channels`.
    """

    precisions = declare("exact", "encoder")

    def __init__(
        self,
        in_channels: Sequence[int],
        out_channels: int,
        start_level: int,
        num_outs: int | None,
        hidden_channels: int,
        encoder: OptConfigType,
        block: ConfigType,
        downsample: ConfigType,
        norm_cfg: OptConfigType,
        act_cfg: OptConfigType,
        init_cfg: OptMultiConfig,
    ) -> None:
        super().__init__(init_cfg)
        name, fused_outs = type(self).__name__, len(in_channels) - start_level
        num_outs = fused_outs if num_outs is None else num_outs
        if not 0 <= start_level < len(in_channels):
            raise ValueError(f"{name}: start_level={start_level} is not one of its inputs")
        if num_outs < 1:
            raise ValueError(f"{name}: num_outs={num_outs} leaves no output")
        self.num_outs, self.streamlined = num_outs, False
        self.in_channels = tuple(in_channels)
        self.out_channels = out_channels
        self.start_level = start_level
        self._block_cfg, self._downsample_cfg = block, downsample
        self._layer_cfg = {"norm_cfg": norm_cfg, "act_cfg": act_cfg}
        self._cbs = partial(CBS, norm_cfg=norm_cfg, act_cfg=act_cfg)
        self._proj = partial(CBS, norm_cfg=norm_cfg, act_cfg=None)

        self.top_proj = self._proj(in_channels[-1], hidden_channels)
        self.encoder = (
            MODELS.build({**encoder, "embed_dims": hidden_channels}) if encoder else nn.Identity()
        )
        self.top_lateral = self._cbs(hidden_channels, hidden_channels)
        self.extra = ModuleList(
            self._build(downsample, channels=out_channels) for _ in range(num_outs - fused_outs)
        )

    def _build(self, cfg: ConfigType, **widths: int) -> nn.Module:
        return MODELS.build({**self._layer_cfg, **cfg, **widths})

    def _block(self, in_channels: int, out_channels: int) -> nn.Module:
        return self._build(self._block_cfg, in_channels=in_channels, out_channels=out_channels)

    def _add_bottom_up(self, widths: Sequence[int]) -> None:
        """Builds the bottom-up path over top-down maps of these widths, fine to coarse."""
        path = [widths[0]] + [self.out_channels] * (len(widths) - 1)
        self.downsamples = ModuleList(
            self._build(self._downsample_cfg, channels=finer) for finer in path[:-1]
        )
        self.bottom_up = ModuleList(
            self._block(finer + lateral, out)
            for (finer, out), lateral in zip(pairwise(path), widths[1:], strict=True)
        )

    def _run_bottom_up(self, maps: Sequence[Tensor]) -> list[Tensor]:
        outs = [maps[0]]
        for down, block, lateral in zip(self.downsamples, self.bottom_up, maps[1:], strict=False):
            outs.append(self._run(block, Parts([down(outs[-1]), lateral], lateral)))
        return outs

    def _run(self, block: nn.Module, parts: Parts) -> Tensor:
        """Runs a block on the parts. A plain model joins them first, as its paper counts it."""
        by_parts = (self.training or self.streamlined) and entries(block)
        return block(parts if by_parts else parts.joined())

    def _absorb(self, block: nn.Module, start: int, projection: nn.Module) -> nn.Module:
        """Moves the projection of a block's channels from `start` into it. Returns what is left."""
        affine = getattr(projection, "affine", None)
        if not isinstance(affine, Affine) or not entries(block):
            return projection
        for conv in entries(block):
            affine.precede(conv, start)
        return nn.Identity()

    def fuse(self, inputs: Sequence[Tensor], projected: Tensor, top: Tensor) -> list[Tensor]:
        """Returns the fused maps, from `start_level` to the coarsest input.

        Args:
            projected: The coarsest input as it enters the encoder layer.
            top: The same after the encoder layer, where the top-down path starts.
        """
        raise NotImplementedError

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, ...]:
        widths = tuple(x.shape[1] for x in inputs)
        if widths != self.in_channels:
            raise ValueError(
                f"{type(self).__name__} has in_channels={self.in_channels}, "
                f"but the backbone gives {widths}"
            )
        projected = self.top_proj(inputs[-1])
        outs = self.fuse(inputs, projected, self.top_lateral(self.encoder(projected)))
        for down in self.extra:
            outs.append(down(outs[-1]))
        return tuple(outs)
