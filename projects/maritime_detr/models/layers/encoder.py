"""The transformer layer on the coarsest map, with the three papers' token mixers."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS
from ..precision import declare
from .attention import SelfAttention
from .dhsa import DHSA
from .eaa import EAA


def _to_tokens(x: Tensor) -> Tensor:
    return x.flatten(2).transpose(1, 2)


def sincos_positions(height: int, width: int, channels: int, device: torch.device) -> Tensor:
    """Returns (H * W, C) sines and cosines of each token's row, and then of its column."""
    quarter = channels // 4
    frequencies = 10000.0 ** -(torch.arange(quarter, device=device) / quarter)
    token = torch.arange(height * width, device=device)[:, None]
    rows, columns = (token // width) * frequencies, (token % width) * frequencies
    return torch.cat([rows.sin(), rows.cos(), columns.sin(), columns.cos()], 1)


class EncoderLayer(nn.Module):
    """A mixer and a feed-forward network, each post-norm. Maps (B, C, H, W) to the same."""

    precisions = declare("half", "fc1", "fc2")

    def __init__(
        self, mixer: nn.Module, embed_dims: int, feedforward_channels: int, eps: float
    ) -> None:
        super().__init__()
        self.mixer = mixer
        self.norm1 = nn.LayerNorm(embed_dims, eps)
        self.fc1 = nn.Linear(embed_dims, feedforward_channels)
        self.fc2 = nn.Linear(feedforward_channels, embed_dims)
        self.norm2 = nn.LayerNorm(embed_dims, eps)

    def mix(self, x: Tensor) -> Tensor:
        """Applies the mixer to a map and returns (B, H * W, C) tokens."""
        return self.mixer(_to_tokens(x))

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.norm1(_to_tokens(x) + self.mix(x))
        tokens = self.norm2(tokens + self.fc2(F.gelu(self.fc1(tokens))))
        return tokens.transpose(1, 2).reshape(x.shape).to(x.dtype)


@MODELS.register_module()
class AIFI(EncoderLayer):
    """RT-DETR's attention-based intra-scale feature interaction."""

    def __init__(
        self, embed_dims: int = 256, num_heads: int = 8, feedforward_channels: int = 1024
    ) -> None:
        if embed_dims % 4:
            raise ValueError(f"AIFI's embed_dims must be a multiple of 4, not {embed_dims}")
        mixer = SelfAttention(embed_dims, num_heads)
        super().__init__(mixer, embed_dims, feedforward_channels, eps=1e-5)

    def mix(self, x: Tensor) -> Tensor:
        _, channels, height, width = x.shape
        position = sincos_positions(height, width, channels, x.device)
        return self.mixer(_to_tokens(x), position.to(x.dtype))


@MODELS.register_module()
class DHAIFI(EncoderLayer):
    """MSO-DETR's AIFI with dynamic-range histogram self-attention (section 2.3)."""

    def __init__(
        self, embed_dims: int = 256, num_heads: int = 8, feedforward_channels: int = 1024
    ) -> None:
        super().__init__(DHSA(embed_dims, num_heads), embed_dims, feedforward_channels, eps=1e-6)

    def mix(self, x: Tensor) -> Tensor:
        return _to_tokens(self.mixer(x))


@MODELS.register_module()
class EAALayer(EncoderLayer):
    """SR-DETR's AIFI with efficient additive attention (section 3.2)."""

    def __init__(self, embed_dims: int = 256, feedforward_channels: int = 1024) -> None:
        super().__init__(EAA(embed_dims), embed_dims, feedforward_channels, eps=1e-6)
