"""Keeps a live link open, and takes its packets off the network as fast as they come."""

import errno
import threading
import time
from collections import deque
from contextlib import ExitStack, closing
from fractions import Fraction
from io import BufferedReader
from pathlib import Path
from subprocess import PIPE, Popen
from types import SimpleNamespace
from typing import NamedTuple, SupportsFloat

import av

from ..core.events import Notice
from ..core.sender_clock import SenderClock
from .frame import DEFAULT_RATE, Stamp
from .links import Link
from .recorder import Recorder
from .video import stated_rate

_SILENT = "nothing came"
_RETRY_S = 0.5
_WAIT_ERROR_S = 0.1
_MOST_RATE = 240  # more is a guess from too few frames
_BEHIND_S = 0.25  # with more than this waiting, decoding goes on at the next key frame
_MOST_BEHIND_S = 1.5  # then it stops, and waits for that key frame


class Connection(NamedTuple):
    """What the packets of one connection share."""

    decoder: av.VideoCodecContext
    rate: Fraction
    aspect: SupportsFloat | None
    clock: SenderClock


class Coded(NamedTuple):
    """A packet, its timestamp, and when it arrived by `time.monotonic`.

    Attributes:
        skipped: How many packets before it were never decoded.
    """

    packet: av.Packet
    stamp_s: float | None
    arrival_s: float
    connection: Connection
    recorded: Stamp | None = None
    skipped: int = 0

    @property
    def late_s(self) -> float:
        """How much longer it was on its way than the quickest packets."""
        if self.stamp_s is None:
            return 0.0
        return max(0.0, self.arrival_s - self.connection.clock.sent_s(self.stamp_s))


class Ended(NamedTuple):
    """A connection, or an attempt at one, is over."""

    cause: str


Item = Coded | Ended | Notice | Exception


class Backlog:
    """What waits for the decoder. If that falls behind, it skips to the newest key frame.

    Attributes:
        skipped: How many packets were never handed out.
        needs_key: It is passing packets over until a key frame comes.
    """

    def __init__(self) -> None:
        self.skipped, self.needs_key = 0, False
        self._items, self._changed = deque[Item](), threading.Condition()

    def put(self, item: Item) -> None:
        """Adds an item, and never waits."""
        with self._changed:
            if isinstance(item, Coded):
                key = item.packet.is_keyframe
                oldest = next((each for each in self._items if isinstance(each, Coded)), item)
                skips = item.arrival_s - oldest.arrival_s > _MOST_BEHIND_S
                skips |= key and len(self._items) / item.connection.rate > _BEHIND_S
                if skips:
                    others = deque[Item](
                        each for each in self._items if not isinstance(each, Coded)
                    )
                    self.skipped += len(self._items) - len(others)
                    self._items = others
                self.needs_key = (self.needs_key or skips) and not key
                if self.needs_key:
                    self.skipped += 1
                    return
            self._items.append(item)
            self._changed.notify()

    def take(self, wait_s: float) -> Item | None:
        """Returns the oldest item, or None if none comes in that time."""
        with self._changed:
            self._changed.wait_for(lambda: self._items, wait_s)
            item = self._items.popleft() if self._items else None
            return item._replace(skipped=self.skipped) if isinstance(item, Coded) else item


class Receiver(threading.Thread):
    """Fills a backlog until `stop` is set, and opens the link again whenever it ends.

    Args:
        record: The folder to record the stream in.

    Attributes:
        hang_up: Set it to a cause to end the connection.
    """

    def __init__(self, link: Link, stop: threading.Event, record: Path | None) -> None:
        super().__init__(name="stream", daemon=True)
        self.backlog, self.hang_up = Backlog(), ""
        self._link, self._stopping, self._record = link, stop, record
        self._relay: Popen[bytes] | None = None

    def run(self) -> None:
        try:
            while not self._stopping.is_set():
                began_s = time.monotonic()
                self.backlog.put(Ended(self._listen()))
                # A port that is closed for a moment turns its sender away.
                self._stopping.wait(
                    _RETRY_S - (time.monotonic() - began_s) * bool(self._link.listens)
                )
        except Exception as error:
            self.backlog.put(error)

    def finish(self, wait_s: float) -> None:
        """Waits for its end, once `stop` is set. FFmpeg's wait for a camera cannot be cut short."""
        if relay := self._relay:
            relay.kill()
        self.join(wait_s)

    def _open(self, stack: ExitStack) -> av.container.InputContainer:
        link = self._link
        if link.relay:
            self._relay = relay = stack.enter_context(Popen(link.relay, stdout=PIPE))
            stack.callback(relay.kill)
            assert isinstance(relay.stdout, BufferedReader)
            if not relay.stdout.peek():
                raise TimeoutError
            return av.open(SimpleNamespace(read=relay.stdout.read1), "r", link.format, link.options)
        timeout = link.open_s or link.silence_s
        try:
            return av.open(
                link.address, "r", link.format, link.options, timeout=(timeout, link.silence_s)
            )
        except av.FFmpegError:
            if link.instead is None:
                raise
            return av.open(link.address, "r", link.format, link.instead, timeout=link.silence_s)

    def _listen(self) -> str:
        """Takes one connection's packets, and returns why it ended."""
        self.hang_up = ""
        try:
            with ExitStack() as stack, self._open(stack) as container:
                if not container.streams.video or not container.streams.video[0].codec_context:
                    return "it sent no video that can be read"
                self._demux(container, container.streams.video[0])
        except (av.ExitError, TimeoutError):
            return _SILENT
        except av.FFmpegError as error:
            # The whole message has the password in it.
            return _SILENT if error.errno == errno.EIO else str(error.strerror)
        except IndexError:  # PyAV's, if a track began in mid-stream
            return "its tracks changed"
        return self.hang_up or "the stream ended"

    def _demux(self, container: av.container.InputContainer, stream: av.VideoStream) -> None:
        # Threads for slices would hide damage, and threads for frames add delay.
        stream.codec_context.thread_count = 1
        rate = stated_rate(stream) or DEFAULT_RATE
        rate = rate if rate <= _MOST_RATE else DEFAULT_RATE
        clock, now, holds = SenderClock(), time.monotonic(), self._link.format != "flv"
        connection = Connection(stream.codec_context, rate, stream.sample_aspect_ratio, clock)
        with ExitStack() as stack:
            recorder = self._record and stack.enter_context(closing(Recorder(self._record, stream)))
            for packet in container.demux(stream):
                if self._stopping.is_set() or self.hang_up:
                    return
                # When FFmpeg gives up waiting, it hands out the picture that it was holding.
                if holds and time.monotonic() - now > self._link.silence_s - _WAIT_ERROR_S:
                    raise TimeoutError
                if not packet.size:
                    continue
                now, stamp = time.monotonic(), packet.pts if packet.dts is None else packet.dts
                stamp_s = None if stamp is None else float(stamp * packet.time_base)
                if stamp_s is not None:
                    clock.add(stamp_s, now)
                if recorder and (notice := recorder.write(packet)):
                    self.backlog.put(notice)
                recorded = recorder.stamp if recorder else None
                self.backlog.put(Coded(packet, stamp_s, now, connection, recorded))
