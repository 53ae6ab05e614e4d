"""Answers the page's requests: it reports a survey's changes, and saves the operator's steps."""

import base64
import threading
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.boxes import clip
from ..core.errors import InputError
from ..survey.observer import crop
from ..survey.outputs.board import Board, Row
from ..survey.outputs.render import headline
from ..survey.outputs.templating import TEMPLATES, readable_time
from ..survey.verdicts import VERDICTS, Decisions, Step
from .archive import Archive

MOST_NOTE = 2000
"""The most characters in a note."""

_LISTED = (
    *("id", "label", "person", "kind", "verdict", "confidence", "group", "same_as"),
    *("latitude", "longitude", "error_m", "look", "box", "note"),
)
_LEAST_BOX_PX = 2
_OLD = "a survey of format 1 keeps its files as they are; Hand over makes them with the verdicts"
_OF_A_FRAME = (
    "source",
    "frame",
    "time_s",
    "clock",
    "reel",
    "searched",
    "size_hw",
    "pose",
    "pixel_aspect",
)


class Overtaken(InputError):
    """Someone else judged the contact after this page last loaded it."""


class Desk:
    """Keeps any number of open pages up to date with one survey, and saves their steps."""

    def __init__(self, archive: Archive) -> None:
        self.archive, self._lock = archive, threading.Lock()
        self._run, self._turn = uuid.uuid4().hex[:8], 0
        self._board: Board | None = None
        self._rows: dict[int, tuple[int, Row | None]] = {}  # with the turn of its last change
        self._headline: dict[str, Any] = {}

    def _update(self) -> Board:
        with self._lock:
            if (board := self.archive.board()) is not self._board:
                groups, self._board, self._turn = board.groups(), board, self._turn + 1
                rows = {row["id"]: row for members in groups for row in members}
                for number in rows.keys() | self._rows.keys():
                    if rows.get(number) != self._rows.get(number, (0, None))[1]:
                        self._rows[number] = self._turn, rows.get(number)
                self._headline = headline(groups)
            return board

    def changes(self, since: str) -> dict[str, Any]:
        """Returns what has changed for a page, given the `since` in the last answer that it got."""
        board, (run, _, turn) = self._update(), since.partition(".")
        seen = int(turn) if run == self._run and turn.isdecimal() else 0
        with self._lock:
            now, findings = f"{self._run}.{self._turn}", self.archive.findings()
            if since == now:
                return {"since": now}
            changed = {number: each for number, each in self._rows.items() if each[0] > seen}
            title = TEMPLATES.get_template("headline.html").render(
                self._headline, about=findings.about
            )
        notices = findings.about["notices"] + [_OLD] * self.archive.is_old
        if damaged := sum(step["do"] == "damaged" for step in board.decisions.steps):
            notices.append(f"{damaged} lines of the verdicts' file are damaged, and are left out")
        return {
            "since": now,
            "survey": findings.about["id"],
            "whole": not seen,
            "contacts": [_listed(board, at, row) for at, row in changed.values() if row],
            "gone": [number for number, (_, row) in changed.items() if not row],
            "headline": title,
            "losses": findings.losses,
            "notices": notices,
            "frames": findings.about["frames"],
            "search": findings.about["search"],
        }

    def row(self, number: int) -> Row:
        """Returns a contact's row as it was last sent to the pages."""
        if not (row := self._rows.get(number, (0, None))[1]):
            self._update()
        if not (row := row or self._rows.get(number, (0, None))[1]):
            raise InputError(f"the survey has no contact {number}")
        return row

    def take(self, asked: Mapping[str, Any]) -> dict[str, Any]:
        """Writes an operator's step to the disk. Returns its number, and the verdicts it set."""
        journal, own = self.archive.journal, self.archive.findings().about["id"]
        if not self.archive.folder.is_dir():
            raise InputError(f"{self.archive.folder} has moved; start the command again")
        if (asked.get("survey") or own) != own:
            raise InputError("this page is of another survey; load it again")
        step = self._added(asked) if asked.get("do") == "add" else self._checked(asked)
        with journal.writing:
            decisions = journal.read()
            if step["do"] == "add":
                step["id"] = decisions.next_added
            elif step["do"] == "verdict":
                _refuse_overtaking(decisions, step, asked.get("was"))
            elif step["do"] == "undo":
                step["id"] = _undone(decisions, step["step"])
            number, decisions = journal.add(step), journal.read()
        verdicts = {each: decisions.verdict(each) for each in decisions.same(step["id"])}
        return {"step": number, "id": step["id"], "verdicts": verdicts}

    def _checked(self, asked: Mapping[str, Any]) -> Step:
        match asked:
            case {"do": "undo", "step": int(step)}:
                return {"do": "undo", "step": step}
            case {"do": "verdict", "id": int(number), "verdict": verdict} if verdict in (
                *VERDICTS,
                None,
            ):
                more: dict[str, Any] = {"verdict": verdict}
            case {"do": "note", "id": int(number), "note": str(note)}:
                if len(note) > MOST_NOTE:
                    raise InputError(f"a note has at most {MOST_NOTE:,} characters")
                more = {"note": note.strip()}
            case {"do": "join", "id": int(number), "others": [*others]} if all(
                type(n) is int for n in others
            ):
                more = {"others": [self.row(each)["id"] for each in others]}
            case {"do": "part", "id": int(number)}:
                more = {}
            case _:
                raise InputError("that is not a verdict, note, join, part, add or undo")
        return {"do": asked["do"], "id": self.row(number)["id"]} | more

    def _added(self, asked: Mapping[str, Any]) -> Step:
        """Returns the step that adds a person. It holds all that is needed to place them."""
        look, box = asked.get("look"), asked.get("box")
        numbers = [type(each) in (int, float) for each in box] if isinstance(box, list) else []
        if type(look) is not int or numbers != [True] * 4:
            raise InputError("a person is added with a frame's number and a box's corners")
        line = self.archive.line(look)
        xyxy = clip(np.array([box], float), line["size_hw"])[0].round(1)
        if not (xyxy[2:] - xyxy[:2] >= _LEAST_BOX_PX).all():
            raise InputError("the box must lie in the picture")
        picture = base64.b64encode(crop(self.archive.image(look), xyxy)).decode()
        frame = {name: line[name] for name in _OF_A_FRAME if name in line}
        return {"do": "add", "look": look, "box": xyxy.tolist(), "frame": frame, "picture": picture}


def _listed(board: Board, turn: int, row: Row) -> dict[str, Any]:
    """Returns a contact's fields for the queue and the map. Verdicts do not affect its `order`."""
    entry = board.entries[row["id"]] if row["id"] in board.entries else row
    order = [bool(entry["set_apart"]), not entry["person"], entry["against"]]
    time = row["position_time"] and readable_time(row["position_time"])
    return {name: row[name] for name in _LISTED} | {"order": order, "turn": turn, "time": time}


def _refuse_overtaking(decisions: Decisions, step: Step, was: object) -> None:
    if (now := decisions.verdict(step["id"])) not in (was, step["verdict"], None):
        raise Overtaken(f"someone else has just judged #{step['id']}: {now}. Look again")


def _undone(decisions: Decisions, number: int) -> int:
    """Returns the contact that a step was about, if that step can be undone."""
    steps = decisions.steps
    if not 0 <= number < len(steps) or steps[number]["do"] in ("undo", "damaged"):
        raise InputError("there is no such step to undo")
    return steps[number]["id"]
