"""The moving average of the weights, which validation and checkpoints use."""

import math
from itertools import chain
from typing import Any

import torch
from mmengine.hooks import EMAHook as StockEMAHook
from mmengine.runner import Runner
from torch import Tensor, nn

from ..registry import HOOKS
from .schedule import schedule_span


def _floats(model: nn.Module) -> list[Tensor]:
    return [t.detach() for t in chain(model.parameters(), model.buffers()) if t.is_floating_point()]


@HOOKS.register_module()
class EMAHook(StockEMAHook):
    """MMDetection's `ExpMomentumEMA` in one fused call, batch statistics included.

    The decay is (1 - momentum) * (1 - exp(-step / gamma)). Under a time budget, one update stands
    for as many as the schedule has advanced, so the average spans the same share of the run.
    """

    def __init__(self, momentum: float = 1e-4, gamma: int = 2000) -> None:
        super().__init__(
            "mmdet.ExpMomentumEMA", momentum=momentum, gamma=gamma, update_buffers=True
        )

    def before_train(self, runner: Runner) -> None:
        self._averages, self._sources = _floats(self.ema_model.module), _floats(self.src_model)
        if runner.iter == 0:  # the average was copied before the weights were initialised
            torch._foreach_copy_(self._averages, self._sources)

    def after_train_iter(self, runner: Runner, batch_idx: int, **kwargs: Any) -> None:
        start, end = schedule_span(runner)
        decay = (1 - self.ema_model.momentum) * (1 - math.exp(-end / self.ema_model.gamma))
        torch._foreach_lerp_(self._averages, self._sources, 1 - decay ** max(end - start, 1))
