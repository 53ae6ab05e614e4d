"""Contacts as map files, a table and a report."""

import base64
import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jinja2

from ..core.tables import as_csv
from .camera import offsets_from
from .contacts import Contact
from .coverage import Footprint

FORMAT_VERSION = 1
FILES = ("contacts.geojson", "contacts.csv", "contacts.gpx", "contacts.kml", "report.html")

_COLUMNS = (
    *("id", "name", "label", "person", "confirmed", "confidence", "sightings"),
    *("latitude", "longitude", "error_m", "position", "reason"),
    *("position_time", "first_seen", "last_seen", "source", "frame"),
)
_NOT_IN_XML = re.compile("[\0-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_MOST_CARDS = 5000  # about 30 MB, which a browser can still open
_PLOT_PX = (960, 540)
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)


class Snapshot(NamedTuple):
    """A survey so far. Footprints are measured from the `origin`, a fix."""

    name: str
    contacts: Sequence[Contact]
    frames: int
    notes: Sequence[str]
    takeoff_m: float
    origin: Any
    footprints: Sequence[Footprint]


def degrees_and_minutes(latitude: float, longitude: float) -> str:
    """As a chart plotter takes them, such as 53°43.288'N 007°09.773'E."""
    parts = []
    for angle, digits, sides in (latitude, 2, "NS"), (longitude, 3, "EW"):
        degrees, thousandths = divmod(round(abs(angle) * 60_000), 60_000)
        parts.append(f"{degrees:0{digits}}°{thousandths / 1000:06.3f}'{sides[angle < 0]}")
    return " ".join(parts)


def _record(contact: Contact) -> dict[str, Any]:
    best, (latitude, longitude, error_m, kind, reason) = contact.best, contact.located.position
    name = f"#{contact.id} {best.label}{'' if contact.confirmed else ' (unconfirmed)'}"
    values = (
        *(contact.id, name + " (AIRCRAFT position)" * (kind == "aircraft"), best.label),
        *(contact.is_person, contact.confirmed, round(best.score, 3), contact.sightings),
        *(latitude and round(latitude, 7), longitude and round(longitude, 7)),
        *(error_m and math.ceil(10 * error_m) / 10, kind, reason),
        *(str(contact.located.moment), str(contact.first), str(contact.last)),
        *(best.moment.source, best.moment.frame),
    )
    clean = (_NOT_IN_XML.sub("?", each) if isinstance(each, str) else each for each in values)
    return dict(zip(_COLUMNS, clean, strict=True))


def describe(contact: Contact) -> str:
    """A new contact in one line."""
    row = _record(contact)
    where = f"no position: {row['reason']}"
    if row["latitude"] is not None:
        where = f"{row['latitude']:.6f}, {row['longitude']:.6f}"
        where = (
            f"{where} ±{row['error_m']:.0f} m" if row["error_m"] else f"the AIRCRAFT was at {where}"
        )
    seen = f"{row['source']}, frame {row['frame']}"
    return f"#{row['id']} {row['label']} {row['confidence']:.2f}, {where} ({seen})"


def _geojson(records: Sequence[dict[str, Any]], notes: Sequence[str]) -> str:
    features = [
        {
            "type": "Feature",
            "geometry": None
            if row["latitude"] is None
            else {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]},
            "properties": row,
        }
        for row in records
    ]
    about = {"format_version": FORMAT_VERSION, "notes": notes}
    return json.dumps({"type": "FeatureCollection", **about, "features": features})


def _plot(snapshot: Snapshot) -> dict[str, Any] | None:
    """Everything in the SVG's pixels, with north up."""
    if not snapshot.footprints:
        return None
    placed = [each for each in snapshot.contacts if each.located.position.latitude is not None]
    spots = offsets_from(snapshot.origin, [contact.located.position for contact in placed]).tolist()
    track = [footprint.aircraft for footprint in snapshot.footprints]
    norths, easts = [z.real for z in spots + track], [z.imag for z in spots + track]
    middle = complex(max(norths) + min(norths), max(easts) + min(easts)) / 2
    width, height = _PLOT_PX
    spans = (max(easts) - min(easts), width), (max(norths) - min(norths), height)
    scale = min(pixels / (1.15 * metres + 40) for metres, pixels in spans)

    def xy(point: complex) -> tuple[float, float]:
        offset = (point - middle) * scale
        return round(width / 2 + offset.imag, 1), round(height / 2 - offset.real, 1)

    def path(points: Sequence[complex]) -> str:
        return "M" + " ".join("{},{}".format(*xy(point)) for point in points)

    bar_m = 10 ** math.floor(math.log10(width / 4 / scale))
    return {
        "size": _PLOT_PX,
        "seen": "".join(f"{path(each.corners)}Z" for each in snapshot.footprints if each.corners),
        "track": path(track),
        "start": xy(track[0]),
        "bar": (bar_m, round(bar_m * scale, 1)),
        "marks": [
            (contact, *xy(spot), round((contact.located.position.error_m or 0) * scale, 1))
            for contact, spot in zip(reversed(placed), reversed(spots), strict=True)
        ],
    }


def render(snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    """Each of `FILES` with its text."""
    records = [_record(contact) for contact in snapshot.contacts]
    table = "\ufeff" + as_csv([_COLUMNS, *(list(row.values()) for row in records)])
    yield from zip(FILES, (_geojson(records, snapshot.notes), table), strict=False)
    shown = snapshot._replace(contacts=snapshot.contacts[:_MOST_CARDS])
    crops = (base64.b64encode(contact.crop).decode() for contact in shown.contacts)
    cards = list(zip(records, crops, strict=False))
    values = {"survey": snapshot, "records": records, "cards": cards, "plot": _plot(shown)}
    for name in FILES[2:]:
        template = _TEMPLATES.get_template(name)
        yield name, template.render(values, version=FORMAT_VERSION, minutes=degrees_and_minutes)
