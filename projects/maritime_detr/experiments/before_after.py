"""Compares a model with the one that it was tuned from, at a threshold that loses no recall."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..checkpoints.torch_detector import TorchDetector
from ..checkpoints.torch_pipeline import pipeline_of
from ..core.images import read_image
from ..inference.threshold import MOST_THRESHOLD
from ..labels.records import ImageRecord
from ..scoring.people import judge_people

LEAST_SCORE = 0.1
_FEW = 20  # people, or false alarms
_SAME = 0.1  # the share by which false alarms elsewhere may rise, and count as unchanged


class Frames(NamedTuple):
    """A named set of frames to compare on, and the indices of its classes of people."""

    name: str
    records: Sequence[ImageRecord]
    people: Sequence[int]


class Scores(NamedTuple):
    """A model's scores on some frames.

    Attributes:
        people: The score at which each labelled person was found, or -1 if they were missed.
        false: The false alarms' scores. In a partly labelled frame only judged ones are known.
        every: The scores of all its detections of people.
    """

    people: np.ndarray
    false: np.ndarray
    every: np.ndarray

    def counts(self, threshold: float) -> list[int]:
        """Returns the people found, the false alarms, and the detections that are neither."""
        found, false, every = (int((each >= threshold).sum()) for each in self)
        return [found, false, max(0, every - found - false)]


def _at_alarms(record: ImageRecord, xyxy: np.ndarray, scores: np.ndarray) -> np.ndarray:
    xywh = np.reshape(record.alarms, (-1, 4))
    alarms = replace(record, xywh=xywh, labels=np.zeros(len(xywh)), crowd=np.zeros(len(xywh), bool))
    return judge_people(alarms, [0], xyxy, scores).found


def scores_on(checkpoint: str | Path, sets: Sequence[Frames]) -> list[Scores]:
    """Runs a model's full search over each set."""
    detector = TorchDetector(checkpoint, search="full")
    detect, people = pipeline_of(detector), detector.card.people_labels

    def one(record: ImageRecord, labels: Sequence[int]) -> Scores:
        (found,) = detect([read_image(record.path)], LEAST_SCORE)
        scores = found.best_score_among(people)
        xyxy, scores = found.xyxy[scores >= LEAST_SCORE], scores[scores >= LEAST_SCORE]
        judged = judge_people(record, labels, xyxy, scores)
        false = _at_alarms(record, xyxy, scores) if record.partial else judged.false
        return Scores(judged.found, false, scores)

    frames = ([one(record, each.people) for record in each.records] for each in sets)
    return [Scores(*map(np.concatenate, zip(*each, strict=True))) for each in frames]


def keeping_recall(before: Sequence[Scores], after: Sequence[Scores], threshold: float) -> float:
    """Returns the highest threshold at which no set has fewer people found than before.

    Without people to go by, the threshold stays.
    """
    needed = [
        np.sort(new.people)[-count]
        for old, new in zip(before, after, strict=True)
        if (count := old.counts(threshold)[0])
    ]
    if not needed:
        return threshold
    highest = math.floor(1000 * min(needed)) / 1000
    return min(max(highest, LEAST_SCORE), max(threshold, MOST_THRESHOLD))


class Comparison(NamedTuple):
    """Two models' scores on the same sets, and their thresholds."""

    sets: Sequence[Frames]
    before: Sequence[Scores]
    after: Sequence[Scores]
    thresholds: tuple[float, float]

    def judgement(self) -> str:
        """Says whether the new model is better on the first set, and worse on any other."""
        pairs = zip(self.before, self.after, strict=True)
        counts = np.array([[*map(Scores.counts, both, self.thresholds)] for both in pairs])
        (found, found_now), (wrong, wrong_now) = counts[..., 0].T, counts[..., 1:].sum(2).T
        gains = found_now[0] - found[0], wrong[0] - wrong_now[0]
        lost = (found_now < found) | (wrong_now > wrong + np.ceil(_SAME * wrong))
        if max(gains) <= 0:
            text = "On your water it is no better."
        elif min(gains) < 0:
            text = "On your water it gains in one way and loses in another."
        else:
            text = "On your water it is better."
        if min(len(self.before[0].people), counts[0, 0, 1]) < _FEW:
            text += " With so few held out, that may be chance; judge more."
        text += " Elsewhere it is WORSE." * bool(lost[1:].any())
        return (
            f"{text}\nThe threshold was chosen on these frames, so that as many people are found."
        )

    def __str__(self) -> str:
        def line(name: str, old: object, new: object) -> str:
            return f"{name:<40}{old:>8}{new:>8}"

        lines = [line("", "Before", "After"), line("Threshold", *self.thresholds)]
        for frames, *both in zip(self.sets, self.before, self.after, strict=True):
            old, new = map(Scores.counts, both, self.thresholds)
            names = [f"People found, of {len(both[0].people)}", "False alarms"]
            if any(record.partial for record in frames.records):
                names.append("Other detections, which nobody judged")
            lines += ["", f"{frames.name}, {len(frames.records)} frames"]
            lines += map(line, (f"  {name}" for name in names), old, new)
        return "\n".join(lines)
