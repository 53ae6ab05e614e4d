"""Reads and writes video through PyAV."""

import os
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np

from ..core.errors import InputError
from ..core.images import DRAWING_MARK

VIDEO_SUFFIXES = frozenset(
    {
        ".mp4",
        ".mov",
        ".m4v",
        ".avi",
        ".mkv",
        ".webm",
        ".ts",
        ".mts",
        ".m2ts",
        ".mpg",
        ".mpeg",
        ".wmv",
    }
)
_TICK = Fraction(1, 90_000)  # of a second; the usual frame rates divide it
_DEFAULT_RATE = Fraction(25)
# Cameras write metadata that is not UTF-8. From version 19, PyAV always allows that.
ANY_METADATA: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)


class Frame(NamedTuple):
    """An upright BGR picture. A photo is frame 0 and has no time.

    Attributes:
        number: Counted from 0. A live source's dropped frames are counted too.
        time_s: Since the video's first frame.
        rate: Frames a second, as the video states it.
    """

    image: np.ndarray
    number: int = 0
    time_s: float | None = None
    rate: Fraction = _DEFAULT_RATE


def open_file(path: str | os.PathLike[str], kind: str | None = None) -> av.container.InputContainer:
    """By its absolute path, as FFmpeg would take a relative one with a colon for an address."""
    return av.open(os.path.abspath(path), "r", kind, **ANY_METADATA)


def upright_bgr(picture: av.VideoFrame) -> np.ndarray:
    """The pixels, turned as a player would show them."""
    bgr = picture.to_ndarray(format="bgr24")
    return np.ascontiguousarray(np.rot90(bgr, round(picture.rotation / 90)))


def frame_rate(stream: av.VideoStream) -> Fraction:
    """Frames a second."""
    rate = stream.average_rate or stream.guessed_rate or _DEFAULT_RATE
    return Fraction(rate.numerator, rate.denominator)  # PyAV 19 has a type of its own


def decode(packet: av.Packet) -> list[Any] | None:
    """A packet's pictures, or None if it is damaged. The packets after it can still be decoded."""
    try:
        return packet.decode()
    except av.FFmpegError:
        return None


def _duration_s(container: av.container.InputContainer, stream: av.VideoStream) -> float:
    """As the file states it, or 0."""
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


def read_video(path: str | os.PathLike[str]) -> Iterator[Frame]:
    """Every frame that can be decoded. If some cannot, InputError follows the last."""
    number = damaged = 0
    try:
        with open_file(path) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream):
                raise InputError(f"cannot read {path}: it holds no video")
            stream.thread_type = "AUTO"
            rate, stated_s = frame_rate(stream), _duration_s(container, stream)
            start, read_s = None, 0.0
            for packet in container.demux(stream):
                pictures = decode(packet)
                damaged += pictures is None or packet.is_corrupt
                for picture in pictures or ():
                    time_s = float(number / rate) if picture.time is None else picture.time
                    start = time_s if start is None else start
                    yield Frame(upright_bgr(picture), number, read_s := time_s - start, rate)
                    number += 1
    except av.FFmpegError as error:
        where = f" past frame {number}" if number else ""
        raise InputError(f"cannot read {path}{where}: {error.strerror}") from error
    if damaged or read_s + 1 / rate < stated_s - 1 or not number:
        raise InputError(f"{path} is damaged or cut short; {number} of its frames were read")


class VideoWriter:
    """H.264 in an MP4 file that plays up to its last seconds even if it is never closed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._container: av.container.OutputContainer | None = None
        self._tick = -1

    def _open(self, width: int, height: int, rate: Fraction) -> av.container.OutputContainer:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        options = {
            "movflags": "hybrid_fragmented",
            "frag_duration": "1000000",
            "flush_packets": "1",
        }
        container = av.open(os.path.abspath(self.path), "w", "mp4", container_options=options)
        container.metadata["comment"] = DRAWING_MARK.decode()
        settings = {"preset": "ultrafast", "tune": "zerolatency", "crf": "21"}
        stream = container.add_stream("h264", rate, settings, width=width, height=height)
        stream.time_base = stream.codec_context.time_base = _TICK
        stream.codec_context.colorspace = 6  # BT.601, as OpenCV converts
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
        self._container = self._container or self._open(picture.width, picture.height, frame.rate)
        self._container.mux(self._container.streams.video[0].encode(picture))

    def close(self) -> None:
        """Finishes the file, if a frame was written."""
        if self._container:
            with self._container as container:
                container.mux(container.streams.video[0].encode())
