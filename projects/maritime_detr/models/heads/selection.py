"""Query selection: the most confident encoder positions become the decoder's queries."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .predictors import Predictor

_BORDER = 0.01
_INVALID_LOGIT = 1e4  # saturates the sigmoid, and unlike infinity survives any arithmetic


def make_anchors(levels: Sequence[Tensor], size: float) -> Tensor:
    """(N, 4): a box at each position of the (B, H, W, C) levels. Its sides double with each."""
    anchors, device = [], levels[0].device
    for level, (_, height, width, _) in enumerate(x.shape for x in levels):
        y = (torch.arange(height, device=device) + 0.5) / height
        x = (torch.arange(width, device=device) + 0.5) / width
        centres = torch.cartesian_prod(y, x).flip(1)
        anchors.append(torch.cat([centres, torch.full_like(centres, size * 2**level)], 1))
    return torch.cat(anchors)


class Proposals(NamedTuple):
    """The chosen `content` (B, Q, C), `logits` and `boxes`, and `dense_logits` of all positions."""

    content: Tensor
    logits: Tensor
    boxes: Tensor
    dense_logits: Tensor


class QuerySelection(nn.Module):
    """Scores every position, and predicts boxes only for the best `num_queries`.

    Args:
        dense: Whether `dense_logits` will be supervised. If not, only the chosen positions get a
            gradient, so the rest are scored without keeping anything for the backward pass.
    """

    def __init__(
        self, embed_dims: int, num_classes: int, num_queries: int, anchor_size: float, dense: bool
    ) -> None:
        super().__init__()
        self.num_queries = num_queries
        self.anchor_size = anchor_size
        self.dense = dense
        linear = nn.Linear(embed_dims, embed_dims)
        nn.init.xavier_uniform_(linear.weight)
        self.embed = nn.Sequential(linear, nn.LayerNorm(embed_dims))
        self.predictor = Predictor(embed_dims, num_classes)

    def forward(self, levels: Sequence[Tensor]) -> Proposals:
        """Each level is (B, H, W, C)."""
        memory = torch.cat([level.flatten(1, 2) for level in levels], 1)
        anchors = make_anchors(levels, self.anchor_size)
        valid = ((anchors > _BORDER) & (anchors < 1 - _BORDER)).all(-1, keepdim=True)
        anchor_logits = torch.where(valid, anchors.logit(), _INVALID_LOGIT)

        recompute = torch.is_grad_enabled() and not self.dense
        with torch.set_grad_enabled(torch.is_grad_enabled() and self.dense):
            features = self.embed(memory * valid)
            dense_logits = self.predictor.logits(features)
        chosen = dense_logits.amax(-1).topk(min(self.num_queries, len(anchors))).indices
        index = chosen[..., None]
        if recompute:
            content = self.embed(memory.take_along_dim(index, 1) * valid[chosen])
        else:
            content = features.take_along_dim(index, 1)
        boxes = (self.predictor.deltas(content) + anchor_logits[chosen]).sigmoid()
        return Proposals(content, self.predictor.logits(content), boxes, dense_logits)
