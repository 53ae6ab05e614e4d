"""Multi-head self-attention and multi-scale deformable attention, on (B, N, C) tokens."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..precision import declare
from .parts import Affine
from .sampling import SampledValues


def check_heads(embed_dims: int, num_heads: int) -> None:
    """Refuses a width that the heads cannot share."""
    if embed_dims % num_heads:
        raise ValueError(f"embed_dims={embed_dims} is not a multiple of num_heads={num_heads}")


class SelfAttention(nn.Module):
    """Fused attention, with a position embedding on the queries and keys only."""

    precisions = declare("half", "q_proj", "k_proj", "v_proj", "out_proj")

    def __init__(self, embed_dims: int, num_heads: int) -> None:
        super().__init__()
        check_heads(embed_dims, num_heads)
        self.num_heads = num_heads
        self.q_proj = nn.Linear(embed_dims, embed_dims)
        self.k_proj = nn.Linear(embed_dims, embed_dims)
        self.v_proj = nn.Linear(embed_dims, embed_dims)
        self.out_proj = nn.Linear(embed_dims, embed_dims)
        for linear in self.q_proj, self.k_proj, self.v_proj:
            # The spread that nn.MultiheadAttention gives its joint (3C, C) matrix.
            nn.init.xavier_uniform_(linear.weight, gain=math.sqrt(0.5))
        for linear in self.q_proj, self.k_proj, self.v_proj, self.out_proj:
            nn.init.zeros_(linear.bias)

    def forward(self, x: Tensor, position: Tensor, visible: Tensor | None = None) -> Tensor:
        """Mixes the tokens. `visible` is an attention mask: booleans, or logits to add."""
        placed = x + position
        q, k, v = (
            tokens.unflatten(2, (self.num_heads, -1)).transpose(1, 2)
            for tokens in (self.q_proj(placed), self.k_proj(placed), self.v_proj(x))
        )
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=visible)
        return self.out_proj(mixed.transpose(1, 2).flatten(2))


class DeformableAttention(nn.Module):
    """Each query reads a few points around its box on every level (Deformable DETR)."""

    def __init__(self, embed_dims: int, num_heads: int, num_levels: int, num_points: int) -> None:
        super().__init__()
        check_heads(embed_dims, num_heads)
        self.layout = (num_heads, num_levels, num_points)
        self.sampling_offsets = nn.Linear(embed_dims, math.prod(self.layout) * 2)
        self.attention_weights = nn.Linear(embed_dims, math.prod(self.layout))
        self.value_proj = nn.Linear(embed_dims, embed_dims)
        self.output_proj = nn.Linear(embed_dims, embed_dims)
        self.sampled_values: SampledValues | None = None

        for linear in self.value_proj, self.output_proj:
            nn.init.xavier_uniform_(linear.weight)
            nn.init.zeros_(linear.bias)
        nn.init.zeros_(self.attention_weights.weight)
        nn.init.zeros_(self.attention_weights.bias)
        nn.init.zeros_(self.sampling_offsets.weight)
        # Each head starts on its own ray from the centre, its last point on the box's edge.
        angles = torch.arange(num_heads) * (2 * math.pi / num_heads)
        rays = torch.stack([angles.cos(), angles.sin()], -1)
        rays = rays / rays.abs().amax(-1, keepdim=True)
        offsets = rays[:, None, None] * torch.arange(1, num_points + 1)[:, None]
        self.sampling_offsets.bias.data.copy_(offsets.expand(*self.layout, 2).flatten())

    def absorb(self, projections: Sequence[Affine]) -> None:
        """Merges each level's projection into the values' own, for inference only."""
        values = [projection.then(Affine.of(self.value_proj)) for projection in projections]
        self.sampled_values = SampledValues(values, self.layout[0])

    def forward(self, queries: Tensor, boxes: Tensor, memory: Sequence[Tensor]) -> Tensor:
        """Reads around the (B, Q, 4) fp32 `boxes`, in `memory`'s levels of (B, H, W, C)."""
        batch, count, _ = queries.shape
        heads, levels, points = self.layout
        # Loops are fastest with the queries on the last axes.
        if self.sampled_values:  # ONNX Runtime would move a transpose past the next operations
            matrix, bias = Affine.of(self.sampling_offsets)
            offsets = torch.addmm(bias[:, None], matrix, queries.flatten(0, 1).T)
        else:
            offsets = self.sampling_offsets(queries).flatten(0, 1).T.contiguous()
        offsets = offsets.view(*self.layout, 2, batch, count).to(boxes.dtype)
        centres, sizes = boxes.permute(2, 0, 1).contiguous().split(2)
        places = torch.addcmul(centres, offsets, sizes / (2 * points))
        weights = self.attention_weights(queries).view(batch, count, heads, -1)
        weights = weights.softmax(-1, dtype=boxes.dtype)
        if self.sampled_values:
            return self.output_proj(self.sampled_values(memory, places, weights))

        grids = (2 * places - 1).permute(4, 0, 5, 1, 2, 3).flatten(0, 1).contiguous()
        weights = weights.transpose(1, 2).reshape(batch * heads, 1, count, levels, points)
        read = []
        for level, grid, weight in zip(memory, grids.unbind(2), weights.unbind(3), strict=True):
            # One copy widens the values and splits the heads, with a point's channels adjacent.
            value = self.value_proj(level).unflatten(3, (heads, -1)).movedim(3, 1)
            value = value.to(grid.dtype, memory_format=torch.contiguous_format)
            value = value.flatten(0, 1).permute(0, 3, 1, 2)
            read.append((F.grid_sample(value, grid, align_corners=False) * weight).sum(-1))
        return self.output_proj(sum(read[1:], read[0]).view(batch, -1, count).transpose(1, 2))
