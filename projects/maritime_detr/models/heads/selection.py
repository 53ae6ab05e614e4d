"""Query selection: the most confident encoder positions become the decoder's queries."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layers.parts import Affine, Pointwise
from ..precision import declare
from .geometry import FrameGeometry
from .predictors import Predictor

_SAME_OBJECT = 0.35  # of the smaller box's sides; equal boxes so far apart have an IoU of a half
_DEMOTION = 100.0

_Scored = tuple[Tensor, list[Tensor]]  # the logits, and the features if they can be used again


class Proposals(NamedTuple):
    """The chosen `content` (B, Q, C), `logits` and `boxes`, and those of all positions."""

    content: Tensor
    logits: Tensor
    boxes: Tensor
    dense_logits: Tensor
    dense_boxes: Tensor | None


@torch.no_grad()
def repeats(scores: Tensor, boxes: Tensor, size_hw: Sequence[int]) -> Tensor:
    """Returns a (B, N) mask of the positions that duplicate a neighbour's detection.

    A position does if one of the eight around it has a higher score and nearly the same centre.
    """
    height, width = size_hw
    planes = torch.cat([scores[:, None], boxes.transpose(1, 2)], 1).unflatten(2, (height, width))
    padded = F.pad(planes, (1, 1, 1, 1))  # a box of no size is the same object as none
    shifts = [(y, x) for y in range(3) for x in range(3) if (y, x) != (1, 1)]
    around = torch.stack([padded[..., y : y + height, x : x + width] for y, x in shifts])
    reach = _SAME_OBJECT * around[:, :, 3:].minimum(planes[:, 3:])
    slack = (reach - (around[:, :, 1:3] - planes[:, 1:3]).abs()).amin(2)
    return slack.minimum(around[:, :, 0] - planes[:, 0]).amax(0).flatten(1) > 0


def _take(levels: Sequence[Tensor], chosen: Tensor, then: Sequence[Callable] = ()) -> Tensor:
    """Gathers the (B, Q) chosen rows from (B, ..., C) levels, without concatenating them.

    Args:
        then: For each level, what to apply to its rows.
    """
    taken: list[Tensor] = []
    images = torch.arange(chosen.shape[0], device=chosen.device)[:, None]
    for number, level in enumerate(levels):
        count = math.prod(level.shape[1:-1])
        index = chosen.clamp(0, count - 1) + images * count
        rows = level.flatten(0, -2).index_select(0, index.flatten()).view(*chosen.shape, -1)
        rows = then[number](rows) if then else rows
        taken.append(rows.where(chosen[..., None] >= 0, taken[-1]) if taken else rows)
        chosen = chosen - count
    return taken[-1]


class _Scorer(nn.Module):
    """Computes each position's best class logit (B, H * W, 1) without its normalised features.

    It folds an affine map, a layer norm and a class layer together. That works because the norm
    subtracts a mean, which is linear, and then divides by one number for each position.
    """

    precisions = declare("half", "features", "logits")

    def __init__(self, embed: Affine, norm: nn.LayerNorm, classes: nn.Linear) -> None:
        super().__init__()
        centred = Affine(*(each - each.mean(0) for each in embed))
        scaled = Affine(classes.weight * norm.weight, torch.zeros_like(classes.bias))
        self.features, self.logits = Pointwise(centred), Pointwise(centred.then(scaled))
        mean = norm.weight.new_full((1, len(norm.weight)), 1 / len(norm.weight))
        self.variance = Pointwise(Affine(mean, mean.new_zeros(1)))
        self.bias, self.eps = nn.Parameter(classes(norm.bias)[:, None, None]), norm.eps

    def forward(self, x: Tensor) -> Tensor:
        features = self.features(x).to(self.bias.dtype)
        with torch.autocast(x.device.type, enabled=False):  # the squares would overflow in fp16
            scale = (self.variance(features.mul_(features)) + self.eps).rsqrt()
        return (self.logits(x) * scale + self.bias).amax(1).flatten(1)[..., None]


class QuerySelection(nn.Module):
    """RT-DETR's selection: scores every position, and gives the best `num_queries` a box.

    Args:
        cells_per_query: Limits a small input to one query for this many positions.
    """

    def __init__(
        self,
        embed_dims: int,
        num_classes: int,
        num_queries: int,
        anchor_size: float,
        geometry: FrameGeometry,
        cells_per_query: int = 1,
    ) -> None:
        super().__init__()
        self.num_queries, self.cells_per_query = num_queries, cells_per_query
        self.anchor_size, self.geometry = anchor_size, geometry
        linear = nn.Linear(embed_dims, embed_dims)
        nn.init.xavier_uniform_(linear.weight)
        self.embed = nn.Sequential(linear, nn.LayerNorm(embed_dims))
        self.level_embeds, self.scorers = nn.ModuleList(), nn.ModuleList()
        self.predictor = Predictor(embed_dims, num_classes)

    def absorb(self, projections: Sequence[Affine]) -> None:
        """Folds the input projections in, so that the levels can be given unprojected."""
        for affine, norm in self._absorb_into_embeds(projections):
            self.scorers.append(_Scorer(affine, norm, self.predictor.class_head))

    def forward(self, levels: Sequence[Tensor], maps: Sequence[Tensor] = ()) -> Proposals:
        """Returns the proposals from levels of (B, H, W, C).

        After `absorb`, `maps` must hold the same levels as (B, C, H, W).
        """
        levels = self.geometry.proposing(levels)
        anchors, valid = self.geometry.anchors(levels, self.anchor_size)
        dense_logits, features = self._score(levels, maps, valid)
        chosen = self._best(dense_logits.detach().amax(-1))
        content = (
            _take(features, chosen) if features else _take(levels, chosen, self._embeds(levels))
        )
        content = self._blanked(content, chosen, valid)
        boxes = self.geometry.propose(anchors[chosen], self.predictor.deltas(content))
        return Proposals(content, self.predictor.logits(content), boxes, dense_logits, None)

    def _score(
        self, levels: Sequence[Tensor], maps: Sequence[Tensor], valid: Tensor | None
    ) -> _Scored:
        """Scores every position, and keeps nothing for the backward pass."""
        with torch.no_grad():
            logits, features = self._logits(levels, maps, valid)
        if not torch.is_grad_enabled():
            return logits, features
        # Older torch would reuse the weights that it cast above, which have no gradient.
        torch.clear_autocast_cache()
        return logits, []

    def _logits(
        self, levels: Sequence[Tensor], maps: Sequence[Tensor], valid: Tensor | None
    ) -> _Scored:
        """Scores all positions, as (B, N, classes) or after `absorb` as the best (B, N, 1)."""
        if not self.scorers:
            features = self._features(levels)
            return self._class_logits(features, valid), features
        best = torch.cat([self.scorers[index](maps[index]) for index in range(len(levels))], 1)
        if valid is None:
            return best, []
        return best.where(valid, self.predictor.logits(self._blank()).max()), []

    def _absorb_into_embeds(
        self, projections: Sequence[Affine]
    ) -> list[tuple[Affine, nn.LayerNorm]]:
        linear, norm = self.embed
        assert isinstance(linear, nn.Linear) and isinstance(norm, nn.LayerNorm)
        affines = [projection.then(Affine.of(linear)) for projection in projections]
        self.level_embeds.extend(nn.Sequential(a.as_linear(), copy.deepcopy(norm)) for a in affines)
        return [(affine, norm) for affine in affines]

    def _embeds(self, levels: Sequence[Tensor]) -> list[nn.Module]:
        return [*self.level_embeds] or [self.embed] * len(levels)

    def _features(self, levels: Sequence[Tensor]) -> list[Tensor]:
        """Returns each level's embedded positions, as (B, H * W, C)."""
        pairs = zip(self._embeds(levels), levels, strict=False)
        return [embed(level.flatten(1, 2)) for embed, level in pairs]

    def _blank(self) -> Tensor:
        """Returns the embedding of an all-zero input, which masked positions get."""
        return self.embed[1](self.embed.get_parameter("0.bias")[None])

    def _blanked(self, content: Tensor, chosen: Tensor, valid: Tensor | None) -> Tensor:
        return content if valid is None else content.where(valid[chosen], self._blank())

    def _class_logits(self, features: Sequence[Tensor], valid: Tensor | None) -> Tensor:
        logits = torch.cat([self.predictor.logits(each) for each in features], 1)
        if valid is None:
            return logits
        return logits.where(valid, self.predictor.logits(self._blank()))

    def _best(self, ranking: Tensor) -> Tensor:
        """Returns the (B, Q) indices of the highest-ranked of the (B, N) positions."""
        # A trace, by which MMEngine counts operations, makes sizes into tensors.
        count = int(ranking.shape[1]) if torch.jit.is_tracing() else ranking.shape[1]
        most = torch.sym_max(1, count // self.cells_per_query)
        return ranking.topk(torch.sym_min(self.num_queries, most)).indices


class DenseSelection(QuerySelection):
    """A selection whose scores are supervised at every position."""

    def _score(
        self, levels: Sequence[Tensor], maps: Sequence[Tensor], valid: Tensor | None
    ) -> _Scored:
        return self._logits(levels, maps, valid)


class DenseBoxSelection(QuerySelection):
    """A selection that, in training alone, predicts scores and a box at every position."""

    def forward(self, levels: Sequence[Tensor], maps: Sequence[Tensor] = ()) -> Proposals:
        return self._densely(levels) if self.training else super().forward(levels, maps)

    def _densely(self, levels: Sequence[Tensor]) -> Proposals:
        levels = self.geometry.proposing(levels)
        anchors, valid = self.geometry.anchors(levels, self.anchor_size)
        features = self._features(levels)
        dense_logits = self._class_logits(features, valid)
        deltas = torch.cat([self.predictor.deltas(each, exact=False) for each in features], 1)
        dense_boxes = self.geometry.propose(anchors, deltas)
        chosen = self._best(self._ranking(dense_logits.detach().amax(-1), dense_boxes, levels))
        content = self._blanked(_take(features, chosen), chosen, valid)
        boxes = _take([dense_boxes], chosen)
        return Proposals(content, self.predictor.logits(content), boxes, dense_logits, dense_boxes)

    def _ranking(self, scores: Tensor, boxes: Tensor, levels: Sequence[Tensor]) -> Tensor:
        return scores


class DistinctSelection(DenseBoxSelection):
    """A selection that passes over the positions that repeat a better neighbour's box."""

    def absorb(self, projections: Sequence[Affine]) -> None:
        """Folds the projections into the embeddings.

        It builds no `_Scorer`, since every position's features are needed for its box anyway.
        """
        self._absorb_into_embeds(projections)

    def forward(self, levels: Sequence[Tensor], maps: Sequence[Tensor] = ()) -> Proposals:
        return self._densely(levels)

    def _ranking(self, scores: Tensor, boxes: Tensor, levels: Sequence[Tensor]) -> Tensor:
        return scores - _DEMOTION * repeats(scores, boxes, levels[0].shape[1:3])
