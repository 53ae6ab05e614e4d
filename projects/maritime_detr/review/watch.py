"""Follows a running survey for its page: the newest picture, new contacts, and the links' state."""

import time
from typing import Any

import cv2

from ..core.resize import rescale
from ..inference.drawing import draw_detections
from ..inference.loop import Outcome, Searched, Sink
from ..survey.algorithm import Found, Surveyed
from ..survey.camera import why_unplaced
from ..survey.look import Look
from ..survey.outputs.entries import Entry, entry_of

_WIDTH_PX = 960
_LOST_S = 2.0


class Watch(Sink):
    """Keeps a running survey's newest events. It draws a picture only when a page asks for one.

    Args:
        live: The survey is of a stream.

    Attributes:
        ended: The survey is over.
        interrupted: Ctrl-C or SIGTERM ended it.
    """

    def __init__(self, live: bool) -> None:
        self._live, self._found, self.ended = live, dict[int, Entry](), False
        self.interrupted = False
        self._searched: Searched | None = None
        self._look: Look | None = None
        self._frames, self._last_s, self._step_s = 0, 0.0, 0.0
        self._drawn: tuple[Searched, bytes] | None = None

    def take(self, event: object) -> None:
        if isinstance(event, Searched):
            now_s = time.monotonic()
            self._step_s = min(now_s - self._last_s, self._step_s + 1) if self._frames else 0
            self._searched, self._last_s, self._frames = event, now_s, self._frames + 1
        elif isinstance(event, Surveyed):
            self._look = event.look
        elif isinstance(event, Found):
            self._found[event.contact.id] = entry_of(event.contact)
        elif isinstance(event, Outcome):
            self.ended, self.interrupted = True, event.interrupted

    def found(self) -> dict[int, Entry]:
        """Returns this run's contacts, each as it was first seen."""
        return self._found.copy()

    def state(self) -> dict[str, Any]:
        """Returns the state of the video and of the telemetry, each as (is it good, a message)."""
        look, silent_s = self._look, time.monotonic() - self._last_s
        if self.ended:
            return {"frame": self._frames, "video": (False, "The survey has ended"), "ended": True}
        if not look:
            return {"frame": 0, "video": (False, "Waiting for video")}
        reason = why_unplaced(look.fix)
        video, telemetry = (
            (True, "Video good"),
            (not reason, "No position" if reason else "Telemetry good"),
        )
        if not self._live:
            video = True, f"Searching: {self._frames:,} frames done"
        elif silent_s > _LOST_S + self._step_s:
            video, telemetry = (
                (False, f"Video LOST for {silent_s:.0f} s"),
                (False, "Telemetry not known"),
            )
        elif not look.searched:
            video = False, "Video too poor to search"
        return {"frame": self._frames, "video": video, "telemetry": telemetry, "reason": reason}

    def picture(self) -> bytes:
        """Returns the newest frame with its boxes, as a small JPEG; or empty bytes before one."""
        searched, drawn = self._searched, self._drawn
        if not searched:
            return b""
        if not drawn or drawn[0] is not searched:
            image, found = searched.frame.image, searched.found.found[:]
            small = rescale(image, scale := min(1, _WIDTH_PX / image.shape[1]))
            found.xyxy[:] = found.xyxy * scale
            self._drawn = drawn = (
                searched,
                cv2.imencode(".jpg", draw_detections(small, found))[1].tobytes(),
            )
        return drawn[1]
