"""What the head measures boxes against: the whole input, or the object and the feature grid.

Either way a box is stored as its centre and size in fractions of the input.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_BORDER = 0.01
_INVALID_LOGIT = 1e4  # saturates the sigmoid, and unlike infinity survives any arithmetic
_EPS = 1e-5
_MOST_GROWTH = 5.0  # as a logarithm


def make_anchors(levels: Sequence[Tensor], size: float) -> Tensor:
    """Returns an (N, 4) anchor box at each position of the (B, H, W, C) levels.

    Their side is `size` on the first level, and doubles with each level.
    """
    anchors, device = [], levels[0].device
    for level, (_, height, width, _) in enumerate(x.shape for x in levels):
        y = (torch.arange(height, device=device) + 0.5) / height
        x = (torch.arange(width, device=device) + 0.5) / width
        centres = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).flatten(0, 1)
        anchors.append(torch.cat([centres, torch.full_like(centres, size * 2**level)], 1))
    return torch.cat(anchors)


def cell_size(level: Tensor) -> Tensor:
    """Returns the width and height of one cell of a (B, H, W, C) level, as fractions."""
    _, height, width, _ = level.shape
    return torch.where(torch.arange(2, device=level.device) == 0, 1 / width, 1 / height)


def l1_terms(boxes: Tensor, wanted: Tensor, relative: bool) -> tuple[Tensor, Tensor]:
    """Returns the two sides of the L1 distance between predicted and labelled boxes.

    It is in fractions of the input or, if `relative`, of the labelled box.
    """
    if not relative:
        return boxes, wanted
    unit = wanted[..., 2:].clamp(min=_EPS)
    shift = (boxes[..., :2] - wanted[..., :2]) / unit
    error = torch.cat([shift, (boxes[..., 2:].clamp(min=_EPS) / unit).log()], -1)
    return error, torch.zeros_like(error)


class FrameGeometry:
    """RT-DETR's geometry, which measures boxes against the whole input.

    A model that uses it works only at the input size that it was trained at.
    """

    position_dims = 4

    def proposing(self, levels: Sequence[Tensor]) -> Sequence[Tensor]:
        """Returns the levels whose positions can become queries."""
        return levels

    def anchors(self, levels: Sequence[Tensor], size: float) -> tuple[Tensor, Tensor | None]:
        """Returns each position's anchor (N, 4), and a mask (N, 1) of the usable ones or None."""
        anchors = make_anchors(levels, size)
        valid = ((anchors > _BORDER) & (anchors < 1 - _BORDER)).all(-1, keepdim=True)
        return torch.where(valid, anchors.logit(), _INVALID_LOGIT), valid

    def propose(self, anchors: Tensor, deltas: Tensor) -> Tensor:
        """Returns the queries' first boxes: the result of `anchors`, moved by `deltas`."""
        return (deltas + anchors).sigmoid()

    def refine(self, boxes: Tensor, deltas: Tensor) -> Tensor:
        """Returns the boxes moved by a decoder layer's `deltas`."""
        return self.propose(boxes.logit(_EPS), deltas)

    def position(self, boxes: Tensor, finest: Tensor) -> Tensor:
        """Returns the input of each query's positional embedding."""
        return boxes

    def attention_mask(self, boxes: Tensor, visible: Tensor | None, heads: int) -> Tensor | None:
        """Returns the mask or bias for the queries' self-attention, or None."""
        return visible


class LocalGeometry(FrameGeometry):
    """A geometry in which nothing depends on the input's size or on an object's place in it.

    Anchors are sized in cells of the finest level, and a box moves in units of its own size. A
    query's positional embedding holds its size but not its place. Self-attention is biased towards
    nearby queries.
    """

    position_dims = 2

    def proposing(self, levels: Sequence[Tensor]) -> Sequence[Tensor]:
        return levels[:1]

    def anchors(self, levels: Sequence[Tensor], size: float) -> tuple[Tensor, Tensor | None]:
        centres = make_anchors(levels, 0.0)[:, :2]
        return torch.cat([centres, (size * cell_size(levels[0])).expand_as(centres)], 1), None

    def propose(self, anchors: Tensor, deltas: Tensor) -> Tensor:
        (centres, sizes), (shift, growth) = anchors.split(2, -1), deltas.split(2, -1)
        growth = growth.clamp(-_MOST_GROWTH, _MOST_GROWTH).exp()
        return torch.cat([torch.addcmul(centres, shift, sizes, value=0.5), sizes * growth], -1)

    def refine(self, boxes: Tensor, deltas: Tensor) -> Tensor:
        return self.propose(boxes, deltas / 2)

    def position(self, boxes: Tensor, finest: Tensor) -> Tensor:
        return (boxes[..., 2:] / cell_size(finest)).clamp(min=0.1).log()

    def attention_mask(self, boxes: Tensor, visible: Tensor | None, heads: int) -> Tensor:
        x, y, width, height = boxes[:, None].unbind(-1)
        across = (x[..., None] - x[..., None, :]) / width[..., None].clamp(min=_EPS)
        down = (y[..., None] - y[..., None, :]) / height[..., None].clamp(min=_EPS)
        # The first head reaches about one box far, and the last eight.
        falloff = -torch.logspace(0, -6, heads, base=2, device=boxes.device)
        bias = (across.square() + down.square()) * falloff[:, None, None]
        bias = bias.clamp(min=-30)  # keeps the softmax out of the slow subnormal range
        return bias if visible is None else bias.masked_fill(~visible, -torch.inf)


GEOMETRIES = {"frame": FrameGeometry(), "local": LocalGeometry()}
