"""Trains any MMDetection config on our runner."""

import copy
import os
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.hooks import Hook

from ..checkpoints.config import config_errors, nested_dicts, own_datasets, settle_classes
from ..checkpoints.format import BEST, LAST, POINTER
from ..checkpoints.shape import take_shape
from ..core.errors import InputError
from ..core.files import sole_use
from ..datasets import CropDataset
from ..labels.layouts import reading_once
from . import Runner
from .fine_tuning import trained_model
from .interrupt import saving_when_interrupted
from .parts import detector_of, people_of
from .stock import use_our_engine

_MOST_OBJECTS = 5000  # denoising attends between all of an image's objects


class _StartHook(Hook):
    """States and checks the set-up."""

    priority = "HIGHEST"

    def before_train(self, runner: Runner) -> None:
        loader, wrapper = runner.train_dataloader, runner.optim_wrapper
        device = next(runner.model.parameters()).device
        precision = str(getattr(wrapper, "dtype", "the config's precision")).removeprefix("torch.")
        runner.logger.info(
            f"Training on {len(loader.dataset)} images, {len(loader)} steps an epoch, on {device} "
            f"in {precision}; writing to {runner.work_dir}"
        )
        for scheduler in runner.param_schedulers or []:
            if getattr(scheduler, "start_factor", 1) < 1 and scheduler.end > runner.max_iters:
                runner.logger.warning(
                    f"The run's {runner.max_iters} steps end within the warm-up's {scheduler.end}; "
                    "raise train_cfg.max_epochs, or lower param_scheduler.0.end"
                )
        queries = getattr(getattr(detector_of(runner), "bbox_head", None), "num_queries", None)
        data = loader.dataset
        if queries and hasattr(data, "get_cat_ids") and not isinstance(data, CropDataset):
            counts = [len(data.get_cat_ids(index)) for index in range(len(data))]
            if max(counts) > _MOST_OBJECTS:
                raise InputError(
                    f"an image has {max(counts):,} objects, over the limit of {_MOST_OBJECTS:,} "
                    "for training on whole frames; use a fullres_* config, or cut it into parts"
                )
            if crowded := sum(count > queries for count in counts):
                runner.logger.warning(
                    f"{crowded} images hold more objects than the model's {queries} queries; "
                    "raise model.bbox_head.num_queries and model.test_cfg.max_per_img to find all"
                )


def _class_settings(cfg: Config) -> dict[str, Any]:
    """Returns the settings that training replaces with the training data's classes."""
    heads = [node["num_classes"] for node in nested_dicts(cfg.model) if "num_classes" in node]
    pinned = [(each.get("metainfo") or {}).get("classes") for each in own_datasets(cfg)[1:2]]
    return {"num_classes": heads, "val's metainfo.classes": [tuple(each or ()) for each in pinned]}


def _settle_classes(cfg: Config) -> None:
    """Refuses, instead of replacing, a value that was set after the config was read."""
    given = _class_settings(cfg)
    settle_classes(cfg)
    for key, settled in _class_settings(cfg).items():
        if given[key] in (settled, [()]) or not cfg.filename:
            continue
        if given[key] != _class_settings(Config.fromfile(cfg.filename))[key]:
            raise InputError(
                f"{key} is set to {given[key][0]}, but for the training data it is {settled[0]}; "
                "leave it out, and merge or ignore classes with --class-map"
            )


def _checkpoint_to_resume(work_dir: Path, resume: bool | str) -> str | None:
    """Finds it, and refuses a run that would overwrite another's checkpoints."""
    if isinstance(resume, str) and Path(resume).resolve().parent == work_dir.resolve():
        return resume
    if resume is True and (work_dir / LAST).is_file():  # also if the folder has been moved
        return str(work_dir / LAST)
    if resume is True and (work_dir / POINTER).is_file():
        return (work_dir / POINTER).read_text().strip()
    if any((work_dir / name).exists() for name in (LAST, BEST, POINTER)):
        raise InputError(
            f"{work_dir} holds another run's checkpoints; continue it with --resume, "
            "or choose another --work-dir"
        )
    return resume if isinstance(resume, str) else None


def default_work_dir(cfg: Config) -> str:
    """The config's own `work_dir`, or `work_dirs/<config name>`."""
    return cfg.get("work_dir") or os.path.join("work_dirs", Path(cfg.filename or "run").stem)


def train(
    cfg: Config,
    work_dir: str | os.PathLike[str] | None = None,
    resume: bool | str = False,
    precision: str | None = None,
    max_minutes: float | None = None,
    started: float | None = None,
    total_time: bool = False,
) -> Runner:
    """Trains, and leaves `best.pth` and `last.pth` in the work directory.

    Args:
        cfg: From `load_config`. Its `load_from` and `load_parts` go to `load_weights`.
        resume: True continues from the work directory, or starts anew if there is no checkpoint
            yet. A path continues from that file.
        max_minutes: The wall time that the run must fit, validation included.
        started: The `time.monotonic` reading that it counts from; by default, now.
        total_time: What a resumed run took until its checkpoint counts towards `max_minutes`.
    """
    started = time.monotonic() if started is None else started
    cfg = copy.deepcopy(cfg)
    cfg.work_dir = os.fspath(work_dir or default_work_dir(cfg))
    if not resume and cfg.get("resume"):
        resume = cfg.get("load_from") or True
    resume_from = _checkpoint_to_resume(Path(cfg.work_dir), resume)
    with config_errors(cfg.filename), reading_once():
        source, parts = resume_from or cfg.get("load_from"), cfg.get("load_parts")
        start = trained_model(source, resume_from is not None, parts)
        reshaped = start is not None and take_shape(cfg, start, source)
        del start
        _settle_classes(cfg)
        use_our_engine(cfg, precision, max_minutes)
        runner = Runner.from_cfg(cfg)
        # Built here, not in train(), so that their settings' errors are told from the program's.
        runner.train_loop, runner.val_loop, people_of(runner)
        runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    runner.train_loop.started, runner.train_loop.counts_earlier_time = started, total_time
    runner._load_from, runner._resume = source, resume_from is not None
    if reshaped:
        runner.logger.info(f"The network has the widths and depths of {source}, not the config's")
    if resume and resume_from is None:
        runner.logger.warning(f"There is nothing to resume in {cfg.work_dir}; starting anew.")
    runner.register_hook(_StartHook())
    with sole_use(Path(cfg.work_dir)) if runner.rank == 0 else nullcontext():
        _checkpoint_to_resume(Path(cfg.work_dir), resume)  # another run may have ended meanwhile
        with saving_when_interrupted(runner):
            runner.train()
    return runner
