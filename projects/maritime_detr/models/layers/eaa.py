"""Efficient additive attention (Shaker et al., SwiftFormer; SR-DETR, section 3.2)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS


@MODELS.register_module()
class EAA(nn.Module):
    """Pools the queries into one that scales every key. Maps (B, N, C) to the same, in O(N)."""

    def __init__(self, embed_dims: int = 256) -> None:
        super().__init__()
        self.query = nn.Linear(embed_dims, embed_dims)
        self.key = nn.Linear(embed_dims, embed_dims)
        self.pool = nn.Parameter(torch.randn(embed_dims, 1))
        self.transform = nn.Linear(embed_dims, embed_dims)
        self.out = nn.Linear(embed_dims, embed_dims)

    def forward(self, x: Tensor) -> Tensor:
        q = F.normalize(self.query(x), dim=-1)
        k = F.normalize(self.key(x), dim=-1)
        weights = F.normalize(q @ self.pool, dim=1)  # which cancels the paper's 1/sqrt(C)
        pooled = (weights * q).sum(1, keepdim=True)
        return self.out(self.transform(pooled * k) + q)
