"""Opens a video file, says what it holds, and converts its pictures."""

import math
import os
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple, SupportsFloat

import av
import av.filter
import numpy as np
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from ..core.images import as_bgr
from .frame import DEFAULT_RATE
from .packets import RAW_FORMATS, Packets, stated_duration_s

VIDEO_SUFFIXES = frozenset(
    {
        *(".mp4", ".mov", ".m4v", ".3gp", ".avi", ".mkv", ".webm", ".flv", ".wmv", ".asf", ".mxf"),
        *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
        *(".h264", ".264", ".avc", ".h265", ".265", ".hevc"),
    }
)

_STILL = Disposition.attached_pic | Disposition.timed_thumbnails | Disposition.still_image
_UNSPECIFIED = 2  # as a transfer function or as primaries
_MOST_COUNTED = 2**28  # bytes of a transport stream that `probe` reads through


class VideoInfo(NamedTuple):
    """A video's length and frames a second. Each is 0 if it is not known."""

    duration_s: float = 0.0
    frames: int = 0
    rate: Fraction = Fraction(0)


def open_file(path: str | os.PathLike[str], kind: str | None = None) -> av.container.InputContainer:
    """Opens a file by its absolute path, as FFmpeg takes a name with a colon for an address."""
    return av.open(os.path.abspath(path), "r", kind)


def _area(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height if stream.codec_context else 0


def _is_preview(stream: av.VideoStream, largest: int) -> bool:
    """Returns whether a track is a cover picture or a row of thumbnails."""
    if stream.disposition & _STILL or stream.frames == 1:
        return True
    stills = stream.codec_context and stream.codec_context.name in ("mjpeg", "png")
    rate = frame_rate(stream)
    sparse = rate <= 1 or 0 < stated_duration_s(stream) * rate < 1.5
    return bool(stills and sparse and _area(stream) < largest)


def video_tracks(container: av.container.InputContainer) -> list[av.VideoStream]:
    """Returns the tracks of footage, starting with the main one, which has the most pixels."""
    tracks = sorted(container.streams.video, key=_area, reverse=True)
    footage = [track for track in tracks if not _is_preview(track, _area(tracks[0]))]
    return footage or [track for track in tracks if not track.disposition & _STILL][:1]


def stated_rate(stream: av.VideoStream) -> Fraction | None:
    """Returns the frames a second, if the video states them."""
    rate = stream.average_rate or stream.guessed_rate
    if stream.container.format.name in RAW_FORMATS:  # FFmpeg says 25 of all of them
        rate = stream.codec_context.framerate
    return Fraction(rate.numerator, rate.denominator) if rate else None  # from PyAV 19's own type


def frame_rate(stream: av.VideoStream) -> Fraction:
    """Returns the frames a second, or `DEFAULT_RATE` if the video does not state them."""
    return stated_rate(stream) or DEFAULT_RATE


def pixel_aspect(
    stated: SupportsFloat | None, decoder: av.VideoCodecContext, picture: av.VideoFrame
) -> float:
    """Returns the width of an upright pixel over its height, given what the container states."""
    aspect = float(stated or decoder.sample_aspect_ratio or 1)
    return 1 / aspect if round(picture.rotation / 90) % 2 else aspect


def _threads(picture: av.VideoFrame) -> int:
    """Returns 1, or for a large picture 0, which is every core."""
    return int(picture.width * picture.height < 2**20)


def upright_bgr(picture: av.VideoFrame, converter: VideoReformatter | None = None) -> np.ndarray:
    """Returns the pixels as 8-bit BGR, turned as a player would show them.

    Args:
        converter: One that is kept for a whole video halves the time. One thread may use it.
    """
    if picture.format.name.startswith("gray16"):  # a thermal camera's raw counts
        bgr = as_bgr(picture.to_ndarray().astype(np.uint16))
    else:
        # Only the matrix and the range are applied. Some FFmpeg versions refuse a log curve.
        picture.color_trc = picture.color_primaries = _UNSPECIFIED
        converter = converter or VideoReformatter()
        bgr = converter.reformat(picture, format="bgr24", threads=_threads(picture)).to_ndarray()
    return np.ascontiguousarray(np.rot90(bgr, round(picture.rotation / 90)))


def bgr_around(
    picture: av.VideoFrame, points: np.ndarray, reach: float, converter: VideoReformatter
) -> np.ndarray:
    """Returns what `upright_bgr` does, but is sure to set only the pixels near some (N, 2) points.

    Args:
        reach: How near, in pixels.
    """
    size, side = np.array([picture.width, picture.height]), 16 * math.ceil(reach / 8) + 16
    whole = picture.rotation or picture.format.name.startswith("gray16") or (size % 2).any()
    if whole or side > size.min() or 2 * len(points) * side**2 > size.prod():
        return upright_bgr(picture, converter)
    bgr = np.empty((picture.height, picture.width, 3), np.uint8)
    for x, y in ((points - side / 2).clip(0, size - side) // 2 * 2).astype(int).tolist():
        graph = av.filter.Graph()
        graph.threads = 1
        source = graph.add_buffer(
            width=picture.width, height=picture.height, format=picture.format, time_base=Fraction(1)
        )
        crop = graph.add("crop", f"{side}:{side}:{x}:{y}")
        graph.link_nodes(source, crop, graph.add("buffersink")).configure()
        graph.vpush(picture)
        bgr[y : y + side, x : x + side] = upright_bgr(graph.vpull(), converter)
    return bgr


def probe(path: str | os.PathLike[str]) -> VideoInfo:
    """Returns the length and rate of a file's main video, without decoding it.

    A file that does not state its length reliably is read through. A cut file that states its
    length gives the length that it had.
    """
    with suppress(av.FFmpegError, OSError), open_file(path) as container:
        for stream in video_tracks(container)[:1]:
            rate, duration_s = frame_rate(stream), stated_duration_s(stream)
            if not duration_s and (container.size or 0) > _MOST_COUNTED:
                duration_s = _estimated_duration_s(stream)
            if duration_s:
                listed = abs(stream.frames - duration_s * rate) <= 1
                frames = stream.frames if listed else round(duration_s * rate)
                return VideoInfo(duration_s, frames, rate)
            packets = Packets(stream, rate)
            frames = sum(1 for _ in packets)
            return VideoInfo(round(packets.end_s, 6), frames, rate)
    return VideoInfo()


def _estimated_duration_s(stream: av.VideoStream) -> float:
    """Returns the length of the whole file by its header or its last timestamp, or 0."""
    if stream.container.format.name in RAW_FORMATS:
        return 0.0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return (getattr(stream.container, "duration", None) or 0) / av.time_base
