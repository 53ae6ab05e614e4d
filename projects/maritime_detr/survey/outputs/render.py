"""A survey as map files, a table and a report."""

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any, NamedTuple

from ...core.events import Loss, minutes_and_seconds
from ...core.tables import as_csv
from ..contacts import Contact
from ..coverage.search_record import SearchRecord
from ..links import Link
from . import ABOUT, COVERAGE, FORMAT_VERSION, VIEWS
from .plot import plot
from .rows import CONTACT_COLUMNS, contact_rows
from .shapes import coverage_geojson, error_circle, in_utc
from .templating import TEMPLATES

UNFINISHED = "the survey has not reached the end of the flight"

_MOST_CARDS = 5000  # about 30 MB, which a browser can still open
_MOST_CIRCLES = 200  # a chart plotter holds few tracks


class Snapshot(NamedTuple):
    """A survey so far.

    Attributes:
        about: Its name, model, threshold, settings and sources.
        unsearched: How many of the `frames` were damaged, dark or foggy.
        search: The record's figures.
    """

    about: dict[str, Any]
    finished: bool
    frames: int
    unsearched: int
    contacts: Sequence[Contact]
    losses: Sequence[Loss]
    notices: Sequence[str]
    record: SearchRecord
    search: dict[str, Any]


def degrees_and_minutes(latitude: float, longitude: float) -> str:
    """Writes a position as a chart plotter takes it, such as 53°43.288'N 007°09.773'E."""
    parts = []
    for angle, digits, sides in (latitude, 2, "NS"), (longitude, 3, "EW"):
        degrees, thousandths = divmod(round(abs(angle) * 60_000), 60_000)
        parts.append(f"{degrees:0{digits}}°{thousandths / 1000:06.3f}'{sides[angle < 0]}")
    return " ".join(parts)


def render_about(snapshot: Snapshot) -> tuple[str, str]:
    """Returns the name and the text of the file that describes the survey."""
    state = {
        "finished": snapshot.finished,
        "frames": snapshot.frames,
        "frames_searched": snapshot.frames - snapshot.unsearched,
        "losses": [*map(asdict, snapshot.losses)],
        "notices": snapshot.notices,
        "search": snapshot.search,
    }
    return ABOUT, json.dumps({"format_version": FORMAT_VERSION} | state | snapshot.about, indent=1)


def _notes(snapshot: Snapshot) -> list[str]:
    return [UNFINISHED] * (not snapshot.finished) + [*map(str, snapshot.losses), *snapshot.notices]


def render_coverage(snapshot: Snapshot) -> tuple[str, str]:
    """Returns the name and the text of the file that maps the search."""
    return COVERAGE, coverage_geojson(snapshot.record, snapshot.search, _notes(snapshot))


def _geojson(rows: Sequence[dict[str, Any]], notes: Sequence[str]) -> str:
    features = [
        {
            "type": "Feature",
            "geometry": None
            if row["latitude"] is None
            else {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]},
            "properties": row,
        }
        for row in rows
    ]
    about = {"format_version": FORMAT_VERSION, "notes": notes}
    return json.dumps({"type": "FeatureCollection", **about, "features": features})


def _csv(rows: Sequence[dict[str, Any]]) -> str:
    spaced = (
        row | {"possibly_same_as": " ".join(map(str, row["possibly_same_as"]))} for row in rows
    )
    return "\ufeff" + as_csv([CONTACT_COLUMNS, *(list(row.values()) for row in spaced)])


def _waypoints(
    rows: Sequence[dict[str, Any]], by_id: dict[int, Contact]
) -> Iterator[dict[str, Any]]:
    """Yields the rows that have coordinates, with what GPX and KML add to them."""
    for index, row in enumerate(row for row in rows if row["latitude"] is not None):
        symbol = "apart" if row["set_apart"] else "person" if row["person"] else "other"
        yield row | {
            "clock": by_id[row["id"]].shown.moment.clock,
            "symbol": symbol if row["error_m"] else "aircraft",
            "circle": error_circle(row) if row["error_m"] and index < _MOST_CIRCLES else None,
        }


def render(
    snapshot: Snapshot, links: dict[int, Link], groups: Sequence[Sequence[Contact]]
) -> Iterator[tuple[str, str]]:
    """Yields each other file's name and text, given the contacts' links and groups."""
    yield render_about(snapshot)
    rows = [row for members in groups for row in contact_rows(members, links)]
    yield from zip(VIEWS, (_geojson(rows, _notes(snapshot)), _csv(rows)), strict=False)

    by_id = {contact.id: contact for contact in snapshot.contacts}
    shown = [by_id[row["id"]] for row in rows[:_MOST_CARDS]]
    cards = [
        row | {"contact": c, "link": links.get(c.id), "jpeg": base64.b64encode(c.picture).decode()}
        for row, c in zip(rows, shown, strict=False)
    ]
    people = [members for members in groups if members[0].is_person]
    values = {
        "survey": snapshot,
        "records": rows,
        "groups": [list(members) for _, members in groupby(cards, lambda card: card["group"])],
        "waypoints": list(_waypoints(rows, by_id)),
        "people": [len(members) for members in people if not all(c.set_apart for c in members)],
        "people_apart": [c.id for each in people if all(c.set_apart for c in each) for c in each],
        "search": snapshot.search,
        "cards": len(cards),
        "plot": plot(snapshot.record, shown, links),
        "version": FORMAT_VERSION,
    }
    values |= {"minutes": degrees_and_minutes, "played": minutes_and_seconds, "in_utc": in_utc}
    for name in VIEWS[2:]:
        yield name, TEMPLATES.get_template(name).render(values)
