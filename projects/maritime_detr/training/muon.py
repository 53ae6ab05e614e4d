"""Muon (Jordan et al., 2024), which gets further than AdamW in a short run.

PyTorch's own takes neither convolutions nor the parameters that need AdamW.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from ..checkpoints.hardware import choose_dtype
from ..registry import OPTIMIZERS

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_LEAST_SIDE = 16
_ADAMW_RMS = 0.2


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Brings every singular value of the (B, M, N) matrices near to 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = (x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)).to(choose_dtype("auto", x.device))
    a, b, c = _NEWTON_SCHULZ
    for _ in range(steps):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.mT if tall else x).to(matrices.dtype)


def _is_matrix(weight: Tensor) -> bool:
    """Heads, first layers and depthwise kernels are too narrow to gain."""
    return weight.dim() > 1 and min(weight.shape[:2]) >= _LEAST_SIDE


@OPTIMIZERS.register_module()
class Muon(torch.optim.AdamW):
    """Steps weight matrices along their orthogonalised momentum, and the rest by AdamW.

    It takes AdamW's arguments. Both kinds of step are equally large, so they share `lr`.
    """

    def __init__(self, params: Any, momentum: float = 0.95, **kwargs: Any) -> None:
        super().__init__(params, **kwargs)
        self.defaults["nesterov_momentum"] = momentum
        for group in self.param_groups:
            group.setdefault("nesterov_momentum", momentum)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        taken: dict[Tensor, Tensor] = {}
        for group in self.param_groups:
            if weights := [p for p in group["params"] if p.grad is not None and _is_matrix(p)]:
                self._step_matrices(weights, group)
                taken |= {weight: weight.grad for weight in weights}
        for weight in taken:
            weight.grad = None  # so that AdamW passes it over
        super().step()
        for weight, gradient in taken.items():
            weight.grad = gradient

    def _step_matrices(self, weights: list[Any], group: dict[str, Any]) -> None:
        for weight in weights:
            if not self.state[weight]:  # AdamW's loader expects a step count
                self.state[weight].update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
        gradients = [weight.grad for weight in weights]
        averages = [self.state[weight]["exp_avg"] for weight in weights]
        torch._foreach_lerp_(averages, gradients, 1 - group["nesterov_momentum"])
        directions = torch._foreach_lerp(gradients, averages, group["nesterov_momentum"])
        torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])

        alike = defaultdict(list)
        for weight, direction in zip(weights, directions, strict=True):
            # The order of the columns is free, and this one costs channels-last kernels no copy.
            alike[weight.shape].append((weight.movedim(1, -1), direction.movedim(1, -1)))
        for pairs in alike.values():
            views, stacked = [pair[0] for pair in pairs], torch.stack([pair[1] for pair in pairs])
            steps = orthogonalise(stacked.flatten(2))
            rate = group["lr"] * _ADAMW_RMS * max(steps.shape[1:]) ** 0.5
            torch._foreach_add_(views, steps.reshape(stacked.shape).unbind(), alpha=-rate)
