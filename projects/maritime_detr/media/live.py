"""A camera's RTSP stream, which does not wait for the detector and may come and go."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from fractions import Fraction

import av

from ..core.defaults import RECONNECT_S
from ..core.errors import InputError
from .video import ANY_METADATA, Frame, decode, frame_rate, upright_bgr

_SILENCE_S = 5.0
_BLANK_S = 15.0  # longer than cameras leave between key frames
_RETRY_S = 0.5
# Over UDP a lost packet smears the picture, which can erase a swimmer.
_OPTIONS = {"rtsp_transport": "tcp", "allowed_media_types": "video", "fpsprobesize": "0"}


def is_address(name: object) -> bool:
    """Whether a source is a stream's address, not a path."""
    return str(name).lower().startswith(("rtsp://", "rtsps://"))


def without_secrets(address: str) -> str:
    """The address as it may be printed or stored: no user, password or query."""
    return re.sub(r"(:/+).*@", r"\1", address).partition("?")[0]


class LiveStream:
    """Gives the newest frame each time that it is asked, and reconnects when the stream stops.

    Args:
        notify: Is told when the stream is lost and when it is back.

    Attributes:
        dropped: The frames that a newer one replaced before they were asked for.
    """

    def __init__(
        self, address: str, reconnect_s: float = RECONNECT_S, notify: Callable[[str], None] = print
    ) -> None:
        self._address, self.name = address, without_secrets(address)
        self.reconnect_s, self._notify = reconnect_s, notify
        self.received = self.dropped = self.reconnects = 0
        self._newest: tuple[av.VideoFrame, int, float, Fraction] | None = None
        self._changed, self._stop = threading.Condition(), threading.Event()
        self._failure: Exception | None = None
        self._first_s, self._gave_up = 0.0, False

    @property
    def summary(self) -> str:
        """The counts, in words."""
        dropped = f"{self.dropped} of {self.received} frames dropped"
        end = "; it was lost, and did not come back" * self._gave_up
        return f"{self.name}: {dropped}, reconnections: {self.reconnects}{end}"

    def __iter__(self) -> Iterator[Frame]:
        threading.Thread(target=self._receive, daemon=True).start()
        try:
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._newest or self._stop.is_set())
                    newest, self._newest = self._newest, None
                if newest is None:
                    break
                yield Frame(upright_bgr(newest[0]), *newest[1:])
        finally:
            self._stop.set()
        if self._failure:
            raise self._failure

    def _receive(self) -> None:
        try:
            cause = self._listen()
            if not self.received:
                raise InputError(f"cannot read {self.name}: {cause}")
            while not self._stop.is_set():
                self._notify(f"{self.name} is lost: {cause}; trying for {self.reconnect_s:g} s")
                before, deadline = self.received, time.monotonic() + self.reconnect_s
                while self.received == before:
                    if time.monotonic() >= deadline:
                        self._gave_up = True
                        return self._notify(f"{self.name} did not come back")
                    if self._stop.wait(_RETRY_S):
                        return
                    cause = self._listen()
        except Exception as error:
            self._failure = error
        finally:
            with self._changed:
                self._stop.set()
                self._changed.notify()

    def _listen(self) -> str:
        """Takes frames from one connection, and returns why it ended."""
        before, pictured = self.received, time.monotonic()
        try:
            with av.open(
                self._address, "r", options=_OPTIONS, timeout=_SILENCE_S, **ANY_METADATA
            ) as container:
                for stream in container.streams.video[:1]:
                    for packet in container.demux(stream):
                        if self._stop.is_set():
                            break
                        if time.monotonic() - pictured > _BLANK_S:
                            return f"no picture could be decoded for {_BLANK_S:g} s"
                        for picture in decode(packet) or ():
                            if before and self.received == before:
                                self.reconnects += 1
                                self._notify(f"{self.name} is back")
                            self._keep(picture, frame_rate(stream))
                            pictured = time.monotonic()
        except av.ExitError:
            return f"nothing came for {_SILENCE_S:g} s"
        except av.FFmpegError as error:
            return str(error.strerror)  # the whole message has the password in it
        return "the stream ended" if self.received > before else "it sent no video"

    def _keep(self, picture: av.VideoFrame, rate: Fraction) -> None:
        now = time.monotonic()
        self._first_s = self._first_s or now
        with self._changed:
            self.dropped += self._newest is not None
            self._newest = picture, self.received, now - self._first_s, rate
            self.received += 1
            self._changed.notify()
