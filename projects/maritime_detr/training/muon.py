"""Muon (Jordan et al., 2024), which gets further than AdamW in a short run.

PyTorch's own takes neither convolutions nor the parameters that need AdamW.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from ..registry import OPTIMIZERS

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_LEAST_SIDE = 16
_ADAMW_RMS = 0.2


@contextmanager
def _exact_products() -> Iterator[None]:
    """Keeps a GPU from rounding fp32 products to TF32, whatever the program has chosen."""
    settings = torch.backends.cuda.matmul
    before, settings.fp32_precision = settings.fp32_precision, "ieee"
    try:
        yield
    finally:
        settings.fp32_precision = before


def orthogonalise(matrices: Tensor, steps: int = 5) -> Tensor:
    """Brings every singular value of the (B, M, N) matrices near to 1.

    The iteration runs on the small Gram matrices, so a kernel takes part in two products, not ten.
    That needs all of fp32's precision.
    """
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, steps).mT
    a, b, c = _NEWTON_SCHULZ
    with _exact_products(), torch.autocast(matrices.device.type, enabled=False):
        gram = matrices @ matrices.mT
        square = gram.diagonal(dim1=1, dim2=2).sum(1).clamp(min=1e-24)[:, None, None]
        gram, identity = gram / square, torch.eye(gram.shape[1], device=gram.device)
        whitening = identity * square.rsqrt()
        for step in range(steps):
            factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c).add_(identity, alpha=a)
            whitening = factor @ whitening
            if step < steps - 1:
                gram = factor @ gram @ factor
        return whitening @ matrices


def _is_matrix(weight: Tensor) -> bool:
    """Heads, first layers and depthwise kernels are too narrow to gain."""
    return weight.dim() > 1 and min(weight.shape[:2]) >= _LEAST_SIDE


@OPTIMIZERS.register_module()
class Muon(torch.optim.AdamW):
    """Steps weight matrices along their orthogonalised momentum, and the rest by AdamW.

    It takes AdamW's arguments. Both kinds of step are equally large, so they share `lr`.

    Args:
        block: A matrix whose shorter side is a multiple of this is orthogonalised in strips so
            wide, which takes a fraction of the time. None takes every matrix whole.
    """

    def __init__(
        self, params: Any, momentum: float = 0.95, block: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(params, **kwargs)
        self.block = block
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
            matrices = stacked.flatten(2)
            steps = self._in_strips(matrices)
            rate = group["lr"] * _ADAMW_RMS * max(matrices.shape[1:]) ** 0.5
            torch._foreach_add_(views, steps.reshape(stacked.shape).unbind(), alpha=-rate)

    def _in_strips(self, matrices: Tensor) -> Tensor:
        _, rows, columns = matrices.shape
        if rows > columns:
            return self._in_strips(matrices.mT).mT
        height = self.block if self.block and rows % self.block == 0 else rows
        return orthogonalise(matrices.reshape(-1, height, columns)).reshape(matrices.shape)
