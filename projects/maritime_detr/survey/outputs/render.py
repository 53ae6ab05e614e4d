"""A survey as map files, a table and a report."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from ...core.files import atomic_write
from ...core.tables import as_csv
from . import FORMAT_VERSION
from .board import CONTACT_COLUMNS, Row, is_waypoint
from .findings import Findings
from .plot import plot
from .shapes import error_circle
from .templating import TEMPLATES

Picture = Callable[[Row], bytes]
"""Returns a contact's picture as a JPEG, or nothing."""

_MOST_CARDS = 5000  # about 30 MB, which a browser can still open
_MOST_CIRCLES = 200  # a chart plotter holds few tracks


def with_picture(row: Row, picture: Picture) -> Row:
    """Returns a row as the template of a contact's card takes it."""
    return row | {"jpeg": base64.b64encode(picture(row)).decode()}


def _clock(iso: str | None) -> datetime | None:
    return datetime.fromisoformat(iso) if iso and not iso.startswith("P") else None


class Renderer:
    """Makes each of `VIEWS`.

    Args:
        groups: As `Board.groups` gives them.
        chosen: They are only the contacts that an operator chose.
    """

    def __init__(
        self,
        findings: Findings,
        groups: Sequence[Sequence[Row]],
        picture: Picture,
        chosen: bool = False,
    ) -> None:
        self._findings, self._groups, self._picture, self._chosen = (
            findings,
            groups,
            picture,
            chosen,
        )
        self._rows = [row for members in groups for row in members]

    def __call__(self, name: str) -> str:
        """Returns a file's text."""
        if name.endswith(".geojson"):
            return self._geojson()
        if name.endswith(".csv"):
            return self._csv()
        values = self._report() if name.endswith(".html") else self._map_file()
        about, record = self._findings.about, self._findings.record
        return TEMPLATES.get_template(name).render(values, about=about, record=record)

    def _geojson(self) -> str:
        features = [
            {
                "type": "Feature",
                "geometry": None
                if row["latitude"] is None
                else {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]},
                "properties": {name: row[name] for name in CONTACT_COLUMNS},
            }
            for row in self._rows
        ]
        about = {"format_version": FORMAT_VERSION, "notes": self._findings.notes}
        return json.dumps({"type": "FeatureCollection", **about, "features": features})

    def _csv(self) -> str:
        spaced = (
            row | {"possibly_same_as": " ".join(map(str, row["possibly_same_as"]))}
            for row in self._rows
        )
        table = ([row[name] for name in CONTACT_COLUMNS] for row in spaced)
        return "\ufeff" + as_csv([CONTACT_COLUMNS, *table])

    def _map_file(self) -> dict[str, Any]:
        """A boat that is sent some contacts needs no track."""
        placed = [row for row in self._rows if row["latitude"] is not None]
        waypoints = placed if self._chosen else filter(is_waypoint, placed)
        dismissed = (row for row in placed if row["kind"] == "dismissed" and not self._chosen)
        return {
            "waypoints": list(_marks(waypoints, _MOST_CIRCLES)),
            "dismissed": list(_marks(dismissed, 0)),
            "legs": () if self._chosen else self._findings.record.legs,
            "version": FORMAT_VERSION,
        }

    def _report(self) -> dict[str, Any]:
        shown = [with_picture(row, self._picture) for row in islice(self._rows, _MOST_CARDS)]
        return {
            "losses": self._findings.losses,
            "rows": self._rows,
            "cards": len(shown),
            "groups": [list(members) for _, members in groupby(shown, lambda row: row["group"])],
            "chosen": self._chosen,
            **headline(self._groups),
            "plot": plot(self._findings.record, shown),
        }


def headline(groups: Sequence[Sequence[Row]]) -> dict[str, Any]:
    """Returns what the headline's template takes: the least and the most people of each kind.

    A contact that is possibly a confirmed person again may be nobody new.
    """
    counts = {}
    for kind in "sure", "person":
        own = (row for members in groups if members[0]["kind"] in ("sure", kind) for row in members)
        kinds = ("sure",) if kind == "sure" else ("person", "apart")
        most = sum(row["person"] and row["kind"] in kinds and not row["same_as"] for row in own)
        counts[kind] = sum(members[0]["kind"] == kind for members in groups), most
    apart = (members for members in groups if members[0]["kind"] == "apart")
    return {
        "people": counts,
        "people_apart": [row["id"] for members in apart for row in members if row["person"]],
        "judged": sum(bool(row["verdict"]) for members in groups for row in members),
    }


def _marks(rows: Iterable[Row], circles: int) -> Iterator[Row]:
    """Yields rows with what GPX and KML add to them. The first so many get an error circle."""
    for index, row in enumerate(rows):
        yield row | {
            "clock": _clock(row["position_time"]),
            "symbol": row["kind"] if row["error_m"] else "aircraft",
            "circle": error_circle(row) if row["error_m"] and index < circles else None,
        }


def write_files(folder: Path, files: Iterable[tuple[str, str]]) -> OSError | None:
    """Writes each name's text that it can, since a viewer may hold one file open."""
    failure = None
    for name, text in files:
        try:
            with atomic_write(folder / name) as file:
                file.write(text.encode(errors="replace"))
        except OSError as error:
            failure = error
    return failure
