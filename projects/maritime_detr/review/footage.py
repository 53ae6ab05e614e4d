"""Finds a survey's frames again in its photos, videos and recordings."""

import threading
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path, PureWindowsPath
from typing import Any

import av
import numpy as np

from ..core.errors import InputError
from ..core.files import fingerprint
from ..core.images import files_under, read_photo
from ..media.frame import Frame, Source, Stamp
from ..media.recorder import recorded_at
from ..media.seek import VideoCursor
from ..media.video import VIDEO_SUFFIXES
from ..media.video_reader import read_video
from ..survey.look import Look


def _name(path: str) -> str:
    return PureWindowsPath(path).name  # which knows both kinds of slash


class Footage:
    """Reads a survey's full frames. It opens a file only if its fingerprint is the recorded one.

    Args:
        elsewhere: Folders to look in, for files that are no longer where they were.
    """

    def __init__(self, folder: Path, elsewhere: Sequence[Path] = ()) -> None:
        if missing := [each for each in elsewhere if not each.is_dir()]:
            raise InputError(f"--footage {missing[0]} is not a folder")
        self._folder, self._lock = folder, threading.Lock()
        self._others: dict[str, list[Path]] = {}
        for path in (path for each in elsewhere for path in files_under(each, lambda _: None)):
            self._others.setdefault(path.name, []).append(path)
        self._cursor: VideoCursor | None = None

    def find(self, look: Look, about: dict[str, Any]) -> Path:
        """Returns the file that has a frame, or raises InputError with the cause."""
        source, recording = look.moment.source, look.stamp and look.stamp.recording
        if recording:
            if recorded_at(recording) and (path := self._folder / _name(recording)).is_file():
                return path
            raise InputError(
                f"the recording {_name(recording)} is no longer in the survey's folder"
            )
        if not (mark := about["sources"].get(source)):
            raise InputError("this frame of the stream was not recorded")
        name = _name(source)
        beside = self._folder.resolve().parent
        usual = Path(about["paths"].get(source, source)), beside / source, beside / name
        for path in (*usual, *self._others.get(name, ())):
            if path.is_file() and fingerprint(path) == mark:
                return path
        raise InputError(f"{name} has moved or changed; give the folder that has it as --footage")

    def image(self, look: Look, about: dict[str, Any], stamped: bool) -> np.ndarray:
        """Returns a frame's upright BGR picture, or raises InputError with the cause.

        Args:
            stamped: Every frame of its video has a timestamp, so the video can be read by seeking.
        """
        path = self.find(look, about)
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            return read_photo(path)[0]
        try:
            with self._lock:
                if look.stamp and (stamped or look.stamp.recording):
                    image = self._seek(path, look.stamp)
                else:
                    image = _decode_up_to(path, look.moment.frame)
        except (av.FFmpegError, IndexError):
            image = None
        if image is None:
            raise InputError(f"this frame cannot be read from {path.name}")
        return image

    def _seek(self, path: Path, stamp: Stamp) -> np.ndarray | None:
        if not self._cursor or self._cursor.path != path:
            self.close()
            self._cursor = VideoCursor(path)
        return self._cursor.at(stamp.seconds)

    def close(self) -> None:
        """Closes the video that is open."""
        cursor, self._cursor = self._cursor, None
        if cursor:
            cursor.close()


def _decode_up_to(path: Path, number: int) -> np.ndarray | None:
    events: Any = read_video(Source(path, "video", path), None, number, threading.Event())
    with closing(events):
        frame = next((each for each in events if isinstance(each, Frame)), None)
    return frame.image if frame and frame.number == number else None
