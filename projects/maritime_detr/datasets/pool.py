"""The frames that were decoded last, from which training crops are cut."""

from typing import NamedTuple

import numpy as np
from torch.utils.data import get_worker_info

from .cache import memory_share


class Scene(NamedTuple):
    """A BGR `image` with its objects' corners (N, 4) and `labels` (N,)."""

    image: np.ndarray
    xyxy: np.ndarray
    labels: np.ndarray


class FramePool:
    """Keeps frames up to a limit, which the loader's workers divide among them.

    A batch thus mixes many frames while each step decodes only a few, and a small data set is
    decoded once.
    """

    def __init__(self, limit_gb: float) -> None:
        self._limit = memory_share(limit_gb)
        self._frames: dict[int, Scene] = {}
        self._indices = np.zeros(0, int)
        self._bytes = 0

    def __contains__(self, index: int) -> bool:
        return index in self._frames

    def add(self, index: int, frame: Scene) -> None:
        """Adds a frame, and drops the oldest ones to stay within the limit. The newest stays."""
        worker = get_worker_info()
        limit = self._limit / (worker.num_workers if worker else 1)
        self._bytes += frame.image.nbytes
        while self._frames and self._bytes > limit:
            self._bytes -= self._frames.pop(next(iter(self._frames))).image.nbytes
        self._frames[index] = frame
        self._indices = np.fromiter(self._frames, int)

    def __getitem__(self, index: int) -> Scene:
        return self._frames[index]

    def draw(self, wanted: np.ndarray) -> int | None:
        """Returns the index of a random pooled frame for which `wanted` is True, or None."""
        choices = self._indices[wanted[self._indices]]
        return int(choices[np.random.randint(len(choices))]) if len(choices) else None
