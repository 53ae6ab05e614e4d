"""Converts pictures of 16 bits or of floats, such as raw thermal frames, to 8 bits."""

import cv2
import numpy as np

_NARROW = 2**12  # a smaller range has under 16 levels in its upper 8 bits
_RAW_SENSOR = 2**14
_NO_DATA = -9999  # mapping programs fill the ground outside a picture with this or less
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)


def _limits(values: np.ndarray, valid: np.ndarray) -> tuple[float, float]:
    """Returns the values that become black and white.

    The 1st and 99th percentiles span the water. Stretching only that would make its noise as white
    as a swimmer, so the limits widen to any two adjacent pixels beyond them, by at most three
    spans. A lone hot or dead pixel widens them by one span.
    """
    known = values[valid]
    low, high = np.percentile(known, (1, 99))
    span = max(high - low, 1e-4 * abs(high), 1e-6)
    filled = np.where(valid, values, np.float32((low + high) / 2))
    warmest = np.minimum(filled, cv2.dilate(filled, _NEIGHBOURS)).max()
    coldest = np.maximum(filled, cv2.erode(filled, _NEIGHBOURS)).min()
    return (
        max(low - 3 * span, min(coldest, max(known.min(), low - span))),
        min(high + 3 * span, max(warmest, min(known.max(), high + span))),
    )


def _stretch(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Spreads the valid values over 0 to 255. The others become 0."""
    if not valid.any():
        return np.zeros(pixels.shape, np.uint8)
    values = pixels.astype(np.float32)
    low, high = _limits(values, valid)
    values = np.where(valid, values, low).clip(low, high)
    return ((values - low) * (255 / (high - low or 1))).round().astype(np.uint8)


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Converts an (H, W) or (H, W, 3) array to uint8.

    A picture that uses its type's range keeps its brightness. Measurements, such as a thermal
    camera's counts or temperatures, are stretched.
    """
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.ndim == 3 and (pixels == pixels[..., :1]).all():
        return to_8_bits(pixels[..., 0])
    if pixels.dtype != np.uint16:
        valid = np.isfinite(pixels) & (pixels > _NO_DATA)
        if (
            pixels.ndim == 3
            and 0 <= pixels[valid].min(initial=0) <= pixels[valid].max(initial=0) <= 1
        ):
            return (np.where(valid, pixels, 0) * 255).round().astype(np.uint8)
        return _stretch(pixels, valid)
    if pixels.ndim == 3:
        if 0 < (high := pixels.max()) < _NARROW:  # a 12-bit sensor's
            return (pixels * np.float32(255 / high)).round().astype(np.uint8)
    elif (known := pixels[pixels > 0]).size and known.min() < known.max():  # 0 marks no data
        low, high = np.percentile(known, (1, 99))
        if high - low < _NARROW or high < _RAW_SENSOR:
            return _stretch(pixels, pixels > 0)
    return (pixels >> 8).astype(np.uint8)
