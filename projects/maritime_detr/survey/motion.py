"""What pictures themselves say about the camera's motion."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..core.resize import rescale
from .camera import Camera
from .fix import Doubt
from .geometry import offset_between
from .position import HIGHEST_TAKEOFF_M, error_between, project
from .setup import Errors

_RIPPLE_PX, _LEAST_RIPPLES, _LEAST_RESPONSE = 9, 0.2, 0.25
_FEATURE_WIDTH, _FEATURES, _LEAST_INLIERS = 640, 1000, 20
_LEAST_BASELINE_M, _LEAST_INTERVAL_S, _REST_S = 10.0, 2.0, 8.0
_MOST_TURN_DEG = 15  # in a turn, telemetry that lags would pass for wrong
_MOST_RANGE = 2.5  # in heights; further off, a small error of pitch would too
_TOLERANCE = 0.15
_BLOCK = 32  # so many descriptors' distances stay in the processor's cache
_RIPPLES_M = 3.0  # the pattern of the water moves so far before it is past matching


class Shift:
    """Measures how far each picture has moved since the one before, by phase correlation.

    Unlike corners, ripples are enough for it.
    """

    def __init__(self) -> None:
        self._last = np.zeros((0, 0), np.float32)
        self._window: np.ndarray = self._last

    def __call__(self, thumbnail: np.ndarray, width: int, xyxy: np.ndarray) -> complex | None:
        """Returns pixels of a picture of that width, or None if the water does not show it.

        The boxes are left out, or on calm water one swimmer would be laid on another.
        """
        grey = cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY).astype(np.float32)
        if min(grey.shape) < 16:
            return None
        zoom, ripples = width / grey.shape[1], grey - cv2.blur(grey, (_RIPPLE_PX, _RIPPLE_PX))
        margin = np.array([-1, -1, 1, 1]) * (_RIPPLE_PX // 2 + 2)
        for x1, y1, x2, y2 in (xyxy / zoom + margin).round().clip(0).astype(int).tolist():
            ripples[y1:y2, x1:x2] = 0
        if self._window.shape != grey.shape:
            self._window = cv2.createHanningWindow(grey.shape[::-1], cv2.CV_32F)
        last, self._last = self._last, ripples * self._window
        if last.shape != grey.shape or cv2.mean(abs(ripples))[0] < _LEAST_RIPPLES:
            return None
        shift, response = cv2.phaseCorrelate(last, self._last.copy())
        return complex(*shift) * zoom if response >= _LEAST_RESPONSE else None


class _Features(NamedTuple):
    camera: Camera
    pixels: np.ndarray
    descriptors: Any


def _small_grey(image: np.ndarray) -> np.ndarray:
    """Returns the picture at the features' width. Up to 16 pixels stand for each of its own."""
    if (by := 2 * _FEATURE_WIDTH / image.shape[1]) < 1:
        image = cv2.resize(image, (2 * _FEATURE_WIDTH, max(1, round(by * len(image)))))
    return rescale(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), min(1, _FEATURE_WIDTH / image.shape[1]))


class Crosscheck:
    """Compares the way that the water passes through overlapping pictures with the GPS track."""

    def __init__(self, errors: Errors) -> None:
        self._errors = errors
        self._orb: Any = cv2.ORB.create(_FEATURES, nlevels=1, edgeThreshold=19, fastThreshold=10)
        self._key: _Features | None = None
        self._time_s: float | None = None

    def __call__(self, image: np.ndarray, camera: Camera, time_s: float | None) -> complex | None:
        """Returns what offsets on the water must be multiplied by to fit the track, if it shows.

        It is exactly 1 if they agree. Its angle is the heading's error, and its length the scale's.
        """
        key = self._key
        since_s = math.inf if time_s is None or self._time_s is None else abs(time_s - self._time_s)
        if since_s < (_LEAST_INTERVAL_S if key else _REST_S):
            return None
        if key and abs(offset_between(key.camera, camera)) < _LEAST_BASELINE_M:
            return None
        small = _small_grey(image)
        points, descriptors = self._orb.detectAndCompute(small, None)
        zoom = image.shape[1] / small.shape[1]
        pixels = np.array([complex(*point.pt) for point in points]) * zoom
        self._key, self._time_s = _Features(camera, pixels, descriptors), time_s
        factor = self._compare(key, self._key, zoom) if key else None
        if key and factor in (None, 1) and since_s < 2 * _LEAST_INTERVAL_S:
            self._key = None  # it is costly, and in a video the next pair would say the same
        return factor

    def _compare(self, first: _Features, second: _Features, zoom: float) -> complex | None:
        before, camera = first.camera, second.camera
        flown = offset_between(before, camera)
        turn_deg, tilt_deg = camera.swing_deg(before)
        if max(turn_deg, 3 * tilt_deg) > _MOST_TURN_DEG:
            return None
        matches, pairs = _matches(first, second, zoom)
        if pairs.shape[1] < _LEAST_INLIERS:
            return None
        then, now = before.to_water(pairs[0]), camera.to_water(pairs[1])
        passed = (then - now)[np.maximum(abs(then), abs(now)) < _MOST_RANGE * camera.height_m]
        if len(passed) < _LEAST_INLIERS // 2:
            return None
        seen = complex(np.median(passed.real), np.median(passed.imag)) or flown
        factor = self._verdict(flown, seen, (before, camera), pairs.mean(1, keepdims=True))
        # A pattern that repeats, as a swell does, also matches where it should not.
        misses = abs(before.to_water(matches[0]) - camera.to_water(matches[1]) - flown)
        told = (misses < _RIPPLES_M + _TOLERANCE * abs(flown)).sum()
        repeats = told > max(_LEAST_INLIERS, pairs.shape[1] / 3, len(misses) / 10)
        return None if repeats and factor != 1 else factor

    def _verdict(
        self, flown: complex, seen: complex, cameras: tuple[Camera, Camera], spots: np.ndarray
    ) -> complex | None:
        stretch, now = 1.0, cameras[1]
        if now.fix.takeoff_m is None:  # the radius allows for lower water already
            stretch = np.clip(abs(flown / seen), 1, 1 + HIGHEST_TAKEOFF_M / now.height_m)
        then, later = (
            project(camera, spot, self._errors, Doubt()).effects[0, :-1]  # less the take-off's
            for camera, spot in zip(cameras, spots, strict=True)
        )
        usual_m = 3 * error_between(then, later, _LEAST_INTERVAL_S)
        allowed_m = _TOLERANCE * abs(flown) + _RIPPLES_M + usual_m
        if abs(flown - stretch * seen) > allowed_m:
            return flown / seen
        return 1 if allowed_m < abs(flown) else None


def _mutually_nearest(these: np.ndarray, those: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices of the binary descriptors that are each other's nearest.

    OpenCV's matcher gives the same, but takes nearly twice as long.
    """
    words, other_words = these.view(np.uint64), those.view(np.uint64).T.copy()
    distances = np.zeros((len(these), len(those)), np.uint16)
    for start in range(0, len(these), _BLOCK):
        block = slice(start, start + _BLOCK)
        for word, other in zip(words[block].T, other_words, strict=True):
            distances[block] += np.bitwise_count(word[:, None] ^ other)
    nearest = distances.argmin(1)
    (rows,) = np.nonzero(distances.min(1) == distances.min(0)[nearest])
    rows = rows[distances[:, nearest[rows]].argmin(0) == rows]  # of equals, the first
    return rows, nearest[rows]


def _matches(these: _Features, those: _Features, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns (2, N) twice: the features that match, and those that one homography carries."""
    (_, pixels, descriptors), (_, others, other_descriptors) = these, those
    none = np.zeros((2, 0), complex)
    if min(len(pixels), len(others)) < _LEAST_INLIERS:
        return none, none
    rows, columns = _mutually_nearest(descriptors, other_descriptors)
    pairs = np.column_stack([pixels[rows], others[columns]])
    pairs = pairs[abs(pairs[:, 0] - pairs[:, 1]) > 2 * zoom]  # what stays put is an overlay
    if len(pairs) < _LEAST_INLIERS:
        return none, none
    first, second = (np.column_stack([side.real, side.imag]) for side in pairs.T)
    _, inliers = cv2.findHomography(first, second, cv2.USAC_DEFAULT, 2 * zoom, maxIters=500)
    return pairs.T, none if inliers is None else pairs[inliers.ravel() > 0].T
