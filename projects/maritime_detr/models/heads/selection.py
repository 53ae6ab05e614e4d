"""Query selection: the most confident encoder positions become the decoder's queries."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers.parts import Affine
from .geometry import FrameGeometry
from .predictors import Predictor

_SAME_OBJECT = 0.35  # of the smaller box's sides; equal boxes so far apart have an IoU of a half
_DEMOTION = 100.0


class Proposals(NamedTuple):
    """The chosen `content` (B, Q, C), `logits` and `boxes`, and those of all positions."""

    content: Tensor
    logits: Tensor
    boxes: Tensor
    dense_logits: Tensor
    dense_boxes: Tensor | None


@torch.no_grad()
def repeats(scores: Tensor, boxes: Tensor, size_hw: Sequence[int]) -> Tensor:
    """(B, N): whether one of the eight positions around has a higher score for the same object."""
    height, width = size_hw
    planes = torch.cat([scores[:, None], boxes.transpose(1, 2)], 1).unflatten(2, (height, width))
    padded = F.pad(planes, (1, 1, 1, 1))  # a box of no size is the same object as none
    shifts = [(y, x) for y in range(3) for x in range(3) if (y, x) != (1, 1)]
    around = torch.stack([padded[..., y : y + height, x : x + width] for y, x in shifts])
    reach = _SAME_OBJECT * around[:, :, 3:].minimum(planes[:, 3:])
    slack = (reach - (around[:, :, 1:3] - planes[:, 1:3]).abs()).amin(2)
    return slack.minimum(around[:, :, 0] - planes[:, 0]).amax(0).flatten(1) > 0


def _take(levels: Sequence[Tensor], chosen: Tensor) -> Tensor:
    """The (B, Q) chosen rows of the (B, N, C) levels' concatenation, without making that."""
    taken, index = None, chosen[..., None]
    for level in levels:
        own = index.clamp(0, level.shape[1] - 1).expand(-1, -1, level.shape[2])
        rows = level.gather(1, own)
        taken, index = (
            rows if taken is None else rows.where(index >= 0, taken),
            index - level.shape[1],
        )
    assert taken is not None
    return taken


class QuerySelection(nn.Module):
    """Scores every position, and takes the best `num_queries`.

    Args:
        dense: Whether `dense_logits` will be supervised. If not, only the chosen positions get a
            gradient, so the rest are scored without keeping anything for the backward pass.
        dense_boxes: Predicts a box at every position, and not only at the chosen ones.
        distinct: Passes over positions that repeat a better neighbour's box.
        cells_per_query: Takes fewer queries from a small input: one for so many positions.
    """

    def __init__(
        self,
        embed_dims: int,
        num_classes: int,
        num_queries: int,
        anchor_size: float,
        geometry: FrameGeometry,
        dense: bool = False,
        dense_boxes: bool = False,
        distinct: bool = False,
        cells_per_query: int = 1,
    ) -> None:
        super().__init__()
        self.num_queries, self.cells_per_query = num_queries, cells_per_query
        self.anchor_size, self.geometry = anchor_size, geometry
        self.dense, self.dense_boxes, self.distinct = dense, dense_boxes, distinct
        linear = nn.Linear(embed_dims, embed_dims)
        nn.init.xavier_uniform_(linear.weight)
        self.embed = nn.Sequential(linear, nn.LayerNorm(embed_dims))
        self.level_embeds = nn.ModuleList()
        self.predictor = Predictor(embed_dims, num_classes)

    def absorb(self, projections: Sequence[Affine]) -> None:
        """From now on, takes each level as it is before its projection."""
        self.level_embeds = nn.ModuleList(copy.deepcopy(self.embed) for _ in projections)
        for projection, embed in zip(projections, self.level_embeds, strict=True):
            projection.precede(embed[0])

    def forward(self, levels: Sequence[Tensor]) -> Proposals:
        """Each level is (B, H, W, C)."""
        levels = self.geometry.proposing(levels)
        memory = [level.flatten(1, 2) for level in levels]
        embeds = self.level_embeds or [self.embed] * len(levels)
        anchors, valid = self.geometry.anchors(levels, self.anchor_size)
        # A position that is not to be used counts as all zeros.
        blank = self.embed[1](self.embed[0].bias)

        recompute = torch.is_grad_enabled() and not self.dense and not self.level_embeds
        dense_boxes = None
        with torch.set_grad_enabled(torch.is_grad_enabled() and not recompute):
            features = [embed(tokens) for embed, tokens in zip(embeds, memory, strict=False)]
            dense_logits = torch.cat([self.predictor.logits(x) for x in features], 1)
            if valid is not None:
                dense_logits = dense_logits.where(valid, self.predictor.logits(blank))
            if self.dense_boxes:
                deltas = torch.cat([self.predictor.deltas(x, exact=False) for x in features], 1)
                dense_boxes = self.geometry.propose(anchors, deltas)
        ranking = dense_logits.detach().amax(-1)
        if self.distinct and dense_boxes is not None:
            ranking = ranking - _DEMOTION * repeats(ranking, dense_boxes, levels[0].shape[1:3])
        most = torch.sym_max(1, anchors.shape[0] // self.cells_per_query)
        chosen = ranking.topk(torch.sym_min(self.num_queries, most)).indices
        content = self.embed(_take(memory, chosen)) if recompute else _take(features, chosen)
        if valid is not None:
            content = content.where(valid[chosen], blank)
        if dense_boxes is None:
            boxes = self.geometry.propose(anchors[chosen], self.predictor.deltas(content))
        else:
            boxes = _take([dense_boxes], chosen)
        return Proposals(content, self.predictor.logits(content), boxes, dense_logits, dense_boxes)
