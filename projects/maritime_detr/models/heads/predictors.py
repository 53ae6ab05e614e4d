"""The small networks that turn a query into class scores and a box. Their outputs are fp32."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

_PRIOR_LOGIT = math.log(0.01 / 0.99)


class MLP(nn.Module):
    """Linear layers of the given widths, with ReLU between them."""

    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers[-1](self.hidden(x))

    def hidden(self, x: Tensor) -> Tensor:
        """Runs all layers but the last."""
        *hidden, _ = self.layers
        for layer in hidden:
            x = layer(x).relu()
        return x


class Predictor(nn.Module):
    """A class head and a box head.

    Both give fp32, since half precision is too coarse to place a small object.
    """

    def __init__(self, embed_dims: int, num_classes: int) -> None:
        super().__init__()
        self.class_head = nn.Linear(embed_dims, num_classes)
        self.box_head = MLP(embed_dims, embed_dims, embed_dims, 4)
        nn.init.constant_(self.class_head.bias, _PRIOR_LOGIT)
        for parameter in self.box_head.layers[-1].parameters():
            nn.init.zeros_(parameter)

    def set_num_classes(self, count: int) -> None:
        """Resizes the class head in place, with fresh weights."""
        head = self.class_head
        head.weight.data = head.weight.new_empty(count, head.in_features)
        head.bias.data, head.out_features = head.bias.new_empty(count), count
        head.reset_parameters()
        nn.init.constant_(head.bias, _PRIOR_LOGIT)

    def logits(self, x: Tensor) -> Tensor:
        """Returns (..., classes) class logits."""
        return self._in_full_precision(self.class_head, x)

    def deltas(self, x: Tensor, exact: bool = True) -> Tensor:
        """Returns (..., 4) changes to a box. Unless `exact`, the hidden layers follow autocast."""
        if exact:
            return self._in_full_precision(self.box_head, x)
        return self._in_full_precision(self.box_head.layers[-1], self.box_head.hidden(x))

    def _in_full_precision(self, head: nn.Module, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return head(x.to(self.class_head.weight.dtype))
