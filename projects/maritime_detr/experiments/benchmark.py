"""Times inference, training steps and loading, on MMDetection's benchmarks and on any device."""

import copy
import logging
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from mmdet.registry import MODELS
from mmdet.utils import benchmark as stock
from mmengine.config import Config
from mmengine.device import get_device
from torch import nn

from ..checkpoints.config import (
    config_errors,
    input_size,
    own_datasets,
    searches,
    set_classes,
    test_pipeline,
)
from ..checkpoints.format import read_checkpoint, stored_classes
from ..checkpoints.hardware import with_loader_defaults
from ..checkpoints.portable import for_stored_weights
from ..checkpoints.shape import take_shape
from ..checkpoints.torch_detector import for_inference
from ..checkpoints.weights import load_exactly
from ..core.errors import InputError
from ..datasets.synthetic import write_scenes
from .training_step import generated_batch, training_step

_WARM_UP = 3
_SILENT = logging.Logger("silent", logging.WARNING)


def _median_seconds(calls: Sequence[Callable[[], object]]) -> float:
    seconds = []
    for call in [calls[0]] * _WARM_UP + list(calls):
        began = time.perf_counter()
        call()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds[_WARM_UP:])


class InferenceBenchmark(stock.InferenceBenchmark):
    """MMDetection's inference benchmark, on the folded model. It needs no GPU or checkpoint."""

    def _init_model(self, checkpoint: dict[str, Any] | None, is_fuse_conv_bn: bool) -> nn.Module:
        model = MODELS.build(self.cfg.model)
        if checkpoint:
            load_exactly(model, checkpoint, "the checkpoint", "the config")
        return for_inference(model, torch.device(get_device()), self.cfg.get("channels_last"))

    @torch.inference_mode()
    def run_once(self) -> dict[str, float]:
        batches = [batch for _, batch in zip(range(self.max_iter), self.data_loader, strict=False)]
        calls = [lambda batch=batch: self.model.test_step(batch) for batch in batches]
        return {"fps": 1 / _median_seconds(calls)}


def inference_rate(
    cfg: Config, checkpoint: str | None = None, iterations: int = 20, own_data: bool = False
) -> float:
    """Returns the images per second at batch 1 in fp32, from a resized image to boxes.

    Args:
        own_data: Takes the config's test images. Otherwise it takes synthetic scenes, which for a
            full-resolution model are 640x640 and by default searched in full at scale 1.
    """
    cfg, stored = copy.deepcopy(cfg), read_checkpoint(checkpoint) if checkpoint else None
    if stored and stored_classes(stored):
        take_shape(cfg, stored, checkpoint)
        set_classes(cfg, stored_classes(stored))
    for_stored_weights(cfg)
    cfg.setdefault("env_cfg", {})
    with tempfile.TemporaryDirectory() as scratch:
        if not own_data:
            write_scenes(Path(scratch), {"val": iterations}, size_hw=(640, 640))
            if searches(cfg):
                cfg.model["search"] = {"mode": "full", "scale": 1.0, **cfg.model.get("search", {})}
            pipeline = [{"type": "LoadImageFromFile"}, *test_pipeline(cfg)]
            dataset = {"type": "maritime_detr.DroneDataset", "layout": "coco", "split": "val"}
            dataset |= {"data_root": scratch, "test_mode": True, "pipeline": pipeline}  # type: ignore[dict-item]
            cfg.test_dataloader = {"dataset": dataset, "sampler": {"type": "DefaultSampler"}}
        with config_errors(cfg.filename):
            benchmark = InferenceBenchmark(cfg, stored, False, True, iterations, logger=_SILENT)
        return benchmark.run_once()["fps"]


def loading_rates(cfg: Config, split: str, iterations: int, batched: bool) -> list[float]:
    """Returns the images loaded per second in a first pass and in a second.

    It times the data loader if `batched`, and otherwise the data set alone.
    """
    cfg, key = copy.deepcopy(cfg), f"{split}_dataloader"
    if not batched and searches(cfg) and split == "train":  # its items are lists of crops
        cfg[key].update(batch_size=1, num_workers=0)
        batched = True
    cfg[key] = with_loader_defaults(cfg[key], torch.device(get_device()))
    cfg[key].sampler.shuffle = False  # so that the second pass meets the first one's frames
    with config_errors(cfg.filename):
        if batched:
            benchmark = stock.DataLoaderBenchmark(cfg, False, split, logger=_SILENT)
            length, images = len(benchmark.data_loader), benchmark.batch_size
        else:
            benchmark = stock.DatasetBenchmark(cfg, split, logger=_SILENT)
            length, images = len(benchmark.dataset), 1
    benchmark.max_iter, benchmark.log_interval = min(iterations, length), length + 1
    benchmark.num_warmup = min(1, benchmark.max_iter - 1)
    return [images * benchmark.run_once()["fps"] for _ in range(2)]


def training_rate(cfg: Config, iterations: int = 10) -> float:
    """Returns the images trained on per second, on a generated batch of the config's shape."""
    if "train_dataloader" not in cfg:
        raise InputError(f"{cfg.filename} does not train")
    batch = cfg.train_dataloader.get("batch_size", 1)
    size_hw = input_size(cfg) or (640, 640)
    if searches(cfg):
        crops = own_datasets(cfg)[0]
        batch, size_hw = batch * crops["crops_per_frame"], (crops["crop"]["size"],) * 2
    step = training_step(cfg, *generated_batch(batch, size_hw))
    return batch / _median_seconds([step] * iterations)
