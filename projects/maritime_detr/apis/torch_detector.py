"""Runs a checkpoint on decoded images."""

import os
from collections.abc import Sequence

import numpy as np
import torch
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.dataset import Compose, pseudo_collate
from mmengine.device import get_device
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope

from ..core.detections import Detections
from ..core.errors import InputError, first_line
from ..engine.checkpoint import description, read_checkpoint, stored_classes
from ..engine.hardware import autocast, choose_dtype
from ..models import RTDETRHead
from ..models.fold import fold
from .config import config_errors, nested_dicts
from .stored_model import vet
from .weights import load_exactly


def _usable_device(name: str | None) -> torch.device:
    try:
        return torch.empty(0, device=name or get_device()).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use the device {name}: {first_line(error)[:120]}") from error


class TorchDetector:
    """The model and test pipeline that a checkpoint describes, folded for inference.

    Attributes:
        capacity: The most objects that the model can report in one image.
    """

    def __init__(
        self, path: str | os.PathLike[str], device: str | None = None, precision: str = "fp32"
    ) -> None:
        checkpoint = read_checkpoint(path)
        config = ConfigDict(description(checkpoint).get("config", {}))
        if not config:
            raise InputError(
                f"{path} does not describe its model; use one from maritime-detr train"
            )
        self.class_names = stored_classes(checkpoint)
        self.device = _usable_device(device)
        self.dtype = choose_dtype(precision, self.device)

        loader = config.get("test_dataloader") or config.get("val_dataloader")
        with config_errors(path), DefaultScope.overwrite_default_scope("mmdet"):
            steps = next(node["pipeline"] for node in nested_dicts(loader) if "pipeline" in node)
            steps = [step for step in steps if "Load" not in step["type"]]
            vet([config.model, steps], path)
            self.pipeline = Compose([{"type": "mmdet.LoadImageFromNDArray"}, *steps])
            self.model = revert_sync_batchnorm(MODELS.build(config.model))
        load_exactly(self.model, checkpoint, f"{path} does not fit its own config")
        fold(self.model)
        self.model.to(self.device)
        if config.get("channels_last"):
            torch.nn.Module.to(self.model, memory_format=torch.channels_last)  # type: ignore[call-overload]

        limits = [node.get("max_per_img") for node in nested_dicts(config.model.get("test_cfg"))]
        head = getattr(self.model, "bbox_head", None)
        if isinstance(head, RTDETRHead):
            head.test_cfg["multi_label"] = False  # an operator should see one object for each query
            limits.append(head.num_queries)
        self.capacity: int = min(filter(None, limits), default=100)

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray]) -> list[Detections]:
        """Every detection in each BGR image, whatever its score."""
        batch = pseudo_collate([self.pipeline({"img": image, "img_id": 0}) for image in images])
        with autocast(self.device, self.dtype):
            samples = self.model.test_step(batch)
        return [
            Detections(
                found.bboxes.float().cpu().numpy(),
                found.scores.float().cpu().numpy(),
                found.labels.cpu().numpy(),
                self.class_names,
            )
            for found in (sample.pred_instances for sample in samples)
        ]
