"""Progress lines at a steady rate, whether a step takes milliseconds or seconds."""

import math
import time
from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import LoggerHook
from mmengine.runner import Runner

from ..core.errors import InputError
from ..registry import HOOKS
from ..scoring.plots import plot_training
from .loop import TrainLoop

_HISTORY = 10_000


@HOOKS.register_module()
class ProgressHook(LoggerHook):
    """MMEngine's logger by the clock, with a time left that respects the run's budget.

    It ends by drawing `training_curves.png`.

    Args:
        interval_s: The seconds between two lines; 10 by default.
        stock: MMEngine's options. With an `interval`, lines come by steps, as they do there.
    """

    def __init__(self, interval_s: float | None = None, **stock: Any) -> None:
        super().__init__(**{"log_metric_by_epoch": False, **stock})
        self._by_steps = bool(stock.keys() & {"interval", "interval_exp_name", "ignore_last"})
        if self._by_steps and interval_s is not None:
            raise InputError("the logger takes interval_s or MMEngine's interval, not both")
        self.interval_s = 10 if interval_s is None else interval_s
        self._logged_at = -math.inf

    def _due(self) -> bool:
        due = time.monotonic() - self._logged_at >= self.interval_s
        if due:
            self._logged_at = time.monotonic()
        return due

    def after_train_iter(self, runner: Runner, batch_idx: int, **kwargs: Any) -> None:
        loop, hub = runner.train_loop, runner.message_hub
        is_ours = isinstance(loop, TrainLoop)
        steps_left = loop.steps_left if is_ours else runner.max_iters - runner.iter
        if is_ours:
            eta_s = (steps_left - 1) * hub.get_scalar("train/time").mean()
            hub.update_info("eta", max(0, min(eta_s, loop.remaining_s)))
        for history in hub.log_scalars.values():
            history.max_length = _HISTORY  # MMEngine copies each history whole at every step
        if self._by_steps:
            super().after_train_iter(runner, batch_idx, **kwargs)
            return
        if not (self._due() or loop.stop_training or steps_left == 1):
            return
        values, line = runner.log_processor.get_log_after_iter(runner, batch_idx, "train")
        runner.logger.info(line)
        runner.visualizer.add_scalars(values, step=runner.iter + 1, file_path=self.json_log_path)

    @master_only
    def after_train(self, runner: Runner) -> None:
        work_dir = Path(runner.work_dir)
        plot_training({work_dir.name: work_dir}, work_dir / "training_curves.png")

    def _log_scoring(self, runner: Runner, batch_idx: int, mode: str) -> None:
        if self.every_n_inner_iters(batch_idx, self.interval) if self._by_steps else self._due():
            runner.logger.info(runner.log_processor.get_log_after_iter(runner, batch_idx, mode)[1])

    def after_val_iter(self, runner: Runner, batch_idx: int, **kwargs: Any) -> None:
        self._log_scoring(runner, batch_idx, "val")

    def after_test_iter(self, runner: Runner, batch_idx: int, **kwargs: Any) -> None:
        self._log_scoring(runner, batch_idx, "test")
