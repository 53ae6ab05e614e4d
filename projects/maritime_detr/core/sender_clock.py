"""Tells from a sender's own timestamps how long its messages were held up on the way."""

import math

# The offset between the clocks may grow by _DRIFT seconds a second, as a sender's clock may run
# slow. A sudden delay is not drift, so during one the offset grows only at the rate _FADING.
_DRIFT, _FADING, _SUDDEN_S = 0.05, 0.002, 0.5
_RESTART_S = 2.0  # a smaller step back is a message that was overtaken


class SenderClock:
    """Converts a sender's timestamps to our clock, taking its quickest messages as undelayed.

    Args:
        silence_s: After a longer silence, the sender may have restarted.
    """

    def __init__(self, silence_s: float = math.inf) -> None:
        self._silence_s, self._offset_s = silence_s, math.inf
        self._stamp_s, self._arrival_s = -math.inf, 0.0

    def add(self, stamp_s: float, arrival_s: float) -> float:
        """Takes a message's timestamp and when it arrived, and returns when it was sent."""
        stamped_s, waited_s = stamp_s - self._stamp_s, arrival_s - self._arrival_s
        if stamped_s < -_RESTART_S or (stamped_s and waited_s > self._silence_s):
            self._offset_s, stamped_s = math.inf, math.inf
        if stamped_s > 0:
            sudden = arrival_s - self.sent_s(stamp_s) > _SUDDEN_S
            self._offset_s += (_FADING if sudden else _DRIFT) * max(0.0, min(stamped_s, waited_s))
            self._stamp_s, self._arrival_s = stamp_s, arrival_s
        self._offset_s = min(self._offset_s, arrival_s - stamp_s)
        return self.sent_s(stamp_s)

    def sent_s(self, stamp_s: float) -> float:
        """Returns when a message was sent, by our clock and all that has arrived so far."""
        return stamp_s + self._offset_s
