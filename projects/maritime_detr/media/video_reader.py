"""Reads a video file as frames, and says which of its times were lost."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import av
from av.video.reformatter import VideoReformatter

from ..core.events import Loss, Notice, minutes_and_seconds
from .frame import Decoded, Event, Finished, Frame, Source, Stamp
from .packets import Packets
from .pictures import Picture, Pictures
from .skipping import Pace
from .video import (
    bgr_around,
    frame_rate,
    open_file,
    pixel_aspect,
    stated_rate,
    upright_bgr,
    video_tracks,
)

_DAMAGED, _EMPTY = "it is damaged", "it holds no frames there"
# A longer wait for a frame than both of these is a hole, not a variable frame rate.
_HOLE_S, _HOLE_STEPS = 1.0, 8
_RECENT = 30  # frames
_LEAST_STEP_S = 1e-3


class _Timeline:
    """Numbers a video's pictures, and gathers adjacent damage into one loss.

    Attributes:
        number: The last picture's.
        time_s: The last picture's.
    """

    def __init__(self, name: str, step_s: float, packets: Packets) -> None:
        self._name, self._step_s, self._packets = name, step_s, packets
        self.number, self.time_s = -1, -step_s
        self._steps = deque([step_s], _RECENT)
        self._anchor = 0, 0.0  # the number and time of the last intact key frame
        self._open: tuple[str, float] | None = None  # the cause and start of a loss

    @property
    def _next_s(self) -> float:
        return max(0.0, self.time_s + self._step_s)

    def add(self, picture: Picture) -> Loss | None:
        """Moves on to a picture, and returns the loss that it ends, if any."""
        time_s = max(0.0, picture.time_s, self.time_s + _LEAST_STEP_S)
        step_s = (time_s - self.time_s) / (1 + picture.skipped)
        if picture.after_missing or (self.number < 0 and self._packets.headless):
            self._open = self._open or (_DAMAGED, min(self._next_s, time_s))
        elif step_s > max(_HOLE_S + _LEAST_STEP_S, _HOLE_STEPS * max(self._steps)):
            self._open = self._open or (_DAMAGED if picture.damaged else _EMPTY, self._next_s)
        elif picture.damaged:
            self._open = self._open or (_DAMAGED, min(self._next_s, time_s))
        self.number, self.time_s = self.number + 1 + picture.skipped, time_s
        if self._open:
            number, since_s = self._anchor
            self.number = max(self.number, number + round((time_s - since_s) / self._step_s))
        if not self._open or self._open[0] == _EMPTY:
            self._steps.append(step_s)
        if picture.damaged:
            return None
        if picture.key:
            self._anchor = self.number, time_s
        return self._close(time_s)

    def interrupt(self) -> Loss | None:
        """Returns the loss that is still open when a limit stops the reading."""
        return self._close(self._next_s)

    def finish(self, cut: str) -> Loss | None:
        """Returns the loss that lasts to the end, if any. `cut` says why the end is missing."""
        if self.number < 0:
            return Loss(self._name, "none of its frames can be decoded")
        if cut:
            self._open = cut, self._open[1] if self._open else self._next_s
        return self._close(None)

    def _close(self, end_s: float | None) -> Loss | None:
        if not self._open:
            return None
        (cause, start_s), self._open = self._open, None
        return Loss(self._name, cause, round(start_s, 6), end_s and round(end_s, 6))


def _read_track(
    source: Source,
    stream: av.VideoStream,
    max_frames: int | None,
    start: int,
    stop: threading.Event,
    pace: Pace | None,
) -> Iterator[Event]:
    rate, spliced = frame_rate(stream), False
    converter, for_parts = VideoReformatter(), VideoReformatter()

    def convert(picture: Picture, number: int, time_s: float, **marks: Any) -> Frame:
        image = upright_bgr(picture.data, converter)
        stamp = None if picture.stamp_s is None else Stamp(round(picture.stamp_s, 4))
        return Frame(
            image, source, number, time_s, rate, damaged=picture.damaged, stamp=stamp, **marks
        )

    if not stated_rate(stream):
        yield Notice(f"{source} does not state its frame rate; its times assume {rate} a second")
    packets = Packets(stream, rate)
    pictures = Pictures(stream, packets, stop, pace)
    timeline = _Timeline(str(source), float(1 / rate), packets)
    for count, picture in enumerate(pictures):
        if count == max_frames:
            yield from filter(None, [timeline.interrupt()])
            yield Finished(source)
            return
        yield from filter(None, [timeline.add(picture)])
        if picture.spliced and not spliced:
            spliced = True
            yield Notice(
                f"the clock of {source} breaks off at {minutes_and_seconds(timeline.time_s)}; "
                "later times may not be those since the recording began"
            )
        if timeline.number >= start:
            place, data = (timeline.number, round(timeline.time_s, 6)), picture.data
            aspect = pixel_aspect(stream.sample_aspect_ratio, stream.codec_context, data)
            frame = partial(convert, picture, *place, spliced=spliced, pixel_aspect=aspect)
            size = sum(plane.buffer_size for plane in data.planes)
            around = partial(bgr_around, data, converter=for_parts)
            decoded = Decoded(source, *place, picture.damaged, picture.skipped, size, frame, around)
            yield decoded if pace else frame()
    yield from filter(None, [timeline.finish(packets.cut or _DAMAGED * pictures.unfinished)])
    yield Finished(source)


def _why_not_opened(source: Source, error: av.FFmpegError | OSError) -> str:
    if isinstance(error, av.InvalidDataError | av.EOFError):
        with suppress(OSError), open(source.origin, "rb") as file:
            if file.read(8)[4:] == b"ftyp":
                return (
                    "its index is missing or damaged, as when a recording is cut short; "
                    "copy it again, or repair it with a tool such as untrunc"
                )
        return "it is not a video, or its header is damaged"
    return f"it cannot be read ({error.strerror})"


def read_video(
    source: Source,
    max_frames: int | None,
    start: int,
    stop: threading.Event,
    pace: Pace | None = None,
) -> Iterator[Event]:
    """Yields every frame that can be decoded, each loss when it ends, and lastly `Finished`.

    Args:
        max_frames: Counted from the video's beginning, whatever `start` is.
        start: The first frame number that is wanted. Earlier frames are decoded, as damage in
            them decides the numbers and flags of later ones, but are not converted.
        stop: Ends the decoding, from another thread.
        pace: Only some frames are wanted. They come as `Decoded`, and others may be skipped.
    """
    try:
        with open_file(source.origin) as container:
            tracks = video_tracks(container)
            for track in tracks[1:]:
                yield Loss(
                    f"track {track.index} of {source}",
                    "only a file's main video is read; copy this one to a file of its own "
                    f"(ffmpeg -i FILE -map 0:{track.index} -c copy NEW.mkv)",
                )
            if tracks and tracks[0].codec_context:
                yield from _read_track(source, tracks[0], max_frames, start, stop, pace)
                return
            cause = "its codec is not read; convert it to H.264" if tracks else "it holds no video"
    except (av.FFmpegError, OSError) as error:
        cause = _why_not_opened(source, error)
    yield Loss(str(source), cause)
    yield Finished(source)
