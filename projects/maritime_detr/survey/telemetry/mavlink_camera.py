"""Follows what one camera says in MAVLink about its field of view and its zoom."""

import math
from collections import deque

from ..fix import STALE_S, Fix, time_of

_SAME_LEVEL = 1.0  # in percent of the zoom's range
_SAME_FOV = 0.005  # as a share
_TOGETHER_S = 5.0  # a level that comes so soon after a field of view belongs to it
_HOLD_S = 0.5  # between the records that say that nothing has changed
_ZOOMED = "the camera may have zoomed without stating its new view in CAMERA_FOV_STATUS"


class CameraView:
    """Tracks a camera's field of view, and notices when it is out of date.

    A zoom level cannot be converted to a field of view. It only shows that the view has changed.

    Attributes:
        records: Each has the field of view, if one is known, or the `problem` with it.
    """

    def __init__(self) -> None:
        self.records: deque[Fix] = deque()
        self._fov_deg: float | None = None
        self._times = deque[float](maxlen=3)  # of the last fields of view
        self._level = self._level_of_fov = 0.0
        self._changed_s = -math.inf  # when the field of view changed, until a level has followed

    def take_fov(self, fov_deg: float, time_s: float) -> None:
        """Takes the field of view along the picture's width."""
        if not math.isclose(fov_deg, self._fov_deg or 0, rel_tol=_SAME_FOV):
            self._fov_deg, self._level_of_fov, self._changed_s = fov_deg, self._level, time_s
        self._times.append(time_s)
        self._record(time_s)

    def take_level(self, level: float, time_s: float) -> None:
        """Takes the zoom's level."""
        if time_s - self._changed_s < _TOGETHER_S:
            self._level_of_fov = level
        self._level, self._changed_s = level, -math.inf
        self._record(time_s)

    def hold(self, time_s: float) -> None:
        """Repeats the last record, since a camera may state its field of view only once."""
        if not self._is_regular(time_s) and time_s - time_of(self.records[-1]) > _HOLD_S:
            self._record(time_s)

    def _is_regular(self, time_s: float) -> bool:
        """Returns whether the field of view is sent regularly, and has not stopped."""
        return self._came_often and time_s - self._times[-1] <= 2 * STALE_S

    @property
    def _came_often(self) -> bool:
        times = self._times
        return len(times) == times.maxlen and times[-1] - times[0] <= 2.5 * STALE_S

    def _record(self, time_s: float) -> None:
        stopped = self._came_often and not self._is_regular(time_s)
        moved = abs(self._level - self._level_of_fov) > _SAME_LEVEL
        problem = _ZOOMED if stopped or moved else None
        self.records.append(Fix(time_s, fov_deg=self._fov_deg, problem=problem))
