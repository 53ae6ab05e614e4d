"""The Python interface to a trained model."""

import os
import warnings
from collections.abc import Sequence
from typing import overload

from .core.detections import SCORE_THR, Detections
from .core.errors import InputError
from .core.images import ImageLike, as_bgr

_GPU_BATCH = 8


def _checked(score_thr: float) -> float:
    if not 0 <= score_thr <= 1:
        raise InputError(f"score_thr is between 0 and 1, not {score_thr}")
    return score_thr


class Detector:
    """Finds objects in images.

    Args:
        model: A checkpoint that training wrote. It carries its own config and classes.
        score_thr: Less confident detections are left out.
        device: Such as "cpu" or "cuda:1"; by default a GPU if there is one.
        precision: "fp32", "bf16" or "fp16", or "auto" for bf16 where the hardware has it.
        search: For a full-resolution model, "full" or "sparse"; by default sparse if the model's
            calibration allows it.
        scale: For a full-resolution model, what to resize frames by instead of its own rule.

    Attributes:
        search: For a full-resolution model, the search and scale that are in use, in words.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        score_thr: float = SCORE_THR,
        device: str | None = None,
        precision: str = "fp32",
        search: str | None = None,
        scale: float | None = None,
    ) -> None:
        from .apis.torch_detector import TorchDetector

        self.score_thr = _checked(score_thr)
        self._engine = TorchDetector(model, device, precision, search, scale)
        self.class_names, self.search = self._engine.class_names, self._engine.search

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
        step = 1 if self._engine.device.type == "cpu" else _GPU_BATCH
        results = [
            self._confident(found, threshold)
            for start in range(0, len(images), step)
            for found in self._engine(
                [as_bgr(each) for each in images[start : start + step]], threshold
            )
        ]
        return results if many else results[0]

    def _confident(self, found: Detections, threshold: float) -> Detections:
        if found.saturated:
            message = f"the model reports at most {self._engine.capacity}, and is near that"
            warnings.warn(f"saturated: {message}", RuntimeWarning, stacklevel=3)
        return found[found.scores >= threshold]
