"""Class activation maps: where in the image a detector's confidence comes from."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..checkpoints.torch_detector import TorchDetector
from ..core.detections import Detections
from ..core.errors import InputError, first_line
from ..inference.drawn import Findings
from ..inference.windows import BLOCK, in_blocks
from ..models import SearchDetector


def _gradcam_plus_plus(activations: Tensor, gradients: Tensor) -> Tensor:
    """Returns Grad-CAM++'s channel weights, by equation 19 of its paper."""
    denominator = 2 + gradients * activations.sum((2, 3), keepdim=True)
    alpha = torch.where(denominator.abs() > 1e-8, 1 / denominator, 0)
    return (alpha * gradients.relu()).sum((2, 3), keepdim=True)


METHODS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "gradcam": lambda _, gradients: gradients.mean((2, 3), keepdim=True),
    "gradcam++": _gradcam_plus_plus,
    "layercam": lambda _, gradients: gradients.relu(),
}
"""Each gives the weights of a (1, C, H, W) map's activations, from those and their gradients."""


class Explainer:
    """Gives an image's detections and the heat map of the sum of their logits.

    If nothing reaches `score_thr`, the map explains the best guess.

    Args:
        layer: The module whose output maps are weighed. The maps of several levels are added.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        score_thr: float | None = None,
        layer: str = "neck",
        method: str = "layercam",
        device: str | None = None,
        scale: float | None = None,
    ) -> None:
        self.name, self.method = model, METHODS[method]
        self.detector = TorchDetector(model, device, scale=scale, plain=True)
        self.card = self.detector.card
        self.score_thr = self.card.score_thr if score_thr is None else score_thr
        try:
            self.layer = self.detector.model.get_submodule(layer)
        except AttributeError as error:
            raise InputError(f"{model} has no layer {layer}: {first_line(error)}") from error

    @torch.enable_grad()
    def __call__(self, image: np.ndarray) -> Findings:
        searches = isinstance(self.detector.model, SearchDetector)
        found, heat = self._searched(image) if searches else self._whole(image)
        return Findings(found.above(self.score_thr), heat / max(heat.max(), 1e-12))

    def _whole(self, image: np.ndarray) -> tuple[Detections, np.ndarray]:
        (sample,), maps = self._watching(lambda: self.detector.samples([image]))
        found, scores = self.detector.detections(sample), sample.pred_instances.scores
        if not len(found):
            return found, np.zeros((1, 1))
        if not scores.requires_grad:
            raise InputError(f"{self.name} cuts its scores off from their gradients")
        shown = scores.topk(max(1, (found.scores >= self.score_thr).sum())).values
        heat = self._heat(maps, shown.logit(1e-6).sum(), sample.batch_input_shape)
        return found, heat[: sample.img_shape[0], : sample.img_shape[1]]

    def _searched(self, image: np.ndarray) -> tuple[Detections, np.ndarray]:
        """Returns a full-resolution model's detections, and its windows' heat maps stitched.

        The heat map leaves out the search's coarse views.
        """
        model = self.detector.model
        search = model.search
        resized = search.resize(image)
        tiles = search.tiles(resized)
        found = search.detect(resized, tiles, image.shape[:2])
        found = replace(found, class_names=self.card.classes)
        least = min(self.score_thr, 0.99 * found.scores.max(initial=0))
        heat = np.zeros(np.multiply(in_blocks(resized.shape), BLOCK), np.float32)
        for window in tiles:
            ((_, rgb),) = search.batches(resized, window[None])
            inputs = model.data_preprocessor.as_input(torch.from_numpy(rgb))
            (logits, _), maps = self._watching(partial(model, inputs))
            logits = logits.amax(-1)
            if len(shown := logits[logits.sigmoid() >= least]):
                x1, y1, x2, y2 = window * BLOCK
                part = heat[y1:y2, x1:x2]
                np.maximum(part, self._heat(maps, shown.sum(), part.shape), out=part)
        return found, heat[: resized.shape[0], : resized.shape[1]]

    def _watching(self, run: Callable[[], Any]) -> tuple[Any, list[Tensor]]:
        """Calls `run`, and returns its result and the feature maps that the layer gave."""
        maps: list[Tensor] = []

        def keep(module: nn.Module, inputs: object, output: Tensor | tuple[Tensor, ...]) -> Any:
            maps[:] = output if isinstance(output, tuple | list) else [output]
            return output.clone() if isinstance(output, Tensor) else None  # it may be overwritten

        with self.layer.register_forward_hook(keep):
            result = run()
        if not maps or any(not isinstance(x, Tensor) or x.dim() != 4 for x in maps):
            raise InputError("--layer must give feature maps, as neck and neck.encoder do")
        return result, maps

    def _heat(self, maps: list[Tensor], target: Tensor, size_hw: tuple[int, ...]) -> np.ndarray:
        gradients = torch.autograd.grad(target, maps, materialize_grads=True)
        pairs = zip((level.detach() for level in maps), gradients, strict=True)
        cams = [(self.method(a, g) * a).sum(1, keepdim=True).relu() for a, g in pairs]
        heat = torch.cat([F.interpolate(cam, size_hw, mode="bilinear") for cam in cams])
        return heat.sum(0)[0].cpu().numpy()
