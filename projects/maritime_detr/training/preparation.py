"""Makes the model and its training data agree, under any runner."""

from typing import Any

import torch
from mmengine.hooks import EMAHook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from ..checkpoints.config import set_classes
from ..checkpoints.hardware import to_channels_last
from ..core.errors import InputError
from ..core.scale import ScaleRule
from ..datasets import CropDataset, DroneDataset
from ..inference.search import Calibration
from ..models import RTDETRHead, SearchDetector
from .parts import classes_of, detector_of


def fit_model(runner: Runner, dataset: Any) -> None:
    """Sizes our head for the data's classes and lays out the kernels, before any optimiser is made.

    The `train` command has done both in the config. MMEngine's own runner has not.
    """
    wrapped, head = is_model_wrapper(runner.model), getattr(detector_of(runner), "bbox_head", None)
    if runner.cfg.get("channels_last") and not wrapped:
        to_channels_last(runner.model)
    if not (isinstance(head, RTDETRHead) and isinstance(dataset, DroneDataset)):
        return
    classes, head.classes_from_checkpoint = dataset.metainfo["classes"], False
    if head.num_classes != len(classes):
        if wrapped:
            raise InputError(f"set model.bbox_head.num_classes={len(classes)}, as the data has")
        head.set_num_classes(len(classes))
        set_classes(runner.cfg, classes)


def prepare_run(runner: Runner, continues: bool) -> None:
    """Checks and settles what depends on the loaded weights, before the first step.

    Args:
        continues: Whether the run fine-tunes a trained model.
    """
    validation = runner.val_dataloader.dataset if runner.val_loop else None
    theirs = tuple(validation.metainfo["classes"]) if isinstance(validation, DroneDataset) else ()
    if theirs and theirs != classes_of(runner):
        raise InputError(f"val has the classes {theirs}, and train {classes_of(runner)}")
    stock = type(runner) is Runner
    if stock and runner._load_from and not runner._resume and runner.cfg.get("fine_tune"):
        raise InputError("fine_tune needs maritime_detr's Runner; use that, or fine_tune=None")
    _settle_scale(runner, keep=runner.iter > 0 or continues or (stock and bool(runner._load_from)))


def _settle_scale(runner: Runner, keep: bool) -> None:
    """Stores the scale and the crops' size in the model, and drops any earlier calibration.

    A scale that the data set was given always holds. Other models are left as they are.

    Args:
        keep: Whether the model's weights came with a scale, which then replaces the fitted one.
    """
    detector = detector_of(runner)
    dataset = runner.train_dataloader.dataset
    if not isinstance(detector, SearchDetector):
        return
    if not isinstance(dataset, CropDataset):
        raise InputError("a SearchDetector trains on one CropDataset, which takes several roots")
    if detector.search_cfg.get("mode") == "sparse":
        raise InputError("training validates by full search; ask test or predict for sparse")
    origin = "fitted to the labels" if dataset.scale is None else "as given"
    if keep and dataset.scale is None:
        dataset.rule, origin = ScaleRule(*detector.scale_rule.tolist()), "as in the checkpoint"
    averages = [hook.ema_model.module for hook in runner.hooks if isinstance(hook, EMAHook)]
    for model in detector, *averages:
        model.scale_rule.copy_(torch.tensor(dataset.rule))
        model.crop_size.fill_(dataset.cropper.size)
        model.calibration.copy_(torch.tensor(Calibration()))
    runner.logger.info(
        f"The working scale is {dataset.rule}, {origin}; {len(dataset.held_out_records)} frames "
        "are held out for calibration"
    )
