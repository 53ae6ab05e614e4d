"""Reads text with errors that name the cause, and writes without ever leaving half a file."""

import errno
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from .errors import InputError

_FINGERPRINT_BYTES = 2**16

MOST_TEXT_BYTES = 2 * 10**9
"""Parsing JSON takes five to seven times its size in memory."""


def read_text(path: Path, errors: str = "strict") -> str:
    """Reads a text file in UTF-8, UTF-16 or UTF-32, since Windows' tools save any of them."""
    try:
        if (size := path.stat().st_size) > MOST_TEXT_BYTES:
            raise InputError(
                f"{path} has {size / 1e9:.1f} GB, over the limit of {MOST_TEXT_BYTES / 1e9:g} GB "
                "for labels, results or a log"
            )
        data = path.read_bytes()
        return data.decode(json.detect_encoding(data), errors)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from error


def read_json(path: Path) -> Any:
    """Parses a file that `read_text` can read."""
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Writes beside `path` and renames, so that a failure leaves the earlier file as it was."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(target)) from error
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Creates and locks an output folder, or refuses if another run is writing to it.

    The lock is released when the process ends, even if it is killed.
    """
    from filelock import FileLock, Timeout  # it is slow to import, and most commands do without

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is writing to {folder}; wait, or choose another") from None
    with held:
        yield


def fingerprint(path: str | os.PathLike[str]) -> str:
    """Returns a file's size and a hash of its start, which identify it without reading it all."""
    try:
        with open(path, "rb") as file:
            start = hashlib.sha256(file.read(_FINGERPRINT_BYTES)).hexdigest()[:16]
            return f"{file.seek(0, os.SEEK_END)} {start}"
    except OSError:  # whatever reads it will name the cause
        return ""


def write_json(path: str | os.PathLike[str], value: Any) -> None:
    """Writes `value` as JSON, atomically."""
    with atomic_write(path) as file:
        file.write(json.dumps(value).encode())


class GrowingFile:
    """Appends to a file in whole pieces. If the disk is full, they are kept for the next flush.

    Args:
        kept: How many bytes of an older file to keep.
    """

    def __init__(self, path: Path, kept: int = 0) -> None:
        self.path, self._size, self._waiting = path, kept, bytearray()
        self._file: BinaryIO | None = None

    def add(self, piece: bytes) -> None:
        """Queues a piece for `flush`."""
        self._waiting += piece

    def flush(self) -> None:
        """Writes the queued pieces, or raises OSError and leaves the file as it was."""
        if self._file is None:
            self._file = self.path.open("ab", buffering=0)
            self._file.truncate(self._size)
        try:
            if self._waiting and self._file.write(self._waiting) != len(self._waiting):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            self._file.truncate(self._size)
            raise OSError(error.errno, error.strerror, str(self.path)) from error
        self._size += len(self._waiting)
        self._waiting.clear()

    def close(self) -> None:
        """Closes the file."""
        if self._file is not None:
            self._file.close()


class GrowingJsonList:
    """Writes a JSON list that is valid after each addition. It replaces any older file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: BinaryIO | None = None
        self._end = 1  # where the closing bracket is

    def extend(self, items: list[Any]) -> None:
        """Appends the items. If the disk is full, the list stays as it was."""
        if self._file is None:
            write_json(self.path, [])
            self._file = self.path.open("r+b", buffering=0)
        if not items:
            return
        text = (",\n" if self._end > 1 else "").encode() + json.dumps(items)[1:].encode()
        self._file.seek(self._end)
        if self._file.write(text) != len(text):
            self._file.seek(self._end)
            self._file.write(b"]")
            self._file.truncate()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.path))
        self._end += len(text) - 1

    def close(self) -> None:
        """Closes the file."""
        if self._file is not None:
            self._file.close()
