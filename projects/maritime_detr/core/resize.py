"""The resize between a frame and the network's input."""

import cv2
import numpy as np


def stretch(image: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    """Resizes bilinearly to exactly `size_hw`, with no letterbox, as the papers do."""
    return cv2.resize(image, size_hw[::-1], interpolation=cv2.INTER_LINEAR)


def stretch_factor(frame_hw: tuple[int, int], size_hw: tuple[int, int]) -> tuple[float, float]:
    """Returns the (x, y) factors from frame pixels to input pixels. Divide by them to go back."""
    return size_hw[1] / frame_hw[1], size_hw[0] / frame_hw[0]


def rescale(image: np.ndarray, scale: float) -> np.ndarray:
    """Resizes both sides by `scale`, to whole pixels. Every pixel counts towards the result.

    Halving until a bilinear step is left is several times faster than OpenCV's area filter.
    """
    height, width = (max(1, round(side * scale)) for side in image.shape[:2])
    while image.shape[:2] != (height, width):
        halved = [-(-side // 2) for side in image.shape[:2]]
        image = stretch(image, (max(height, halved[0]), max(width, halved[1])))
    return image
