"""Takes from a frame's pixels what the survey needs."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from ..core.detections import Detections
from ..media.frame import Frame
from .camera import camera_of
from .fix import Fix
from .look import Look, Moment
from .motion import Crosscheck, Shift
from .setup import Errors

_CROP_PX, _LEAST_CROP_PX = 128, 48
_SAMPLES = np.linspace(0.3, 0.7, 5)  # of a box's width and height, where its colour is taken


def crop_side(xyxy: Sequence[float] | np.ndarray) -> int:
    """Returns how many of a frame's pixels the picture of a box spans."""
    return max(_LEAST_CROP_PX, round(2.5 * max(xyxy[2] - xyxy[0], xyxy[3] - xyxy[1])))


def crop(image: np.ndarray, xyxy: np.ndarray) -> bytes:
    """Returns an object in its surroundings, as a small JPEG."""
    zoom, (x, y) = _CROP_PX / crop_side(xyxy), (xyxy[:2] + xyxy[2:]) / 2
    matrix = np.array([[zoom, 0, _CROP_PX / 2 - zoom * x], [0, zoom, _CROP_PX / 2 - zoom * y]])
    patch = cv2.warpAffine(image, matrix, (_CROP_PX, _CROP_PX), flags=cv2.INTER_CUBIC)
    return cv2.imencode(".jpg", patch, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _colours(image: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """Returns the mean colour of the middle of each box."""
    spots = xyxy[:, :2, None] + (xyxy[:, 2:] - xyxy[:, :2])[..., None] * _SAMPLES
    xs, ys = (spots[:, axis].clip(0, image.shape[1 - axis] - 1).astype(int) for axis in (0, 1))
    return image[ys[:, :, None], xs[:, None]].mean((1, 2)).round()


class Observer:
    """Makes a `Look` of each frame in turn, comparing it with those before."""

    def __init__(self, errors: Errors) -> None:
        self._shift, self._crosscheck = Shift(), Crosscheck(errors)

    def __call__(self, frame: Frame, moment: Moment, found: Detections, fix: Fix | None) -> Look:
        """Returns the look, with its numbers as short as the record will keep them."""
        image, (height, width, _) = frame.image, frame.image.shape
        xyxy, scores = found.xyxy.astype(float).round(2), found.scores.astype(float).round(4)
        shift, mismatch = self._shift(frame.thumbnail, width, xyxy), None
        if not frame.damaged and (camera := camera_of(fix, (height, width), frame.pixel_aspect)):
            mismatch = self._crosscheck(image, camera, moment.time_s)
        return Look(
            moment,
            replace(found, xyxy=xyxy, scores=scores),
            fix,
            (height, width),
            frame.pixel_aspect,
            not frame.damaged,
            _colours(image, xyxy),
            None if shift is None else complex(np.round(shift, 2)),
            mismatch,
            stamp=frame.stamp,
            passed=frame.passed,
        )
