"""Reads a survey of format 1 for review. It has contacts and their pictures, and no frames."""

import base64
from pathlib import Path

import lxml.html

from ..core.files import read_text
from ..survey.coverage.search_record import SearchRecord
from ..survey.geometry import Place
from ..survey.outputs import SIGHTINGS
from ..survey.outputs.findings import Findings, blank_about
from ..survey.outputs.stored import StoredSurvey

_CORNERS = "x1", "y1", "x2", "y2"


def findings_of(stored: StoredSurvey) -> Findings:
    """Returns a survey's contacts in their stored order, with the boxes from its sightings."""
    boxes = {
        (int(each["contact"]), each["source"], int(each["frame"])): [
            float(each[n]) for n in _CORNERS
        ]
        for each in (stored.sightings() if (stored.folder / SIGHTINGS).exists() else ())
    }
    entries = {
        row["id"]: row
        | {"look": None, "link": None, "against": order}
        | {"box": boxes.get((row["id"], row["source"], row["frame"]), ())}
        for order, row in enumerate(stored.contacts)
    }
    placed = (row for row in stored.contacts if row["latitude"] is not None)
    origin = next((Place(row["latitude"], row["longitude"]) for row in placed), None)
    about = blank_about(stored.folder.resolve().name) | {"finished": True, "notices": stored.notes}
    return Findings(about, entries, SearchRecord(origin=origin))


def pictures_in(report: Path) -> dict[int, bytes]:
    """Returns each contact's picture, which only the report holds."""
    if not report.is_file():
        return {}
    cards = lxml.html.fromstring(read_text(report)).iterfind(".//article[@id]")
    return {
        int(card.get("id").removeprefix("contact-")): base64.b64decode(
            image.get("src").partition(",")[2]
        )
        for card in cards
        for image in card.iter("img")
    }
