"""Records a live stream's packets as they came, in files that are named by when they began."""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import av

from ..core.events import Notice
from .frame import Stamp

_NAME = re.compile(r"live_(\d{8}T\d{6}\.\d{3}Z)\.(ts|mkv)")
_IN_TRANSPORT = {"h264", "hevc", "mpeg1video", "mpeg2video", "mpeg4"}
_TICKS = 90_000  # a second
_MOST_BACK, _MOST_AHEAD = _TICKS, 60 * _TICKS  # a larger step of the clock is a new stream
_RETRY_S = 10.0


def recording_name(began: datetime, suffix: str) -> str:
    """Returns the name of a recording that began at a time in UTC."""
    return f"live_{began:%Y%m%dT%H%M%S}.{began.microsecond // 1000:03}Z{suffix}"


def recorded_at(path: str | os.PathLike[str]) -> datetime | None:
    """Returns when the first frame of one of our recordings arrived, or None for another video."""
    if found := _NAME.fullmatch(Path(path).name):
        with suppress(ValueError):
            return datetime.fromisoformat(found[1])
    return None


class Recorder:
    """Writes one connection's video. Its files play up to their last frames even after a kill.

    Attributes:
        stamp: Where the last packet is, if it was written.
    """

    def __init__(self, folder: Path, stream: av.VideoStream) -> None:
        self._folder, self._stream = folder, stream
        self._file: av.container.OutputContainer | None = None
        self._first = self._last = 0  # the file's timestamps
        self._failed: datetime | None = None
        self.stamp: Stamp | None = None

    def write(self, packet: av.Packet) -> Notice | None:
        """Adds a packet. If that fails it says so, and begins another file a little later."""
        now, self.stamp = datetime.now(UTC), None
        if self._stream.codec_context.name == "rawvideo":
            told, self._failed = self._failed, now
            return None if told else Notice("the video is uncompressed, and too large to record")
        if self._failed and (now - self._failed).total_seconds() < _RETRY_S:
            return None
        try:
            self._write(packet, now)
        except (av.FFmpegError, OSError, ValueError) as error:
            self._failed = now
            self.close()
            cause = getattr(error, "strerror", None) or error
            return Notice(f"the video cannot be recorded: {cause}; the search goes on", "recording")
        return None

    def _write(self, packet: av.Packet, now: datetime) -> None:
        pts, dts = (
            None if stamp is None else round(stamp * packet.time_base * _TICKS)
            for stamp in (packet.pts, packet.dts)
        )
        if dts is None:
            dts = (self._last if self._file else 0) if pts is None else pts
        if self._file and not -_MOST_BACK < dts - self._last < _MOST_AHEAD:
            self.close()
        if not self._file:
            if not packet.is_keyframe:
                return
            self._open(now)
            self._first, self._last = dts, dts - 1
        assert self._file
        self._last = max(dts, self._last + 1)
        copy = av.Packet(bytes(packet))
        copy.stream, copy.time_base = self._file.streams[0], Fraction(1, _TICKS)
        copy.dts, copy.pts = self._last - self._first, max(pts or 0, self._last) - self._first
        copy.is_keyframe = packet.is_keyframe
        stamp = Stamp(round(copy.pts / _TICKS, 4), Path(self._file.name).name)
        self._file.mux(copy)
        self.stamp = stamp

    def _open(self, now: datetime) -> None:
        suffix = ".ts" if self._stream.codec_context.name in _IN_TRANSPORT else ".mkv"
        path = self._folder.absolute() / recording_name(now, suffix)
        self._file = av.open(path, "w", container_options={"flush_packets": "1"})
        self._file.add_stream_from_template(self._stream, opaque=True)

    def close(self) -> None:
        """Finishes the file that is open."""
        file, self._file = self._file, None
        if file:
            with suppress(av.FFmpegError, OSError, ValueError):  # `write` has named the cause
                file.close()
