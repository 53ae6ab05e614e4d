"""Class activation maps: where in the image a detector's confidence comes from."""

import os
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchcam import methods

from ..core.errors import InputError, first_line
from ..runtime.predict import View
from .torch_detector import TorchDetector

METHODS: dict[str, Any] = {
    "gradcam": methods.GradCAM,
    "gradcam++": methods.GradCAMpp,
    "layercam": methods.LayerCAM,
}


class Explainer:
    """Gives an image's detections and the heat map of the sum of their logits.

    If nothing reaches `score_thr`, the map explains the best guess.

    Args:
        layer: The module whose output maps are weighed. The maps of several levels are added.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        score_thr: float,
        layer: str = "neck",
        method: str = "layercam",
        device: str | None = None,
    ) -> None:
        self.name, self.score_thr, self.method = model, score_thr, METHODS[method]
        self.detector = TorchDetector(model, device)
        try:
            self.layer = self.detector.model.get_submodule(layer)
        except AttributeError as error:
            raise InputError(f"{model} has no layer {layer}: {first_line(error)}") from error

    @torch.enable_grad()
    def __call__(self, image: np.ndarray) -> View:
        maps: list[Tensor] = []

        def keep(module: nn.Module, inputs: object, output: Tensor | tuple[Tensor, ...]) -> None:
            maps[:] = output if isinstance(output, tuple | list) else [output]

        with self.layer.register_forward_hook(keep):
            (sample,) = self.detector.samples([image])
        if not maps or any(not isinstance(x, Tensor) or x.dim() != 4 for x in maps):
            raise InputError("--layer must give feature maps, as neck and neck.encoder do")
        found, scores = self.detector.detections(sample), sample.pred_instances.scores
        shown = found[found.scores >= self.score_thr]
        if not len(found):
            return View(shown, np.zeros((1, 1)))
        if not scores.requires_grad:
            raise InputError(f"{self.name} cuts its scores off from their gradients")

        # The library hooks modules that give one map each, so each level passes through its own.
        taps = nn.ModuleList(nn.Identity() for _ in maps)
        target = scores.topk(max(1, len(shown))).values.logit(1e-6).sum()
        with self.method(taps, list(taps)) as extractor:
            for tap, level in zip(taps, maps, strict=True):
                tap(level)
            cams = extractor(0, target.view(1, 1), normalized=False)
        size, (height, width) = sample.batch_input_shape, sample.img_shape
        heat = torch.cat([F.interpolate(cam[None], size, mode="bilinear") for cam in cams]).sum(0)
        heat = heat[0, :height, :width]
        return View(shown, (heat / heat.max().clamp(min=1e-12)).cpu().numpy())
