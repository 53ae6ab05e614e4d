"""Counts parameters and operations, as the papers do and as they really are."""

import copy
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

import torch
from mmdet.registry import DATASETS, MODELS
from mmdet.structures import DetDataSample
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.model import revert_sync_batchnorm
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from ..checkpoints.config import config_errors, input_size, searches
from ..core.errors import InputError
from ..models.fold import fold
from ..models.layers.attention import SelfAttention


class Complexity(TypedDict):
    """A model's cost for one image. `params` and `gflops` follow the papers; see `count`."""

    config: str
    params: int
    gflops: float
    true_gflops: float


def _layer_macs(module: nn.Module, output: Tensor) -> int:
    """Returns a layer's multiply-accumulates as thop, the papers' counter, counts them."""
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
        return output.numel() * module.in_channels // module.groups * math.prod(module.kernel_size)
    if isinstance(module, nn.Linear):
        return output.numel() * module.in_features
    return 4 * output.numel()  # a norm


def count(cfg: Config, size_hw: Sequence[int] | None = None) -> Complexity:
    """Counts a config's model on a generated image, of the config's size or else 640x640.

    The papers count after folding the batch norms of the ResNet and the neck. Their GFLOPs are
    twice thop's multiply-accumulates, which leave out multi-head attention and bare matrix
    products, and charge a transposed convolution by its output. `true_gflops` is PyTorch's own
    count of every convolution and matrix product in the same model.
    """
    size = tuple(size_hw or input_size(cfg) or (640, 640))
    with config_errors(cfg.filename):
        model = revert_sync_batchnorm(MODELS.build(copy.deepcopy(cfg.model))).eval()
    fold(model.backbone)
    if model.with_neck:
        fold(model.neck)
    model.requires_grad_(False)

    macs = []

    def charge(module: nn.Module, inputs: Any, output: Tensor) -> None:
        macs.append(_layer_macs(module, output))

    attention = [m for m in model.modules() if isinstance(m, SelfAttention | nn.MultiheadAttention)]
    unseen = {layer for module in attention for layer in module.modules()}
    for module in set(model.modules()) - unseen:
        # thop goes by exact type, and so misses timm's norms that carry an activation.
        is_norm = type(module) in (nn.BatchNorm2d, nn.LayerNorm)
        if is_norm or isinstance(module, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            module.register_forward_hook(charge)

    shapes = dict.fromkeys(("batch_input_shape", "img_shape", "ori_shape", "pad_shape"), size)
    sample = DetDataSample(metainfo={**shapes, "scale_factor": (1.0, 1.0)})
    image = torch.rand(1, 3, *size, generator=torch.Generator().manual_seed(0))
    # The counter does not see into the CPU's fused attention.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(image, [sample], mode="tensor")
    return Complexity(
        config=Path(cfg.filename or "").stem,
        params=sum(parameter.numel() for parameter in model.parameters()),
        gflops=2 * sum(macs) / 1e9,
        true_gflops=counter.get_total_flops() / 1e9,
    )


def count_on_images(cfg: Config, limit: int) -> Complexity:
    """Averages `count` over the input sizes of the first val images. A fixed size needs no data."""
    if searches(cfg):
        raise InputError("a full-resolution model's cost depends on its search; give --shape")
    if input_size(cfg):
        return count(cfg)
    with config_errors(cfg.filename):
        dataset = DATASETS.build(cfg.val_dataloader.dataset)
        prepare = MODELS.build(cfg.model.data_preprocessor)
    batches = (pseudo_collate([dataset[index]]) for index in range(min(limit, len(dataset))))
    sizes = Counter(tuple(prepare(batch)["inputs"].shape[2:]) for batch in batches)
    counts = [(count(cfg, size), images / sizes.total()) for size, images in sizes.items()]
    mean = counts[0][0].copy()
    mean["gflops"] = sum(each["gflops"] * share for each, share in counts)
    mean["true_gflops"] = sum(each["true_gflops"] * share for each, share in counts)
    return mean
