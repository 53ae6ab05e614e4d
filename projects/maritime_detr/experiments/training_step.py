"""A config's training step without a data set, for benchmarks and tests."""

import copy
import tempfile
from collections.abc import Callable, Sequence

import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from mmengine.config import Config
from mmengine.structures import InstanceData
from torch import Tensor

from ..checkpoints.config import (
    config_errors,
    nested_dicts,
)
from ..training import Runner
from ..training.cuda_graphs import choose_step
from ..training.stock import use_our_engine


def generated_batch(batch: int, size_hw: Sequence[int]) -> tuple[Tensor, list[Tensor]]:
    """Returns a fixed batch for `training_step`: noise images with a few small boxes each."""
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(256, (batch, 3, *size_hw), dtype=torch.uint8, generator=generator)
    scale, offset = torch.tensor([0.8, 0.8, 0.05, 0.05]), torch.tensor([0.1, 0.1, 0.01, 0.01])
    draws = [torch.rand(3 + 2 * (i % 4), 4, generator=generator) for i in range(batch)]
    return images, [draw * scale + offset for draw in draws]


def training_step(
    cfg: Config, images: Tensor, boxes: Sequence[Tensor], precision: str | None = None
) -> Callable[[], dict[str, Tensor]]:
    """Returns a function that takes the config's optimiser step on one fixed batch.

    Args:
        images: (B, 3, H, W) uint8.
        boxes: For each image, (N, 4) centres and sizes as fractions. Labels cycle through the
            classes.
    """
    cfg = copy.deepcopy(cfg)
    cfg.log_level = "WARNING"
    with tempfile.TemporaryDirectory() as cfg.work_dir, config_errors(cfg.filename):
        use_our_engine(cfg, precision, None)
        runner = Runner.from_cfg(cfg)
        runner.model.init_weights()
        runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    classes = next(node["num_classes"] for node in nested_dicts(cfg.model) if "num_classes" in node)
    height, width = images.shape[2:]
    samples = [
        DetDataSample(
            metainfo={"img_shape": (height, width), "scale_factor": (1.0, 1.0)},
            gt_instances=InstanceData(
                bboxes=bbox_cxcywh_to_xyxy(each) * torch.tensor([width, height] * 2),
                labels=torch.arange(len(each)) % classes,
            ),
        )
        for each in boxes
    ]
    runner.model.train()
    step = choose_step(runner)
    return lambda: step({"inputs": list(images), "data_samples": samples})
