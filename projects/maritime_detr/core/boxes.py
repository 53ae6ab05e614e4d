"""Box arithmetic on (N, 4) NumPy arrays, in pixels."""

import numpy as np


def xywh_to_xyxy(xywh: np.ndarray) -> np.ndarray:
    """Converts boxes from COCO's left, top, width and height to corners."""
    return np.concatenate([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]], axis=1)


def xyxy_to_xywh(xyxy: np.ndarray) -> np.ndarray:
    """Converts boxes from corners to COCO's left, top, width and height."""
    return np.concatenate([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]], axis=1)


def rescaled(xyxy: np.ndarray, from_hw: tuple[int, ...], to_hw: tuple[int, ...]) -> np.ndarray:
    """Returns the boxes' corners after their image is resized from one size to another."""
    return xyxy * np.tile([to_hw[1] / from_hw[1], to_hw[0] / from_hw[0]], 2)


def clip(xyxy: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    """Returns the part of each box that lies inside the image."""
    height, width = size_hw
    return xyxy.clip(0, np.array([width, height, width, height], dtype=xyxy.dtype))


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the (N, M) intersection over union of two sets of boxes, given as corners."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    sides = (np.minimum(first[:, None, 2:], second[:, 2:]) - low).clip(0)
    shared = sides[..., 0] * sides[..., 1]
    one, other = ((xyxy[:, 2:] - xyxy[:, :2]).prod(1) for xyxy in (first, second))
    return shared / np.maximum(one[:, None] + other - shared, 1e-12)
