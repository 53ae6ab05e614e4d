"""What pictures themselves say about the camera's motion, and whether the telemetry agrees."""

import cmath
import math
from typing import Any

import cv2
import numpy as np

from ..core.resize import rescale
from .camera import Camera, offset_between

_SHIFT_WIDTH, _LEAST_RESPONSE = 256, 0.25
_FEATURE_WIDTH, _FEATURES, _LEAST_INLIERS = 640, 1500, 20
_LEAST_BASELINE_M, _LEAST_INTERVAL_S = 10.0, 2.0
_MOST_TURN = math.radians(15)  # in a turn, telemetry that lags would pass for wrong
_MOST_RANGE = 2.5  # in heights; further off, a small error of pitch would too
_TOLERANCE = 0.15


def _grey(image: np.ndarray, width: int) -> tuple[np.ndarray, float]:
    """A small copy, and how many of the image's pixels one of its own spans."""
    small = rescale(image, min(1, width / image.shape[1]))
    return cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), image.shape[1] / small.shape[1]


class Shift:
    """How far each picture has moved since the one before, by phase correlation.

    Unlike corners, ripples are enough for it.
    """

    def __init__(self) -> None:
        self._last = np.zeros((0, 0), np.float32)

    def __call__(self, image: np.ndarray) -> complex | None:
        """In pixels, or None if the pictures do not show it."""
        grey, zoom = _grey(image, _SHIFT_WIDTH)
        last, self._last = self._last, (grey - grey.mean()).astype(np.float32)
        if last.shape != grey.shape or min(grey.shape) < 16:
            return None
        window = cv2.createHanningWindow(grey.shape[::-1], cv2.CV_32F)
        shift, response = cv2.phaseCorrelate(last * window, self._last * window)
        return complex(*shift) * zoom if response >= _LEAST_RESPONSE else None


class Crosscheck:
    """Compares the way that the water passes through overlapping pictures with the GPS track."""

    def __init__(self) -> None:
        self._orb: Any = cv2.ORB.create(_FEATURES, nlevels=1, edgeThreshold=19, fastThreshold=10)
        self._key: tuple[Camera, float | None, np.ndarray, np.ndarray | None] | None = None

    def __call__(self, image: np.ndarray, camera: Camera, time_s: float | None) -> complex | None:
        """What offsets on the water must be multiplied by to fit the track; None if not known.

        It is exactly 1 if they agree. Its angle is the heading's error, and its length the scale's.
        """
        if self._key:
            before, then_s, *_ = self._key
            flown = offset_between(before, camera)
            soon = time_s is not None and then_s is not None and time_s - then_s < _LEAST_INTERVAL_S
            if soon or abs(flown) < _LEAST_BASELINE_M:
                return None
        grey, zoom = _grey(image, _FEATURE_WIDTH)
        points, descriptors = self._orb.detectAndCompute(grey, None)
        pixels = np.array([complex(*point.pt) for point in points]) * zoom
        key, self._key = self._key, (camera, time_s, pixels, descriptors)
        if key is None:
            return None
        turn = abs(cmath.phase(cmath.rect(1, camera.yaw - before.yaw)))
        pairs = _matches(key[2], key[3], pixels, descriptors, zoom)
        if pairs is None or max(turn, 3 * abs(camera.pitch - before.pitch)) > _MOST_TURN:
            return None
        then, now = before.to_water(pairs[0]), camera.to_water(pairs[1])
        passed = (then - now)[np.maximum(abs(then), abs(now)) < _MOST_RANGE * camera.height_m]
        if len(passed) < _LEAST_INLIERS // 2:
            return None
        factor = flown / complex(np.median(passed.real), np.median(passed.imag))
        slack = _TOLERANCE + camera.errors.gps_m / abs(flown)
        return factor if abs(cmath.log(factor)) > slack else 1


def _matches(
    pixels: Any, descriptors: Any, others: np.ndarray, other_descriptors: Any, zoom: float
) -> np.ndarray | None:
    """(2, N): the features that one homography carries from a picture to another."""
    if min(len(pixels), len(others)) < _LEAST_INLIERS:
        return None
    found = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(descriptors, other_descriptors)
    pairs = np.array([(pixels[match.queryIdx], others[match.trainIdx]) for match in found])
    pairs = pairs[abs(pairs[:, 0] - pairs[:, 1]) > 2 * zoom]  # what stays put is an overlay
    if len(pairs) < _LEAST_INLIERS:
        return None
    first, second = (np.column_stack([side.real, side.imag]) for side in pairs.T)
    _, inliers = cv2.findHomography(first, second, cv2.USAC_DEFAULT, 2 * zoom, maxIters=500)
    kept = pairs[inliers.ravel() > 0] if inliers is not None else pairs[:0]
    return kept.T if len(kept) >= _LEAST_INLIERS else None
