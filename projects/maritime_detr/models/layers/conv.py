"""The convolution unit that the necks and the head share."""

from typing import Any

import torch
from mmcv.cnn import ConvModule
from mmdet.utils import OptConfigType
from torch import Tensor

from .parts import Affine, Parts

BN = {"type": "BN"}
SILU = {"type": "SiLU"}
RELU = {"type": "ReLU"}


class CBS(ConvModule):
    """Convolution, batch norm and SiLU, padded to keep the size.

    With `act_cfg=None` and a 1x1 kernel it is a plain projection.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int = 1,
        stride: int = 1,
        dilation: int = 1,
        norm_cfg: OptConfigType = BN,
        act_cfg: OptConfigType = SILU,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            in_channels,
            out_channels,
            kernel_size,
            stride=stride,
            dilation=dilation,
            norm_cfg=norm_cfg,
            act_cfg=act_cfg,
            **{"padding": dilation * (kernel_size - 1) // 2, **kwargs},
        )

    @property
    def affine(self) -> Affine | None:
        """The affine map that this computes, or None while it has a norm or an activation."""
        return None if self.with_norm or self.with_activation else Affine.of(self.conv)

    def forward(self, x: Tensor | Parts) -> Tensor:
        """Convolves a map. A 1x1 convolution also takes a concatenation as `Parts`."""
        if isinstance(x, Parts):
            out = x.convolve(self.conv)
            out = self.norm(out) if self.with_norm else out
            return self.activate(out) if self.with_activation else out
        out = super().forward(x)
        if out.requires_grad and out.is_cpu and not self.with_activation:
            # A concatenation hands back a slice, on which batch norm is several times slower.
            last = out.is_contiguous(memory_format=torch.channels_last)
            layout = torch.channels_last if last else torch.contiguous_format
            out.register_hook(lambda grad: grad.contiguous(memory_format=layout))
        return out

    def init_weights(self) -> None:
        """Keeps PyTorch's initialisation, as RT-DETR does.

        ConvModule's weights are 2.4 times larger, which under batch norm and Adam acts as a
        learning rate that much lower.
        """
