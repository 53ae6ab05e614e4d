"""Lays the operators' decisions over the detector's contacts, as the rows of every output."""

import base64
from collections import ChainMap, defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

from ..algorithm import Survey
from ..fix import Doubt
from ..setup import Errors
from ..verdicts import FALSE_ALARM, OTHER, PERSON, Decisions, Journal
from .entries import Entry, LiveEntries, added_entry, printable

Row = dict[str, Any]
"""An entry with all of `CONTACT_COLUMNS`, and its `kind`."""

CONTACT_COLUMNS = (
    *("id", "name", "label", "person", "confidence", "sightings", "seen_s"),
    *("latitude", "longitude", "error_m", "position", "reason"),
    *("position_time", "first_seen", "last_seen", "source", "frame"),
    *("group", "possibly_same_as", "drift_m_s", "drift_deg", "size_m", "set_apart"),
    *("verdict", "note", "same_as"),
)
KINDS = ("sure", "person", "other", "apart", "dismissed")
"""In the order in which contacts are listed."""


def rank(row: Row) -> tuple[int, bool, float]:
    """Sorts rows by their kind, people first, and then by the evidence."""
    return KINDS.index(row["kind"]), not row["person"], row["against"]


def is_waypoint(row: Row) -> bool:
    """Whether a boat should be shown it. Of joined contacts, one stands for all."""
    return row["latitude"] is not None and row["kind"] != "dismissed" and not row["same_as"]


def _name(row: Row, possibly: int | None = None) -> str:
    verdict = "PERSON" if row["verdict"] == PERSON else row["verdict"]
    remarks = (
        verdict,
        f"same as #{row['same_as']}" if row["same_as"] else possibly and f"possibly #{possibly}",
        row["position"] == "aircraft" and "AIRCRAFT position",
        row["set_apart"] and "set apart",
    )
    return " ".join([f"#{row['id']} {row['label']}", *(f"({each})" for each in remarks if each)])


class Board:
    """The contacts as they stand, with those that operators added.

    Args:
        doubt: Gives what is known against a frame's telemetry, by its number in the survey.
    """

    def __init__(
        self,
        found: Mapping[int, Entry],
        decisions: Decisions,
        errors: Errors,
        doubt: Callable[[int], Doubt],
    ) -> None:
        self.found, self.decisions = found, decisions
        added = {n: added_entry(step, errors, doubt) for n, step in decisions.added.items()}
        self.entries: Mapping[int, Entry] = ChainMap(added, found) if added else found  # type: ignore[arg-type]

    def row(self, number: int) -> Row:
        """Returns one contact's row, as if it were in no group."""
        entry, verdict = self.entries[number], self.decisions.verdict(number)
        person = verdict == PERSON or (entry["person"] and verdict != OTHER)
        apart = None if verdict == PERSON else entry["set_apart"]
        kind = "apart" if apart else "person" if person else "other"
        link = entry["link"] or {}
        row = entry | {
            "person": person,
            "set_apart": apart,
            "kind": {PERSON: "sure", FALSE_ALARM: "dismissed"}.get(verdict or "", kind),
            "verdict": verdict,
            "note": printable(self.decisions.notes.get(number, "")) or None,
            "same_as": self._stand_in(number),
            "possibly_same_as": [link["earlier"]] if link else [],
            "drift_m_s": link.get("drift_m_s"),
            "drift_deg": link.get("drift_deg"),
        }
        return row | {"name": _name(row)}

    def added_picture(self, number: int) -> bytes:
        """Returns the picture of someone whom an operator added, or nothing for another contact."""
        return base64.b64decode(self.decisions.added.get(number, {}).get("picture", ""))

    def _stand_in(self, number: int) -> int | None:
        """Returns the joined contact with the newest position, unless that is this one."""
        if len(same := self.decisions.same(number)) == 1:
            return None
        entries = (self.entries[each] for each in sorted(same) if each in self.entries)
        newest = max(
            entries, key=lambda e: (bool(e["error_m"]), e["latitude"] is not None, e["look"] or 0)
        )
        return None if newest["id"] == number else newest["id"]

    def groups(self, chosen: Collection[int] | None = None) -> list[list[Row]]:
        """Returns all rows or some, grouped where they are possibly one, the weightiest first."""
        rows = {number: self.row(number) for number in sorted(self.entries)}
        keys: dict[int, Hashable] = {number: row["group"] for number, row in rows.items()}
        for turn, (moved, to) in enumerate(self.decisions.regrouped):
            keys |= dict.fromkeys(moved, keys.get(to or 0, ("parted", turn)))
        groups = defaultdict(list)
        for number, row in rows.items():
            if chosen is None or number in chosen:
                groups[keys[number], row["kind"] == "dismissed"].append(row)
        return sorted(map(_as_group, groups.values()), key=lambda g: (rank(g[0]), g[0]["group"]))


def live_board(survey: Survey, journal: Journal) -> Callable[[], Board]:
    """Returns what gives a running survey's contacts as they stand."""
    entries = LiveEntries(survey)
    return lambda: Board(entries, journal.read(), survey.errors, survey.doubt)


def _as_group(members: list[Row]) -> list[Row]:
    """Takes rows in the order seen. Returns them naming each other, the best evidence first."""
    ids = [row["id"] for row in members]
    first = members[0]["same_as"] or ids[0]
    for index, row in enumerate(members):
        if row["link"] and row["link"]["earlier"] not in ids[max(0, index - 1) : index]:
            row.update(link=None, drift_m_s=None, drift_deg=None)
        row["possibly_same_as"] = [*ids[max(0, index - 1) : index], *ids[index + 1 : index + 2]]
        row.update(group=ids[0], name=_name(row, first if first != row["id"] else None))
    return sorted(members, key=lambda row: (rank(row)[0], bool(row["same_as"]), rank(row)))
