"""A concatenation of maps that need not be made, and the algebra of the 1x1 convolutions on it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def is_half_of(x: Tensor, neighbour: Tensor) -> bool:
    """Whether the neighbour's sides are exactly twice as long."""
    return all(2 * x.shape[axis] == neighbour.shape[axis] for axis in (2, 3))


def resize_like(x: Tensor, neighbour: Tensor) -> Tensor:
    """Resizes to the neighbour's size by the nearest pixel. Odd sizes make that no doubling."""
    size = neighbour.shape[2:]
    if x.shape[2:] == size:
        return x
    # CUDA's autocast would widen the copy to fp32, and with it the concatenation that follows.
    with torch.autocast(x.device.type, enabled=False):
        if is_half_of(x, neighbour):  # engines have a faster kernel for a fixed factor
            return F.interpolate(x, scale_factor=2)
        return F.interpolate(x, size=size)


class Parts(NamedTuple):
    """Maps that stand for their concatenation, each resized to the size of `like`."""

    maps: Sequence[Tensor]
    like: Tensor

    def joined(self) -> Tensor:
        """Returns the concatenation as one tensor."""
        return torch.cat([resize_like(x, self.like) for x in self.maps], 1)

    def convolve(self, conv: nn.Conv2d) -> Tensor:
        """Applies a 1x1 convolution to each map at its own size, and sums the results."""
        weights = conv.weight.split([x.shape[1] for x in self.maps], 1)
        terms = [
            resize_like(F.conv2d(x, weight, None if index else conv.bias), self.like)
            for index, (x, weight) in enumerate(zip(self.maps, weights, strict=True))
        ]
        for term in terms[1:]:
            terms[0] += term
        return terms[0]


class Affine(NamedTuple):
    """The pointwise map `matrix @ x + offset`."""

    matrix: Tensor
    offset: Tensor

    @classmethod
    def of(cls, layer: nn.Conv2d | nn.Linear) -> "Affine":
        """Returns the map that a 1x1 convolution or a linear layer computes."""
        matrix = layer.weight.flatten(1)
        return cls(matrix, matrix.new_zeros(len(matrix)) if layer.bias is None else layer.bias)

    def as_linear(self) -> nn.Linear:
        """Returns a linear layer that computes this map."""
        linear = nn.Linear(self.matrix.shape[1], len(self.matrix), device="meta")
        linear.weight, linear.bias = (nn.Parameter(each.clone()) for each in self)
        return linear

    def then(self, other: "Affine") -> "Affine":
        """Returns the map that applies this one and then the other."""
        matrix = other.matrix.double()
        composed = matrix @ self.matrix.double(), matrix @ self.offset.double() + other.offset
        return Affine(*(each.to(other.matrix) for each in composed))

    def precede(self, conv: nn.Conv2d, start: int) -> None:
        """Makes `conv` take this map's input, where it took its output from channel `start` on."""
        matrix, offset = Affine.of(conv)
        before, own, after = matrix.tensor_split([start, start + len(self.matrix)], 1)
        own, offset = self.then(Affine(own, offset))
        conv.weight = nn.Parameter(torch.cat([before, own, after], 1)[..., None, None])
        conv.bias = nn.Parameter(offset)


class Pointwise(nn.Module):
    """An affine map of the channels of (B, C, H, W). On a CPU it outruns a linear layer."""

    def __init__(self, affine: Affine) -> None:
        super().__init__()
        self.weight = nn.Parameter(affine.matrix[..., None, None].clone())
        self.bias = nn.Parameter(affine.offset.clone())

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight, self.bias)
