"""Teaches a new scout to predict where a finished detector finds something."""

import os
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.config import Config
from torch import Tensor

from ..checkpoints.config import config_errors, searches, set_classes
from ..checkpoints.format import description, read_checkpoint, stored_classes, write_checkpoint
from ..checkpoints.torch_detector import TorchDetector
from ..core.errors import InputError
from ..datasets import CropDataset
from ..inference.search import Calibration
from ..models import Scout, SearchDetector
from ..registry import DATASETS
from .calibrate import calibrate_checkpoint
from .muon import Muon

_SHAPE = {"widths": (16, 32, 48), "depth": 2}
_COLLECTING = 0.3  # of the time
_MOST_BYTES = 2**32  # of crops
_BATCH, _PEAK_RATE, _WARM_UP = 32, 6e-3, 0.03
# The scout's target rises with the detector's score, around the first and over the second.
_HALF_SCORE, _SOFTNESS = 0.35, 0.06
_FAINT_SCORE = 0.2  # a weaker detection counts as water
_MISS_WEIGHT = 4.0
_REACH_PX = 12


class Lessons(NamedTuple):
    """Crops (N, H, W, 3) in RGB, and the detector's corners (N, Q, 4) and best scores (N, Q)."""

    rgb: Tensor
    xyxy: Tensor
    scores: Tensor


def _progress(seconds: float) -> Iterator[float]:
    """Yields the share of that time which has passed, at least once, until it is up."""
    began, share = time.monotonic(), 0.0
    while share < 1:
        yield share
        share = (time.monotonic() - began) / seconds


def _collect(model: SearchDetector, dataset: CropDataset, seconds: float) -> Lessons:
    """Runs the detector on training crops, until the time or the memory is used up."""
    side, each = dataset.cropper.size, dataset.crops_per_frame
    rgb = np.empty((_MOST_BYTES // (3 * side**2), side, side, 3), np.uint8)
    order = (index for _ in count() for index in np.random.permutation(len(dataset)).tolist())
    boxes, scores, size = [], [], 0
    for _, index in zip(_progress(seconds), order, strict=False):
        crops = [crop["inputs"].permute(1, 2, 0).flip(2).numpy() for crop in dataset[index]]
        rgb[size : size + len(crops)] = crops
        xyxy, by_class = model.detect_windows(rgb[size : size + len(crops)])
        boxes.append(xyxy.clip(0, side))
        scores.append(by_class.max(2))
        if (size := size + len(crops)) + each > len(rgb):
            break
    return Lessons(*map(torch.from_numpy, (rgb[:size], *map(np.concatenate, (boxes, scores)))))


def _flipped(batch: Lessons) -> Lessons:
    """Mirrors a batch at random along each axis."""
    rgb, xyxy, scores = batch
    for axis in np.flatnonzero(np.random.random(2) < 0.5).tolist():
        rgb = rgb.flip(2 - axis)
        xyxy[..., axis::2] = rgb.shape[1] - xyxy[..., axis::2].flip(-1)
    return Lessons(rgb, xyxy, scores)


def distillation_loss(logits: Tensor, xyxy: Tensor, scores: Tensor, stride: int) -> Tensor:
    """Returns the loss of a scout's square maps (B, 1, S, S) against the detector's queries.

    One alarm near a detection's middle is enough, so only the best cell there is raised. Cells that
    are clear of every detection are lowered, and the rest are free.
    """
    cells = (torch.arange(logits.shape[-1], device=logits.device) + 0.5) * stride
    middles, sides = (xyxy[..., :2] + xyxy[..., 2:]) / 2, xyxy[..., 2:] - xyxy[..., :2]

    def within(reach: Tensor) -> Tensor:
        across, down = ((cells - middles[..., None]).abs() < reach[..., None]).unbind(2)
        return (down[..., None] & across[..., None, :]).flatten(2)

    logits, found = logits.flatten(1), scores > _FAINT_SCORE
    best = logits[:, None].masked_fill(~within((sides / 4).clamp(min=_REACH_PX)), -torch.inf)
    clear = ~(within(sides / 2 + _REACH_PX) & found[..., None]).any(1)
    raised = F.binary_cross_entropy_with_logits(
        best.amax(2)[found],
        ((scores[found] - _HALF_SCORE) / _SOFTNESS).sigmoid(),
        reduction="sum",
        pos_weight=logits.new_tensor(_MISS_WEIGHT),
    )
    return (raised + F.softplus(logits[clear]).sum()) / len(logits)


def _fit(model: SearchDetector, lessons: Lessons, seconds: float) -> tuple[Scout, int]:
    """Returns a scout that has learnt for so long, and its number of steps."""
    device, steps = model.data_preprocessor.device, 0
    scout = Scout(**_SHAPE).to(device, memory_format=torch.channels_last)  # type: ignore[arg-type, call-overload]
    optimiser = Muon(scout.parameters(), weight_decay=0.01, fused=True)
    for share in _progress(seconds):
        optimiser.param_groups[0]["lr"] = _PEAK_RATE * min(0.02 + share / _WARM_UP, 1 - share)
        rows = torch.randint(len(lessons.rgb), (_BATCH,))
        rgb, xyxy, scores = _flipped(Lessons(*(each[rows].to(device) for each in lessons)))
        logits = scout(model.data_preprocessor.as_input(rgb))
        optimiser.zero_grad()
        distillation_loss(logits, xyxy, scores, scout.stride).backward()
        torch.nn.utils.clip_grad_norm_(scout.parameters(), 1.0)
        optimiser.step()
        steps += 1
    return scout.cpu(), steps


def distil_scout(
    cfg: Config, checkpoint: str | os.PathLike[str], out: Path, minutes: float
) -> Iterator[str]:
    """Writes the checkpoint with a new scout, calibrates it, and yields what there is to tell.

    Args:
        cfg: The config that it was trained with. Its held-out frames calibrate the result.
    """
    stored, model = read_checkpoint(checkpoint), TorchDetector(checkpoint).model
    if not (searches(cfg) and isinstance(model, SearchDetector)):
        raise InputError("a scout is for the full-resolution models, named fullres_*")
    set_classes(cfg, stored_classes(stored))
    with config_errors(cfg.filename):
        dataset = DATASETS.build(cfg.train_dataloader.dataset)
    dataset.rule = model.search.rule
    lessons = _collect(model, dataset, 60 * minutes * _COLLECTING)
    scout, steps = _fit(model, lessons, 60 * minutes * (1 - _COLLECTING))
    yield f"The scout learnt from {len(lessons.rgb):,} crops, in {steps:,} steps."

    state = {key: v for key, v in stored["state_dict"].items() if not key.startswith("scout.")}
    state |= scout.state_dict(prefix="scout.") | {"calibration": torch.tensor(Calibration())}
    settings = description(stored)["config"]["model"]
    settings["scout"] = {"type": "maritime_detr.Scout", **_SHAPE}
    settings["search"] = {**(settings.get("search") or {}), "mode": None, "distilled": True}
    write_checkpoint({"meta": stored["meta"], "state_dict": state}, out)
    if dataset.held_out_records:
        yield calibrate_checkpoint(out, dataset.held_out_records)
    else:
        yield "No frames were held out, so it searches in full until maritime-detr calibrate."
