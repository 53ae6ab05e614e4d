"""Contacts and sightings as the rows of tables, and as lines for the console."""

import math
import re
from collections.abc import Sequence
from typing import Any

from ..algorithm import Surveyed
from ..contacts import Contact
from ..links import Link
from ..position import Position

CONTACT_COLUMNS = (
    *("id", "name", "label", "person", "confidence", "sightings", "seen_s"),
    *("latitude", "longitude", "error_m", "position", "reason"),
    *("position_time", "first_seen", "last_seen", "source", "frame"),
    *("group", "possibly_same_as", "drift_m_s", "drift_deg", "size_m", "set_apart"),
)
SIGHTING_COLUMNS = (
    *("contact", "label", "score", "source", "frame", "time_s", "x1", "y1", "x2", "y2"),
    *("latitude", "longitude", "error_m", "position", "time"),
)
_NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def _rounded(value: float | None, digits: int) -> float | None:
    return value and round(value, digits)


def _place(position: Position) -> list[Any]:
    """Returns the latitude, longitude, error and kind. GPX allows -180° but not 180°."""
    north, east = _rounded(position.latitude, 7), _rounded(position.longitude, 7)
    error_m = position.error_m and math.ceil(10 * position.error_m) / 10
    return [north, -180.0 if east == 180 else east, error_m, position.kind]


def sighting_rows(frame: Surveyed) -> list[list[object]]:
    """Returns a row of `SIGHTING_COLUMNS` for each detection."""
    moment, found = frame.look.moment, frame.look.found
    where, iso = [moment.source, moment.frame, _rounded(moment.time_s, 3)], moment.iso
    scores, boxes = found.scores.round(3).tolist(), found.xyxy.round(1).tolist()
    rows = zip(frame.ids, found.names, scores, boxes, frame.positions, strict=True)
    return [[*first, *where, *box, *_place(position), iso] for *first, box, position in rows]


def contact_rows(members: Sequence[Contact], links: dict[int, Link]) -> list[dict[str, Any]]:
    """Returns `CONTACT_COLUMNS` for a group that is in the order seen, the best evidence first."""
    rows = {}
    for index, contact in enumerate(members):
        shown, link = contact.shown, links.get(contact.id)
        beside = [c.id for c in members[max(0, index - 1) : index + 2] if c is not contact]
        name = f"#{contact.id} {contact.label}" + f" (possibly #{members[0].id})" * (index > 0)
        name += " (AIRCRAFT position)" * (shown.position.kind == "aircraft")
        name += " (set apart)" * bool(contact.set_apart)
        rate, bearing = (link and link.drift) or (None, None)
        values = (
            *(contact.id, name, contact.label, contact.is_person, round(contact.confidence, 3)),
            *(contact.sightings, _rounded(contact.seen_s, 1)),
            *(*_place(shown.position), shown.position.reason),
            *(each.moment.iso for each in (shown, contact.first, contact.latest)),
            *(shown.moment.source, shown.moment.frame),
            *(members[0].id, beside, _rounded(rate, 2), bearing and round(bearing) % 360),
            *(_rounded(shown.size_m, 2), contact.set_apart),
        )
        clean = (_NOT_IN_XML.sub("?", each) if isinstance(each, str) else each for each in values)
        rows[contact.id] = dict(zip(CONTACT_COLUMNS, clean, strict=True))
    return [rows[contact.id] for contact in sorted(members, key=lambda each: each.rank)]


def describe(contact: Contact) -> str:
    """Returns a new contact in one line."""
    latitude, longitude, error_m, kind = _place(contact.position)
    where = "no position" if kind == "none" else f"{latitude:.6f}, {longitude:.6f}"
    if kind != "none":
        where = f"{where} ±{math.ceil(error_m)} m" if error_m else f"the AIRCRAFT was at {where}"
    moment = contact.shown.moment
    seen = f"{moment.source}, frame {moment.frame}" + f", {moment.iso}" * bool(moment.clock)
    again = f", possibly #{contact.follows} again" if contact.follows else ""
    again += f"; set apart: {contact.set_apart}" * bool(contact.set_apart)
    line = f"#{contact.id} {contact.label} {contact.confidence:.2f}, {where} ({seen}){again}"
    return _NOT_IN_XML.sub("?", line)
