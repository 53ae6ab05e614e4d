"""Generates scenes to fine-tune on, in place of a model's original training data."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ..core.boxes import xyxy_to_xywh
from .pool import Scene
from .staging import Shares, Stage
from .synthetic import draw_sea, write_split

_SIDE = 320


class _NoFrames:
    def any_with_objects(self) -> None:
        return None

    def any_negative(self) -> None:
        return None


def write_generated(root: Path, classes: Sequence[str], counts: dict[str, int]) -> None:
    """Writes a COCO data set. Its scenes have many waters and weathers, people and decoys."""
    rng, state = np.random.default_rng(0), np.random.get_state()
    np.random.seed(0)
    stage = Stage(_SIDE, classes, _NoFrames(), Shares(people=0.5, crowds=0, drawn=1))

    def scene() -> tuple[np.ndarray, list[tuple[int, list[float]]]]:
        hsv = cv2.cvtColor(
            draw_sea(rng, (_SIDE, _SIDE)).clip(0, 255).astype("u1"), cv2.COLOR_BGR2HSV
        )
        hsv = (hsv * rng.uniform((0.7, 0.2, 0.5), (1.1, 1.2, 1.2))).clip(0, 255).astype(np.uint8)
        made = Scene(cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR), np.zeros((0, 4)), np.zeros(0, int))
        image, xyxy, labels = stage(made)
        return image, list(zip(labels.tolist(), xyxy_to_xywh(xyxy).tolist(), strict=True))

    for split, count in counts.items():
        write_split(root, split, classes, (scene() for _ in range(count)))
    np.random.set_state(state)
