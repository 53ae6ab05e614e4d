"""Scores a checkpoint on one split."""

import copy
import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from mmdet.evaluation import DumpDetResults
from mmengine.config import Config

from ..checkpoints.config import (
    config_errors,
    input_size,
    nested_dicts,
    own_datasets,
    read_labels,
    searches,
    set_classes,
)
from ..checkpoints.format import read_checkpoint, stored_classes
from ..checkpoints.portable import as_plain_data, for_stored_weights
from ..checkpoints.shape import take_shape
from ..checkpoints.view import compare_views
from ..checkpoints.weights import load_exactly
from ..core.errors import InputError, some_of
from ..labels.layouts import reading_once
from ..labels.sources import as_list, split_name
from ..models.fold import streamline
from . import Runner
from .parts import detector_of

SCORES_FILE = "scores_{}.json"
"""In the work directory, for each split."""

_METRIC = "maritime_detr.CocoMetric"
_OF_THE_DATA = ("class_map", "ann_file", "data_prefix")
_PICKLES = (".pkl", ".pickle")
_TRAINING_KEYS = (
    *("train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler", "load_from"),
    *("val_dataloader", "val_cfg", "val_evaluator", "custom_hooks"),
)


def subject(cfg: Config, checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Describes what was scored: the weights' step, the data, and the input size or search."""
    dataset = [{}, *own_datasets(cfg)][-1]
    truth = [m["ann_file"] for m in nested_dicts(cfg.get("test_evaluator")) if m.get("ann_file")]
    return {
        "steps": checkpoint.get("meta", {}).get("iter"),
        "data_root": [str(root) for root in as_list(dataset.get("data_root"))],
        **{key: as_plain_data(dataset[key]) for key in _OF_THE_DATA if dataset.get(key)},
        **({"truth": [str(file) for file in truth]} if truth else {}),
        "input_size": list(input_size(cfg) or ()),
        **({"search": dict(cfg.model.get("search") or {})} if searches(cfg) else {}),
    }


def _choose_split(cfg: Config, split: str | None, classes: tuple[str, ...], out: bool) -> None:
    for dataset in own_datasets(cfg):
        dataset["split"] = split or dataset["split"]
        if out and len(as_list(dataset["data_root"])) > 1:
            raise InputError("--out writes one data set's own ids; give one --data-root at a time")
        advice = "a checkpoint is scored only on the classes that it was trained on"
        labels = read_labels(dataset, classes=classes, advice=advice, may_lack=True)
        if not labels.labelled and not out:
            raise InputError(f"{labels.source} has no boxes to score; add --out to save detections")
        drawing = (cfg.get("default_hooks") or {}).get("visualization") or {}
        names = Counter(image.path.name for image in labels.images)
        if drawing.get("test_out_dir") and (twice := [n for n in names if names[n] > 1]):
            raise InputError(
                f"--show-dir names pictures as their files, and several are {some_of(twice)}; "
                "draw these with predict"
            )
        set_classes(cfg, labels.classes)


def _keep_only_the_test(cfg: Config, split: str | None) -> None:
    """Drops the settings for training, after giving the test loader val's data if it is wanted."""
    val, own = (cfg.get("val_dataloader") or {}).get("dataset", {}), cfg.test_dataloader.dataset
    if split == "val":
        cfg.test_dataloader.dataset, cfg.test_evaluator = val, cfg.val_evaluator
    elif split and own.get("ann_file") and own["ann_file"] == val.get("ann_file"):
        raise InputError(
            f"this config tests on its val labels, {own['ann_file']}; for --split {split}, set "
            "test_dataloader.dataset.ann_file"
        )
    cfg.update(dict.fromkeys(_TRAINING_KEYS), resume=False)


def _check_out(out: Path) -> None:
    if out.is_dir():
        raise InputError(f"--out {out} is a folder; name a file, such as results.json")
    if out.is_file() and out.suffix not in _PICKLES:
        with out.open("rb") as file:
            if file.read(4096).lstrip()[:1] not in (b"", b"["):
                raise InputError(f"--out {out} would be overwritten, and is not a results list")


def _set_up_metric(cfg: Config, stored: dict[str, Any], settings: dict[str, Any]) -> None:
    ours = [m for m in nested_dicts(cfg.test_evaluator) if m.get("type") == _METRIC]
    if settings and not ours:
        raise InputError(f"these options need {_METRIC} as the test_evaluator")
    for metric in ours[:1]:
        scores = SCORES_FILE.format(
            split_name([{"split": "test"}, *own_datasets(cfg)][-1]["split"])
        )
        metric.update(settings, every_table=True, subject=subject(cfg, stored))
        metric["scores_file"] = os.path.join(cfg.work_dir, scores)


def test(
    cfg: Config,
    checkpoint: str | os.PathLike[str],
    split: str | None = None,
    out: str | os.PathLike[str] | None = None,
    work_dir: str | os.PathLike[str] | None = None,
    plots: str | os.PathLike[str] | None = None,
    as_trained: bool = False,
    **scoring: Any,
) -> dict[str, float]:
    """Returns the metrics, under the checkpoint's classes.

    Args:
        split: "val" or "test"; by default, that of the config's `test_dataloader`.
        out: Where to write the detections: as MMDetection does if it ends in `.pkl`, and
            otherwise as a COCO results list.
        work_dir: Where to keep the log and every figure as JSON, if anywhere.
        plots: Where to write the curves and the confusion matrix, if anywhere.
        as_trained: Takes the input size and the windows from the checkpoint, not the config.
        scoring: `max_detections` and `false_alarms`, as the metric takes them.
    """
    cfg, stored = copy.deepcopy(cfg), read_checkpoint(checkpoint)
    with config_errors(cfg.filename):
        take_shape(cfg, stored, checkpoint)
        notices = compare_views(cfg, stored, follow=as_trained)
        for_stored_weights(cfg)
        _keep_only_the_test(cfg, split)
    if out:
        _check_out(Path(out))
    pickled = bool(out) and Path(out or "").suffix in _PICKLES
    files = {"results_file": None if pickled else out, "plots_dir": plots}
    saves = bool(out) or any(m.get("outfile_prefix") for m in nested_dicts(cfg.test_evaluator))
    with tempfile.TemporaryDirectory() as scratch:
        cfg.work_dir = os.path.abspath(work_dir or scratch)
        with config_errors(cfg.filename), reading_once():
            _choose_split(cfg, split, stored_classes(stored), saves)
            _set_up_metric(cfg, stored, {k: os.fspath(v) for k, v in files.items() if v} | scoring)
            runner = Runner.from_cfg(cfg)
            runner.test_loop  # noqa: B018 (builds it)
        if pickled:
            runner.test_evaluator.metrics.append(DumpDetResults(os.fspath(out or "")))
        detector = detector_of(runner)
        load_exactly(detector, stored, checkpoint, cfg.filename)
        streamline(detector)
        for notice in notices:
            runner.logger.warning(notice)
        if searches(cfg):
            runner.logger.info(f"Scoring by {detector.search}")
        return runner.test()
