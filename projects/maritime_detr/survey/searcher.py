"""Searches each frame of a sortie with the models and at the scale that suit it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.defaults import SCORE_THR
from ..core.detections import Detections
from ..core.errors import InputError
from ..inference.routing import Model, Router, card_of
from ..labels.people import people_among
from ..media.frame import Frame
from .coverage.recall import Curve, curve_of, unmeasured
from .fix import Fix
from .look import Moment
from .sortie import Sortie
from .working_scale import WorkingScale, pixels_a_metre


class Foreseen(NamedTuple):
    """What a model has found in a picture at some scale, before that frame's turn."""

    image: np.ndarray
    scale: float
    found: Detections


class OneSearch(NamedTuple):
    """A model as it searched a frame, its working scale, its findings, and its people's classes."""

    model: Model
    scale: float
    size_hw: tuple[int, int]
    found: Detections
    people: tuple[str, ...]


class Sighted(NamedTuple):
    """What a frame's search gave. The first fields are those of a `Look`.

    Attributes:
        searches: Each model's own part in it, by its name.
    """

    moment: Moment
    fix: Fix | None
    found: Detections
    people: tuple[str, ...]
    models: dict[str, float | None]
    recall: Curve
    searches: dict[str, OneSearch]


def _together(parts: Sequence[Detections]) -> Detections:
    """Returns several models' detections as one's, with all of their classes."""
    if len(parts) == 1:
        return parts[0]
    classes = tuple(dict.fromkeys(name for part in parts for name in part.class_names))
    labels = np.array([classes.index(name) for part in parts for name in part.names], int)
    xyxy, scores = (np.concatenate([getattr(p, n) for p in parts]) for n in ("xyxy", "scores"))
    found = Detections(xyxy, scores, labels, classes, any(part.saturated for part in parts))
    if all(part.class_scores is not None for part in parts):
        columns = (np.array(part.class_names)[:, None] == classes for part in parts)
        spread = [part.class_scores @ each for part, each in zip(parts, columns, strict=True)]
        found = replace(found, class_scores=np.concatenate(spread))
    return found[np.argsort(-scores, kind="stable")]


def _curve(model: Model, scale: float | None, size_hw: tuple[int, int]) -> Curve:
    if not (card := card_of(model)):
        return unmeasured()
    sparse = str(getattr(model, "search", "")).startswith("sparse")
    score_thr = getattr(model, "score_thr", card.score_thr)
    return curve_of(card, scale or card.working_scale(size_hw), score_thr, sparse)


class Searcher:
    """Takes the frames that `router` has routed.

    Args:
        people: The classes that are people, in place of the card's of any model that has one of
            them.

    Attributes:
        foreseen: By the model's name. Such a search is not repeated.
    """

    def __init__(self, router: Router, sortie: Sortie, people: Collection[str] | None) -> None:
        self._router, self._sortie, self._people = router, sortie, people
        self.foreseen: dict[str, Foreseen] = {}
        self._scales: dict[str, WorkingScale] = {}
        if self._unknown_people():
            router.open_spare()
        if unknown := self._unknown_people():
            raise InputError(
                f"the model has no class {unknown[0]!r}, only {', '.join(self._classes())}"
            )

    def _classes(self) -> list[str]:
        models = self._router.models.values()
        return list({name: 0 for model in models for name in getattr(model, "class_names", ())})

    def _unknown_people(self) -> list[str]:
        classes = self._classes()
        return sorted(set(self._people or ()) - set(classes)) if classes else []

    def _people_of(self, model: Model, classes: tuple[str, ...]) -> tuple[str, ...]:
        card, given = card_of(model), self._people
        if given is not None and (not card or not given or set(given) & set(classes)):
            return tuple(name for name in classes if name in given)
        return card.people if card else people_among(classes)

    def _scaled(
        self, name: str, model: Model, frame: Frame, fix: Fix | None
    ) -> tuple[Model, float | None]:
        """Returns the model as it should search a frame, and its working scale if it has one."""
        card, size_hw = card_of(model), frame.image.shape[:2]
        if not (card and card.search) or model.scale:
            return model, getattr(model, "scale", None)
        if name not in self._scales:
            self._scales[name] = WorkingScale(card)
        choose = self._scales[name]
        scale = choose(size_hw, pixels_a_metre(fix, size_hw, frame.pixel_aspect))
        if scale != (own := choose.rule(size_hw)):
            model = model.at_scale(scale)
        return model, round(model.scale or own, 3)

    def __call__(self, frame: Frame) -> Sighted:
        """Returns the frame's telemetry and detections."""
        moment, fix = self._sortie.at(frame)
        parts, people, scales, curves, searches = [], list[str](), {}, [], {}
        for name, model, image in self._router.inputs(frame):
            scaled, scales[name] = self._scaled(name, model, frame, fix)
            scale, early = scales[name] or 1.0, self.foreseen.get(name)
            known = early and early.image is frame.image and early.scale == scale
            found = early.found if early and known else scaled(image)
            curves.append(_curve(scaled, scales[name], image.shape[:2]))
            people += (own := self._people_of(model, found.class_names))
            searches[name] = OneSearch(scaled, scale, image.shape[:2], found, own)
            parts.append(found.with_possible_people(own, getattr(model, "score_thr", SCORE_THR)))
        # Where it is not clear which model suits the frame, the weaker one is counted on.
        recall = min(curves, key=lambda curve: max(recall for _, recall in curve))
        return Sighted(moment, fix, _together(parts), tuple(people), scales, recall, searches)
