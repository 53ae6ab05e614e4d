"""Simulated search flights whose truth is known. Their camera is SciPy's rotations, not ours.

Points are (north, east) in metres on `PLANE`. A pose is north, east, height, yaw, pitch, roll and
the field of view, in metres and degrees.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from pyproj import Proj
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

PLANE = Proj(proj="aeqd", lat_0=-33.9, lon_0=-71.7, ellps="WGS84")
FOV_DEG, PITCHES_DEG = 70.0, (-90, -60, -45, -30)
TICK_S = 0.05
SENSORS = np.array([2.0, 2.0, 1.5, 3.0, 1.0, 1.0])
"""The standard deviations of north, east, height, yaw, pitch and roll: a survey's defaults."""

_FOCAL_ERROR, _LAG_S = 0.03, 0.3
_WANDER_S = 60.0
_COLOURS = [(40, 40, 45), (40, 40, 45), (20, 110, 250), (130, 160, 215)]  # BGR; many are alike
_FOAM = (235, 235, 230)


def homography(pose: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    """Returns the matrix that takes (north, east, 1) to a pixel times its depth."""
    north, east, height, yaw, pitch, roll, fov = pose
    focal, (rows, columns) = size_hw[1] / 2 / np.tan(np.radians(fov / 2)), size_hw
    lens = [[columns / 2, focal, 0], [rows / 2, 0, focal], [1, 0, 0]]
    turn = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True).as_matrix()
    return lens @ turn.T @ [[1, 0, -north], [0, 1, -east], [0, 0, height]]


class Thing(NamedTuple):
    """A person, or a patch of foam that passes for one.

    Attributes:
        spells: (N, 2): when it is at the surface, from and to.
        sway: The phases of its slow movement about its place, to which the drift is added.
    """

    is_person: bool
    place: np.ndarray
    spells: np.ndarray
    size_m: float
    colour: tuple[int, int, int]
    sway: np.ndarray


@dataclass
class SimulatedFlight:
    """A few legs over people in the water, perhaps with a hover in which the pilot zooms in.

    Args:
        pitch_deg: Fixes the gimbal's pitch, which is otherwise drawn like everything else.
        noise: The sensors' errors, as a share of `SENSORS`.
    """

    seed: int
    pitch_deg: float | None = None
    noise: float = 1.0
    size_hw: tuple[int, int] = (720, 1280)
    fps: int = 0
    things: list[Thing] = field(default_factory=list)

    def __post_init__(self) -> None:
        rng = np.random.default_rng(self.seed)
        self.pitch_deg = self.pitch_deg or float(rng.choice([-90, *PITCHES_DEG]))
        self.fps = self.fps or int(rng.choice([2, 2, 5, 10]))
        self.record_s = float(rng.choice([0.1, 0.2, 1.0]))
        self.rippled = bool(rng.random() < 0.7)  # or else the water shows no motion at all
        self.drift = rng.uniform(0, 0.8) * _towards(rng.uniform(0, 360))
        self._poses = self._fly(rng)
        self.duration_s = (len(self._poses) - 1) * TICK_S
        self._populate(rng)
        self._lag_s = self.noise * rng.normal(0, _LAG_S)
        self._focal = 1 + self.noise * rng.normal(0, _FOCAL_ERROR)
        # Most of each error stays, some wanders, and a little is new in each record.
        keep, shape = np.exp(-TICK_S / _WANDER_S), (len(self._poses), len(SENSORS))
        kicks = rng.standard_normal(shape) * np.sqrt(1 - keep**2)
        kicks[0] = rng.standard_normal(len(SENSORS))
        errors = 0.8 * rng.standard_normal(len(SENSORS)) + 0.59 * lfilter([1], [1, -keep], kicks, 0)
        self._errors = self.noise * SENSORS * (errors + 0.1 * rng.standard_normal(shape))

    def _fly(self, rng: np.random.Generator) -> np.ndarray:
        depression = np.radians(-(self.pitch_deg or 0))
        height = rng.uniform(35, 80) * max(0.5, np.sin(depression))
        speed, yaw = rng.uniform(5, 10), rng.uniform(0, 360)
        ahead_m, reach_m = height / np.tan(depression), 0.4 * height / np.sin(depression) + 20
        keys: list[list[float]] = []  # of time, north, east, yaw and zoom

        def go(seconds: float, look_at: np.ndarray, zoom: float = 1.0) -> None:
            time_s = keys[-1][0] + seconds if keys else 0
            place = look_at + self.drift * time_s - ahead_m * _towards(yaw)
            if keys:
                time_s = max(time_s, keys[-1][0] + np.hypot(*(place - keys[-1][1:3])) / 12)
            keys.append([time_s, *place, yaw, zoom])

        for _ in range(rng.integers(2, 4)):
            beside = rng.uniform(-12, 12) * _towards(yaw + 90)
            go(5, beside - reach_m * _towards(yaw))
            go(reach_m / speed, beside)
            if rng.random() < 0.3:
                for seconds, zoom in (2, rng.uniform(1.5, 3)), (4, None), (1, 1):
                    go(seconds, beside, zoom or keys[-1][4])
            go(reach_m / speed, beside + reach_m * _towards(yaw))
            yaw += rng.choice([-1, 1]) * rng.uniform(150, 180)
        times, *columns = np.transpose(keys)
        ticks = np.arange(0, times[-1], TICK_S)
        north, east, yaws, zooms = (
            gaussian_filter1d(np.interp(ticks, times, each), 0.6 / TICK_S, mode="nearest")
            for each in columns
        )
        fovs = 2 * np.degrees(np.arctan(np.tan(np.radians(FOV_DEG / 2)) / zooms))
        return np.column_stack(
            np.broadcast_arrays(north, east, height, yaws, self.pitch_deg, 0, fovs)
        )

    def _populate(self, rng: np.random.Generator) -> None:
        def add(is_person: bool, place: np.ndarray, spells: np.ndarray) -> None:
            # The sway must not bring two within 2 m.
            if all(np.hypot(*(place - each.place)) >= 2.3 for each in self.things):
                colour = _COLOURS[rng.integers(len(_COLOURS))] if is_person else _FOAM
                size_m, sway = rng.uniform(0.7, 1.3), rng.uniform(0, 2 * np.pi, 2)
                self.things.append(Thing(is_person, place, spells, size_m, colour, sway))

        def dives() -> np.ndarray:
            ends = rng.uniform((1, 3), (8, 12), (40, 2)).cumsum() - rng.uniform(8, 20)
            return ends.reshape(-1, 2)

        count = rng.integers(2, 7)
        add(True, rng.normal(0, 4, 2), dives())
        while len(self.things) < count:
            other = self.things[rng.integers(len(self.things))]
            spells = dives() if rng.random() < 0.5 else np.array([[-1, 1e9]])
            if rng.random() < 0.3 and len(other.spells) > 1:
                # The hardest case: this one is up only while the other is under, moments later.
                spells = other.spells.ravel()[1:-1].reshape(-1, 2) + rng.uniform(0, 3)
            apart_m = 2.3 * (20 / 2.3) ** rng.random()
            add(True, other.place + apart_m * _towards(rng.uniform(0, 360)), spells)
        for _ in range(rng.poisson(self.duration_s / 8)):
            start_s = rng.uniform(0, self.duration_s)
            add(False, rng.normal(0, 20, 2), np.array([[start_s, start_s + rng.uniform(0.1, 3)]]))

    @property
    def frames(self) -> int:
        """How many the video has."""
        return int(self.duration_s * self.fps)

    def pose(self, time_s: float) -> np.ndarray:
        """Returns the camera's true pose."""
        return self._poses[int(np.clip(round(time_s / TICK_S), 0, len(self._poses) - 1))]

    def told(self, time_s: float) -> np.ndarray:
        """Returns the pose as the telemetry has it."""
        *pose, fov = self.pose(time_s - self._lag_s)
        errors = self._errors[min(round(time_s / TICK_S), len(self._errors) - 1)]
        fov = 2 * np.degrees(np.arctan(np.tan(np.radians(fov / 2)) * self._focal))
        return np.array([*(pose + errors), fov])

    def where(self, thing: Thing, time_s: float) -> np.ndarray:
        """Returns where something truly is."""
        return thing.place + self.drift * time_s + 0.1 * np.sin(1.5 * time_s + thing.sway)

    def boxes(self, time_s: float) -> dict[int, np.ndarray]:
        """Returns the true box of each thing that shows, by its place in `things`."""
        pose, boxes = self.pose(time_s), {}
        matrix = homography(pose, self.size_hw)
        focal = self.size_hw[1] / 2 / np.tan(np.radians(pose[6] / 2))
        for index, thing in enumerate(self.things):
            if ((thing.spells[:, 0] <= time_s) & (time_s < thing.spells[:, 1])).any():
                *pixel, depth = matrix @ [*self.where(thing, time_s), 1]
                centre, half = np.divide(pixel, depth), thing.size_m * focal / depth / 2
                if half > 2 and (centre > 0).all() and (centre < self.size_hw[::-1]).all():
                    boxes[index] = np.concatenate([centre - half, centre + half])
        return boxes


def _towards(bearing_deg: float) -> np.ndarray:
    return np.array([np.cos(np.radians(bearing_deg)), np.sin(np.radians(bearing_deg))])
