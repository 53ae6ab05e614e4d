"""Sends a survey's contacts to ATAK and keeps them fresh, without ever holding up the frames."""

import select
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile

from ...core.events import Notice
from ...core.sockets import Endpoint, endpoint_of
from ...inference.loop import Outcome, Sink
from ..algorithm import Surveyed
from ..look import Derived
from .board import Board, Row, rank
from .cot import event_of

_UPDATE_S, _REFRESH_S = 1.0, 10.0  # between a contact's events: at least, and at most
_MOST_REFRESHES_S, _PAUSE_S = 20, 0.002  # so that a radio link is not flooded
_WAKE_S, _TIMEOUT_S, _RETRY_S = 0.25, 2.0, 1.0
_LAST_WORDS_S = 15.0
_SHOWN = ("latitude", "longitude", "error_m", "name", "kind", "note")


def cot_endpoints(addresses: Iterable[str]) -> list[Endpoint]:
    """Reads ATAK's addresses, each once."""
    return [endpoint_of(each, ["udp", "tcp"], "--cot") for each in dict.fromkeys(addresses)]


class CotSender(Sink):
    """Sends new contacts at once, people first; then those that changed; then the rest in turn.

    Args:
        board: Gives the contacts as they stand.
    """

    def __init__(self, where: Endpoint, board: Callable[[], Board], survey_id: str) -> None:
        self._where, self._read, self._id, self._board = where, board, survey_id, board()
        self._socket: socket.socket | None = None
        self._address: object = None
        self._sent: dict[int, tuple[float, Row]] = {}  # when and what, the oldest first
        self._due = dict.fromkeys(self._board.entries)  # those that may differ from what was sent
        self._news: list[Notice] = []
        self._down = False
        self._wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="cursor on target", daemon=True)
        self._thread.start()

    def take(self, event: object) -> Iterator[Notice]:
        if isinstance(event, Surveyed):
            self._due.update(dict.fromkeys(event.ids))
            if any(number not in self._sent for number in event.ids):
                self._wake.set()
        elif isinstance(event, Outcome):
            self.close()
            if unsent := sum(map(self._is_unsent, self._board.entries)):
                yield Derived(f"contacts that did not reach {self._where}: {unsent}", "unsent")
        while self._news:
            yield self._news.pop(0)

    def close(self) -> None:
        if not self._closing.is_set():
            self._due.update(dict.fromkeys(self._board.entries))
            self._closing.set()
            self._wake.set()
            self._thread.join(_LAST_WORDS_S)

    def _row(self, number: int) -> Row:
        """Returns a contact's row. One whose adding was undone is withdrawn as a false alarm is."""
        if number in self._board.entries:
            return self._board.row(number)
        return self._sent[number][1] | {"kind": "dismissed"}

    def _is_unsent(self, number: int) -> bool:
        if number not in self._board.entries and number not in self._sent:
            return False
        row, (_, sent) = self._row(number), self._sent.get(number, (0, {}))
        return row["latitude"] is not None and any(row[key] != sent.get(key) for key in _SHOWN)

    def _look_again(self) -> None:
        """Any contact may have changed if there is a new verdict, or a new set of contacts."""
        old, self._board = self._board, self._read()
        if self._board.decisions is not old.decisions or self._board.found is not old.found:
            self._due.update(dict.fromkeys([*self._board.entries, *self._sent]))

    def _run(self) -> None:
        refreshed_s, last = time.monotonic(), False
        while not last:
            self._wake.clear()
            last = self._closing.is_set()
            try:
                self._look_again()
                self._connect()
                self._send_due(last)
                if (now_s := time.monotonic()) - refreshed_s >= _WAKE_S:
                    old = takewhile(lambda n: self._sent[n][0] < now_s - _REFRESH_S, self._sent)
                    for number in list(old)[: int(_MOST_REFRESHES_S * _WAKE_S)]:
                        self._send(number)
                    refreshed_s = now_s
                self._wake.wait(_WAKE_S * (not last))
            except OSError as error:
                self._lose(error)
                self._closing.wait(_RETRY_S)
        if self._socket:
            self._socket.close()

    def _send_due(self, last: bool) -> None:
        due = self._due.copy()
        new = (n for n in due if n not in self._sent and n in self._board.entries)
        for number in dict.fromkeys([*sorted(new, key=lambda n: rank(self._row(n))), *due]):
            if self._wake.is_set() and not last and number in self._sent:
                return  # a new contact goes first
            if last or time.monotonic() - self._sent.get(number, (-_UPDATE_S,))[0] >= _UPDATE_S:
                del self._due[number]
                if self._is_unsent(number):
                    self._send(number)

    def _send(self, number: int) -> None:
        assert self._socket
        row = self._row(number)
        event = event_of(row, self._id, datetime.now(UTC))
        if self._where.scheme == "tcp":
            self._socket.sendall(event)
        else:
            self._socket.sendto(event, self._address)  # type: ignore[call-overload]
        self._sent.pop(number, None)
        self._sent[number] = time.monotonic(), row
        if self._down:
            self._down = False
            self._news.append(Derived(f"contacts reach {self._where} again"))
        time.sleep(_PAUSE_S)

    def _connect(self) -> None:
        """Opens the socket if need be. What a server sends is dropped, or it would hang up."""
        _, host, port = self._where
        if self._where.scheme == "tcp":
            if not self._socket:
                self._socket = socket.create_connection((host, port), _TIMEOUT_S)
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if select.select([self._socket], [], [], 0)[0] and not self._socket.recv(2**20):
                raise ConnectionError(0, "it hung up")
        elif not self._socket:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
            family, kind, _, _, self._address = min(found)  # IPv4, if the name has both
            self._socket = socket.socket(family, kind)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)

    def _lose(self, error: OSError) -> None:
        """Tells of a broken link. Nothing shows what got through, so all is sent again."""
        if self._socket:
            with suppress(OSError):
                self._socket.close()
        self._socket, self._sent = None, {}
        self._due.update(dict.fromkeys(self._board.entries))
        if not self._down:
            self._down = True
            cause = f"{self._where} cannot be reached ({error.strerror or error})"
            self._news.append(Derived(f"{cause}; the search goes on, and keeps trying"))
