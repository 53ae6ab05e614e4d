"""Writes frames to a video file."""

import os
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2

from ..core.images import DRAWING_MARK
from .frame import Frame

_TICK = Fraction(1, 90_000)  # of a second; the usual frame rates divide it


class VideoWriter:
    """Writes H.264 to an MP4 file that plays up to its last seconds even if it is never closed.

    Args:
        drawn: Marks it as our own drawing, which a search of its folder passes over.
    """

    def __init__(self, path: Path, drawn: bool = True) -> None:
        self.path, self._drawn = path, drawn
        self._container: av.container.OutputContainer | None = None
        self._tick = -1

    def _open(self, width: int, height: int, frame: Frame) -> av.container.OutputContainer:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        options = {
            "movflags": "hybrid_fragmented",
            "frag_duration": "1000000",
            "flush_packets": "1",
        }
        container = av.open(os.path.abspath(self.path), "w", "mp4", container_options=options)
        container.metadata["comment"] = DRAWING_MARK.decode() * self._drawn
        settings = {"preset": "ultrafast", "tune": "zerolatency", "crf": "21"}
        stream = container.add_stream("h264", frame.rate, settings, width=width, height=height)
        stream.time_base = stream.codec_context.time_base = _TICK
        stream.codec_context.colorspace = 6  # BT.601, as OpenCV converts
        stream.codec_context.sample_aspect_ratio = Fraction(frame.pixel_aspect).limit_denominator(
            1000
        )
        container.start_encoding()
        return container

    def write(self, frame: Frame) -> None:
        """Adds a frame at its own time, so that gaps and uneven rates are kept."""
        height, width, _ = frame.image.shape
        even = cv2.copyMakeBorder(frame.image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes: Any = cv2.cvtColor(even, cv2.COLOR_BGR2YUV_I420)
        picture = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        self._tick = max(self._tick + 1, round((frame.time_s or 0) / _TICK))
        picture.pts, picture.time_base = self._tick, _TICK
        self._container = self._container or self._open(picture.width, picture.height, frame)
        self._container.mux(self._container.streams.video[0].encode(picture))

    def close(self) -> None:
        """Finishes the file, if a frame was written."""
        if self._container:
            with self._container as container:
                container.mux(container.streams.video[0].encode())
