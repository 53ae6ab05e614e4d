"""The Python interface to a trained model."""

import copy
import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, overload

import numpy as np

from .core.detections import Detections
from .core.errors import InputError
from .core.images import ImageLike, as_bgr
from .core.memory import Gaps
from .core.model_files import find_model, is_export
from .inference.card import ModelCard
from .inference.pipeline import Pipeline


def _checked(score_thr: float) -> float:
    if not 0 <= score_thr <= 1:
        raise InputError(f"score_thr is between 0 and 1, not {score_thr}")
    return score_thr


def _check_checkpoint(path: str) -> None:
    if not os.path.isfile(path):
        raise InputError(f"no checkpoint or export at {path}; the shipped ones are sea and thermal")
    if not find_spec("torch"):
        raise InputError(f"{path} is not an export, and a checkpoint needs torch")


def read_card(model: str | os.PathLike[str]) -> ModelCard:
    """Returns the card of a shipped model, an export or a checkpoint, without building it."""
    if is_export(path := find_model(model)):
        from .inference.export_file import Export

        return Export.read(path).card
    _check_checkpoint(path)
    from .checkpoints.format import read_checkpoint, stored_card

    return stored_card(read_checkpoint(path), path)


class Detector:
    """Finds objects in images.

    Args:
        model: "sea" or "thermal", a checkpoint that training wrote, or an export, which needs no
            torch. Each carries its own settings and classes. A shipped model runs as its export,
            unless the other arguments ask for what only its checkpoint can do.
        score_thr: Less confident detections are left out. By default it is the card's.
        device: Such as "cpu" or "cuda:1". By default a checkpoint takes a GPU if there is one, and
            an export the CPU.
        precision: For a checkpoint, "fp32" (the default), "bf16" or "fp16", or "auto" for bf16
            where the hardware has it. An export has its own.
        search: For a full-resolution model, "full" or "sparse"; by default sparse if the model's
            calibration allows it.
        scale: For a full-resolution model, what to resize frames by instead of its own rule.
        engine: For an export, "openvino" or "onnxruntime"; by default the faster if installed.
        cuda_graphs: For a checkpoint on a GPU, replays the network from CUDA graphs.

    Attributes:
        card: What the model says about itself.
        path: Of the model's file.
        engine: What runs the network: "torch", "openvino" or "onnxruntime".
        search: For a full-resolution model, the search and scale that are in use, in words.
        scale: The one scale of all frames, if the model has been given one.
        looks_locally: Whether it can search parts of a frame, as full-resolution models do.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        score_thr: float | None = None,
        device: str | None = None,
        precision: str | None = None,
        search: str | None = None,
        scale: float | None = None,
        engine: str | None = None,
        cuda_graphs: bool = False,
    ) -> None:
        on_cuda = str(device).lower().startswith("cuda") and bool(find_spec("torch"))
        needs_torch = on_cuda or cuda_graphs or precision in ("bf16", "fp16")
        self.path = path = find_model(model, engine == "torch" or (needs_torch and not engine))
        if score_thr is not None:
            _checked(score_thr)
        self._pipeline: Any
        if is_export(path):
            from .inference.export_file import Export

            export = Export.read(path)
            if precision not in (None, "auto", export.precision):
                raise InputError(f"{model} is in {export.precision}; for {precision}, export again")
            if cuda_graphs:
                raise InputError(f"CUDA graphs are for a checkpoint, and {model} is an export")
            self.engine = export.choose_engine(engine, device)
            self._pipeline = export.open(self.engine, device, search, scale)
        else:
            _check_checkpoint(path)
            if engine not in (None, "torch"):
                raise InputError(f"{model} is a checkpoint; for {engine}, run maritime-detr export")
            from .checkpoints.torch_detector import TorchDetector
            from .checkpoints.torch_pipeline import pipeline_of

            self.engine = "torch"
            self._pipeline = pipeline_of(
                TorchDetector(path, device, precision or "fp32", search, scale), cuda_graphs
            )
        self.card: ModelCard = self._pipeline.card
        self.class_names, self.search = self.card.classes, self._pipeline.search
        self.score_thr = self.card.score_thr if score_thr is None else score_thr
        self.scale = scale or (self.card.search or {}).get("scale")
        self.looks_locally = bool(self.card.search) and isinstance(self._pipeline, Pipeline)
        self._gaps, self._detect = Gaps(), self._pipeline

    def at_scale(self, scale: float) -> "Detector":
        """Returns a detector that shares this one's network, and has that scale if it can."""
        other = copy.copy(self)
        if self.looks_locally:
            other.scale, other._detect = scale, partial(self._pipeline, scale=scale)
        return other

    def around(self, points: np.ndarray) -> "Detector":
        """Returns a detector that searches only near some (N, 2) pixels. See `looks_locally`."""
        other = copy.copy(self)
        other._detect = partial(self._detect, points=points)
        return other

    @overload
    def __call__(self, image: ImageLike, score_thr: float | None = None) -> Detections: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(
        self, image: Sequence[ImageLike], score_thr: float | None = None
    ) -> list[Detections]: ...

    def __call__(
        self, image: ImageLike | Sequence[ImageLike], score_thr: float | None = None
    ) -> Detections | list[Detections]:
        """Takes a path, a BGR array or a PIL image, or a list of them for a list of results."""
        threshold = self.score_thr if score_thr is None else _checked(score_thr)
        many = isinstance(image, list | tuple)
        images: Sequence[ImageLike] = image if many else [image]  # type: ignore[assignment, list-item]
        results, step = [], self._pipeline.batch
        for start in range(0, len(images), step):
            batch = [as_bgr(each) for each in images[start : start + step]]
            for found in self._detect(batch, threshold):
                results.append(self._confident(found, threshold))
            if self.engine == "torch":
                self._gaps.release()
        return results if many else results[0]

    def _confident(self, found: Detections, threshold: float) -> Detections:
        if found.saturated:
            limit = f"the model reports at most {len(found)} objects, and is near that"
            crowd = "the crowd is too dense for the model; lower the threshold, or raise the scale"
            message = f"saturated: {crowd if self.search else limit}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        faint = found[(found.scores >= threshold / 2) & (found.scores < threshold)]
        return replace(found.above(threshold), faint=faint)
