"""Reads a survey's folder for review: its contacts, verdicts, pictures and frames."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..survey.outputs import ABOUT, FINDINGS, RECORD, VIEWS
from ..survey.outputs.board import Board, Row
from ..survey.outputs.entries import Entry
from ..survey.outputs.findings import Findings, blank_about, read_findings
from ..survey.outputs.record import frame_of
from ..survey.outputs.record_index import RecordIndex
from ..survey.outputs.render import Renderer
from ..survey.outputs.stored import read_survey
from ..survey.recovery import catch_up
from ..survey.verdicts import Journal
from .footage import Footage
from .format_1 import findings_of, pictures_in

_KEPT_PICTURES = 10_000


class Archive:
    """Gives access to a survey's folder, and reads it again whenever it has changed.

    Args:
        footage: Folders to look in, for photos and videos that have moved.
        newest: Returns the contacts of a survey that is running in this process, each as it was
            first seen. With it, the folder may still be empty.

    Attributes:
        is_old: The survey is in format 1, whose files are never written to.
    """

    def __init__(
        self,
        folder: Path,
        footage: Sequence[Path] = (),
        newest: Callable[[], Mapping[int, Entry]] | None = None,
    ) -> None:
        self.folder, self._newest, self._lock = folder, newest, threading.RLock()
        self._findings, self._version = Findings(blank_about(folder.name), {}), (0, 0)
        self._findings.about["id"] = None  # until the survey has written its own
        self.journal, self.index = Journal(folder), RecordIndex(folder / RECORD)
        if (folder / ABOUT).exists():
            catch_up(folder, len(self.index.update()))
        self.is_old = not (newest or (folder / FINDINGS).exists())
        self._old_pictures: dict[int, bytes] = {}
        if self.is_old:
            if (stored := read_survey(folder)).format_version > 1:
                raise InputError(f"{folder / FINDINGS} is missing; survey --resume writes it anew")
            self._findings, self._old_pictures = (
                findings_of(stored),
                pictures_in(folder / VIEWS[-1]),
            )
        self.footage = Footage(folder, footage)
        self._recorded_picture = lru_cache(_KEPT_PICTURES)(self.index.picture)
        self._board: tuple[Findings, int, Board] | None = None
        self.findings()

    def findings(self) -> Findings:
        """Returns the contacts and coverage before any verdict. It is cached until they change."""
        with self._lock:
            if not self.is_old and (self.folder / FINDINGS).exists():
                first, second = ((self.folder / n).stat().st_mtime_ns for n in (FINDINGS, ABOUT))
                if (first, second) != self._version:
                    self._findings, self._version = read_findings(self.folder), (first, second)
            return self._findings

    def board(self) -> Board:
        """Returns the contacts with the verdicts applied. It is cached until either changes."""
        with self._lock:
            findings, decisions = self.findings(), self.journal.read()
            newest = self._newest() if self._newest else {}
            then, count, board = self._board or (None, 0, None)
            if (
                not board
                or then is not findings
                or count != len(newest)
                or board.decisions is not decisions
            ):
                entries = {**newest, **findings.entries} if newest else findings.entries
                board = findings._replace(entries=entries).board(decisions)
                self._board = findings, len(newest), board
            return board

    def picture(self, row: Row) -> bytes:
        """Returns a contact's picture as a JPEG, or empty bytes if it has none."""
        if row["look"] is None:
            return self._old_pictures.get(row["id"], b"")
        if added := self.board().added_picture(row["id"]):
            return added
        known = row["look"] < len(self.index) or row["look"] < len(self.index.update())
        return self._recorded_picture(row["id"], row["look"]) if known else b""

    def line(self, look: int) -> dict:
        """Returns a frame's line of the record."""
        if not 0 <= look < len(self.index.update()):
            raise InputError(f"the survey has no frame {look}")
        return self.index.line(look)

    def image(self, look: int) -> np.ndarray:
        """Returns a frame's picture, or raises InputError with the cause."""
        seen = frame_of(self.line(look)).look
        stamped = seen.moment.source not in self.index.unstamped
        return self.footage.image(seen, self.findings().about, stamped)

    def renderer(self, chosen: Collection[int] | None = None) -> Renderer:
        """Returns a renderer of the survey's current files, for all contacts or those chosen."""
        findings, board = self.findings(), self.board()
        return Renderer(findings, board.groups(chosen), self.picture, chosen is not None)
