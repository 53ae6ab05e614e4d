"""Targets for supervising every encoder position."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .geometry import cell_size, make_anchors
from .targets import Targets

_SPREAD = 1 / 6
_LEAST_CELLS = 2.0


class DenseTargets(NamedTuple):
    """For N positions: class `scores` (B, N, classes), and the nearest object's `boxes` (B, N, 4).

    The `weights` (B, N) of those boxes add up to about one for each object.
    """

    scores: Tensor
    boxes: Tensor
    weights: Tensor


def _own_level(sizes: Tensor, levels: Sequence[Tensor]) -> Tensor:
    """Returns each object's feature level, as (B, M, 1).

    That is the coarsest level on which it is `_LEAST_CELLS` across, or else the finest.
    """
    cells = (sizes / cell_size(levels[0])).prod(-1).sqrt()
    return (cells / _LEAST_CELLS).clamp(1, 2 ** (len(levels) - 1)).log2().floor()


def object_heat(targets: Targets, levels: Sequence[Tensor]) -> Tensor:
    """Returns a (B, M, N) Gaussian around each object's centre, whose highest position is 1.

    It lies on the one level that suits the object's size, or a large object would fill the
    queries with fine positions. Its deviation is a sixth of the object's side, and at least half a
    cell, so that an object between two positions is not lost.
    """
    x, y, growth, _ = make_anchors(levels, 1.0).T.contiguous()
    centres, sizes = targets.boxes[:, :, None].split(2, -1)
    own = _own_level(sizes, levels).exp2()
    sigma = (sizes * _SPREAD).maximum(cell_size(levels[0]) * own[..., None] / 2)
    distance = ((x - centres[..., 0]) / sigma[..., 0]).square()
    distance = distance + ((y - centres[..., 1]) / sigma[..., 1]).square()
    distance = distance.masked_fill(growth != own, torch.inf)
    # The floor keeps the exponential out of the slow subnormal range.
    heat = (0.5 * (distance.amin(2, keepdim=True) - distance)).clamp(min=-20).exp()
    real = torch.arange(heat.shape[1], device=heat.device) < targets.counts[:, None]
    return heat * real[..., None]


def dense_targets(targets: Targets, levels: Sequence[Tensor], num_classes: int) -> DenseTargets:
    """Returns the scores and box that each position of the (B, H, W, C) levels should predict."""
    heat = object_heat(targets, levels)
    scores = heat.new_zeros(len(heat), num_classes + 1, heat.shape[2])  # the last is for padding
    scores.scatter_reduce_(1, targets.labels[..., None].expand_as(heat), heat, "amax")
    nearest, owner = heat.max(1)
    weights = nearest / heat.sum(2).clamp(min=1).gather(1, owner)
    boxes = targets.boxes.take_along_dim(owner[..., None], 1)
    return DenseTargets(scores[:, :-1].transpose(1, 2), boxes, weights)
