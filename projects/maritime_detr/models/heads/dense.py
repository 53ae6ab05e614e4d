"""Targets for supervising the class score of every encoder position."""

from collections.abc import Sequence

from torch import Tensor

from .selection import make_anchors
from .targets import Targets


def gaussian_targets(targets: Targets, levels: Sequence[Tensor], num_classes: int) -> Tensor:
    """(B, N, classes): a Gaussian around each object's centre, on every level.

    Its deviation is a quarter of the object's side, and at least half a cell of the finest level,
    so that an object between two positions is not lost.
    """
    boxes = targets.boxes
    positions = make_anchors(levels, 0.0)[:, None, :2]
    sigma = (boxes[:, None, :, 2:] / 4).maximum(positions[0])  # the first centre is half a cell
    heat = (-0.5 * ((positions - boxes[:, None, :, :2]) / sigma).square().sum(-1)).exp()
    dense = heat.new_zeros(*heat.shape[:2], num_classes + 1)  # the last collects the padding
    dense.scatter_reduce_(2, targets.labels[:, None].expand_as(heat), heat, "amax")
    return dense[..., :-1]
