"""Finds single frames of a video again, by their timestamps."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress

import av
import numpy as np

from .video import open_file, upright_bgr, video_tracks

_SAME_S = 0.002
_NEAR_S = 2.0  # up to here, decoding on is quicker than seeking
# A seek in MPEG-TS lands between key frames, so it is tried from further and further back.
_LEADS_S = (0.0, 2.0, 12.0, 120.0, math.inf)


class VideoCursor:
    """Keeps a video open, so that each next frame comes quickly. One thread may use it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path, self._container = path, open_file(path)
        self._stream = video_tracks(self._container)[0]
        self._stream.thread_type = "AUTO"
        self._pictures: Iterator[av.VideoFrame] = iter(())
        self._time_s = math.inf

    def close(self) -> None:
        """Lets go of the file."""
        self._container.close()

    def at(self, stamp_s: float) -> np.ndarray | None:
        """Returns the upright BGR picture that has this timestamp, if the video holds one."""
        near = 0 < stamp_s - self._time_s < _NEAR_S
        for lead_s in (None, *_LEADS_S) if near else _LEADS_S:
            if lead_s is not None:
                self._pictures = self._from(stamp_s - lead_s)
            for picture in self._pictures:
                self._time_s = picture.time or 0.0
                if abs(self._time_s - stamp_s) < _SAME_S:
                    return upright_bgr(picture)
                if self._time_s > stamp_s:
                    break
        return None

    def _from(self, time_s: float) -> Iterator[av.VideoFrame]:
        """Yields the pictures from a key frame near that time."""
        stream, begun = self._stream, False
        earliest = (stream.start_time or 0) - round(1 / float(stream.time_base or 1))
        with suppress(av.FFmpegError):
            self._container.seek(
                round(max(earliest, time_s / float(stream.time_base or 1))), stream=stream
            )
        with suppress(av.FFmpegError):
            for packet in self._container.demux(stream):
                if begun := begun or packet.is_keyframe:
                    with suppress(av.InvalidDataError):
                        yield from packet.decode()
