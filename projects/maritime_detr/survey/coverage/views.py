"""Keeps the track, and enough of the searched frames to map what they showed."""

import math
from datetime import datetime
from typing import NamedTuple

import numpy as np

from ..camera import Camera
from ..fix import Doubt, Fix
from ..geometry import Place, offset_between
from ..look import Look, Moment
from ..position import furthest_move
from .recall import Curve, unmeasured

PASS_S = 30.0
"""Water that was out of view for longer is seen in a new pass."""

_MOST_POINTS = 5000
_TRACK_STEP_M = 5.0
_LEAST_STEP_M, _STEP = 2.0, 0.12  # between views: at least, and as a share of the view's width
_MOST_STEP_S = 5.0
_MOST_SHIFT = 1 / 3  # of its width or its height, by which a view may be in doubt
_NEAR_WATER = np.array([0.5j, 1 + 0.5j, 0.5 + 1j])  # as shares of the picture's sides


class TrackPoint(NamedTuple):
    """A place on the track. It is `after_gap` if the way there is not known."""

    latitude: float
    longitude: float
    clock: datetime | None
    after_gap: bool


class View(NamedTuple):
    """A frame that was searched.

    Attributes:
        look: Its number in the survey.
        time_s: Since the survey's first frame.
        flown: The way since the view before, if all of it was searched.
        width_m: Of the water that it shows, at `range_m` from the aircraft.
        open_m: How far it would move if one of the fix's other readings were the true one.
    """

    look: int
    time_s: float
    fix: Fix
    size_hw: tuple[int, int]
    pixel_aspect: float
    curve: Curve
    flown: complex
    width_m: float
    range_m: float
    open_m: float

    def is_placed(self, doubt: Doubt) -> bool:
        """Whether it is known well enough which water it showed, given a later doubt."""
        gps_m, height_m, yaw_deg = doubt.worst(self.fix.doubt)
        stretch = height_m / ((self.fix.height_m or 0) + (self.fix.takeoff_m or 0))
        shift_m = self.open_m + gps_m + self.range_m * (math.radians(yaw_deg) + stretch)
        return max(shift_m / self.width_m, stretch) <= _MOST_SHIFT


class Views:
    """Takes each frame in turn. Another thread may copy its lists at any time.

    Attributes:
        began: The clock of the first frame that has one; likewise `ended`.
        flown_m: The length of the track.
        searched: How many frames were searched.
        passed: How many were passed over, as not needed.
        longest_wait_s: Between two frames, where those between them were passed over.
    """

    def __init__(self) -> None:
        self.views: list[View] = []
        self.track: list[TrackPoint] = []
        self.began: datetime | None = None
        self.ended: datetime | None = None
        self.flown_m, self._track_step_m = 0.0, _TRACK_STEP_M
        self.searched, self.passed, self.longest_wait_s = 0, 0, 0.0
        self._moment: Moment | None = None
        self._time_s, self._placed_s = 0.0, -math.inf
        self._last: tuple[View, np.ndarray] | None = None  # unless a frame since was not searched

    def add(self, index: int, look: Look) -> None:
        """Takes a frame and its number in the survey."""
        moment, fix = look.moment, look.fix
        step_s = self._moment and moment.since(self._moment)
        if step_s is None and self._moment and moment.reel != self._moment.reel:
            self._placed_s, self._last = -math.inf, None  # another video, at an unknown time
        self._time_s += abs(step_s or 0)
        self.searched, self.passed = self.searched + look.searched, self.passed + look.passed
        if look.passed and self._moment and moment.reel == self._moment.reel:
            wait_s = (moment.time_s or 0) - (self._moment.time_s or 0)
            self.longest_wait_s = max(self.longest_wait_s, wait_s)
        self._moment = moment
        self.began, self.ended = self.began or moment.clock, moment.clock or self.ended
        if fix and fix.latitude is not None and fix.longitude is not None:
            after_gap = self._time_s - self._placed_s > PASS_S
            self._follow(TrackPoint(fix.latitude, fix.longitude, moment.clock, after_gap))
            self._placed_s = self._time_s
        if (camera := look.camera) and look.searched and not look.found.saturated:
            self._view(index, look, camera)
        else:
            self._last = None

    @property
    def origin(self) -> Place | None:
        """Where the track begins."""
        return Place(*self.track[0][:2]) if self.track else None

    def _follow(self, point: TrackPoint) -> None:
        if not point.after_gap:
            if (step_m := abs(offset_between(self.track[-1], point))) < self._track_step_m:
                return
            self.flown_m += step_m
        self.track.append(point)
        if len(self.track) > _MOST_POINTS and not point.after_gap:
            self.track = [p for n, p in enumerate(self.track) if n % 2 == 0 or p.after_gap]
            self._track_step_m *= 2

    def _view(self, index: int, look: Look, camera: Camera) -> None:
        height, width = look.size_hw
        pixels = width * _NEAR_WATER.real + 1j * height * _NEAR_WATER.imag
        if not np.isfinite(camera.to_water(pixels)).all():  # the middle may be above the horizon
            pixels = pixels.real + 1j * height
        points, flown = camera.to_water(pixels, clip=True), 0j
        width_m, curve = max(abs(points[1] - points[0]), 1e-3), look.recall or unmeasured()
        if self._last and (since_s := self._time_s - self._last[0].time_s) <= PASS_S:
            last, its_points = self._last
            flown = offset_between(last.fix, camera)
            moved_m = abs(points + flown - its_points).max()
            step_m = max(_LEAST_STEP_M, _STEP * min(1, height / width) * width_m)
            if moved_m < step_m and since_s < _MOST_STEP_S and curve == last.curve:
                return
        open_m = abs(furthest_move(camera, camera.fix.instead, pixels, points)).max()
        fix = camera.fix._replace(around=(), instead=(), clock=None, airframe=None)
        range_m = abs(points[:2].mean())
        lengths = flown, float(width_m), float(range_m), float(open_m)
        view = View(index, self._time_s, fix, look.size_hw, look.pixel_aspect, curve, *lengths)
        self.views.append(view)
        self._last = view, points
