"""A concatenation of maps that need not be made, and the algebra of the 1x1 convolutions on it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def resize_like(x: Tensor, neighbour: Tensor) -> Tensor:
    """Nearest-neighbour resize to the neighbour's real size, which odd inputs make irregular."""
    size = neighbour.shape[2:]
    if x.shape[2:] == size:
        return x
    # CUDA's autocast would widen the copy to fp32, and with it the concatenation that follows.
    with torch.autocast(x.device.type, enabled=False):
        return F.interpolate(x, size=size, mode="nearest")


class Parts(NamedTuple):
    """Maps that stand for their concatenation, each resized to the size of `like`."""

    maps: Sequence[Tensor]
    like: Tensor

    def joined(self) -> Tensor:
        """The concatenation itself."""
        return torch.cat([resize_like(x, self.like) for x in self.maps], 1)

    def convolve(self, conv: nn.Conv2d) -> Tensor:
        """A 1x1 convolution of it, as a sum of convolutions that each run at their map's size."""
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
        """What a 1x1 convolution or a linear layer computes."""
        matrix = layer.weight.flatten(1)
        return cls(matrix, matrix.new_zeros(len(matrix)) if layer.bias is None else layer.bias)

    def precede(self, layer: nn.Conv2d | nn.Linear, start: int = 0) -> None:
        """Makes `layer` take this map's input, where it took its output from channel `start` on."""
        matrix, offset = Affine.of(layer)
        end = start + len(self.matrix)
        own = matrix[:, start:end].double()
        composed = (own @ self.matrix.double()).to(matrix)
        matrix = torch.cat([matrix[:, :start], composed, matrix[:, end:]], 1)
        layer.weight = nn.Parameter(matrix.view(*matrix.shape, *layer.weight.shape[2:]))
        layer.bias = nn.Parameter(offset + (own @ self.offset.double()).to(offset))
