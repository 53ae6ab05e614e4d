"""MMDetection's `frozen_stages` and `norm_eval`."""

from collections.abc import Iterable

from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm


def apply_freezing(backbone: nn.Module, frozen: Iterable[nn.Module], norm_eval: bool) -> None:
    """Fixes the `frozen` parts and, with `norm_eval`, all batch statistics. Call it in `train`."""
    for part in frozen:
        part.eval().requires_grad_(False)
    if norm_eval:
        for module in backbone.modules():
            if isinstance(module, _BatchNorm):
                module.eval()
