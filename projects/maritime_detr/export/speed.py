"""Times a reduced precision against fp32, since many processors gain nothing from it."""

import math
from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import NamedTuple

from ..core.images import ImageLike, as_bgr
from ..inference.export_file import Export
from ..inference.pipeline import Detect

LEAST_GAIN = 1.2
"""A smaller gain is within the noise of a short timing, and is not worth any accuracy."""

_ROUNDS = 4


class Speed(NamedTuple):
    """The milliseconds for a frame on one engine, in the reduced precision and in fp32."""

    ms: float
    fp32_ms: float

    def in_words(self, precision: str) -> str:
        """Says whether the reduced precision is worth having."""
        gain = self.fp32_ms / self.ms
        times = f"{self.ms:.0f} ms a frame against {self.fp32_ms:.0f}"
        if gain >= LEAST_GAIN:
            return f"{precision} is {gain:.1f} times as fast as fp32 here ({times})"
        verdict = "not faster" if gain <= 1 else "not clearly faster"
        return f"{precision} is {verdict} than fp32 here ({times}); use fp32 on such a machine"


def _milliseconds(
    detectors: Sequence[Detect], frames: Sequence[ImageLike], score_thr: float
) -> list[float]:
    """Returns each detector's mean time for a frame.

    They take turns, and each one's best time on a frame counts. That leaves out the first call,
    which may compile, and most of the machine's other work.
    """
    totals = [0.0] * len(detectors)
    for image in map(as_bgr, frames):
        best = [math.inf] * len(detectors)
        for _ in range(_ROUNDS):
            for number, detect in enumerate(detectors):
                began = perf_counter()
                detect([image], score_thr)
                best[number] = min(best[number], perf_counter() - began)
        totals = [total + seconds for total, seconds in zip(totals, best, strict=True)]
    return [round(1e3 * total / len(frames), 2) for total in totals]


def compare_speed(
    reduced: Mapping[str, Detect], full: Export, frames: Sequence[ImageLike], device: str | None
) -> dict[str, Speed]:
    """Times the whole detection of these frames, on each engine that `reduced` names.

    Args:
        reduced: The reduced export, opened on each engine.
        full: The same model in fp32.
    """
    in_fp32: list[Detect] = [full.open(engine, device) for engine in reduced]
    times = _milliseconds([*reduced.values(), *in_fp32], frames, full.card.score_thr)
    return {engine: Speed(*times[n :: len(reduced)]) for n, engine in enumerate(reduced)}
