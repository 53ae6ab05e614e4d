"""Box arithmetic on (N, 4) NumPy arrays, in pixels."""

import numpy as np


def xywh_to_xyxy(xywh: np.ndarray) -> np.ndarray:
    """From COCO's left, top, width, height to corners."""
    return np.concatenate([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]], axis=1)


def xyxy_to_xywh(xyxy: np.ndarray) -> np.ndarray:
    """From corners to COCO's left, top, width, height."""
    return np.concatenate([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]], axis=1)


def clip(xyxy: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    """The part of each box that lies inside the image."""
    height, width = size_hw
    return xyxy.clip(0, np.array([width, height, width, height], dtype=xyxy.dtype))
