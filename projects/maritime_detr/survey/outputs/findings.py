"""What a survey found, as plain data. With the verdicts, its other files can be made at once."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import shapely

from ...core.errors import InputError
from ...core.events import Loss
from ...core.files import read_json
from ..coverage.search_record import FrameCount, SearchRecord
from ..coverage.views import TrackPoint
from ..fix import Doubt
from ..geometry import Place
from ..setup import Errors
from ..verdicts import Decisions
from . import ABOUT, FINDINGS
from .board import Board
from .entries import Entry

UNFINISHED = "the survey has not reached the end of the flight"


class Findings(NamedTuple):
    """A survey so far.

    Attributes:
        about: What `survey.json` holds.
        doubts: Each frame from which another `Doubt` holds, and its values.
    """

    about: dict[str, Any]
    entries: dict[int, Entry]
    record: SearchRecord = SearchRecord()
    doubts: Sequence[Sequence[float]] = ()

    @property
    def losses(self) -> list[str]:
        """What was not searched, in a line each."""
        return [str(Loss(**each)) for each in self.about["losses"]]

    @property
    def notes(self) -> list[str]:
        """All that a reader must be told."""
        return [UNFINISHED] * (not self.about["finished"]) + self.losses + self.about["notices"]

    def doubt(self, look: int) -> Doubt:
        """Returns what is known against a frame's telemetry."""
        index = bisect_right(self.doubts, look, key=lambda run: int(run[0]))
        return Doubt(*self.doubts[index - 1][1:]) if index else Doubt()

    def board(self, decisions: Decisions) -> Board:
        """Returns its contacts under those decisions."""
        errors = Errors(**self.about["settings"].get("errors", {}))
        return Board(self.entries, decisions, errors, self.doubt)


def blank_about(name: str) -> dict[str, Any]:
    """Returns `Findings.about` for a survey that has written none."""
    state = {"finished": False, "frames": 0, "losses": [], "notices": []}
    unknown: dict[str, Any] = {
        "model": {},
        "score_thr": None,
        "settings": {},
        "sources": {},
        "paths": {},
    }
    return state | unknown | {"id": name, "name": name, "search": SearchRecord().figures()}


def runs_of(doubts: list[list[float]]) -> list[list[float]]:
    """Shortens each frame's doubt to `Findings.doubts`."""
    runs = groupby(enumerate(doubts), lambda pair: pair[1])
    return [[next(run)[0], *doubt] for doubt, run in runs]


def _plain(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else shapely.to_wkb(value, hex=True)


def findings_json(findings: Findings) -> str:
    """Returns the text of the file that holds all but `about`."""
    contacts, record = [*findings.entries.values()], findings.record._asdict()
    plain = {"contacts": contacts, "record": record, "doubts": findings.doubts}
    return json.dumps(plain, default=_plain, separators=(",", ":"))


def _record(plain: dict[str, Any]) -> SearchRecord:
    def clock(text: str | None) -> datetime | None:
        return datetime.fromisoformat(text) if text else None

    legs = ([TrackPoint(a, b, clock(c), gap) for a, b, c, gap in leg] for leg in plain["legs"])
    read = {
        "origin": plain["origin"] and Place(*plain["origin"]),
        "legs": tuple(legs),
        "frames": FrameCount(*plain["frames"]),
        "bands": {float(chance): shapely.from_wkb(each) for chance, each in plain["bands"].items()},
        **{name: clock(plain[name]) for name in ("began", "ended")},
        **{name: shapely.from_wkb(plain[name]) for name in ("area", "gaps")},
    }
    return SearchRecord(**plain | read)


def read_findings(folder: Path) -> Findings:
    """Reads a folder of today's format."""
    about, plain = read_json(folder / ABOUT), read_json(folder / FINDINGS)
    try:
        entries = {entry["id"]: entry for entry in plain["contacts"]}
        return Findings(about, entries, _record(plain["record"]), plain["doubts"])
    except (KeyError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
        raise InputError(
            f"{folder / FINDINGS} is damaged; survey --resume writes it anew"
        ) from error
