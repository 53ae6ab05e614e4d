"""Writes a contact as a Cursor-on-Target event, which ATAK shows as a marker."""

import html
from datetime import datetime, timedelta

from lxml import etree

from .board import Row, is_waypoint
from .templating import TEMPLATES

STALE = timedelta(minutes=30)
"""A marker outlives its last event by so long, so that it survives a broken link."""

_UNKNOWN = "9999999"


def _zulu(utc: datetime) -> str:
    return utc.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def event_of(row: Row, survey_id: str, now: datetime) -> bytes:
    """Returns the event of a contact that has coordinates, as an unknown thing on the surface.

    That of a false alarm is stale at once, which takes its marker off the map.
    """
    event = etree.Element(
        "event",
        version="2.0",
        uid=f"maritime-detr.{survey_id}.{row['id']}",
        type="a-u-S",
        how="m-i",
        time=_zulu(now),
        start=_zulu(now),
        stale=_zulu(now + STALE * is_waypoint(row)),
    )
    place = {"lat": f"{row['latitude']:.7f}", "lon": f"{row['longitude']:.7f}"}
    etree.SubElement(
        event, "point", place, hae=_UNKNOWN, ce=str(row["error_m"] or _UNKNOWN), le=_UNKNOWN
    )
    detail = etree.SubElement(event, "detail")
    etree.SubElement(detail, "contact", callsign=row["name"])
    summary = html.unescape(TEMPLATES.get_template("summary.txt").render(row=row))
    unchecked = "" if row["verdict"] else " Nobody has checked it."
    note = f" Note: {row['note']}" if row["note"] else ""
    etree.SubElement(detail, "remarks").text = summary + unchecked + note
    return etree.tostring(event, encoding="UTF-8", xml_declaration=True, standalone=True)
