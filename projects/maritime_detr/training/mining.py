"""Finds what the model mistakes for objects in whole frames, so that it trains on those."""

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..core.boxes import clip, rescaled
from ..core.errors import InputError
from ..core.resize import rescale
from ..core.scale import COARSER
from ..datasets import CropDataset
from ..datasets.pool import Scene
from ..inference.search import Search
from ..inference.windows import BLOCK
from ..models import SearchDetector
from ..registry import HOOKS
from .parts import detector_of

_LEAST_SCORE = 0.1
_MOST_CANDIDATES = 500
_CLEARANCE_PX = 12  # a detection this near to a label is no false alarm
_FAR_LARGER = 6  # unless it is so many times the label's length


def _candidates(search: Search, image: np.ndarray) -> np.ndarray:
    """Rows of corners and score from every view, unmerged: a young model has thousands."""
    rows = []
    for zoom in 1, COARSER, COARSER**2:
        view = rescale(image, 1 / zoom)
        for windows, rgb in search.batches(view, search.tiles(view)):
            xyxy, scores = search.engine.detect_windows(rgb)
            xyxy = (xyxy + np.tile(windows[:, None, :2], 2) * BLOCK).reshape(-1, 4)
            xyxy = clip(rescaled(xyxy, view.shape, image.shape), image.shape[:2])
            rows.append(np.column_stack([xyxy, scores.max(2).ravel()]))
    return np.concatenate(rows)


def false_alarms(search: Search, frame: Scene) -> np.ndarray:
    """Returns the corners (N, 4) of the detections that are clear of every label, best first."""
    rows = _candidates(search, frame.image)
    rows = rows[(rows[:, 4] >= _LEAST_SCORE) & (rows[:, 2:4] > rows[:, :2]).all(1)]
    xyxy = rows[np.argsort(-rows[:, 4])[:_MOST_CANDIDATES], None, :4]
    near = (xyxy[..., :2] < frame.xyxy[:, 2:] + _CLEARANCE_PX) & (
        xyxy[..., 2:] > frame.xyxy[:, :2] - _CLEARANCE_PX
    )
    sides, labelled = xyxy[..., 2:] - xyxy[..., :2], frame.xyxy[:, 2:] - frame.xyxy[:, :2]
    near = near.all(2) & (sides.max(2) < _FAR_LARGER * labelled.max(1))
    return xyxy[~near.any(1), 0]


@HOOKS.register_module()
class MiningHook(Hook):
    """Between epochs, searches the next few training frames and notes their false alarms.

    Args:
        share: How many pixels are searched for each one that was trained on.
    """

    def __init__(self, share: float = 0.1) -> None:
        self._share, self._pixels_owed = share, 0.0
        self._queue: list[int] = []

    def before_train(self, runner: Runner) -> None:
        self._dataset = runner.train_dataloader.dataset
        self._detector = detector_of(runner)
        if not isinstance(self._detector, SearchDetector) or not isinstance(
            self._dataset, CropDataset
        ):
            raise InputError("MiningHook needs a SearchDetector and a CropDataset")

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: dict, **_: object
    ) -> None:
        if self._dataset.mined:
            crop_pixels = self._dataset.cropper.size**2
            self._pixels_owed += self._share * len(data_batch["inputs"]) * crop_pixels

    def before_train_epoch(self, runner: Runner) -> None:
        table = self._dataset.false_alarms
        search = self._detector.eval().search
        whole = np.flatnonzero(~self._dataset.is_partial)
        for _ in whole:
            if self._pixels_owed <= 0:
                break
            self._queue = self._queue or np.random.permutation(whole).tolist()
            frame = self._dataset.load_frame(index := self._queue.pop())
            self._pixels_owed -= frame.image[..., 0].size
            spots = false_alarms(search, frame)[: table.shape[1]]
            table[index] = np.nan
            table[index, : len(spots)] = torch.from_numpy(spots)
        self._detector.train()
