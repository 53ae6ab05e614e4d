"""From decoded frames to detections, around a network that runs on any engine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..core.boxes import clip, rescaled
from ..core.detections import Detections, is_saturated
from ..core.errors import InputError
from ..core.resize import stretch
from ..core.scale import check_scale
from .card import ModelCard
from .engines import Network
from .search import Search, batch_pixels

Detect = Callable[[Sequence[np.ndarray], float], list[Detections]]
"""Gives the detections in each BGR image: all from a threshold up, and maybe others."""


def search_overrides(searches: bool, mode: str | None, scale: float | None) -> dict[str, Any]:
    """The settings that a user gave, for a model that `searches`; another is refused them."""
    given = {k: v for k, v in {"mode": mode, "scale": scale}.items() if v is not None}
    if given and not searches:
        raise InputError("search and scale are for the full-resolution models, named fullres_*")
    check_scale(scale)
    return given


def images_at_once(on_cpu: bool) -> int:
    """A batch gains nothing on a CPU."""
    return 1 if on_cpu else 8


class _Engine(NamedTuple):
    detect_windows: Any
    scout: Any
    batch_pixels: int

    def scout_windows(self, rgb: np.ndarray) -> np.ndarray:
        return self.scout(rgb)[0]


def _finite(network: Network, rgb: np.ndarray) -> Sequence[np.ndarray]:
    """A score that is not a number would pass for an empty sea."""
    outputs = network(rgb)
    if not all(np.isfinite(output).all() for output in outputs):
        raise InputError("the model's numbers overflow or are not numbers; try it in fp32")
    return outputs


class Pipeline:
    """Gives the detections in each BGR image: all from a threshold up, and maybe others.

    Args:
        scout: The first pass of a sparse search.
        mode: As for `Search`, instead of the card's; and so is `scale`.

    Attributes:
        batch: How many images are best handed over at once.
        search: How a full-resolution model searches, in words.
    """

    def __init__(
        self,
        card: ModelCard,
        network: Network,
        scout: Network | None = None,
        on_cpu: bool = True,
        mode: str | None = None,
        scale: float | None = None,
    ) -> None:
        network = partial(_finite, network)
        self.card, self._size_hw = card, card.size_hw
        self._network, self._search, self.search = network, None, None
        self.batch = 1 if card.search else images_at_once(on_cpu)
        given = search_overrides(bool(card.search), mode, scale)
        if card.search:
            engine = _Engine(network, scout, batch_pixels(on_cpu))
            self._search = Search.from_settings(engine, card.search | given)
            self.search = str(self._search)

    def __call__(
        self,
        images: Sequence[np.ndarray],
        score_thr: float,
        scale: float | None = None,
        points: np.ndarray | None = None,
    ) -> list[Detections]:
        if self._search:
            search = replace(self._search, score_thr=score_thr, scale=scale or self._search.scale)
            found = (search(i) if points is None else search.around(i, points) for i in images)
            return [replace(each, class_names=self.card.classes) for each in found]
        assert self._size_hw
        rgb = np.empty((len(images), *self._size_hw, 3), np.uint8)
        for pixels, image in zip(rgb, images, strict=True):
            cv2.cvtColor(stretch(image, self._size_hw), cv2.COLOR_BGR2RGB, pixels)
        results = []
        for image, xyxy, scores, labels in zip(images, *self._network(rgb), strict=True):
            frame_hw = image.shape[:2]
            xyxy = clip(rescaled(xyxy, self._size_hw, frame_hw), frame_hw)
            full = is_saturated(scores, len(scores))
            results.append(Detections(xyxy.astype("f"), scores, labels, self.card.classes, full))
        return results
