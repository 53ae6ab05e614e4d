"""Draws detections so that a 10 px swimmer is still easy to see in a 4K frame."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from ..core.detections import Detections

# BGR. None is blue, green or white, the colours of water and foam.
_COLOURS = [(0, 235, 255), (255, 110, 255), (0, 150, 255), (120, 255, 190), (110, 110, 255)]
_COLOURS += [(255, 170, 200), (170, 215, 255), (40, 190, 200), (200, 180, 255), (255, 255, 120)]
_BLACK = (0, 0, 0)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_ROWS_TRIED = 5


def _free_place(
    box: np.ndarray, size: np.ndarray, taken: np.ndarray, frame: np.ndarray
) -> np.ndarray:
    """Corners for a label of `size`: the place near `box` that covers least of what is `taken`."""
    width, height = size
    lefts = box[0], box[2] - width
    spots = [
        (left, top)
        for row in range(_ROWS_TRIED)
        for top in (box[1] - (row + 1) * height, box[3] + row * height)
        for left in lefts
    ]
    spots[4:4] = [(box[2], box[1]), (box[0] - width, box[1])]
    starts = np.array(spots).clip(0, np.maximum(frame - size, 0))[:, None]
    (left, top), (right, bottom) = starts.min((0, 1)), starts.max((0, 1)) + size
    x1, y1, x2, y2 = taken.T
    taken = taken[(x1 < right) & (x2 > left) & (y1 < bottom) & (y2 > top)]
    overlap = np.minimum(starts + size, taken[:, 2:]) - np.maximum(starts, taken[:, :2])
    best = starts[overlap.clip(0).prod(-1).sum(-1).argmin(), 0]
    return np.concatenate([best, best + size])


def draw_detections(image: np.ndarray, detections: Detections) -> np.ndarray:
    """A copy of the BGR image with outlines around, not over, the objects, and their labels."""
    canvas = image.copy()
    frame = np.array(image.shape[1::-1])
    line = max(1, round(frame.max() / 1100))
    font_scale = max(0.36, frame.max() / 3400)
    stroke = max(1, round(font_scale * 1.6))
    outlines = (detections.xyxy + np.array([-1, -1, 1, 1]) * (2 * line + 1)).round().astype(int)
    colours = [_COLOURS[label % len(_COLOURS)] for label in detections.labels]
    for box, colour in zip(outlines[::-1].tolist(), colours[::-1], strict=True):
        cv2.rectangle(canvas, box[:2], box[2:], _BLACK, line + 2)
        cv2.rectangle(canvas, box[:2], box[2:], colour, line)

    taken, labels = np.concatenate([outlines, np.zeros_like(outlines)]), list[Any]()
    for box, colour, name, score in zip(
        outlines, colours, detections.names, detections.scores, strict=True
    ):
        text = f"{name} {score:.2f}"
        (width, height), descent = cv2.getTextSize(text, _FONT, font_scale, stroke)
        place = _free_place(box, np.array([width, height + descent]) + 2 * line, taken, frame)
        taken[len(outlines) + len(labels)] = place
        anchor = ((place[:2] + place[2:]) // 2).clip(box[:2], box[2:])
        cv2.line(canvas, anchor.tolist(), anchor.clip(place[:2], place[2:]).tolist(), colour, line)
        labels.append((text, height, place.tolist(), colour))
    for text, height, (left, top, right, bottom), colour in reversed(labels):  # the best on top
        cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), colour, cv2.FILLED)
        origin = left + line, top + line + height
        cv2.putText(canvas, text, origin, _FONT, font_scale, _BLACK, stroke, cv2.LINE_AA)
    return canvas


def overlay_heat(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Colours the image by a map of values from 0 to 1, which is stretched over it."""
    levels = cv2.resize((255 * heat).astype(np.uint8), image.shape[1::-1])
    return cv2.addWeighted(image, 0.5, cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), 0.5, 0)


def side_by_side(panels: Mapping[str, np.ndarray]) -> np.ndarray:
    """Images of one size in a row, each under its title."""
    titled = []
    for title, panel in panels.items():
        width = panel.shape[1]
        bar, gap = max(24, width // 30), max(2, width // 200)
        framed = cv2.copyMakeBorder(panel, bar, 0, gap, gap, cv2.BORDER_CONSTANT, value=_BLACK)
        scale = min(bar / 48, width / cv2.getTextSize(title, _FONT, 1, 2)[0][0])
        origin, stroke = (2 * gap, int(0.72 * bar)), max(1, round(1.5 * scale))
        cv2.putText(framed, title, origin, _FONT, scale, (255, 255, 255), stroke, cv2.LINE_AA)
        titled.append(framed)
    return np.hstack(titled)
