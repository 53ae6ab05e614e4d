"""A contact: the sightings that are surely of one object."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .camera import Camera
from .look import Moment
from .position import Position

_DRIFT_M_S = 0.3  # a newer sighting is worth this much of radius
_SCORE_M, _EDGE_M = 10.0, 5.0  # and so are a score that is higher by 1, and a whole box
_BETTER_M = 2.0  # by less, it is not worth a new picture
_KINDS = ("object", "aircraft", "none")
_MOST_FOR_LASTING, _LASTING = 0.5, 10  # log odds, earned over so many sightings


class Sighting(NamedTuple):
    """One detection.

    Attributes:
        look: The number of its frame in the survey.
        pixel: The centre of its box, as x + iy.
        effects: Those of the telemetry's errors on its position, if it has the object's.
        cut: Its box touches the picture's edge.
        size_m: Of its box's longer side, if it has the object's position.
    """

    look: int
    moment: Moment
    label: str
    score: float
    pixel: complex
    position: Position
    camera: Camera | None = None
    effects: np.ndarray | None = None
    colour: np.ndarray | None = None
    cut: bool = False
    size_m: float | None = None
    box: Sequence[float] = ()

    def shows_better(self, older: "Sighting") -> bool:
        """Whether it should replace an older one as a contact's picture, position and time."""
        if self.position.kind != older.position.kind:
            return _KINDS.index(self.position.kind) < _KINDS.index(older.position.kind)
        gain_m = (older.position.error_m or 0) - (self.position.error_m or 0)
        gain_m += _SCORE_M * (self.score - older.score) + _EDGE_M * (older.cut - self.cut)
        return gain_m + _DRIFT_M_S * (self.moment.since(older.moment) or 0) > _BETTER_M


class Contact(NamedTuple):
    """One object.

    Attributes:
        shown: The one sighting that gives its position, its time and its `picture`, a JPEG. A
            flight's errors are mostly shared by its frames, so averaging would not shrink them.
        confidence: The highest score of its sightings.
        follows: A contact that the tracker lost where this one began.
        fits: Whether any sighting had a size that its class could have; None if none shows that.
        outside: All of its error circle lies outside the search area.
    """

    id: int
    is_person: bool
    first: Sighting
    latest: Sighting
    shown: Sighting
    confidence: float
    sightings: int = 1
    picture: bytes = b""
    follows: int | None = None
    fits: bool | None = None
    outside: bool = False

    @property
    def set_apart(self) -> str | None:
        """Why it is listed after the others, if it is."""
        if self.outside:
            return "it is outside the search area"
        kind = "person" if self.is_person else "person or boat"
        return f"no {kind} is of its size" if self.fits is False else None

    @property
    def label(self) -> str:
        """Its class."""
        return self.shown.label

    @property
    def position(self) -> Position:
        """Where it was at `shown.moment`."""
        return self.shown.position

    @property
    def seen_s(self) -> float | None:
        """The time from its first sighting to its last, if that is known."""
        seconds = self.latest.moment.since(self.first.moment)
        return 0.0 if self.sightings == 1 else seconds and abs(seconds)

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Sorts those that are set apart last, people first, and then by evidence.

        Frames of one pass are not independent, and foam lasts too. So being seen for long adds
        only a little to the best score, and never buries a brief, strong sighting.
        """
        score = min(max(self.confidence, 1e-3), 1 - 1e-3)
        lasting = min(1, math.log(self.sightings, _LASTING))
        against = math.log((1 - score) / score) - _MOST_FOR_LASTING * lasting
        return bool(self.set_apart), not self.is_person, against
