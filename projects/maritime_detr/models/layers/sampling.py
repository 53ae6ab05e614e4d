"""Deformable attention's values for inference, read straight from the neck's maps."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .parts import Affine

_SMALL_LEVELS = 2  # the coarsest, which have fewer positions than are read


def _weighted_rows(table: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    """Returns (N, C): for each row of the (N, K) indices, the weighted sum of those table rows."""
    if torch.compiler.is_compiling():  # ONNX has no such operator, and would get a loop
        return (weight[:, None] @ F.embedding(index, table))[:, 0]
    return F.embedding_bag(index, table, mode="sum", per_sample_weights=weight.to(table.dtype))


def _corners(pixels: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the two positions around each point on one axis, and their weights: (L, 2, ...)."""
    low = pixels.floor()
    corners = torch.cat([low, low + 1], 1)
    inside = (corners >= 0) & (corners < size)
    return corners.where(inside, 0).int(), (1 - (corners - pixels).abs()).where(inside, 0)


class SampledValues(nn.Module):
    """Samples a large level first, and projects only what was read. Projecting is linear.

    Args:
        projections: For each level, the map from its channels to the values.
    """

    def __init__(self, projections: Sequence[Affine], heads: int) -> None:
        super().__init__()
        large = projections[: max(1, len(projections) - _SMALL_LEVELS)]
        self.matrices = nn.ParameterList(
            matrix.unflatten(0, (heads, -1)).transpose(1, 2).contiguous() for matrix, _ in large
        )
        self.offsets = nn.Parameter(torch.stack([offset.view(heads, -1) for _, offset in large], 1))
        self.small = nn.ModuleList(each.as_linear() for each in projections[len(large) :])

    def forward(self, memory: Sequence[Tensor], places: Tensor, weights: Tensor) -> Tensor:
        """Returns each query's (B, Q, C) values, from levels of (B, H, W, C).

        Args:
            places: (heads, levels, points, 2, B, Q), as fractions of the width and height.
            weights: (B, Q, heads, levels * points).
        """
        heads, levels, points, _, batch, count = places.shape
        heights, widths = (
            torch.stack([places.new_full((1,) * 5, level.shape[axis]) for level in memory])
            for axis in (1, 2)
        )
        # From here on (levels, corners, points, heads, B, Q).
        x, y = places[:, :, None].permute(4, 1, 2, 3, 0, 5, 6).contiguous()
        weights = weights.flatten(0, 1).flatten(1).T.contiguous()
        weights = weights.view(heads, levels, 1, points, batch, -1).movedim(0, 3)
        columns, across = _corners(x * widths - 0.5, widths)
        rows, down = _corners(y * heights - 0.5, heights)
        images = torch.arange(batch, dtype=torch.int32, device=x.device)[:, None]
        starts = (rows + images * heights.int()) * widths.int()
        index = starts.reshape(levels, 2, 1, -1) + columns.reshape(levels, 1, 2, -1)
        weights = (down * weights).reshape(levels, 2, 1, -1) * across.reshape(levels, 1, 2, -1)
        index, weights = (
            each.view(levels, 4 * points, -1).transpose(1, 2).contiguous()
            for each in (index, weights)
        )
        large = len(self.matrices)
        own_heads = torch.arange(heads, dtype=torch.int32, device=x.device)[:, None]
        own_heads = own_heads.expand(heads, batch * count).reshape(-1, 1)
        # Outside a map the value is zero, not the offset, so that counts by the weight inside.
        values = weights[:large].sum(2).T.reshape(heads, -1, large) @ self.offsets
        for number, level in enumerate(memory):
            table, rows = level.flatten(0, 2), index[number]
            if number >= large:  # each head reads its own slice of a position's values
                table = self.small[number - large](table).to(weights.dtype)
                table, rows = table.view(-1, values.shape[2]), rows * heads + own_heads
            read = _weighted_rows(table, rows, weights[number]).view(heads, -1, table.shape[1])
            values = values + (read @ self.matrices[number] if number < large else read)
        return values.transpose(0, 1).reshape(batch, count, -1)
