"""Resized frames kept in memory that the loader's worker processes share."""

import math
import mmap
import multiprocessing
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil


def memory_share(limit_gb: float) -> float:
    """Returns this process's share of `limit_gb`, in bytes.

    The limit is lowered to a quarter of the free memory, and divided among a machine's processes.
    """
    limit = min(limit_gb * 2**30, psutil.virtual_memory().available / 4)
    return limit / int(os.environ.get("LOCAL_WORLD_SIZE", 1))


class FrameCache:
    """Holds the first frames of a data set that fit. Memory is taken only as they arrive.

    It is an anonymous mapping, which forked workers inherit and which, unlike torch's shared
    memory, a container's small /dev/shm does not limit. A pickled copy caches nothing.
    """

    def __init__(self, shape: tuple[int, ...], limit_gb: float) -> None:
        limit = memory_share(limit_gb)
        can_fork = "fork" in multiprocessing.get_all_start_methods()
        slots = int(limit // math.prod(shape)) if can_fork else 0
        self._frames = _shared((slots, *shape))
        self._filled = _shared((slots,))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrameCache, (self._frames.shape[1:], 0)

    def get(self, index: int, load: Callable[[], np.ndarray]) -> np.ndarray:
        """Returns a copy of frame `index`, and calls `load` if it is not cached."""
        if index >= len(self._filled):
            return load()
        if not self._filled[index]:
            self._frames[index] = load()
            self._filled[index] = True
        return self._frames[index].copy()


def _shared(shape: tuple[int, ...]) -> np.ndarray:
    return np.ndarray(shape, np.uint8, mmap.mmap(-1, max(1, math.prod(shape))))
