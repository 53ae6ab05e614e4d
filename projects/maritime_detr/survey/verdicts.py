"""What operators have decided about a survey's contacts. It is a file that only ever grows."""

import json
import os
import threading
import warnings
from collections.abc import Container, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..core.errors import InputError, some_of

PERSON, UNSURE, OTHER, FALSE_ALARM = VERDICTS = ("person", "unsure", "other object", "false alarm")

FIRST_ADDED = 900_001
"""The id of the first person whom an operator adds. The detector's ids never get so far."""

JOURNAL = "verdicts.jsonl"

Step = dict[str, Any]
"""One line of the journal. Its `do` is verdict, note, join, part, add or undo."""


class Decisions:
    """The outcome of some steps. It never changes.

    Attributes:
        added: The steps that added people, by their ids.
        regrouped: The joins and partings in order: the contacts that move, and the one whose group
            they move to, or None if they are now alone.
    """

    def __init__(self, steps: Sequence[Step] = ()) -> None:
        self.steps = steps
        self.notes: dict[int, str] = {}
        self.added: dict[int, Step] = {}
        self.regrouped: list[tuple[frozenset[int], int | None]] = []
        self._verdicts: dict[int, str | None] = {}
        self._same: dict[int, frozenset[int]] = {}
        self.undone = {step["step"] for step in steps if step["do"] == "undo"}
        for number, step in enumerate(steps):
            if number not in self.undone:
                self._apply(step["do"], step.get("id", 0), step)

    def _apply(self, action: str, number: int, step: Step) -> None:
        same = self.same(number)
        if action == "verdict":
            self._verdicts |= dict.fromkeys(same, step["verdict"])
        elif action == "note":
            self.notes[number] = step["note"]
        elif action == "add":
            self.added[number], self._verdicts[number] = step, PERSON
        elif action == "part":
            self._same |= dict.fromkeys(same, same - {number}) | {number: frozenset([number])}
            self.regrouped.append((frozenset([number]), None))
        elif action == "join":
            same = same.union(*map(self.same, step["others"]))
            self._same |= dict.fromkeys(same, same)
            self.regrouped.append((same, number))

    def same(self, number: int) -> frozenset[int]:
        """Returns a contact with those that were joined to it."""
        return self._same.get(number) or frozenset([number])

    def verdict(self, number: int) -> str | None:
        """Returns a contact's verdict. Joined contacts share the one that matters most.

        No joining dismisses a contact that nobody has judged.
        """
        given = {self._verdicts.get(each) for each in self.same(number)}
        return min(given, key=(PERSON, UNSURE, None, OTHER, FALSE_ALARM).index)

    @property
    def next_added(self) -> int:
        """The id for another added person. An undone one's is not used again."""
        return FIRST_ADDED + sum(step["do"] == "add" for step in self.steps)


def _step(line: bytes) -> Step:
    """Reads a line. A damaged one keeps its place, since undoing goes by that."""
    try:
        step = json.loads(line)
        Decisions([step]).verdict(step.get("id", 0))
    except (ValueError, KeyError, TypeError, AttributeError):
        return {"do": "damaged"}
    return step


class Journal:
    """A survey's decisions, as any number of programs read and add to them at once."""

    def __init__(self, folder: Path) -> None:
        from filelock import FileLock  # it is slow to import

        self.path = folder / JOURNAL
        self.writing = FileLock(folder / ".verdicts.lock")
        """Hold it from reading the decisions to adding a step that depends on them."""
        self._decisions, self._size, self._reading = Decisions(), 0, threading.Lock()

    def read(self) -> Decisions:
        """Returns the decisions so far: the same object, for as long as nothing is added."""
        with self._reading:
            if self.path.exists() and self.path.stat().st_size > self._size:
                with self.path.open("rb") as file:
                    file.seek(self._size)
                    *lines, _ = file.read().split(b"\n")  # the last is empty, or was cut short
                if lines:
                    self._size += sum(len(line) + 1 for line in lines)
                    self._decisions = Decisions([*self._decisions.steps, *map(_step, lines)])
            return self._decisions

    def withdraw_unknown(self, contacts: Container[int]) -> None:
        """Undoes the steps about contacts that a power cut took from the record, with a warning.

        Their ids will be given again, and someone new must not inherit a verdict.
        """
        decisions, gone = self.read(), set[int]()
        for number, step in enumerate(decisions.steps):
            named = (step.get("id", FIRST_ADDED), *step.get("others", ()))
            lost = {each for each in named if each < FIRST_ADDED and each not in contacts}
            if lost and step["do"] != "undo" and number not in decisions.undone:
                self.add({"do": "undo", "step": number, "id": step["id"]})
                gone |= lost
        if gone:
            order = sorted(gone, key=lambda each: (decisions.verdict(each) != PERSON, each))
            names = (f"#{each} ({decisions.verdict(each) or 'not judged'})" for each in order)
            warnings.warn(
                f"the survey's record was cut short, as by a power cut, and lost "
                f"{some_of(names, 20)}; those verdicts and notes are withdrawn, and the numbers "
                "will be given again. Judge them anew, and survey a live link's recording too",
                stacklevel=2,
            )

    def add(self, step: Mapping[str, Any]) -> int:
        """Returns the step's number once it is on the disk. If that fails, nothing is added."""
        time = datetime.now(UTC).isoformat(timespec="seconds")
        line = json.dumps({**step, "time": time}).encode() + b"\n"
        with self.writing:
            number = len(self.read().steps)
            if self._size > (self.path.stat().st_size if self.path.exists() else 0):
                raise InputError(f"{self.path} was moved or cut short; start the command again")
            with self.path.open("ab") as file:
                file.truncate(self._size)
                file.write(line)
                file.flush()
                os.fsync(file.fileno())
        return number
