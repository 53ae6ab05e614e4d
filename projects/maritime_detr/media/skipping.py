"""Picks the packets of H.264 and HEVC that need not be decoded when only some frames are wanted."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from .bitstream import Bitstream, Role
from .packets import Packet

_AHEAD = 64  # packets; half a second at 120 frames a second
_RECENT = 32  # decoded pictures; no codec reorders more


@dataclass
class Pace:
    """How many seconds may pass between two decoded frames. It may change at any time."""

    gap_s: float = 0.0


class _Queued(NamedTuple):
    packet: Packet
    role: Role | None  # None if it must be decoded


class Skipper:
    """Yields each packet, and whether it can be skipped. The other pictures come out the same.

    Two kinds can: the last ones before a key frame that starts afresh, and those that no other
    picture is predicted from. At most half of a group goes in the first way, so that the pictures
    which are decoded ahead span little time, and a new pace soon takes hold.
    """

    def __init__(self, packets: Iterable[Packet], bitstream: Bitstream, pace: Pace) -> None:
        self._packets, self._bitstream, self._pace = iter(packets), bitstream, pace
        self._ahead: deque[_Queued] = deque()
        self._decoded_s: deque[float] = deque(maxlen=_RECENT)
        self._top_layer = self._since_key = 0

    def __iter__(self) -> Iterator[tuple[Packet, bool]]:
        while self._fill():
            if count := self._tail() or int(self._is_spare()):
                yield from ((self._ahead.popleft().packet, True) for _ in range(count))
            else:
                self._decoded_s.append((packet := self._ahead.popleft().packet).time_s)
                self._since_key = 1 if packet.data.is_keyframe else self._since_key + 1
                yield packet, False

    def _fill(self) -> bool:
        """Reads ahead, and returns whether any packet is left."""
        for packet in islice(self._packets, _AHEAD - len(self._ahead)):
            sound = packet.stamp_s is not None and not (packet.broken or packet.data.is_discard)
            role = self._bitstream.role(packet.data) if sound else None
            self._top_layer = max(self._top_layer, role.layer if role else 0)
            self._ahead.append(_Queued(packet, role))
        return bool(self._ahead)

    def _since_decoded(self, first_s: float, until_s: float) -> float:
        """Returns the time from the last decoded picture before `first_s` up to `until_s`."""
        before = (each for each in self._decoded_s if each < first_s)
        return until_s - max(before, default=-float("inf"))

    def _tail(self) -> int:
        """Returns how many packets lead up to a fresh start, if all of them can be skipped."""
        first_s = self._ahead[0].packet.time_s
        for count, (packet, role) in enumerate(islice(self._ahead, self._since_key + 1)):
            if not role or self._since_decoded(first_s, packet.time_s) > self._pace.gap_s:
                break
            if role.starts_afresh:
                return count
            if role.is_needed:
                break
            first_s = min(first_s, packet.time_s)
        return 0

    def _is_spare(self) -> bool:
        """Returns whether no picture needs the next one, and its neighbours are near enough."""
        packet, role = self._ahead[0]
        if not role or role.is_needed or role.is_reference or role.layer < self._top_layer:
            return False
        times = *self._decoded_s, *(each.packet.time_s for each in islice(self._ahead, 1, 2))
        after_s = min((each for each in times if each > packet.time_s), default=float("inf"))
        return self._since_decoded(packet.time_s, after_s) <= self._pace.gap_s / 2
