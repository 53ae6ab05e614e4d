"""Opens a survey's folder, of any format that has been released."""

import csv
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import InputError
from ...core.files import read_json
from . import ABOUT, FORMAT_VERSION, SIGHTINGS, VIEWS
from .board import CONTACT_COLUMNS

_TIMES = ("position_time", "first_seen", "last_seen")


class StoredSurvey(NamedTuple):
    """A survey as its folder holds it, with today's fields. What its format lacks is None.

    Attributes:
        notes: Its warnings, and what was not searched.
        about: The content of `survey.json`, which format 1 does not have.
    """

    folder: Path
    format_version: int
    contacts: list[dict[str, Any]]
    notes: list[str]
    about: dict[str, Any] | None

    def sightings(self) -> Iterator[dict[str, str]]:
        """Yields the rows of `sightings.csv`."""
        with (self.folder / SIGHTINGS).open(encoding="utf-8-sig", newline="") as file:
            yield from csv.DictReader(file)


def _iso(text: str) -> str | None:
    if played := re.fullmatch(r"(\d+):([\d.]+) from the start", text):
        return f"PT{60 * int(played[1]) + float(played[2]):.1f}S"
    return None if text == "unknown" else text.replace(" ", "T")


def _from_format_1(row: dict[str, Any]) -> dict[str, Any]:
    """Drops `confirmed`, which only meant that the contact was seen more than once."""
    changed = {name: _iso(row[name]) for name in _TIMES}
    alone = {"group": row["id"], "possibly_same_as": []}
    row = row | changed | alone | {"name": row["name"].replace(" (unconfirmed)", "")}
    return {name: row.get(name) for name in CONTACT_COLUMNS}


def read_survey(folder: str | os.PathLike[str]) -> StoredSurvey:
    """Returns a folder's contacts and notes. It changes nothing on disk."""
    folder = Path(folder)
    if not (path := folder / VIEWS[0]).is_file():
        raise InputError(f"{folder} holds no survey")
    try:
        data = read_json(path)
        if (version := data["format_version"]) > FORMAT_VERSION:
            raise InputError(f"{folder} has survey format {version}; upgrade maritime-detr")
        rows = [feature["properties"] for feature in data["features"]]
        if version == 1:
            return StoredSurvey(folder, 1, [*map(_from_format_1, rows)], data["notes"], None)
        return StoredSurvey(folder, version, rows, data["notes"], read_json(folder / ABOUT))
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not from maritime-detr survey") from error
