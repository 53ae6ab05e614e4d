"""Turns the counts on a model's card into a cautious chance of finding a person in one frame."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from ...core.card_notes import calibrated_on
from ...inference.card import ModelCard, SizeRecall

Curve = tuple[tuple[float, float], ...]
"""Rising sizes in a frame's pixels, each with the recall from there to the next."""

_LEAST_PEOPLE = 10  # sizes are pooled until they have so many
_LEAST_PX = 4.0  # at the working scale; nobody smaller can be told from a ripple
_LARGE_PX = 64  # where a card's last size begins
_MOST_BEYOND = 4.0  # times the largest size that was measured, up to which its recall holds
# The roots of swimmers' box areas. SeaDronesSee's have sextiles of about 0.6, 0.9 and 1.3 m.
_PEOPLE_M = (0.5, 0.8, 1.2)
_UPRIGHT = 0.3  # of a swimmer's length shows above the water, and is not foreshortened
_WITHOUT_WATER = re.compile(r"hit.?uav|visdrone", re.I)  # data sets of streets and yards

LARGEST_M = max(_PEOPLE_M)


def unmeasured(scale: float = 1.0) -> Curve:
    """Returns the curve of a model whose recall is not known. It only bounds what was seen."""
    return ((round(_LEAST_PX / scale, 2), 0.0),)


def is_measured(curve: Curve) -> bool:
    """Returns whether a curve comes from a card's counts."""
    return len(curve) > 1


def _at_least(found: int, people: int) -> float:
    """Returns the lower end of Wilson's interval of one standard deviation."""
    spread = math.sqrt(found * (people - found) / people + 0.25)
    return (found + 0.5 - spread) / (people + 1)


def _pooled(sizes: tuple[SizeRecall, ...]) -> Iterator[tuple[float, int, int]]:
    """Yields (smallest size, found, people). Too few at the end join the pool before them."""
    pool: list[SizeRecall] = []
    for index, size in enumerate(sizes, 1):
        pool.append(size)
        people, rest = (sum(each.people for each in part) for part in (pool, sizes[index:]))
        if not rest or min(people, rest) >= _LEAST_PEOPLE:
            yield pool[0].from_px, sum(each.found for each in pool), people
            pool = []


@lru_cache(64)
def _curve(sizes: tuple[SizeRecall, ...], scale: float, share: float) -> Curve:
    steps = [
        (max(from_px, _LEAST_PX), share * _at_least(found, people))
        for from_px, found, people in _pooled(sizes)
    ]
    steps.append((_MOST_BEYOND * (sizes[-1].below_px or max(sizes[-1].from_px, _LARGE_PX)), 0.0))
    return tuple((round(size / scale, 2), round(recall, 3)) for size, recall in steps)


def _holds_on_water(card: ModelCard) -> bool:
    """Returns whether a card's counts were taken with this model, and not only on streets."""
    data = calibrated_on(card.notes) or card.data
    return card.frames > 0 and not (data and all(map(_WITHOUT_WATER.search, data)))


def curve_of(card: ModelCard, scale: float, score_thr: float, sparse: bool) -> Curve:
    """Returns a model's curve at a working scale. Above the card's threshold it is not known.

    Args:
        sparse: The frame had a sparse search, which finds a share of what a full one does.
    """
    if not (card.recall and card.people and _holds_on_water(card)) or score_thr > card.score_thr:
        return unmeasured(scale)
    share = min(1.0, card.search["calibration"]["kept"]) if sparse and card.search else 1.0
    return _curve(card.recall, scale, share)


def recall_at(curve: Curve, metre_px: np.ndarray, steepness: np.ndarray) -> np.ndarray:
    """Returns the recall of swimmers where `Camera.scale` gives these; NaN if all are too small."""
    sizes, recalls = np.transpose(curve)
    shown = metre_px * np.sqrt(np.minimum(1, steepness + _UPRIGHT))
    steps = [np.searchsorted(sizes, size_m * shown, "right") for size_m in _PEOPLE_M]
    recall = np.mean([np.append(0, recalls)[each] for each in steps], 0)
    return np.where(steps[1] > 0, recall, np.nan)
