"""What a survey learns from one frame. It is all that the survey's record needs to keep."""

from datetime import datetime
from typing import NamedTuple

import numpy as np

from ..core.detections import Detections
from ..core.events import Notice, minutes_and_seconds
from ..media.frame import Stamp
from .camera import Camera, camera_of
from .coverage.recall import Curve
from .fix import STALE_S, Fix
from .telemetry.alignment import seconds_between

PHOTOS, CONSECUTIVE_PHOTOS = 0, -1
"""The reel of photos that go by their clocks, and of those that are a video's frames."""

_EDGE_PX = 1


class Derived(Notice):
    """A notice that a resumed survey works out again, so that the record does not keep it."""


class Moment(NamedTuple):
    """Which frame something was seen in, and when.

    Attributes:
        frame: A video's frame, or a photo's place among the flight's photos.
        time_s: Since the start of the video, or since the flight's first photo.
        reel: Tells apart a flight's videos, whose `time_s` do not compare; or is one of the above.
    """

    source: str
    frame: int
    time_s: float | None = None
    clock: datetime | None = None
    reel: int = PHOTOS

    @property
    def iso(self) -> str | None:
        """The time in ISO 8601: a date and time, or else a duration from the video's start."""
        if self.clock:
            return self.clock.isoformat(timespec="seconds")
        return None if self.time_s is None else f"PT{self.time_s:.1f}S"

    def __str__(self) -> str:
        where = f"{self.source}, frame {self.frame}"
        timed = self.time_s is not None and not self.clock
        return f"{where} ({minutes_and_seconds(self.time_s or 0)})" if timed else where

    def since(self, other: "Moment") -> float | None:
        """Returns the seconds from another moment to this, if they can be compared."""
        clocked_s = seconds_between(other.clock, self.clock) if self.clock and other.clock else None
        if self.reel != other.reel or self.time_s is None or other.time_s is None:
            return clocked_s
        played_s = self.time_s - other.time_s
        if clocked_s is None or self.reel == CONSECUTIVE_PHOTOS:
            return played_s
        # A clock is coarser, but shows where clips were joined.
        cut = self.reel == PHOTOS or abs(clocked_s) > abs(played_s) + STALE_S
        return clocked_s if cut else played_s


class Look(NamedTuple):
    """One frame, without its pixels.

    Attributes:
        fix: As `Setup.complete` gives it.
        searched: False for a damaged, dark or foggy frame, whose water does not count as seen.
        colours: (N, 3), in the middle of each detection's box.
        shift: How far the picture has moved since the frame before, in pixels, if it shows that.
        mismatch: What `Crosscheck` made of it.
        people: The classes that are people. Without it, their names decide.
        models: The name of each model that searched it, with its working scale if it has one.
        recall: The search's recall by a person's size in this frame's pixels.
        passed: How many frames just before it were passed over, as not needed.
    """

    moment: Moment
    found: Detections
    fix: Fix | None
    size_hw: tuple[int, int]
    pixel_aspect: float = 1.0
    searched: bool = True
    colours: np.ndarray | None = None
    shift: complex | None = None
    mismatch: complex | None = None
    people: tuple[str, ...] | None = None
    models: dict[str, float | None] | None = None
    recall: Curve | None = None
    stamp: Stamp | None = None
    passed: int = 0

    @property
    def camera(self) -> Camera | None:
        """Its camera, if its telemetry is enough for one."""
        return camera_of(self.fix, self.size_hw, self.pixel_aspect)

    @property
    def cut(self) -> np.ndarray:
        """Whether each box touches the picture's edge."""
        far, xyxy = np.subtract(self.size_hw[::-1], _EDGE_PX), self.found.xyxy
        return np.asarray(((xyxy[:, :2] < _EDGE_PX) | (xyxy[:, 2:] > far)).any(1))
