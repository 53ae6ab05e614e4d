"""Runs a checkpoint on decoded images."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.dataset import Compose, pseudo_collate
from mmengine.device import get_device
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope

from ..core.detections import Detections, is_saturated
from ..core.errors import InputError, first_line
from ..inference.pipeline import images_at_once
from ..models import RTDETRHead, SearchDetector
from ..models.fold import fold, streamline
from .card import with_settings
from .config import config_errors, nested_dicts, set_search, test_pipeline
from .format import read_checkpoint, stored_card
from .hardware import autocast, choose_dtype, to_channels_last
from .stored_model import stored_config
from .weights import load_exactly


def _usable_device(name: str | None) -> torch.device:
    try:
        return torch.empty(0, device=name or get_device()).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use the device {name}: {first_line(error)[:120]}") from error


def for_inference(
    model: Any, device: torch.device, channels_last: bool, plain: bool = False
) -> Any:
    """The model streamlined, or if `plain` only folded, on the device and in its fastest layout."""
    model = revert_sync_batchnorm(model)
    (fold if plain else streamline)(model)
    if channels_last:
        to_channels_last(model)
    return model.to(device)


class TorchDetector:
    """The model and test pipeline that a checkpoint describes, as MMDetection runs them.

    Args:
        plain: Keeps every layer of the model, and only folds its norms.

    Attributes:
        card: With the search and the scale that were asked for.
        batch: How many images are best handed over at once.
        search: How a full-resolution model searches, in words.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        device: str | None = None,
        precision: str = "fp32",
        search: str | None = None,
        scale: float | None = None,
        plain: bool = False,
    ) -> None:
        checkpoint = read_checkpoint(path)
        self.config = config = stored_config(checkpoint, path)
        set_search(config, search, scale)
        self.device = _usable_device(device)
        self.batch = images_at_once(self.device.type == "cpu")
        self.dtype = choose_dtype(precision, self.device)

        with config_errors(path), DefaultScope.overwrite_default_scope("mmdet"):
            self.pipeline = Compose(
                [{"type": "mmdet.LoadImageFromNDArray"}, *test_pipeline(config)]
            )
            model = MODELS.build(config.model)
        load_exactly(model, checkpoint, path, "its own config")
        self.card = with_settings(stored_card(checkpoint), config, checkpoint["state_dict"])
        self.model = for_inference(model, self.device, config.channels_last, plain)

        limits = [node.get("max_per_img") for node in nested_dicts(config.model.get("test_cfg"))]
        head = getattr(self.model, "bbox_head", None)
        if isinstance(head, RTDETRHead):
            head.test_cfg["multi_label"] = False  # an operator should see one object for each query
            limits.append(head.num_queries)
        self._limit: int = min(filter(None, limits), default=100)
        self.search = str(self.model.search) if isinstance(self.model, SearchDetector) else None

    def samples(self, images: Sequence[np.ndarray], score_thr: float = 0.0) -> list[DetDataSample]:
        """MMDetection's result for each BGR image."""
        batch = pseudo_collate([self.pipeline({"img": image, "img_id": 0}) for image in images])
        for sample in batch["data_samples"]:
            sample.set_metainfo({"score_thr": score_thr})
        with autocast(self.device, self.dtype):
            return self.model.test_step(batch)

    def detections(self, sample: DetDataSample) -> Detections:
        """One of `samples` as NumPy arrays."""
        found = sample.pred_instances.detach().cpu()
        xyxy, scores = found.bboxes.float().numpy(), found.scores.float().numpy()
        saturated = sample.get("saturated", is_saturated(scores, self._limit))  # a search says so
        return Detections(xyxy, scores, found.labels.numpy(), self.card.classes, saturated)

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray], score_thr: float) -> list[Detections]:
        """The detections in each BGR image: all from `score_thr` up, and maybe others."""
        return [self.detections(sample) for sample in self.samples(images, score_thr)]
