"""Sightings as the rows of a table, and a new contact as a line for the console."""

import math

from ..algorithm import Surveyed
from ..contacts import Contact
from .entries import place_of, printable, rounded

SIGHTING_COLUMNS = (
    *("contact", "label", "score", "source", "frame", "time_s", "x1", "y1", "x2", "y2"),
    *("latitude", "longitude", "error_m", "position", "time"),
)


def sighting_rows(frame: Surveyed) -> list[list[object]]:
    """Returns a row of `SIGHTING_COLUMNS` for each detection."""
    moment, found = frame.look.moment, frame.look.found
    where, iso = [moment.source, moment.frame, rounded(moment.time_s, 3)], moment.iso
    scores, boxes = found.scores.round(3).tolist(), found.xyxy.round(1).tolist()
    rows = zip(frame.ids, found.names, scores, boxes, frame.positions, strict=True)
    return [
        [*first, *where, *box, *place_of(position).values(), iso] for *first, box, position in rows
    ]


def describe(contact: Contact) -> str:
    """Returns a new contact in one line."""
    latitude, longitude, error_m, kind = place_of(contact.position).values()
    where = "no position" if kind == "none" else f"{latitude:.6f}, {longitude:.6f}"
    if kind != "none":
        where = f"{where} ±{math.ceil(error_m)} m" if error_m else f"the AIRCRAFT was at {where}"
    moment = contact.shown.moment
    seen = f"{moment.source}, frame {moment.frame}" + f", {moment.iso}" * bool(moment.clock)
    again = f", possibly #{contact.follows} again" if contact.follows else ""
    again += f"; set apart: {contact.set_apart}" * bool(contact.set_apart)
    line = f"#{contact.id} {contact.label} {contact.confidence:.2f}, {where} ({seen}){again}"
    return printable(line)
