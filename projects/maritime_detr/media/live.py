"""Decodes a live stream, which does not wait for the detector and may come and go."""

import math
import threading
import time
from collections import deque
from collections.abc import Generator
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import NamedTuple

import av

from ..core.defaults import RECONNECT_S
from ..core.events import Hint, Loss, Notice
from .bitstream import Bitstream
from .frame import Event, Finished, Frame, Source
from .links import link_of
from .pictures import Damage
from .receiver import Coded, Connection, Ended, Receiver
from .video import pixel_aspect, upright_bgr

_BLANK_S = 15.0  # longer than cameras leave between key frames
_STALL_S = 2.0  # after so long without a picture, it is lost
_WATCH_S, _REMIND_S = 0.1, 20.0
_JOIN_S = 2.5  # a listener lets go of its port within this
_TOO_FAST = "it came faster than it could be decoded"
_MOST_REORDERED = 32  # pictures


class _Arrival(NamedTuple):
    """A picture that is converted only if it is asked for."""

    picture: av.VideoFrame
    coded: Coded
    number: int
    time_s: float
    damaged: bool


_Item = _Arrival | Loss | Notice | Hint


class LiveStream:
    """Yields the newest frame each time that it is asked, and carries on after an outage.

    Args:
        record: The folder to record the stream in.
    """

    def __init__(
        self,
        source: Source,
        reconnect_s: float = RECONNECT_S,
        max_frames: int | None = None,
        record: Path | None = None,
    ) -> None:
        self.source, self.reconnect_s, self._max_frames = source, reconnect_s, max_frames
        self._link, self._stop = link_of(str(source.origin)), threading.Event()
        self._receiver = Receiver(self._link, self._stop, record)
        self._decoded = self._replaced = self.reconnects = 0
        self._waiting: deque[_Item] = deque()  # with at most one picture
        self._changed = threading.Condition()
        self._failure: Exception | None = None
        self._decoding: dict[int, Coded] = {}  # the packets in the decoder, by serial
        self._serials, self._number = count(), -1
        self._connection: Connection | None = None
        self._bitstream: Bitstream | None = None
        self._damage = Damage()
        self._first_s = self._last_s = 0.0  # the first arrival, and the last one's time since
        self._pictured_s = 0.0  # when the last picture came out, or the connection began
        self._patience_s = _STALL_S
        self._outage = ""  # the cause of the loss that is going on
        self._deadline_s, self._remind_s = math.inf, time.monotonic() + _REMIND_S
        self._damaged_s: float | None = None  # since when the picture has been damaged
        self._gave_up = self._said = False

    @property
    def received(self) -> int:
        """How many frames have arrived."""
        return self._decoded + self._receiver.backlog.skipped

    @property
    def dropped(self) -> int:
        """How many of them were passed over for newer ones."""
        return self._replaced + self._receiver.backlog.skipped

    @property
    def summary(self) -> Notice:
        """The counts so far, in words."""
        dropped = f"{self.dropped} of {self.received} frames dropped"
        end = "; it was lost, and did not come back" * self._gave_up
        return Notice(f"{self.source}: {dropped}, reconnections: {self.reconnects}{end}")

    def last_words(self) -> list[Loss | Notice]:
        """Returns, only once, the losses that have not been yielded and the summary."""
        said, self._said = self._said, True
        if said:
            return []
        words: list[Loss | Notice] = [item for item in self._waiting if isinstance(item, Loss)]
        if self._damaged_s is not None:
            words.append(Loss(str(self.source), "it arrived damaged", self._damaged_s))
        return words + [self.summary] * bool(self._decoded)

    def __iter__(self) -> Generator[Event, None, None]:
        self._link.check_port()
        decoder = threading.Thread(target=self._run, name="stream", daemon=True)
        self._receiver.start()
        decoder.start()
        given = 0
        try:
            if invitation := self._link.invitation():
                yield Hint(invitation)
            while given != self._max_frames and (item := self._take()):
                given += isinstance(item, _Arrival)
                yield self._frame(item) if isinstance(item, _Arrival) else item
        finally:
            self._stop.set()
            decoder.join()
            self._receiver.finish(_JOIN_S)
        if self._failure:
            raise self._failure
        yield from self.last_words()
        yield Finished(self.source)

    def _frame(self, arrival: _Arrival) -> Frame:
        picture, coded, number, time_s, damaged = arrival
        utc = datetime.now(UTC) - timedelta(seconds=time.monotonic() - coded.arrival_s)
        return Frame(
            upright_bgr(picture),
            self.source,
            number,
            time_s,
            coded.connection.rate,
            utc,
            damaged,
            pixel_aspect=pixel_aspect(coded.connection.aspect, coded.connection.decoder, picture),
            arrival_s=coded.arrival_s,
            late_s=coded.late_s,
            stamp=coded.recorded,
        )

    def _take(self) -> _Item | None:
        """Waits for the next thing to yield. Returns None when the stream has ended."""
        with self._changed:
            while not (self._waiting or self._stop.is_set()):
                self._changed.wait(1)  # on Windows, Ctrl-C does not end a wait
            return self._waiting.popleft() if self._waiting else None

    def _put(self, item: _Item) -> None:
        with self._changed:
            if isinstance(item, _Arrival):
                others = [each for each in self._waiting if not isinstance(each, _Arrival)]
                self._replaced += len(self._waiting) - len(others)
                self._decoded += 1
                self._waiting = deque(others)
            self._waiting.append(item)
            self._changed.notify()

    def _run(self) -> None:
        try:
            while not self._stop.is_set():
                item = self._receiver.backlog.take(_WATCH_S)
                if isinstance(item, Exception):
                    raise item
                if isinstance(item, Coded):
                    self._decode(item)
                elif isinstance(item, Ended):
                    self._end(item.cause)
                elif item:
                    self._put(item)
                self._watch()
        except Exception as error:
            self._failure = error
        finally:
            with self._changed:
                self._stop.set()
                self._changed.notify()

    def _watch(self) -> None:
        now_s, listens = time.monotonic(), self._link.listens
        if self._decoded and now_s - self._pictured_s > self._patience_s and not self._outage:
            cause = _TOO_FAST if self._receiver.backlog.needs_key else "it stalled"
            self._lose(f"no picture for {self._patience_s:.0f} s", cause)
        elif not self._decoded and listens and now_s > self._remind_s:
            self._remind_s = math.inf
            advice = "check the sender's address and the firewall"
            advice += "; RTP needs an SDP file" * (listens.scheme == "udp")
            if self._decoding:
                advice = "video arrives, but no key frame that can be decoded; restart the sender"
            self._put(Hint(f"No picture yet: {advice}."))

    def _lose(self, why: str, cause: str) -> None:
        if not self._outage:
            self._put(Notice(f"{self.source} is lost: {why}; trying for {self.reconnect_s:g} s"))
        self._outage = cause

    def _end(self, cause: str) -> None:
        """Takes the end of a connection, or of an attempt at one."""
        connection, self._connection = self._connection, None
        if connection and not self._outage:  # or its last pictures would pass for its return
            self._keep_all(connection.decoder, None)
        if self._decoded:
            if self._deadline_s == math.inf:
                self._lose(cause, f"it was lost ({cause})")
                self._deadline_s = time.monotonic() + self.reconnect_s
            if time.monotonic() >= self._deadline_s:
                self._gave_up = True
                self._put(Notice(f"{self.source} did not come back"))
                self._stop.set()
        elif not self._link.listens:
            self._put(Loss(str(self.source), f"it cannot be read ({cause})"))
            self._stop.set()

    def _decode(self, coded: Coded) -> None:
        packet, decoder = coded.packet, coded.connection.decoder
        if coded.connection is not self._connection:
            self._connection, self._pictured_s = coded.connection, time.monotonic()
            # The H.264 decoder reports a lost packet itself, and HEVC's seldom does.
            self._bitstream = Bitstream(decoder) if decoder.name == "hevc" else None
            self._decoding.clear()
        undecoded = len(self._decoding) >= _MOST_REORDERED
        if undecoded and time.monotonic() - self._pictured_s > _BLANK_S:
            self._receiver.hang_up = f"no picture could be decoded for {_BLANK_S:g} s"
        packet.pts = packet.dts = serial = next(self._serials)
        self._decoding[serial] = coded
        self._decoding.pop(serial - _MOST_REORDERED, None)
        if packet.is_corrupt:  # MPEG-TS may mark the packet before the one that lost a part
            self._damage.broken |= {serial, serial + 1}
        if self._bitstream and self._bitstream.packet_is_damaged(packet, serial):
            self._damage.broken.add(serial)
        self._keep_all(decoder, packet)

    def _keep_all(self, decoder: av.VideoCodecContext, packet: av.Packet | None) -> None:
        try:
            pictures = decoder.decode(packet)
        except av.FFmpegError:
            self._damage.broken.update(list(self._decoding)[-1:])
            return
        for picture in pictures:
            if coded := self._decoding.pop(-1 if picture.pts is None else picture.pts, None):
                self._keep(picture, coded)

    def _keep(self, picture: av.VideoFrame, coded: Coded) -> None:
        """Offers a picture, after the losses that it ends."""
        name = str(self.source)
        self._first_s = self._first_s or coded.arrival_s
        time_s = max(coded.arrival_s - self._first_s, self._last_s + 1e-3 * bool(self._decoded))
        if self._outage:
            self.reconnects += self._deadline_s < math.inf
            self._put(Notice(f"{name} is back"))
            self._put(Loss(name, self._outage, self._last_s, time_s))
        elif time_s - self._last_s > self._patience_s:
            self._put(Loss(name, _TOO_FAST, self._last_s, time_s))
        serial, check = picture.pts or 0, self._bitstream
        if check.picture_is_damaged(picture, serial) if check else picture.is_corrupt:
            self._damage.broken.add(serial)
        if self._damage.reaches(serial, picture, coded.packet.is_keyframe):
            self._damaged_s = time_s if self._damaged_s is None else self._damaged_s
        elif self._damaged_s is not None:
            self._put(Loss(name, "it arrived damaged", self._damaged_s, time_s))
            self._damaged_s = None
        self._outage, self._deadline_s = "", math.inf
        self._last_s, self._pictured_s = time_s, time.monotonic()
        self._patience_s = max(_STALL_S, 2.5 / coded.connection.rate)
        self._number = max(self._number + 1, self._decoded + coded.skipped)
        self._put(_Arrival(picture, coded, self._number, time_s, self._damaged_s is not None))
