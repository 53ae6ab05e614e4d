"""Keeps a survey's folder up to date without holding up the frames."""

import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np

from ..core.errors import InputError
from ..core.files import atomic_write
from ..core.tables import as_csv
from .contacts import Contact
from .render import FILES, Snapshot, render

_JOURNAL = "sightings.csv"
_HEADER = "contact label score source frame time_s x1 y1 x2 y2 latitude longitude error_m position"
_REST = 20  # times as long as the last rewrite took
_QUIET_S = 2.0  # between rewrites that bring no new contact


def _row(contact: Contact, xyxy: np.ndarray) -> list[object]:
    moment, label, score, _, position, _ = contact.latest
    numbers = [(moment.time_s, 3), *((edge, 1) for edge in xyxy.tolist())]
    numbers += [(position.latitude, 7), (position.longitude, 7), (position.error_m, 1)]
    rounded = (value and round(value, digits) for value, digits in numbers)
    return [
        contact.id,
        label,
        round(score, 3),
        moment.source,
        moment.frame,
        *rounded,
        position.kind,
    ]


class Outputs:
    """Appends each sighting to a journal at once, and rewrites the rest in the background."""

    def __init__(self, folder: Path, snapshot: Callable[[], Snapshot]) -> None:
        if any((folder / name).exists() for name in (_JOURNAL, *FILES)):
            raise InputError(f"{folder} holds a survey already; choose another --out")
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._snapshot = folder, snapshot
        self._news, self._closing = threading.Event(), threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        self._journal: TextIO | None = None

    def record(self, contacts: Sequence[Contact], xyxy: np.ndarray) -> None:
        """Takes one frame's results. Nothing is written before the first."""
        rows = [_row(contact, box) for contact, box in zip(contacts, xyxy, strict=True)]
        if self._journal is None:
            self._journal = (self._folder / _JOURNAL).open(
                "w", encoding="utf-8-sig", errors="replace", newline=""
            )
            rows.insert(0, [*_HEADER.split()])
            self._writer.start()
        self._journal.write(as_csv(rows))
        self._journal.flush()
        if any(contact.sightings == 1 for contact in contacts):
            self._news.set()

    def _write(self) -> OSError | None:
        """One file that a viewer holds open does not keep the others from being written."""
        failure = None
        for name, text in render(self._snapshot()):
            try:
                with atomic_write(self._folder / name) as file:
                    file.write(text.encode(errors="replace"))
            except OSError as error:
                failure = error
        return failure

    def _keep_writing(self) -> None:
        while not self._closing.is_set():
            self._news.clear()
            began = time.thread_time()
            self._write()
            if not self._closing.wait(_REST * (time.thread_time() - began)):
                self._news.wait(_QUIET_S)

    def close(self) -> None:
        """Writes the files once more, if there was a frame."""
        self._closing.set()
        self._news.set()
        if self._journal:
            self._writer.join()
            with self._journal:
                if failure := self._write():
                    raise failure
