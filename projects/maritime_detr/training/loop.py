"""The training loop: by epochs, within a time budget if there is one, resumable at any step."""

import copy
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from mmengine import dist
from mmengine.runner import EpochBasedTrainLoop, Runner
from torch import Tensor, nn
from torch.utils.data import DataLoader

from ..core.errors import InputError
from ..registry import LOOPS
from .budget import Budget
from .cuda_graphs import choose_step
from .finish import calibration_frames
from .parts import detector_of
from .preparation import fit_model, prepare_run

_SAVED_BYTES_PER_S = 150e6
_EXIT_S = 3.0


@dataclass
class _Part:
    """Part of a sampler's order. A resumed epoch keeps its length, which hooks count by."""

    sampler: Any
    part: slice

    @property
    def dataset(self) -> Any:
        return self.sampler.dataset  # MMDetection's batch samplers look images up in it

    def __len__(self) -> int:
        return len(range(0, len(self.sampler), self.part.step or 1))

    def __iter__(self) -> Iterator[int]:
        return iter(list(self.sampler)[self.part])


@contextmanager
def _drawing_only(loader: DataLoader[Any], part: slice) -> Iterator[None]:
    """Limits a loader to part of its sampler's order, without loading the rest."""
    batches: Any = loader.batch_sampler
    sampler = batches.sampler
    batches.sampler = _Part(sampler, part)
    try:
        yield
    finally:
        batches.sampler = sampler


def _agreed(value: float) -> float:
    """The first process's value, since clocks differ and all must take the same turn."""
    if not dist.is_distributed():
        return value
    shared = torch.tensor(float(value), dtype=torch.float64)
    dist.broadcast(shared)
    return shared.item()


@LOOPS.register_module()
class TrainLoop(EpochBasedTrainLoop):
    """MMEngine's loop by epochs, with a limit on wall time.

    Under `max_minutes` a step stands for more or less than one step of the config's schedule, so
    that warm-up, decay and the weights' average run their course just as the time ends.

    Args:
        max_epochs: The schedule's length, and the end of the run even if there is time left.
        default_epochs: The schedule's length without `max_epochs`. The run then takes all of
            `max_minutes`, or without them this many epochs.

    Attributes:
        schedule_span: The stretch of that schedule, in its steps, which the current step covers.
        fine_tunes: Whether the run continues a trained model, which is then validated first.
        started: The `time.monotonic` reading from which a time budget counts.
        resumed: The `state_dict` of the checkpoint that the run continues from, if it has one.
        counts_earlier_time: Whether the time until that checkpoint is part of the budget.
    """

    def __init__(
        self,
        runner: Runner,
        dataloader: DataLoader[Any] | dict[str, Any],
        max_epochs: int | None = None,
        max_minutes: float | None = None,
        default_epochs: int | None = None,
        **kwargs: Any,
    ) -> None:
        epochs = default_epochs if max_epochs is None else max_epochs
        for name, value in ("max_epochs", epochs), ("val_interval", kwargs.get("val_interval", 1)):
            if not isinstance(value, int | float) or value < 1:
                raise InputError(f"train_cfg.{name} is a number from 1, not {value!r}")
        super().__init__(runner, dataloader, epochs, **kwargs)
        self._fills_time = max_epochs is None and max_minutes is not None
        self._iter: int
        self._epoch_steps = len(self.dataloader)
        if not self._epoch_steps:
            raise InputError("the train split does not fill one batch; lower the batch size")
        self.max_minutes = max_minutes
        self.budget: Budget | None = None
        self.schedule_span = (0.0, 0.0)
        self.fine_tunes = False
        self.started = time.monotonic()
        self.resumed: dict[str, float] | None = None
        self.counts_earlier_time = False
        self._position = self._earlier_s = 0.0
        fit_model(runner, self.dataloader.dataset)

    @property
    def schedule_ended(self) -> bool:
        """Whether the config's schedule has run its course, in however few steps."""
        return self._position >= self._max_iters - 1e-3

    @property
    def steps_left(self) -> float:
        """How many steps are to come if the time allows, the current one included."""
        if self._fills_time:
            return math.inf
        # A run that had more steps than its schedule may be resumed without a time budget.
        return max(0, math.ceil(self._max_iters - min(self._iter, self._position) - 1e-3))

    @property
    def remaining_s(self) -> float:
        """Seconds until the time budget ends, if there is one."""
        return self.budget.remaining_s if self.budget else math.inf

    @property
    def ended(self) -> bool:
        """Whether no further step will be taken."""
        return self.stop_training or not self.steps_left

    @property
    def _validation_stride(self) -> int:
        return self.budget.validation_stride if self.budget else 1

    @property
    def validation_images(self) -> int:
        """About how many images each validation takes."""
        if self.runner.val_loop is None:
            return 0
        return math.ceil(len(self.runner.val_dataloader.dataset) / self._validation_stride)

    def state_dict(self, steps: int) -> dict[str, float]:
        """Where the run stands, in epochs, which keep their meaning if the batch size changes.

        Args:
            steps: How many are done. Hooks that follow a step count it before the loop does.
        """
        position = self.schedule_span[1] if steps > self._iter else self._position
        return {
            "epochs": steps / self._epoch_steps,
            "schedule_epochs": position / self._epoch_steps,
            "seconds": self._earlier_s + time.monotonic() - self.started,
        }

    def _take_up(self) -> None:
        """Continues from `resumed`, or else from the step that the runner has set."""
        if not (epochs := self._iter / self._epoch_steps):
            return
        state = self.resumed or {"epochs": epochs, "schedule_epochs": epochs}
        self._iter = round(state["epochs"] * self._epoch_steps)
        self._epoch = self._iter // self._epoch_steps
        self._position = round(state["schedule_epochs"] * self._epoch_steps, 6)
        self._earlier_s = state.get("seconds", 0.0)
        if self.counts_earlier_time and self._earlier_s:
            self.started = time.monotonic()  # the run has paid for one start-up already

    def run(self) -> nn.Module:
        runner = self.runner
        self._take_up()
        runner.optim_wrapper.initialize_count_status(runner.model, self._iter, self._max_iters)
        prepare_run(runner, self.fine_tunes)
        self._step = choose_step(runner)
        runner.call_hook("before_train")
        if not self.steps_left:
            runner.logger.info(
                f"All {self._max_epochs} epochs are done; raise train_cfg.max_epochs for more."
            )
        elif self.schedule_ended and not self.stop_training:
            runner.logger.warning("The schedule has ended; going on at its last learning rate.")
        if self._iter + self.steps_left > self._max_iters:
            runner.optim_wrapper._max_counts = -1  # accumulation must not count on a last step
        if self.max_minutes is not None:
            spent_s = self._earlier_s if self.counts_earlier_time else 0
            self.budget = self._make_budget(self.started + 60 * self.max_minutes - spent_s)
        runner.call_hook("after_planning")  # `validation_images` is now known
        if self.fine_tunes and not self._iter:
            self._validate()
        while not self.ended:
            before = self._epochs_counted()
            self.run_epoch()
            self._decide_current_val_interval()
            after, interval = self._epochs_counted(), self.val_interval
            due = after >= self.val_begin and after // interval > before // interval
            if (
                due
                and not self.ended
                and _agreed(not self.budget or self.budget.affords_validation())
            ):
                self._validate()
        self._validate()
        runner.call_hook("after_train")
        return runner.model

    def _epochs_counted(self) -> int:
        """The epochs done, or those of the schedule if a long time budget has stretched it."""
        return min(self._epoch, int(self._position / self._epoch_steps + 1e-6))

    def run_epoch(self) -> None:
        self.runner.call_hook("before_train_epoch")
        self.runner.model.train()
        done = self._iter % self._epoch_steps
        images_done = done * self.dataloader.batch_sampler.batch_size
        with _drawing_only(self.dataloader, slice(images_done, None)):
            batches = iter(self.dataloader)
            began = time.monotonic()
            for index, batch in enumerate(batches, done):
                self._pace()
                self.run_iter(index, batch)
                if self.budget:
                    self.budget.record_step(time.monotonic() - began)
                    began = time.monotonic()
                if self.ended:
                    break
        self.runner.call_hook("after_train_epoch")
        self._epoch += 1

    def run_iter(self, idx: int, data_batch: Any) -> None:
        self.runner.call_hook("before_train_iter", batch_idx=idx, data_batch=data_batch)
        losses = self._step(data_batch)
        self.runner.call_hook(
            "after_train_iter", batch_idx=idx, data_batch=data_batch, outputs=losses
        )
        self._iter += 1
        self._position = self.schedule_span[1]

    def _pace(self) -> None:
        """Spreads what is left of the schedule evenly over the steps that are left."""
        steps_left = self.steps_left
        if self.budget:
            steps_left = min(steps_left, _agreed(self.budget.steps_left()))
            self.stop_training |= steps_left <= 1
        start = self._position
        self.schedule_span = (start, start + max(0, self._max_iters - start) / steps_left)

    def _make_budget(self, deadline: float) -> Budget:
        weights = sum(p.numel() * p.element_size() for p in self.runner.model.parameters())
        closing_s = _EXIT_S + 5 * weights / _SAVED_BYTES_PER_S  # last.pth holds four copies
        validation_s, frame_s = self._probe_validation()
        # Calibration searches each frame three times, and seldom for more than one checkpoint.
        closing_s += 4 * frame_s * len(calibration_frames(self.runner))
        budget = Budget(deadline, validation_s, closing_s)
        budget.validation_stride = int(_agreed(budget.validation_stride))
        if budget.validation_stride > 1:
            self.runner.logger.warning(
                f"To fit the time, validation takes one image in {budget.validation_stride}. "
                "The test command scores them all."
            )
        return budget

    @torch.no_grad()
    def _probe_validation(self) -> tuple[float, float]:
        """From one batch: the seconds of a validation, and of one frame without workers."""
        if self.runner.val_loop is None:
            return 0.0, 0.0
        loader, model = self.runner.val_dataloader, self.runner.model.eval()
        began = time.monotonic()
        batch = loader.collate_fn([loader.dataset[i] for i in next(iter(loader.batch_sampler))])
        loading_s = time.monotonic() - began
        network_s = math.inf
        for _ in range(2):  # the first call also sets up kernels
            began = time.monotonic()
            model.val_step(batch)[0].cpu()
            network_s = min(network_s, time.monotonic() - began)
        batch_s = loading_s / max(1, loader.num_workers) + network_s
        return batch_s * len(loader), (loading_s + network_s) / len(batch["inputs"])

    @torch.no_grad()
    def score_weights(self, weights: Mapping[str, Tensor]) -> dict[str, float]:
        """Returns the metrics of other weights on this run's validation images. No hook runs."""
        loader, evaluator = self.runner.val_dataloader, self.runner.val_evaluator
        model, detector = self.runner.model.eval(), detector_of(self.runner)
        own = copy.deepcopy(detector.state_dict())
        # A calibration only changes the search, which must be the same for both.
        detector.load_state_dict({**weights, **{k: own[k] for k in own.keys() & {"calibration"}}})
        try:
            with _drawing_only(loader, slice(None, None, self._validation_stride)):
                for batch in loader:
                    evaluator.process(model.val_step(batch), batch)
        finally:
            detector.load_state_dict(own)
        return evaluator.evaluate(len(loader.dataset))

    def _validate(self) -> None:
        if self.runner.val_loop is None:
            return
        began = time.monotonic()
        with _drawing_only(self.runner.val_dataloader, slice(None, None, self._validation_stride)):
            self.runner.val_loop.run()
        if self.budget:
            self.budget.record_validation(time.monotonic() - began)
