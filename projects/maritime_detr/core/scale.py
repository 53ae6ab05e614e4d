"""The working scale: how much a frame is resized before the detector sees it."""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np

from .errors import InputError

LEAST_SCALE, MOST_SCALE = 0.05, 4.0
"""The range of a scale that can be asked for."""

COARSER = 4
"""Each coarse view of a frame is this many times smaller than the one before."""

LEAST_COARSE_PX = 4
"""A coarse view does not report objects that are thinner than this, in its own pixels."""

LARGEST_SHARE = 0.75
"""An object longer than this share of a training crop is left to a coarser view."""

SMALL_PX = 9.0
"""The size that the smallest objects keep at the working scale, unless training is told another."""

NEAR_ONE = 1.15
"""Resampling by a smaller factor costs more sharpness than it gains size."""

_SMALL_QUANTILE = 0.02
_LEAST_OBJECTS = 3  # a class with fewer in frames of one size does not affect the scale
_MOST_EXPONENT = 0.5
_MOST_FITTED = 2.0
_EXAMPLES = ((640, 512), (1920, 1080), (3840, 2160))


def check_scale(scale: float | None) -> None:
    """Refuses a scale that a user cannot have meant."""
    if scale is not None and not (isinstance(scale, Real) and LEAST_SCALE <= scale <= MOST_SCALE):
        raise InputError(f"scale is a number from {LEAST_SCALE} to {MOST_SCALE:g}, not {scale!r}")


class ScaleRule(NamedTuple):
    """Gives a frame's working scale, as a power law of its side (the square root of its area).

    Outside the sides that training saw, it errs towards larger objects: a larger frame is not
    shrunk further, and a smaller one is shrunk less, as if it showed the same scene.

    Attributes:
        scale: At `least_side`. With an `exponent` and sides of 0 it holds for every frame.
    """

    scale: float = 1.0
    exponent: float = 0.0
    least_side: float = 0.0
    most_side: float = 0.0

    def __call__(self, size_hw: tuple[int, ...]) -> float:
        """Returns the scale for a frame of this height and width."""
        if not self.least_side:
            return self.scale
        ratio = self.least_side / min(math.sqrt(size_hw[0] * size_hw[1]), self.most_side)
        if ratio > 1:
            scale = min(self.scale * ratio, max(1, self.scale))
        else:
            scale = self.scale * ratio**self.exponent
        return 1.0 if 1 / NEAR_ONE < scale < NEAR_ONE else min(scale, _MOST_FITTED)

    def __str__(self) -> str:
        scales = [f"{self((height, width)):.2f} at {width}x{height}" for width, height in _EXAMPLES]
        return ", ".join(scales) if self.least_side else f"{self.scale:.2f}"

    @classmethod
    def fit(
        cls, frame_sides: np.ndarray, object_sides: np.ndarray, labels: np.ndarray, small_px: float
    ) -> "ScaleRule":
        """Fits the rule that keeps 98% of each class at `small_px` or more, in frames of any size.

        Args:
            frame_sides: (N,) for each labelled object, the side of its frame.
            object_sides: (N,) the square root of each object's area.
        """
        frames, objects = np.log(frame_sides), np.log(object_sides)
        bands = np.round(2 * np.log2(frame_sides))
        points = []  # for each band of frame sizes, its side and its smallest class's
        for band in np.unique(bands):
            here = bands == band
            sizes = [objects[here & (labels == label)] for label in np.unique(labels[here])]
            if small := [_small(each) for each in sizes if len(each) >= _LEAST_OBJECTS]:
                points.append((np.median(frames[here]), min(small)))
        sides, smallest = np.transpose(points or [(np.median(frames), objects.min())])
        # A larger sensor is usually flown higher, and a few frames hide its smallest objects.
        slope = np.polyfit(sides, smallest, 1)[0] if len(sides) > 1 else 0.0
        exponent = float(np.clip(slope, 0, _MOST_EXPONENT))
        scale = small_px / np.exp((smallest - exponent * (sides - sides[0])).min())
        return cls(float(scale), exponent, math.exp(sides[0]), math.exp(sides[-1]))


def _small(sizes: np.ndarray) -> float:
    """Returns the 2nd percentile of the sizes, but never the smallest, which may be mislabelled."""
    return np.sort(sizes)[max(1, int(_SMALL_QUANTILE * len(sizes)))]
