"""Decodes a track's packets, and works out which pictures the damage in it reaches."""

import heapq
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from threading import Event
from typing import NamedTuple

import av
from av.video.frame import PictureType

from .bitstream import Bitstream
from .packets import Packet, Packets
from .skipping import Pace, Skipper

_MOST_REORDERED = 16  # pictures
_MOST_EMPTY = 8  # bytes of a packet that only repeats the last picture
_PROGRESSIVE = 1  # as a field order; 0 is not known


class Picture(NamedTuple):
    """A decoded picture, not yet converted.

    Attributes:
        key: Decoding could start here.
        damaged: It is damaged, or may be predicted from a picture that is.
        after_missing: Pictures that should be shown just before it could not be decoded.
        skipped: How many just before it were not decoded, as nobody wanted them.
    """

    data: av.VideoFrame
    time_s: float
    key: bool
    damaged: bool
    after_missing: bool
    spliced: bool
    stamp_s: float | None
    skipped: int


class Damage:
    """Follows damage from picture to picture, until a key frame replaces it.

    Attributes:
        broken: The serials of the packets whose damage may still show.
    """

    def __init__(self) -> None:
        self.broken, self._last_key = set[int](), 0

    def reaches(self, serial: int, picture: av.VideoFrame, key: bool) -> bool:
        """Takes the next picture that is shown, and returns whether it may be damaged."""
        if key:
            # A stream that refreshes a strip at a time is whole only at the second key frame.
            since = serial if picture.pict_type == PictureType.I else self._last_key
            self.broken, self._last_key = {each for each in self.broken if each >= since}, serial
        return any(each <= serial for each in self.broken)


class Pictures:
    """Yields a track's pictures in the order in which they are shown, until `stop` is set.

    Args:
        pace: Lets it skip pictures. Without it, all are decoded.
    """

    def __init__(
        self, stream: av.VideoStream, packets: Packets, stop: Event, pace: Pace | None = None
    ) -> None:
        self._decoder, self._bitstream = stream.codec_context, Bitstream(stream.codec_context)
        # With threads for slices, decoders do not mark the pictures that they conceal. With
        # threads for frames, the H.264 decoder may hand out a reordered one before it is marked.
        self._decoder.thread_type = "FRAME"
        reorders = self._decoder.name == "h264" and self._decoder.has_b_frames
        self._decoder.thread_count = 1 if reorders else 0
        self._decoder.options = {"flags": "+output_corrupt"}
        self._packets, self._stop = packets, stop
        self._pace = pace if self._decoder.field_order <= _PROGRESSIVE else None
        self._skipped_s: list[float] = []  # the times of those that are not yet counted
        self._waiting: dict[int, Packet] = {}  # in the decoder, by serial
        self._times: list[float] = []  # a heap of their times, if these are not their own
        self._damage, self._damaged, self._adrift = Damage(), False, False

    @property
    def unfinished(self) -> bool:
        """Whether the last packets gave no pictures."""
        return bool(self._waiting)

    def __iter__(self) -> Iterator[Picture]:
        # A picture may be predicted from one that is shown after it, so it waits for that one.
        held: deque[tuple[int, Picture]] = deque()
        for data in self._decode():
            if packet := self._waiting.pop(-1 if data.pts is None else data.pts, None):
                held.append((packet.serial, self._place(data, packet)))
            first_waiting = next(iter(self._waiting), float("inf"))
            while held and (held[0][0] < first_waiting or len(held) > _MOST_REORDERED):
                yield self._judge(*held.popleft())
        self._damage.broken.update(self._waiting)
        while held:
            yield self._judge(*held.popleft())

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Yields what the decoder gives, with its packet's serial as its timestamp."""
        plain = ((packet, False) for packet in self._packets)
        chosen = Skipper(self._packets, self._bitstream, self._pace) if self._pace else plain
        for packet, spare in chosen:
            if self._stop.is_set():
                return
            data = packet.data
            if self._bitstream.packet_is_damaged(data, packet.serial) or packet.broken:
                self._damage.broken.add(packet.serial)
            if spare:
                self._skipped_s.append(packet.time_s)
                continue
            if not data.is_discard and (data.size > _MOST_EMPTY or self._decoder.name != "mpeg4"):
                self._waiting[packet.serial] = packet
                if not self._packets.timed:
                    heapq.heappush(self._times, packet.time_s)
            data.pts = data.dts = packet.serial
            with suppress(av.FFmpegError):  # its picture will be missed
                yield from self._decoder.decode(data)
        with suppress(av.FFmpegError):
            yield from self._decoder.decode(None)

    def _place(self, data: av.VideoFrame, packet: Packet) -> Picture:
        """Gives a picture its time, and gives up on those that should have come before it."""
        key, timed = packet.data.is_keyframe, self._packets.timed
        missing = [
            other.serial
            for other in self._waiting.values()
            if (other.time_s < packet.time_s if timed else key and other.serial < packet.serial)
        ]
        for serial in missing:
            del self._waiting[serial]
        time_s = packet.time_s
        if not timed:
            time_s = [heapq.heappop(self._times) for _ in range(len(missing) + 1)][-1]
        if data.interlaced_frame:  # its second field may have had a packet of its own
            missing = missing[1:]
        # Those that only lead up to a key frame are not predicted from.
        self._damage.broken.update(
            serial for serial in missing if not key or serial < packet.serial
        )
        if self._bitstream.picture_is_damaged(data, packet.serial):
            self._damage.broken.add(packet.serial)
        later = [each for each in self._skipped_s if each > time_s]
        skipped, self._skipped_s = len(self._skipped_s) - len(later), later
        marks = bool(missing), packet.spliced, packet.stamp_s, skipped
        return Picture(data, time_s, key, False, *marks)

    def _judge(self, serial: int, picture: Picture) -> Picture:
        """Marks a picture as damaged if it follows damage that no key frame has replaced."""
        reached = self._damage.reaches(serial, picture.data, picture.key)
        self._damaged = reached or (not picture.key and (self._damaged or picture.after_missing))
        # Without timestamps, nothing shows how many pictures the damage took.
        self._adrift |= self._packets.raw and (self._damaged or picture.after_missing)
        return picture._replace(damaged=self._damaged, spliced=picture.spliced or self._adrift)
