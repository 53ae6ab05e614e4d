"""Lays tracks on detections, where their boxes need not overlap.

The camera moves all objects alike, and far more than they move themselves. So this looks for the
one shift, turn, zoom and shear that corrects a guess for most of them. Points are x + iy.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from .prediction import Guess

_REWARD = 4.5  # for a pair; it is spent at three standard deviations
_VOTERS, _TARGETS = 16, 48
_SHEAR = 0.3  # as a share of a guess's twist
_LINED_UP, _LEFT_OVER = 4.0, 2.0  # log odds for each further pair, and against each stray
_PROVEN = 2.5  # log odds
_FORMATION = 5  # so many pairs are no chance, and show how still the objects keep among themselves


class Fit(NamedTuple):
    """Where each track should be, as the guess and the other tracks show it.

    Attributes:
        shared: The standard deviation of that, in pixels.
        spread: The same, with the track's own motion.
        pairs: How many tracks it lays on detections.
        trusted: False if a surer guess says otherwise, and too few pairs outweigh that.
        guessed: The guess itself, if the pairs are too few to show that it was wrong.
    """

    at: np.ndarray
    shared: np.ndarray
    spread: np.ndarray
    pairs: int = 0
    trusted: bool = True
    guessed: np.ndarray | None = None


def centres(xyxy: np.ndarray) -> np.ndarray:
    """Returns the centres of (N, 4) boxes, as x + iy."""
    return (xyxy[:, :2] + xyxy[:, 2:]) / 2 @ [1, 1j]


def assign(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows and columns of the one-to-one pairs with the most gain, each above 0."""
    rows, columns = linear_sum_assignment(gains.clip(0), maximize=True)
    paired = gains[rows, columns] > 0
    return rows[paired], columns[paired]


def _gains(at: np.ndarray, spread: np.ndarray, seen: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """Returns (..., tracks, detections)."""
    return (_REWARD - (abs(at[..., None] - seen) / spread[..., None]) ** 2 / 2) * alike


def _surprise(shifts: Any, spreads: Any) -> Any:
    """Returns the log odds against a guess being so far off. Its errors have long tails."""
    return 3 * np.log1p((abs(shifts) / spreads) ** 2 / 4)


def register(
    guesses: Sequence[Guess], own: np.ndarray, live: np.ndarray, seen: np.ndarray, alike: np.ndarray
) -> Fit:
    """Corrects the first guess, or a later one if that explains more.

    Args:
        own: How far each track may have moved by itself, as a standard deviation.
        live: Which tracks were in the frame before. Only those have a say.
        alike: (tracks, detections): which may be paired at all.
    """
    alike = alike & live[:, None]
    most = min(alike.any(0).sum(), alike.any(1).sum())
    best = _fit(guesses[0], own, seen, alike)
    for guess in guesses[1:]:
        if best.pairs < 0.7 * most and (fit := _fit(guess, own, seen, alike)).pairs > best.pairs:
            trusted = fit.pairs > 2
            best = fit._replace(trusted=trusted) if trusted or not best.pairs else best
    return best


def _vote(
    guess: Guess, own: np.ndarray, seen: np.ndarray, alike: np.ndarray
) -> tuple[np.ndarray, np.ndarray, complex]:
    """Returns the pairs under the shift that convinces most, and that shift.

    Each pair of a track and a detection proposes one. A far one must convince several.
    """
    none = np.zeros(0, int), np.zeros(0, int), 0j
    voters, at = np.flatnonzero(alike.any(1)), guess.at
    if not len(voters):
        return none
    if len(voters) > _VOTERS:  # a patch of them, and the detections around it, stand for all
        voters = voters[np.argsort(abs(at[voters] - np.median(seen)))[:_VOTERS]]
    near = np.argsort(abs(at[voters, None] - seen).min(0))[:_TARGETS]
    among = alike[np.ix_(voters, near)]
    anchors, targets = np.nonzero(among)
    if not len(anchors):
        return none
    anchors = voters[anchors]
    shifts = seen[near[targets]] - at[anchors]
    costs = _surprise(shifts, np.hypot(guess.shift_px, own[anchors]))
    cheapest = np.argsort(costs)[: 4 * _VOTERS]
    anchors, shifts, costs = anchors[cheapest], shifts[cheapest], costs[cheapest]
    spreads = np.hypot(own[voters], guess.twist * abs(at[voters] - at[anchors, None]))
    votes = _gains(at[voters] + shifts[:, None], spreads, seen[near], among).clip(0)
    support = np.minimum(votes.max(1).sum(1), votes.max(2).sum(1)) - costs
    if support[best := support.argmax()] <= 0:
        return none
    spread = np.hypot(own, guess.twist * abs(at - at[anchors[best]]))
    return *assign(_gains(at + shifts[best], spread, seen, alike)), shifts[best]


def _fit(guess: Guess, own: np.ndarray, seen: np.ndarray, alike: np.ndarray) -> Fit:
    # Between a video's frames, a guess is often as sure as the boxes themselves.
    sure, shift = guess.shift_px < 2 * own.min(), 0j
    if sure:
        rows, columns = assign(_gains(guess.at, np.hypot(own, guess.shift_px), seen, alike))
    if not sure or 2 * len(rows) < min(alike.any(0).sum(), alike.any(1).sum()):
        sure, (rows, columns, shift) = False, _vote(guess, own, seen, alike)
    surprise, prior_px = _surprise(shift, math.hypot(guess.shift_px, own.min())), guess.shift_px
    if len(rows) > 1:  # several that agree outweigh the guess
        guess = guess._replace(shift_px=max(prior_px, abs(shift)))
    fit = _corrected(guess, own, rows, seen[columns])
    if len(rows) > 1 and not sure:
        better = assign(_gains(fit.at, 1.3 * fit.spread, seen, alike))
        if len(better[0]) and not all(map(np.array_equal, better, (rows, columns))):
            fit = _corrected(guess, own, rows := better[0], seen[columns := better[1]])
    if len(rows) >= _FORMATION:
        # Each coordinate of a miss is normal, so the median miss is 1.18 standard deviations.
        for _ in range(3 if guess.kind == "telemetry" else 0):
            usual = np.median(abs(fit.at[rows] - seen[columns]) / own[rows]) / 1.18
            if (share := max(0.08, 1.5 * usual, 1 / len(rows))) > 0.7:
                break
            fit = _corrected(guess, np.where(alike.any(1), share * own, own), rows, seen[columns])
        return fit
    # A few objects may line up by chance, above all if others are left over. Then they show
    # which pairs are likeliest, but make the guess no surer.
    left_over = alike.any(0).sum() + alike.any(1).sum() - 2 * len(rows)
    if _LINED_UP * (len(rows) - 1) - _LEFT_OVER * left_over - surprise < _PROVEN:
        arms = abs(guess.at - (guess.at[rows].mean() if len(rows) else guess.at))
        shared = np.maximum(fit.shared, np.hypot(prior_px, guess.twist * arms))
        return fit._replace(shared=shared, spread=np.hypot(shared, own), guessed=guess.at)
    return fit


def _corrected(guess: Guess, own: np.ndarray, rows: np.ndarray, seen: np.ndarray) -> Fit:
    """Fits the correction to the pairs. No track's own pair has a say in where it should be."""
    at = guess.at
    arms = at - (at[rows].mean() if len(rows) else at)
    priors = guess.shift_px, guess.twist, _SHEAR * guess.twist
    terms = np.column_stack([np.ones(len(at)), arms, arms.conj()]) * priors
    paired, misses = terms[rows], seen - at[rows]
    variances = own[rows] ** 2
    for _ in range(2 if len(rows) > 2 else 1):  # each round discounts the last one's outliers
        weights = 1 / variances
        covariance = np.linalg.inv(np.eye(3) + (paired.conj().T * weights) @ paired)
        correction = terms @ (covariance @ (paired.conj().T @ (weights * misses)))
        left = misses - correction[rows]
        variances = np.maximum(own[rows] ** 2, abs(left) ** 2 / 4)
    shared = ((terms @ covariance) * terms.conj()).sum(1).real
    leverage = (shared[rows] * weights).clip(max=1 - 1e-9)
    correction[rows] = misses - left / (1 - leverage)
    shared[rows] /= 1 - leverage
    return Fit(at + correction, np.sqrt(shared), np.sqrt(shared + own**2), len(rows))
