"""A contact as plain data, before anyone has judged it. Every output is made from these."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ..algorithm import Survey
from ..contacts import Contact, Sighting
from ..fix import Doubt
from ..links import Link
from ..position import Position, positions_of
from ..registration import centres
from ..setup import Errors
from ..verdicts import PERSON, Step
from .record import frame_of

Entry = dict[str, Any]
"""The contact's own columns, its `look` and `box`, the odds `against` it, and its `link`."""

_NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Replaces the characters that XML and terminals cannot take."""
    return _NOT_IN_XML.sub("?", text)


def rounded(value: float | None, digits: int) -> float | None:
    """Rounds a number that may be unknown."""
    return value and round(value, digits)


def place_of(position: Position) -> dict[str, Any]:
    """Returns a position's columns. GPX allows -180° but not 180°."""
    east = rounded(position.longitude, 7)
    return {
        "latitude": rounded(position.latitude, 7),
        "longitude": -180.0 if east == 180 else east,
        "error_m": position.error_m and math.ceil(10 * position.error_m) / 10,
        "position": position.kind,
    }


def _plain(link: Link) -> dict[str, Any]:
    rate, bearing = link.drift or (None, None)
    return {
        "earlier": link.earlier,
        "seconds": link.seconds and abs(link.seconds),
        "metres": None if link.offset_m is None else abs(link.offset_m),
        "drift_m_s": rounded(rate, 2),
        "drift_deg": bearing and round(bearing) % 360,
    }


def entry_of(contact: Contact, link: Link | None = None, group: int | None = None) -> Entry:
    """Returns a contact's entry, given any contact that it may be again and its group's id."""
    shown = contact.shown
    return place_of(shown.position) | {
        "id": contact.id,
        "label": printable(contact.label),
        "person": contact.is_person,
        "confidence": round(contact.confidence, 3),
        "sightings": contact.sightings,
        "seen_s": rounded(contact.seen_s, 1),
        "reason": shown.position.reason and printable(shown.position.reason),
        "position_time": shown.moment.iso,
        "first_seen": contact.first.moment.iso,
        "last_seen": contact.latest.moment.iso,
        "source": printable(shown.moment.source),
        "frame": shown.moment.frame,
        "group": group or contact.id,
        "size_m": rounded(shown.size_m, 2),
        "set_apart": contact.set_apart,
        "look": shown.look,
        "box": shown.box,
        "against": round(contact.rank[-1], 6),
        "link": link and _plain(link),
    }


def added_entry(step: Step, errors: Errors, doubt: Callable[[int], Doubt]) -> Entry:
    """Returns the entry of someone whom an operator marked, placed as a detection would be."""
    look, pixels = frame_of(step["frame"]).look, centres(np.array([step["box"]], float))
    (position,) = positions_of(look.fix, look.camera, pixels, errors, doubt(step["look"]))
    seen = Sighting(step["look"], look.moment, PERSON, 1.0, pixels[0], position, box=step["box"])
    return entry_of(Contact(step["id"], True, seen, seen, seen, 1.0)) | {"confidence": None}


class LiveEntries(Mapping[int, Entry]):
    """A running survey's contacts, each as it is when it is asked for."""

    def __init__(self, survey: Survey) -> None:
        self._contacts = survey.contacts

    def __getitem__(self, number: int) -> Entry:
        contact = self._contacts[number]
        return entry_of(contact, Link(contact.follows, None, None) if contact.follows else None)

    def __iter__(self) -> Iterator[int]:
        return iter(self._contacts.copy())

    def __len__(self) -> int:
        return len(self._contacts)
