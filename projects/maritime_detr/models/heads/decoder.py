"""RT-DETR's decoder, which refines each query's box layer by layer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..layers.attention import DeformableAttention, SelfAttention
from ..precision import declare
from .geometry import GEOMETRIES, FrameGeometry
from .predictors import MLP, Predictor
from .targets import Predictions


class DecoderLayer(nn.Module):
    """Self-attention, deformable cross-attention and a feed-forward network, each post-norm."""

    precisions = declare("half", "fc1", "fc2")

    def __init__(
        self,
        embed_dims: int,
        num_heads: int,
        num_levels: int,
        num_points: int,
        feedforward_channels: int,
    ) -> None:
        super().__init__()
        self.self_attn = SelfAttention(embed_dims, num_heads)
        self.cross_attn = DeformableAttention(embed_dims, num_heads, num_levels, num_points)
        self.fc1 = nn.Linear(embed_dims, feedforward_channels)
        self.fc2 = nn.Linear(feedforward_channels, embed_dims)
        self.norm1 = nn.LayerNorm(embed_dims)
        self.norm2 = nn.LayerNorm(embed_dims)
        self.norm3 = nn.LayerNorm(embed_dims)

    def forward(
        self,
        x: Tensor,
        position: Tensor,
        boxes: Tensor,
        memory: Sequence[Tensor],
        visible: Tensor | None,
    ) -> Tensor:
        x = self.norm1(x + self.self_attn(x, position, visible))
        x = self.norm2(x + self.cross_attn(x + position, boxes, memory))
        return self.norm3(x + self.fc2(self.fc1(x).relu()))


class Decoder(nn.Module):
    """A stack of layers, each with its own predictor."""

    def __init__(
        self,
        embed_dims: int,
        num_classes: int,
        num_levels: int,
        num_layers: int = 3,
        num_heads: int = 8,
        num_points: int = 4,
        feedforward_channels: int = 1024,
        geometry: FrameGeometry = GEOMETRIES["frame"],
    ) -> None:
        super().__init__()
        self.geometry, self.num_heads = geometry, num_heads
        self.position = MLP(geometry.position_dims, 2 * embed_dims, embed_dims)
        for parameter in self.position.parameters():
            if parameter.dim() > 1:
                nn.init.xavier_uniform_(parameter)
        self.layers = nn.ModuleList(
            DecoderLayer(embed_dims, num_heads, num_levels, num_points, feedforward_channels)
            for _ in range(num_layers)
        )
        self.predictors = nn.ModuleList(
            Predictor(embed_dims, num_classes) for _ in range(num_layers)
        )

    def forward(
        self,
        x: Tensor,
        boxes: Tensor,
        memory: Sequence[Tensor],
        visible: Tensor | None = None,
        every_layer: bool = False,
    ) -> Predictions:
        """Refines (B, Q, C) queries and their boxes, and returns the last layer's predictions.

        With `every_layer`, it returns those of all layers.
        """
        x = x.to(boxes.dtype)  # the residual stream stays in fp32
        logits, outputs, geometry = [], [], self.geometry
        mask = geometry.attention_mask(boxes.detach(), visible, self.num_heads)
        for depth, (layer, predictor) in enumerate(zip(self.layers, self.predictors, strict=True)):
            assert isinstance(predictor, Predictor)
            fixed = boxes.detach()
            x = layer(x, self.position(geometry.position(fixed, memory[0])), fixed, memory, mask)
            deltas = predictor.deltas(x)
            refined = geometry.refine(fixed, deltas)
            if every_layer or depth == len(self.layers) - 1:
                logits.append(predictor.logits(x))
                # The same box, but its loss also reaches the layer before ("look forward twice").
                twice = boxes.requires_grad
                outputs.append(geometry.refine(boxes, deltas) if twice else refined)
            boxes = refined
        return Predictions(torch.stack(logits), torch.stack(outputs))
