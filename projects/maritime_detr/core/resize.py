"""The resize between a frame and the network's input."""

import cv2
import numpy as np


def stretch(image: np.ndarray, size_hw: tuple[int, int]) -> np.ndarray:
    """Resizes bilinearly to exactly `size_hw`, with no letterbox, as the papers do."""
    return cv2.resize(image, size_hw[::-1], interpolation=cv2.INTER_LINEAR)


def stretch_factor(frame_hw: tuple[int, int], size_hw: tuple[int, int]) -> tuple[float, float]:
    """Returns the (x, y) factors from frame pixels to input pixels. Divide by them to go back."""
    return size_hw[1] / frame_hw[1], size_hw[0] / frame_hw[0]


def scaled_size(size_hw: tuple[int, ...], scale: float) -> tuple[int, int]:
    """Returns the height and width that `rescale` gives."""
    return max(1, round(size_hw[0] * scale)), max(1, round(size_hw[1] * scale))


def rescale(image: np.ndarray, scale: float) -> np.ndarray:
    """Resizes both sides by `scale`, to whole pixels. Every pixel counts towards the result.

    Halving until a bilinear step is left is several times faster than OpenCV's area filter.
    """
    height, width = scaled_size(image.shape, scale)
    while image.shape[:2] != (height, width):
        halved = [-(-side // 2) for side in image.shape[:2]]
        image = stretch(image, (max(height, halved[0]), max(width, halved[1])))
    return image


def rescale_parts(image: np.ndarray, scale: float, xyxy: np.ndarray) -> np.ndarray:
    """Returns what `rescale` does, but only some (N, 4) boxes of the result are sure to be set."""
    if scale < 0.5 or scale == 1:  # the first takes several steps, and the second none
        return rescale(image, scale)
    result = np.empty((*scaled_size(image.shape, scale), 3), np.uint8)
    down, across = np.divide(image.shape[:2], result.shape[:2])
    for x1, y1, x2, y2 in xyxy.tolist():
        part = result[y1:y2, x1:x2]
        start = (x1 + 0.5) * across - 0.5, (y1 + 0.5) * down - 0.5
        matrix = np.column_stack([np.diag([across, down]), start])
        how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        part[:] = cv2.warpAffine(image, matrix, part.shape[1::-1], None, how, cv2.BORDER_REPLICATE)
    return result
