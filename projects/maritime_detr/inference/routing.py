"""Sends colour frames to colour models and thermal frames to thermal ones."""

from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, get_args

import cv2
import numpy as np

from ..core.errors import InputError, some_of
from ..core.events import Loss, Notice
from ..core.imagery import Imagery
from ..media.frame import Finished, Frame
from ..media.imagery import Verdict, is_false_colour, seen_imagery, stated_imagery
from .card import ModelCard

Model = Any
"""A call on a BGR picture. If it has a `card`, that says which imagery it is for."""


def card_of(model: Model) -> ModelCard | None:
    """Returns a model's card. A plain function has none."""
    return getattr(model, "card", None)


def _made_for(model: Model) -> Imagery | None:
    return card.imagery if (card := card_of(model)) else None


def as_taken(model: Model, image: np.ndarray) -> np.ndarray:
    """Returns a BGR picture as a model takes it, which for a thermal one is in grey."""
    if _made_for(model) != "thermal":
        return image
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


class Spare(NamedTuple):
    """A model for the other kind of imagery, which is opened only if it is needed."""

    name: str
    open: Callable[[], Model]


class Router:
    """Chooses the models for each frame. One whose imagery is not known gets every frame.

    Args:
        spare: Gets the kind of frames that none of the `models` is made for.
        imagery: What all the footage is, whatever its files and pixels show.

    Attributes:
        named: The names of the models that were given.
        models: Those, and the spare once it is open.
    """

    def __init__(
        self, models: Mapping[str, Model], spare: Spare | None = None, imagery: str | None = None
    ) -> None:
        self.named, self.models, self.imagery = tuple(models), dict(models), imagery
        self._spare, self._no_spare = spare, ""
        self._stated, self._told = lru_cache(1)(stated_imagery), set[str]()
        self._given: Verdict | None = None
        if imagery is not None:
            if not (kinds := tuple(kind for kind in get_args(Imagery) if kind == imagery)):
                raise InputError(f"imagery is colour or thermal, not {imagery!r}")
            if not self._suited(kinds):
                raise InputError(f"--imagery is {imagery}, but {self._unsuited()}")
            self._given = Verdict(kinds, "--imagery says so")

    def open_spare(self) -> None:
        """Adds the spare to the models. If it cannot be opened, the search goes on without it."""
        spare, self._spare = self._spare, None
        try:
            self.models |= {spare.name: spare.open()} if spare else {}
        except InputError as error:
            self._no_spare = f", and {spare and spare.name} cannot take over ({error})"

    def _suited(self, kinds: tuple[Imagery, ...]) -> list[str]:
        """Returns the names of the models for any of those kinds, or of all if none is given."""
        covered = {_made_for(self.models[name]) for name in self.named}
        lacking = set() if None in covered else set(kinds) - covered
        if lacking:
            self.open_spare()
        return [
            name
            for name, model in self.models.items()
            if (name in self.named or lacking) and (not kinds or _made_for(model) in (None, *kinds))
        ]

    def _unsuited(self) -> str:
        kind, verb = _made_for(self.models[self.named[0]]), "are" if self.named[1:] else "is"
        return f"{some_of(self.named)} {verb} for {kind} pictures{self._no_spare}"

    def inputs(self, frame: Frame) -> Iterator[tuple[str, Model, np.ndarray]]:
        """Yields each model for a routed frame, with its name and the picture as it takes it."""
        for name in self._suited(frame.imagery):
            yield name, self.models[name], as_taken(self.models[name], frame.image)

    def route(self, events: Generator[Any, None, None]) -> Generator[Any, None, None]:
        """Passes events on. Frames get their `imagery`, and a loss replaces those without a model.

        A loss is told at once. If the source changes camera, it is told again with its end.
        """
        loss: Loss | None = None
        matters = any(map(_made_for, self.models.values()))
        with closing(events):
            for event in events:
                if not (matters and isinstance(event, Frame)):
                    loss = None if isinstance(event, Finished) else loss
                    yield event
                    continue
                verdict = self._given or self._stated(event.source) or seen_imagery(event)
                if names := self._suited(verdict.kinds):
                    if loss:
                        yield replace(loss, end_s=event.time_s)
                    loss, frame = None, replace(event, imagery=verdict.kinds)
                    yield from self._notices(frame, verdict, names)
                    yield frame
                elif not loss:
                    (kind,) = verdict.kinds
                    cause = (
                        f"it is {kind} ({verdict.why}), but {self._unsuited()}; "
                        f"use a {kind} model, or give --imagery if that is wrong"
                    )
                    yield (loss := Loss(str(event.source), cause, event.since_s))

    def _notices(self, frame: Frame, verdict: Verdict, names: list[str]) -> Iterator[Notice]:
        """Tells of each unusual route once, by its first frame."""
        texts = {}
        if verdict.kinds[1:]:
            texts["either imagery"] = (
                f"may be colour or thermal ({verdict.why}), and such pictures go to "
                f"{' and '.join(names)}; give --imagery to say which they are"
            )
        elif names[0] not in self.named:
            texts["other imagery"] = (
                f"is {verdict.kinds[0]} ({verdict.why}), and such pictures go to {names[0]}"
            )
        thermal = any(_made_for(self.models[name]) == "thermal" for name in names)
        if thermal and "false colour" not in self._told and is_false_colour(frame):
            texts["false colour"] = (
                "is in false colour, and a thermal model sees only its brightness, in which a "
                "rainbow palette can hide a person; record in white-hot"
            )
        for key, text in texts.items():
            if key not in self._told:
                self._told.add(key)
                yield Notice(f"{frame.source} {text}", key)
