"""Guesses how the camera has moved the picture since the frame before, and how surely."""

import math
from statistics import median
from typing import NamedTuple

import numpy as np

from .camera import Camera
from .look import Look
from .position import error_between

_MOST_BLIND_S = 3.0  # over a longer gap, only telemetry or overlap can say how the camera moved
_TIED_S = 1.0  # between photos whose clocks, which have whole seconds, read the same
_DRIFT_M_S = 0.5  # of things that float, over the ground
_WAVES_M_S = 0.8  # of the water's pattern, past things that float
_TURNING = 0.6  # the error of a turn or a zoom between two frames, as a share of it
_LEAST_COASTING, _LEAST_MEASURED = (
    0.1,
    0.4,
)  # of a guess's usual error, however steady the flight has been
_STEADY = 0.02
_MEMORY = 0.7  # the weight of a guess's earlier errors against its latest


class Guess(NamedTuple):
    """Where the tracks may be now. The errors are shared by all, and are standard deviations.

    Attributes:
        kind: What it is from: "picture", "telemetry" or "coasting".
        twist: Of the turn in radians, and of the zoom as a share.
    """

    kind: str
    at: np.ndarray
    shift_px: float
    twist: float


class Predictor:
    """Call `guesses` for each frame, and `learn` once its detections are paired."""

    def __init__(self) -> None:
        self._last: tuple[Look, Camera | None, np.ndarray | None] | None = None
        self._step_s, self._speed = 1.0, 0j  # of the whole picture, in pixels a second
        self._usual_px: dict[str, float] = {}  # the error that each kind of guess should have
        self._factors: dict[str, float] = {}  # and how many times that it has lately had

    def step_s(self, look: Look) -> float | None:
        """Returns the time since the frame before, if that is known."""
        step_s = look.moment.since(self._last[0].moment) if self._last else None
        return _TIED_S if step_s == 0 else step_s

    def guesses(
        self,
        look: Look,
        camera: Camera | None,
        effects: np.ndarray | None,
        at: np.ndarray,
        sizes: np.ndarray,
    ) -> list[Guess]:
        """Returns any guesses for points of the frame before, the surest first."""
        step_s, last, self._last = self.step_s(look), self._last, (look, camera, effects)
        if not (last and len(at)):
            self._speed = 0j
            self._factors.pop("coasting", None)
            return []
        before, then, its_effects = last
        width, shift = look.size_hw[1], look.shift
        soon = step_s is not None and 0 <= step_s <= _MOST_BLIND_S
        soon &= before.size_hw == look.size_hw and before.moment.reel == look.moment.reel
        self._step_s = step_s = _MOST_BLIND_S if step_s is None else max(abs(step_s), 1e-3)
        metre, twist = median(sizes.tolist()), min(0.3, 0.005 + 0.3 * step_s)
        guesses, carried, turn = [], at, 0.0
        if camera and then and effects is not None and its_effects is not None:
            points = np.append(at, [at.mean(), then.middle + 1, then.middle])
            moved = then.carry(points, camera)
            moved[np.isnan(moved)] = 1e6  # behind the camera
            told = moved[-1] - points[-1]
            metre = float(np.fmax(camera.scale(points[-3:-2])[0][0], 0))
            # Telemetry is least exact about a turn or a zoom while it is going on.
            turn = _TURNING * min(1, abs(np.log(moved[-2] - moved[-1] + 1e-9))) if soon else 0
            twist = math.hypot(twist / 3, turn)
            error_m = math.hypot(error_between(its_effects, effects, step_s), _DRIFT_M_S * step_s)
            error_px = math.hypot(error_m * metre, 0.05 * abs(told), turn * width / 4)
            guesses.append(Guess("telemetry", moved[:-3], error_px, twist))
            carried = moved[:-3] - told  # the turn and perspective alone
        # Unrelated pictures with a horizon, a vignette or an overlay seem not to have moved.
        if shift is not None and (soon or abs(shift) > 0.02 * width):
            errors = 0.001 * width, _WAVES_M_S * step_s * metre, 0.1 * abs(shift), turn * width / 4
            twist_seen = min(twist, math.hypot(0.06, turn))
            guesses.append(Guess("picture", carried + shift, math.hypot(*errors), twist_seen))
        if soon:
            usual_px = width * min(0.1, 0.02 + 0.1 * step_s)
            guesses.append(Guess("coasting", at + self._speed * step_s, usual_px, twist))
        self._usual_px = {guess.kind: guess.shift_px for guess in guesses}
        for index, guess in enumerate(guesses):
            least = _LEAST_COASTING if guess.kind == "coasting" else _LEAST_MEASURED
            least = 1 if turn > _STEADY else least  # calm flight says nothing about a turn
            factor = max(least, self._factors.get(guess.kind, 1))
            guesses[index] = guess._replace(shift_px=factor * guess.shift_px)
        # Coasting comes last, since it alone rests on no measurement.
        return sorted(guesses, key=lambda guess: (guess.kind == "coasting", guess.shift_px))

    def learn(
        self, guesses: list[Guess], at: np.ndarray, rows: np.ndarray, now: np.ndarray
    ) -> None:
        """Takes where some of the points turned out to be."""
        if len(rows):
            self._speed = complex(np.mean(now - at[rows])) / self._step_s
            for guess in guesses:
                factor = min(abs(np.mean(now - guess.at[rows])) / self._usual_px[guess.kind], 100)
                before = self._factors.get(guess.kind, 1)
                self._factors[guess.kind] = math.sqrt(
                    _MEMORY * before**2 + (1 - _MEMORY) * factor**2
                )
