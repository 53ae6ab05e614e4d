"""Listens to an aircraft's MAVLink, and says where a live frame was taken. It sends nothing."""

import math
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.events import Hint, Notice
from ...core.files import GrowingFile
from ...core.sockets import Endpoint, bound_socket
from ...media.frame import Frame
from ...media.recorder import recording_name
from ..fix import STALE_S, Doubt, Fix, time_of
from .conventions import Ids
from .faults import doubt_track
from .mavlink import dialect
from .mavlink_aircraft import Network, Records, joined
from .mavlink_log import log_entry
from .timeline import Timeline

_KEPT_S = 30.0
_WAIT_S = 0.2
_MOST_SENDERS = 16
_MOST_LATE_STEPS = 6
_CLOCKS_AGREE_S = 5.0
# Once the newest record is older than this, the aircraft may have turned or tilted unseen.
_UNSEEN_S, _TURN_DEG_S, _TILT_DEG_S = 0.5, 30.0, 20.0
_STALE = "the telemetry is stale; check its link"


class LiveTelemetry:
    """Receives MAVLink in the background until it is closed, and gives live frames their fixes.

    Args:
        latency_s: How long a picture takes from the camera to us.
        sync_s: The standard deviation of that time.
        record: The folder to record the messages in.
    """

    def __init__(
        self, where: Endpoint, mount: str, ids: Ids, latency_s: float, sync_s: float, record: Path
    ) -> None:
        self._where, self._latency_s, self._sync_s = where, latency_s, sync_s
        self._network, self._lock = Network(mount, ids), threading.Lock()
        self._log = GrowingFile(record / recording_name(datetime.now(UTC), ".tlog"))
        self._news: list[Notice | Hint] = [Hint(f"Listening for MAVLink on {where}")]
        self._told, self._placed, self._lost = set[str](), False, False
        self._socket, self._stop = bound_socket(where, socket.SOCK_DGRAM), threading.Event()
        self._socket.settimeout(_WAIT_S)
        self._thread = threading.Thread(target=self._receive, name="telemetry", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stops listening."""
        self._stop.set()
        self._thread.join()
        self._socket.close()
        self._log.close()

    def news(self) -> Iterator[Notice | Hint]:
        """Yields the warnings and hints that have arisen since the last call."""
        while self._news:
            yield self._news.pop(0)

    def _tell_once(self, text: str, key: str) -> None:
        if key not in self._told:
            self._told.add(key)
            self._news.append(Notice(text, key))

    def _receive(self) -> None:
        @lru_cache(_MOST_SENDERS)
        def parser(_: object) -> dialect.MAVLink:
            """Returns one sender's parser, since a message may span several datagrams."""
            (made := dialect.MAVLink(None)).robust_parsing = True
            return made

        while not self._stop.is_set():
            with suppress(TimeoutError):
                data, sender = self._socket.recvfrom(2**16)
                now_s, messages = time.monotonic(), parser(sender).parse_buffer(data) or []
                messages = [each for each in messages if each.get_type() != "BAD_DATA"]
                with self._lock:
                    for message in messages:
                        self._network.take(message, now_s)
                        self._network.systems[message.get_srcSystem()].forget(now_s - _KEPT_S)
                self._record(b"".join(log_entry(each, time.time()) for each in messages))

    def _record(self, entries: bytes) -> None:
        if entries and "tlog" not in self._told:
            try:
                self._log.add(entries)
                self._log.flush()
            except OSError as error:
                cause = f"the telemetry cannot be recorded any further: {error.strerror}"
                self._tell_once(f"{cause}; the search goes on", "tlog")

    def at(self, frame: Frame) -> Fix:
        """Returns a frame's fix. If the frame cannot be placed, its `problem` says why."""
        time_s = frame.arrival_s - self._latency_s
        try:
            with self._lock:
                records = self._network.records()
        except InputError as error:
            return Fix(problem=str(error))
        if not records:
            return Fix(problem=f"no aircraft's position has come to {self._where}; forward MAVLink")
        fix = self._fix(records, time_s, frame.late_s)
        lost = self._placed and fix.latitude is None
        if lost != self._lost:
            state = "is lost, so contacts get no position" if lost else "is back"
            self._news.append(Notice(f"the telemetry {state}"))
        self._lost, self._placed = lost, self._placed or fix.latitude is not None
        # A gimbal's first message may come a little after the first position.
        if records.notice and time_of(records.places[-1]) - time_of(records.places[0]) > STALE_S:
            self._tell_once(records.notice, "gimbal")
        if records.utc_s is None:
            return fix
        if abs(ahead_s := time.time() - time.monotonic() - records.utc_s) > _CLOCKS_AGREE_S:
            self._tell_once(
                f"this computer's clock is {ahead_s:+.0f} s from the aircraft's, which contacts' "
                "times go by; set it, or ATAK may take their markers for stale",
                "clocks",
            )
        return fix._replace(clock=datetime.fromtimestamp(records.utc_s + time_s, UTC))

    def _fix(self, records: Records, time_s: float, late_s: float) -> Fix:
        places, faults = doubt_track(records.places, "the telemetry")
        if faults:
            self._tell_once("the GPS position or the height jumps, so errors are widened", "track")
        first_s = time_s - late_s - 2 * (self._sync_s + STALE_S)
        timeline = Timeline(joined(records._replace(places=places).since(first_s), None))
        # A frame that was held up may be that much older than it seems.
        steps = min(int(late_s / self._sync_s) if self._sync_s else 1, _MOST_LATE_STEPS)
        others_s = (time_s - late_s * np.arange(1, steps + 1) / max(steps, 1)).tolist()
        fix = timeline.at(time_s, self._sync_s, others_s)
        if not fix or fix.latitude is None:
            return Fix(problem=_STALE)
        if others_s and not timeline.place_at(others_s[-1]):
            return fix._replace(problem="the video is too far behind its telemetry")
        pose = places, records.gimbal or records.attitudes or places
        unseen_s = max(0.0, time_s - min(time_of(kind[-1]) for kind in pose) - _UNSEEN_S)
        tilted_m = abs(fix.height_m or 0) * math.tan(
            math.radians(_TILT_DEG_S * min(unseen_s, STALE_S))
        )
        return fix._replace(doubt=fix.doubt.worst(Doubt(tilted_m, 0, _TURN_DEG_S * unseen_s)))
