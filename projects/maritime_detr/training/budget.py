"""Divides a run's wall time between training, validation and saving."""

import math
import statistics
import time
from collections import deque

_FINAL_VALIDATION_SHARE = 0.25
_INTERIM_VALIDATION_SHARE = 0.1
_MARGIN = 1.25
_STEPS_TO_WARM_UP = 3


class Budget:
    """The time left until `deadline`, a `time.monotonic` reading, and what things have cost.

    Args:
        validation_s: A first estimate of one whole validation.
        closing_s: What saving and exiting will take.

    Attributes:
        validation_stride: Validation takes every n-th image, where all would take too long.
    """

    def __init__(self, deadline: float, validation_s: float, closing_s: float) -> None:
        self.deadline = deadline
        self._started = time.monotonic()
        allowed_s = max(1.0, _FINAL_VALIDATION_SHARE * self.remaining_s)
        self.validation_stride = max(1, math.ceil(validation_s / allowed_s))
        self._validation_s = validation_s / self.validation_stride
        self._closing_s = closing_s
        self._validated_s = 0.0
        self._steps_s: deque[float] = deque(maxlen=21)

    @property
    def remaining_s(self) -> float:
        """Seconds until the deadline."""
        return self.deadline - time.monotonic()

    @property
    def _training_s(self) -> float:
        return self.remaining_s - _MARGIN * self._validation_s - self._closing_s

    def record_step(self, seconds: float) -> None:
        """Notes what a step took, loading included."""
        self._steps_s.append(seconds)

    def record_validation(self, seconds: float) -> None:
        """Notes what a validation took."""
        self._validation_s = seconds
        self._validated_s += seconds

    def steps_left(self) -> float:
        """How many steps still fit, the coming one included; infinite until that can be told."""
        if not self._steps_s:
            return math.inf if self._training_s > 0 else 1
        if len(self._steps_s) < _STEPS_TO_WARM_UP:  # first steps are slow, and would mislead
            return math.inf if self._training_s > 2 * min(self._steps_s) else 1
        return max(1, self._training_s // statistics.median(self._steps_s))

    def affords_validation(self) -> bool:
        """Whether a validation before the last one would leave enough for training."""
        elapsed_s = time.monotonic() - self._started
        return (
            self._validated_s + self._validation_s <= _INTERIM_VALIDATION_SHARE * elapsed_s
            and self._training_s > 4 * self._validation_s
        )
