"""Stores what a search needs with the model: the working scale, and the scout's calibration."""

import copy
from pathlib import Path

import torch
from mmengine.dist import master_only
from mmengine.hooks import EMAHook, Hook
from mmengine.model import is_model_wrapper, revert_sync_batchnorm
from mmengine.runner import Runner

from ..checkpoints.format import BEST, LAST, read_checkpoint, write_checkpoint
from ..core.errors import InputError
from ..core.scale import ScaleRule
from ..inference.calibration import calibrate, describe
from ..inference.search import Calibration
from ..models import SearchDetector
from ..models.fold import streamline
from ..registry import HOOKS


def _detector(runner: Runner) -> SearchDetector:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


@HOOKS.register_module()
class SearchHook(Hook):
    """Connects a `SearchDetector` with its `CropDataset`.

    Before training it gives the model the data's scale. After it, it calibrates `best.pth` and
    `last.pth` on the frames that were held out, so a checkpoint never carries the calibration of
    other weights.
    """

    def before_train(self, runner: Runner) -> None:
        dataset, detector = runner.train_dataloader.dataset, _detector(runner)
        if not isinstance(detector, SearchDetector) or not hasattr(dataset, "rule"):
            raise InputError("SearchHook needs a SearchDetector and a CropDataset")
        if runner.iter and dataset.scale is None:  # a resumed run keeps its scale
            dataset.rule = ScaleRule(*detector.scale_rule.tolist())
        averages = [hook.ema_model.module for hook in runner.hooks if isinstance(hook, EMAHook)]
        for model in detector, *averages:
            model.scale_rule.copy_(torch.tensor(dataset.rule))
            model.crop_size.fill_(dataset.cropper.size)
            model.calibration.copy_(torch.tensor(Calibration()))
        runner.logger.info(
            f"The working scale is {dataset.rule}; {len(dataset.held_out_records)} frames are held "
            "out to calibrate sparse search"
        )

    @master_only
    def after_train(self, runner: Runner) -> None:
        records = runner.train_dataloader.dataset.held_out_records
        if not records or _detector(runner).scout is None:
            return
        by_step: dict[int, Calibration] = {}
        for path in filter(Path.is_file, (Path(runner.work_dir, name) for name in (BEST, LAST))):
            checkpoint = read_checkpoint(path)
            if (step := checkpoint["meta"]["iter"]) not in by_step:
                model = revert_sync_batchnorm(copy.deepcopy(_detector(runner)))
                model.load_state_dict(checkpoint["state_dict"])
                streamline(model)
                by_step[step] = calibrate(model.search, records)
                runner.logger.info(f"{path.name}: {describe(by_step[step], len(records))}")
            checkpoint["state_dict"]["calibration"] = torch.tensor(by_step[step])
            write_checkpoint(checkpoint, path)
