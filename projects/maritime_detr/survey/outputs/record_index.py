"""Finds any frame in a survey's record, also while that grows."""

import base64
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

from .record import lines_of


class RecordIndex:
    """Frames go by their number in the survey, as an entry's `look` does.

    Attributes:
        sightings: Each contact's frames.
        unstamped: The videos in which a frame cannot be found by its timestamp.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._size, self._lock = path, 0, threading.Lock()
        self._frames: list[tuple[int, dict[str, Any]]] = []  # where each line is, and what it omits
        self._lasting: dict[str, Any] = {}
        self.sightings = defaultdict[int, list[int]](list)
        self.unstamped: set[str] = set()

    def __len__(self) -> int:
        return len(self._frames)

    def update(self) -> "RecordIndex":
        """Takes in what has been added to the record."""
        with self._lock:
            for line, lasting, length in (
                lines_of(self._path, self._size, self._lasting) if self._path.exists() else ()
            ):
                if "frame" in line:
                    for number in line.get("contacts", ()):
                        self.sightings[number].append(len(self._frames))
                    if "stamp" not in line:
                        self.unstamped.add(line["source"])
                    self._frames.append((self._size, lasting))
                self._size, self._lasting = self._size + length, lasting
        return self

    def line(self, look: int) -> dict[str, Any]:
        """Returns a frame's line, whole. `frame_of` reads it."""
        line, lasting, _ = next(lines_of(self._path, *self._frames[look]))
        return line | lasting

    def picture(self, number: int, look: int) -> bytes:
        """Returns the picture that a contact got in a frame, if the record has come so far."""
        if look >= len(self):
            return b""
        line = self.line(look)
        return base64.b64decode(line["pictures"].get(str(line["contacts"].index(number)), ""))
