"""Reads a video's packets, puts them on one clock, and finds the damage that a container shows."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import cast

import av

RAW_FORMATS = frozenset({"h264", "hevc"})

_MP4, _MATROSKA, _TRANSPORT = "mov,mp4,m4a,3gp,3g2,mj2", "matroska,webm", "mpegts"
_UNTIMED = RAW_FORMATS | {"avi"}  # their packets are counted, in the order of decoding
_BACK_TO_BACK = {_MATROSKA, "flv", "avi"}  # only short headers lie between their packets
_MOST_HEADER = 256  # bytes between two such packets
_MOST_OPENING = 2**12  # bytes before the first one
_LONGEST_JUMP_S = 3600.0  # FFmpeg takes a clock that restarts for one that has wrapped around
_LOOKAHEAD = 3  # packets
_AVI_CHUNK = re.compile(rb".?(RIFF|LIST|JUNK|idx1|ix\d\d|\d\d[a-z]{2})", re.S)
_SYNC_BYTE = 0x47
_TRANSPORT_LAYOUTS = ((188, 0), (192, 4), (192, 0), (204, 0))  # packet size, place of sync byte
_MOST_CHECKED = 2**22  # bytes


@dataclass
class Packet:
    """One coded picture.

    Attributes:
        serial: Its place in the order of decoding.
        time_s: When it is shown, since the start of the video.
        broken: It is damaged, or something just before it is missing.
        spliced: The clock broke off at or before it.
        stamp_s: Its own timestamp, if the file can be searched for that.
    """

    data: av.Packet
    serial: int
    time_s: float
    broken: bool
    spliced: bool
    stamp_s: float | None


def _start_s(stream: av.VideoStream) -> float:
    return float((stream.start_time or 0) * (stream.time_base or 0))


def _stated_end_s(stream: av.VideoStream) -> float:
    """Returns the track's last timestamp as the header gives it, or 0."""
    kind, tick = stream.container.format.name, stream.time_base or 0
    if kind == "avi":  # FFmpeg shortens `duration` to fit a cut file
        return float(stream.frames * tick)
    if kind in (_MP4, "mxf") and stream.duration:
        return _start_s(stream) + float(stream.duration * tick)
    tag = stream.metadata.get("DURATION", "") if kind == _MATROSKA else ""
    if found := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", tag):
        return 3600 * int(found[1]) + 60 * int(found[2]) + float(found[3])
    return 0.0


def stated_duration_s(stream: av.VideoStream) -> float:
    """Returns the length that the file's header gives for this track, or 0."""
    return max(0.0, _stated_end_s(stream) - _start_s(stream))


def _read(path: str, start: int, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(size)


def _in_sync(path: str, start: int, end: int) -> bool:
    """Returns whether these bytes of a transport stream are whole packets."""
    data = _read(path, start, min(end - start, _MOST_CHECKED))
    return any(
        (end - start) % size == 0 and set(data[first::size]) <= {_SYNC_BYTE}
        for size, first in _TRANSPORT_LAYOUTS
    )


class Packets:
    """Yields one track's packets in the order of decoding.

    Attributes:
        raw: Whether there is no container, and so no timestamp at all.
        timed: Whether a packet's time is its own picture's. If not, the times are right only as a
            set, and go to the pictures in the order in which they are shown.
        end_s: When the last picture so far stops being shown.
        headless: The file's first pictures are missing.
        cut: Why the end of the video is missing, if it is. It is set after the last packet.
    """

    def __init__(self, stream: av.VideoStream, rate: Fraction) -> None:
        self._stream, self._step_s = stream, float(1 / rate)
        self._container = cast(av.container.InputContainer, stream.container)
        self._kind, self._size = self._container.format.name, self._container.size or 0
        self.raw, self.timed = self._kind in RAW_FORMATS, self._kind not in _UNTIMED
        self.end_s, self.headless, self.cut = 0.0, False, ""
        self._origin_s = _start_s(stream) if self.timed and self._kind != "asf" else 0.0
        self._latest_s: float | None = None
        self._last_dts: int | None = None
        self._spliced = False
        self._position = 0  # up to which the file's bytes are accounted for
        self._file_end_s = 0.0  # the last timestamp of any track

    def __iter__(self) -> Iterator[Packet]:
        recent: deque[Packet] = deque()
        for serial, (data, skipped) in enumerate(self._demux()):
            if not serial and skipped:
                self._lose_head(data)
            time_s, restarts = self._time(data, serial)
            if restarts and self._kind == _TRANSPORT:
                for packet in recent:  # two recordings were joined, so the packet counter broke
                    packet.broken &= not packet.data.is_corrupt
            if skipped and self.timed and self._kind != _TRANSPORT:
                # If no time is missing, the bytes were metadata.
                late_s = max(time_s - self.end_s, self._dts_step_s(data) - self._step_s)
                skipped = late_s > self._step_s / 2
            self._last_dts = data.dts
            if skipped and recent:
                recent[-1].broken = True
                self._spliced |= not self.timed
            if recent and self._zeros_span(recent[-1].data, data):
                recent[-1].broken = True
            broken = data.is_corrupt or (
                (skipped or restarts or not serial) and not data.is_keyframe
            )
            stamped = self.timed and not self._spliced and data.pts is not None
            stamp_s = float((data.pts or 0) * data.time_base) if stamped else None
            recent.append(Packet(data, serial, time_s, broken, self._spliced, stamp_s))
            shown_s = float((data.duration or 0) * data.time_base) if self.timed else 0
            self.end_s = max(self.end_s, time_s + (shown_s or self._step_s))
            if len(recent) > _LOOKAHEAD:
                yield recent.popleft()
        self.cut = self.cut or "it is cut short" * self._ends_early()
        if self.cut and recent:
            recent[-1].broken = True
        yield from recent

    def _all_tracks(self) -> Iterator[av.Packet]:
        """Yields every track's packets. FFmpeg gives up after 64 kB of damage, so it is retried."""
        for _ in range(2 + self._size // 2**15):
            try:
                for data in self._container.demux():
                    if data.size:
                        self.cut = ""
                        yield data
            except av.FFmpegError as error:
                self.cut = self.cut or f"it cannot be read further ({error.strerror})"
                if self._kind == _TRANSPORT or isinstance(error, av.InvalidDataError):
                    continue
            except IndexError:  # PyAV's, after the last packet, if a track began in mid-file
                pass
            return

    def _demux(self) -> Iterator[tuple[av.Packet, bool]]:
        """Yields each packet of the track, and whether unreadable bytes came before it."""
        skipped = False
        for data in self._all_tracks():
            ours = data.stream_index == self._stream.index
            if data.pts is not None:
                end_s = float((data.pts + (data.duration or 0)) * data.time_base)
                self._file_end_s = max(self._file_end_s, end_s)
            skipped |= self._skips_to(data, ours)
            if ours:
                yield data, skipped
                skipped = False

    def _skips_to(self, data: av.Packet, ours: bool) -> bool:
        """Returns whether the bytes between the last packet and this one are damaged."""
        start, name = self._position, self._container.name
        position = max(start, data.pos or 0)  # several packets of sound may share one
        if self._kind in _BACK_TO_BACK:
            self._position = position + data.size
            if position - start <= (_MOST_HEADER if start else _MOST_OPENING):
                return False
            return self._kind != "avi" or not _AVI_CHUNK.match(_read(name, start, 5))
        if self._kind == _TRANSPORT and ours:
            self._position = position
            starts = [start] if start else {position % size for size, _ in _TRANSPORT_LAYOUTS}
            return not any(_in_sync(name, at, position) for at in starts)
        return False

    def _dts_step_s(self, data: av.Packet) -> float:
        """Returns how much later a packet is decoded than the last one, or 0 if it is not known."""
        if data.dts is None or self._last_dts is None:
            return 0.0
        return float((data.dts - self._last_dts) * data.time_base)

    def _zeros_span(self, last: av.Packet, data: av.Packet) -> bool:
        """Returns whether zeros run from one packet into the next, which padding does not."""
        coded = self._stream.codec_context.name in ("h264", "hevc")
        return coded and not any(memoryview(data)[:8]) and not any(memoryview(last)[-8:])

    def _lose_head(self, first: av.Packet) -> None:
        """Sets the clock of a file whose first packet follows unreadable bytes."""
        if self._kind == _TRANSPORT:  # its clock starts anywhere
            self.headless = self._spliced = True
        elif self.timed and first.pts and first.pts * first.time_base > 4 * self._step_s:
            self.headless, self._origin_s = True, 0.0

    def _time(self, data: av.Packet, serial: int) -> tuple[float, bool]:
        """Returns the packet's time on a clock that never restarts, and whether its own did."""
        if self.raw:
            return serial * self._step_s, False
        stamp = data.pts if self.timed and data.pts is not None else data.dts
        if stamp is None:
            return self.end_s, False
        time_s, restarts = float(stamp * data.time_base) - self._origin_s, False
        if self._latest_s is not None:
            back_s = self._latest_s - time_s
            if not data.is_keyframe and back_s > 0:  # it may be shown before the last one
                back_s = -self._dts_step_s(data)
            if restarts := not -_LONGEST_JUMP_S < back_s < 1.5 * self._step_s:
                self._origin_s += time_s - (self._latest_s + self._step_s)
                time_s, self._spliced = self._latest_s + self._step_s, True
        self._latest_s = time_s if self._latest_s is None else max(self._latest_s, time_s)
        return time_s, restarts

    def _ends_early(self) -> bool:
        """Returns whether the file holds less than it states, or stops inside a packet."""
        size, slack_s = self._size, 2.5 * self._step_s
        if self._kind == _TRANSPORT:
            return not _in_sync(self._container.name, self._position, size)
        if stated_s := _stated_end_s(self._stream):
            return self.end_s + self._origin_s < stated_s - slack_s
        if self._kind in (_MATROSKA, "flv", "asf") and self._container.duration:
            return self._file_end_s < self._container.duration / av.time_base - max(slack_s, 0.25)
        return self._kind in _BACK_TO_BACK and size - self._position > _MOST_HEADER
