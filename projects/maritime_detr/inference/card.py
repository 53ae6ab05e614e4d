"""The model card: the one description of a model, which checkpoints and exports both hold."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, cast, get_args

from ..core.defaults import FALSE_ALARMS, SCORE_THR
from ..core.errors import InputError, some_of
from ..core.imagery import Imagery
from ..labels.people import people_among
from ..labels.records import class_keys
from .search import Engine, Search

STATED = ("people", "imagery", "false_alarms", "data", "licence", "notes")
"""The fields that a config may give in its `card`."""


class SizeRecall(NamedTuple):
    """How many of the people of one size were found at the card's threshold.

    A size is the square root of a box's area, in pixels of the frame at its working scale.

    Attributes:
        below_px: Where the next size begins, or None for the largest.
    """

    from_px: float
    below_px: float | None
    found: int
    people: int

    @property
    def recall(self) -> float:
        """The share that was found."""
        return self.found / self.people


@dataclass(frozen=True)
class ModelCard:
    """What a model finds, how it is run, and what it was trained on.

    Attributes:
        people: The classes that are people.
        imagery: "colour" or "thermal", or None if that is not known or it was trained on both.
        size_hw: What a whole frame is stretched to. The network gives boxes, scores and labels.
        search: `Search.settings`, for a model that searches. Its network gives class scores.
        score_thr: The default threshold.
        false_alarms: How many false people a frame the calibration aims at.
        measured_false_alarms: How many it counted a frame at `score_thr`.
        frames: How many frames it counted on; 0 if the model is not calibrated.
        recall: From the smallest people to the largest, without the sizes that were not met.
        data: One line for each training set, with its name and credit.
        checksum: The SHA-256 that the model's file was checked against; None in format 1.
    """

    name: str
    classes: tuple[str, ...]
    people: tuple[str, ...] = ()
    imagery: Imagery | None = None
    size_hw: tuple[int, int] | None = None
    search: dict[str, Any] | None = None
    score_thr: float = SCORE_THR
    false_alarms: float = FALSE_ALARMS
    measured_false_alarms: float | None = None
    frames: int = 0
    recall: tuple[SizeRecall, ...] = ()
    data: tuple[str, ...] = ()
    licence: str | None = None
    notes: str | None = None
    checksum: str | None = None

    def __post_init__(self) -> None:
        if unknown := [name for name in self.people if name not in self.classes]:
            raise InputError(
                f"card.people names {some_of(unknown)}, but the classes are "
                f"{some_of(self.classes, 8)}"
            )
        if self.imagery not in (None, *get_args(Imagery)):
            raise InputError(f"card.imagery is colour or thermal, not {self.imagery!r}")
        if not (isinstance(self.false_alarms, int | float) and 0 < self.false_alarms < math.inf):
            raise InputError(f"card.false_alarms is above zero, not {self.false_alarms!r}")
        for name in "licence", "notes":
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"card.{name} is a text, not {getattr(self, name)!r}")

    @classmethod
    def stated(
        cls, name: str, classes: Sequence[str], settings: Mapping[str, Any] | None = None
    ) -> "ModelCard":
        """Returns the card that a config's `card` states. Unstated people are guessed by name."""
        if not isinstance(settings, Mapping | None):
            raise InputError(f"card is a dict of {', '.join(STATED)}, not {settings!r}")
        given = {key: value for key, value in (settings or {}).items() if value is not None}
        if unknown := [key for key in given if key not in STATED]:
            raise InputError(
                f"a card has no setting {some_of(unknown)}; it has {some_of(STATED, 9)}"
            )
        people = _texts("people", given.get("people", people_among(classes)))
        keys, wanted = class_keys(classes, people)
        spelling = dict(zip(keys, classes, strict=True))
        given["people"] = tuple(spelling.get(*pair) for pair in zip(wanted, people, strict=True))
        given["data"] = _texts("data", given.get("data", ()))
        return cls(name, tuple(classes), **given)

    @property
    def people_labels(self) -> tuple[int, ...]:
        """The indices of the people among the classes."""
        return tuple(map(self.classes.index, self.people))

    def searcher(self) -> Search | None:
        """Returns the search that the card describes, without an engine to run it."""
        return Search.from_settings(cast(Engine, None), self.search) if self.search else None

    def working_scale(self, size_hw: tuple[int, int]) -> float:
        """Returns how much a frame of this size is resized before the network sees it."""
        if search := self.searcher():
            return search.scale or search.rule(size_hw)
        return math.sqrt(math.prod(self.size_hw or size_hw) / math.prod(size_hw))

    def to_dict(self) -> dict[str, Any]:
        """Returns the card as the plain data that JSON holds."""
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        return json.loads(json.dumps(plain | {"recall": [each._asdict() for each in self.recall]}))

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> "ModelCard":
        """Reverses `to_dict`. It ignores other keys, and a missing one takes its default."""
        known = {field.name: plain[field.name] for field in fields(cls) if field.name in plain}
        known["recall"] = [SizeRecall(**each) for each in known.get("recall", ())]
        tuples: Any = {key: tuple(value) for key, value in known.items() if isinstance(value, list)}
        card = cls(**known | tuples)
        card.searcher()  # refuses bad settings now
        return card

    def to_json(self) -> str:
        """Returns the card as JSON."""
        return json.dumps(self.to_dict(), indent=2)


def _texts(name: str, value: Any) -> tuple[str, ...]:
    """Takes one text or several."""
    texts = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"card.{name} is a list of texts, not {value!r}")
    return tuple(texts)
