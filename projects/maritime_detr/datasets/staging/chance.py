"""Random draws, and a store of random things that are slow to make.

All of it uses NumPy's global generator, which the runner seeds in each worker.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np


def chance(probability: float) -> bool:
    """Returns True with that probability."""
    return np.random.random() < probability


def between(low: float, high: float) -> float:
    """Draws a number uniformly from a range."""
    return low + (high - low) * np.random.random()


def log_between(low: float, high: float) -> float:
    """Draws a number from a positive range, uniformly on a log scale."""
    return math.exp(between(math.log(low), math.log(high)))


def one_of[T](options: Sequence[T]) -> T:
    """Draws one of the options."""
    return options[int(len(options) * np.random.random())]


def colour_among(palette: Sequence[Sequence[float]], spread: float = 0.1) -> np.ndarray:
    """Draws a BGR colour near a blend of two in the palette, mostly near one of them."""
    first, second = np.array([one_of(palette), one_of(palette)])
    blend = first + (second - first) * between(0, 0.8) ** 3
    gain = np.exp(np.random.normal(0, spread) + np.random.normal(0, spread / 2, 3))
    return (blend * gain).clip(0, 255).astype(np.float32)


class Bank[T]:
    """A cache of random items that are slow to make.

    A call returns one of the last `size` items. About one call in `uses` makes a new one.
    """

    def __init__(self, make: Callable[[], T], uses: float, size: int) -> None:
        self._make, self._uses, self._size = make, uses, size
        self._things: list[T] = []

    def __call__(self) -> T:
        if len(self._things) < self._uses or chance(1 / self._uses):
            self._things.append(self._make())
            del self._things[: -self._size]
            return self._things[-1]
        return one_of(self._things)
