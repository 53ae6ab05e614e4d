"""MMEngine's Runner, with safe checkpoints, a quiet start and settings that suit the machine."""

import itertools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmengine import dist
from mmengine.device import get_device
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from mmengine.runner import BaseLoop
from mmengine.runner import Runner as StockRunner
from torch import nn

from ..checkpoints.config import searches
from ..checkpoints.format import read_checkpoint
from ..checkpoints.hardware import to_channels_last, with_loader_defaults
from ..checkpoints.weights import load_weights
from ..core.errors import InputError
from ..core.memory import reuse_freed_memory
from ..registry import RUNNERS
from .fine_tuning import FineTuning, trained_model
from .loop import TrainLoop
from .parts import classes_of, detector_of, people_of
from .resuming import check_resumable
from .saving import save_run

_IDLE_NEWS = ("Hooks will", "Checkpoints will", '"FileClient" will', '"HardDiskBackend" is')


@RUNNERS.register_module()
class Runner(StockRunner):
    """Chooses `num_workers`, and adds fine-tuning. Our configs run on MMEngine's own too."""

    _serial = itertools.count(1)
    _has_loaded: bool
    _fine_tuning: FineTuning | None = None
    optim_wrapper: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # MMEngine shares loggers and visualisers by name, so a second runner in one process
        # would write into the first one's folder.
        if (serial := next(self._serial)) > 1:
            kwargs["experiment_name"] = f"{kwargs.get('experiment_name') or 'run'}_{serial}"
            if isinstance(kwargs.get("visualizer"), dict):
                kwargs["visualizer"] = {**kwargs["visualizer"], "name": f"visualizer_{serial}"}
        super().__init__(*args, **kwargs)

    def load_or_resume(self) -> None:
        """For training, also takes foreign weights and those of other classes."""
        training = isinstance(self._train_loop, BaseLoop)
        if training and self._load_from and not (self._resume or self._has_loaded):
            people = self._fine_tuning.people if self._fine_tuning else people_of(self)
            parts, classes = self.cfg.get("load_parts"), classes_of(self)
            self.logger.info(
                load_weights(detector_of(self), self._load_from, parts, classes, people)
            )
            self._has_loaded = True
        super().load_or_resume()

    def train(self) -> nn.Module:
        """Trains, gently if the run starts from a trained model."""
        if not isinstance(self.train_loop, TrainLoop) and searches(self.cfg):
            raise InputError("a full-resolution model needs train_cfg.type=maritime_detr.TrainLoop")
        if start := trained_model(self._load_from, self._resume, self.cfg.get("load_parts")):
            self.optim_wrapper = self.build_optim_wrapper(self.optim_wrapper)
            self._fine_tuning = FineTuning(self, start, self._resume)
            self.register_hook(self._fine_tuning)
            del start
        return super().train()

    @contextmanager
    def _to_log_file_only(self) -> Iterator[None]:
        console = self.logger.handlers[0]
        level = console.level
        console.setLevel(max(level, logging.WARNING))
        try:
            yield
        finally:
            console.setLevel(level)

    def _log_env(self, env_cfg: dict[str, Any]) -> None:
        with self._to_log_file_only():
            super()._log_env(env_cfg)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        with self._to_log_file_only():
            return super().build_optim_wrapper(optim_wrapper)

    def dump_config(self) -> None:
        """Put off until training starts, so that a test or a refused run replaces no config."""

    def build_logger(self, *args: Any, **kwargs: Any) -> Any:
        logger = super().build_logger(*args, **kwargs)
        logger.handlers[0].addFilter(lambda record: not str(record.msg).startswith(_IDLE_NEWS))
        return logger

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if self.launcher == "pytorch" and get_device() == "cpu" and not dist.is_distributed():
            torch.distributed.init_process_group("gloo")  # MMEngine would ask for a GPU first
        super().setup_env(env_cfg)
        if get_device() == "cpu":
            reuse_freed_memory()

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: Any) -> nn.Module:
        if self.cfg.get("channels_last"):
            to_channels_last(model)
        if self.distributed and get_device() == "cpu":
            unused = self.cfg.get("find_unused_parameters", False)
            return MMDistributedDataParallel(
                module=revert_sync_batchnorm(model),
                broadcast_buffers=False,
                find_unused_parameters=unused,
            )
        with self._to_log_file_only():
            return super().wrap_model(model_wrapper_cfg, model)

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(dataloader, dict):
            dataloader = with_loader_defaults(dataloader, torch.device(get_device()))
        return StockRunner.build_dataloader(dataloader, *args, **kwargs)

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        super().call_hook(fn_name, **kwargs)
        if fn_name == "before_train":
            super().dump_config()
        if fn_name == "after_run":  # persistent workers would otherwise wait for the collector
            for loop in self._train_loop, self._val_loop, self._test_loop:
                if hasattr(loop, "dataloader"):
                    loop.dataloader._iterator = None
        if fn_name == "before_val_epoch" and self.distributed:
            # Each process has its own batch statistics. Score those that will be saved.
            for buffer in self.model.buffers():
                dist.broadcast(buffer)

    def save_checkpoint(
        self,
        out_dir: str,
        filename: str,
        file_client_args: Any = None,
        save_optimizer: bool = True,
        save_param_scheduler: bool = True,
        meta: dict[str, Any] | None = None,
        by_epoch: bool = True,
        backend_args: Any = None,
    ) -> None:
        """Saves in the format of `checkpoints.format`; without the optimiser, only the weights."""
        if file_client_args or backend_args:
            raise InputError("checkpoints are written to local folders only")
        save_run(self, Path(out_dir, filename), meta, save_optimizer, save_param_scheduler)

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        check_resumable(self, read_checkpoint(filename), filename)
        super().resume(filename, *args, **kwargs)
        self.train_dataloader.sampler.seed = self.seed  # the same order, to finish the epoch
