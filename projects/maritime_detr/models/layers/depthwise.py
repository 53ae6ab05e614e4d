"""A wide depthwise convolution that trains quickly on a CPU."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_input, conv2d_weight

_STRIP = 3  # oneDNN has a fast weight gradient only for kernels this narrow


class _ByStrips(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        out = F.conv2d(x, weight, bias, padding=weight.shape[3] // 2, groups=len(weight))
        ctx.save_for_backward(x.to(out.dtype), weight.to(out.dtype))
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        channels, _, _, side = weight.shape
        half, strip_shape = side // 2, (channels, 1, side, _STRIP)
        padded = F.pad(x, (half, half + _STRIP))
        windows = (padded.narrow(3, at, x.shape[3] + _STRIP - 1) for at in range(0, side, _STRIP))
        strips = [
            conv2d_weight(window, strip_shape, grad, padding=(half, 0), groups=channels)
            for window in windows
        ]
        of_input = conv2d_input(x.shape, weight, grad, padding=half, groups=channels)
        return of_input, torch.cat(strips, 3)[..., :side], grad.sum((0, 2, 3))


class DepthwiseConv(nn.Conv2d):
    """Keeps the size. On a CPU its weight gradient is taken in strips, several times faster."""

    def __init__(self, channels: int, kernel_size: int) -> None:
        super().__init__(channels, channels, kernel_size, padding=kernel_size // 2, groups=channels)

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.is_cpu and self.weight.requires_grad:
            return _ByStrips.apply(x, self.weight, self.bias)
        return super().forward(x)
