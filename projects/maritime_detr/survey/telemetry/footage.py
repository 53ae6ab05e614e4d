"""Combines the telemetry of one video or photo with that of a log."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...media.frame import Frame
from ..fix import Fix
from .alignment import Start, disagree
from .timeline import Timeline

_SLACK_STEP_S = 1.0
_MOST_STEPS = 30
_PLACE = ("latitude", "longitude", "rounding_m")
_SINGLE = ("height_m", "fov_deg", "focal_mm", "airframe", "clock", "takeoff_m", "problem")
_SPLICED = (
    "the video's timestamps restart before this frame, so its telemetry may be out of step; "
    "survey the camera's original files"
)


def filled(first: Fix | None, second: Fix | None) -> Fix | None:
    """Returns the first fix, with what it lacks taken from the second."""
    if first is None or second is None:
        return first or second
    names = [name for name in _SINGLE if getattr(first, name) is None]
    if first.fov_deg is not None and "focal_mm" in names:
        names.remove("focal_mm")
    if first.clock and second.clock and second.clock.tzinfo and not first.clock.tzinfo:
        names.append("clock")
    if second.pitch_deg is not None:
        first = first._replace(may_be_fixed=False)
    zoomed = first.zoom == 1 and first.other_zoom is None and second.zoom != 1
    names += ["zoom", "other_zoom"] * zoomed
    names += ["fov_is_sure"] * (first.fov_deg is None)
    if first.latitude is None:
        names += [*_PLACE, "doubt"]
    # Looking down, a gimbal may add 180° to both its heading and its roll, so they go together.
    if first.yaw_deg is None and second.yaw_deg is not None:
        names += ["yaw_deg", "roll_deg"]
    if first.pitch_deg is None:
        names.append("pitch_deg")
    taken: dict[str, Any] = {name: getattr(second, name) for name in names}
    if zoomed and first.fov_deg is not None:  # its field of view may have the zoom in it already
        taken["other_zoom"] = 1.0
    for name in "around", "instead":
        own, others = getattr(first, name), getattr(second, name)
        count = max(len(own), len(others))
        bare = [fix._replace(around=(), instead=()) for fix in (first, second)]
        pairs = ((*side, *[fix] * count) for side, fix in zip((own, others), bare, strict=True))
        taken[name] = tuple(map(filled, *pairs))[:count]
    return first._replace(**taken)


@dataclass(frozen=True)
class Stretch:
    """A timeline, and where a video starts in it."""

    timeline: Timeline
    start: Start

    def at(self, time_s: float, sync_s: float) -> Fix | None:
        """Returns the fix of the video's frame at that time."""
        time_s, slack_s = time_s + self.start.time_s, self.start.slack_s
        steps = min(int(np.ceil(slack_s / _SLACK_STEP_S)), _MOST_STEPS)
        others_s = [time_s + slack_s * (step + 1) / steps for step in range(steps)]
        return self.timeline.at(time_s, math.hypot(sync_s, self.start.error_s), others_s)


@dataclass(frozen=True)
class VideoTelemetry:
    """A video's subtitles and its part of a log. It may have either, both or neither.

    Attributes:
        problem: Why it has no part of the log, or cannot use its subtitles.
    """

    subtitles: Stretch | None = None
    log: Stretch | None = None
    problem: str | None = None

    def at(self, frame: Frame, sync_s: float) -> Fix | None:
        """Returns a frame's fix."""
        own, logged = (
            each.at(frame.time_s or 0, sync_s) if each else None
            for each in (self.subtitles, self.log)
        )
        if own and logged and disagree(own, logged):
            logged = None
        fix = filled(logged, own)
        if fix is None and self.problem:
            return Fix(problem=self.problem)
        if fix is None and (self.subtitles or self.log):
            return Fix(problem="the telemetry does not reach this frame; give a log that does")
        return fix._replace(problem=_SPLICED) if fix and frame.spliced else fix
