"""Writes a contact as a Cursor-on-Target event, which ATAK shows as a marker."""

import html
from datetime import datetime, timedelta

from lxml import etree

from ..contacts import Contact
from .rows import contact_rows
from .templating import TEMPLATES

STALE = timedelta(minutes=30)
"""A marker outlives its last event by so long, so that it survives a broken link."""

_UNKNOWN = "9999999"


def _zulu(utc: datetime) -> str:
    return utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def event_of(contact: Contact, survey_id: str, now: datetime) -> bytes:
    """Returns the event of a contact that has coordinates, as an unknown thing on the surface."""
    (row,) = contact_rows([contact], {})
    event = etree.Element(
        "event",
        version="2.0",
        uid=f"maritime-detr.{survey_id}.{contact.id}",
        type="a-u-S",
        how="m-i",
        time=_zulu(now),
        start=_zulu(now),
        stale=_zulu(now + STALE),
    )
    place = {"lat": f"{row['latitude']:.7f}", "lon": f"{row['longitude']:.7f}"}
    etree.SubElement(
        event, "point", place, hae=_UNKNOWN, ce=str(row["error_m"] or _UNKNOWN), le=_UNKNOWN
    )
    detail = etree.SubElement(event, "detail")
    etree.SubElement(detail, "contact", callsign=row["name"])
    row["possibly_same_as"] = [contact.follows] if contact.follows else []
    summary = html.unescape(TEMPLATES.get_template("summary.txt").render(row=row))
    etree.SubElement(detail, "remarks").text = f"{summary} Nobody has checked it."
    return etree.tostring(event, encoding="UTF-8", xml_declaration=True, standalone=True)
