"""Runs the config's learning-rate schedule at the pace that the training loop sets."""

from typing import Any

from mmengine.hooks import ParamSchedulerHook as StockParamSchedulerHook
from mmengine.runner import Runner

from ..registry import HOOKS
from .loop import TrainLoop


def schedule_span(runner: Runner) -> tuple[float, float]:
    """The stretch of the config's schedule, in its steps, that the current step stands for."""
    loop = runner.train_loop
    return loop.schedule_span if isinstance(loop, TrainLoop) else (runner.iter, runner.iter + 1)


@HOOKS.register_module()
class ParamSchedulerHook(StockParamSchedulerHook):
    """Steps each scheduler as far as `TrainLoop` has come, which a time budget may hasten."""

    def after_train_iter(self, runner: Runner, batch_idx: int, **kwargs: Any) -> None:
        _, position = schedule_span(runner)
        for scheduler in runner.param_schedulers or []:
            unit = len(runner.train_dataloader) if scheduler.by_epoch else 1
            if not getattr(scheduler, "need_val_args", False):
                for _ in range(int(position / unit) - scheduler._global_step):
                    scheduler.step()

    def after_train_epoch(self, runner: Runner) -> None:
        """Epochs of the schedule are counted in `after_train_iter`."""
