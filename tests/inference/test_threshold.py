"""The threshold that a rate of false alarms sets, on detections that are written out by hand."""

import json

import cv2
import numpy as np
import pytest

from maritime_detr import Detections
from maritime_detr.inference.card import ModelCard
from maritime_detr.inference.card_text import as_text
from maritime_detr.inference.search import Search
from maritime_detr.inference.threshold import describe, threshold_for, with_threshold
from maritime_detr.scoring.people import judge_people
from tests.tiny import make_record


def around(centres):
    return np.tile(np.array(centres, float).reshape(-1, 2), 2) + np.array([-2, -2, 2, 2])


def test_a_hit_is_a_centre_in_the_grown_label_and_other_objects_count_neither_way():
    people = [[100, 100, 20, 20, 0, 0, 0], [118, 100, 20, 20, 0, 0, 0], [300, 100, 8, 32, 0, 0, 0]]
    others = [[400, 100, 50, 50, 1, 0, 0], [500, 100, 50, 50, -1, 1, 0], [600, 100, 9, 9, 0, 1, 0]]
    record = make_record(1, None, (300, 700), people + others)
    tried = {
        (121, 110): 0.9,  # in both of the first two, and nearer the second
        (124.9, 110): 0.8,  # only the first is left, and its margin holds this
        (110, 110): 0.7,  # found already
        (310.1, 110): 0.6,  # just outside
        (420, 120): 0.5,
        (520, 120): 0.4,
        (604, 104): 0.3,
    }
    found, sides, false = judge_people(record, [0], around([*tried]), np.array([*tried.values()]))
    assert (found.tolist(), sides.tolist()) == ([0.8, 0.9, -1], [20, 20, 16])
    assert false.tolist() == [0.7, 0.6]


@pytest.mark.parametrize(("frames", "rate"), [(20, 1), (100, 0.1), (7, 3), (30, 2.5)])
def test_the_threshold_is_the_lowest_that_keeps_to_the_rate(frames, rate):
    scores = np.random.uniform(0.25, 0.7, 200).round(3).astype("f")  # some are tied
    lowest = next(t / 1000 for t in range(1000) if (scores >= t / 1000).sum() <= rate * frames)
    assert threshold_for(scores.astype(float), frames, rate) == lowest


def test_the_threshold_has_limits_and_a_few_false_alarms_do_not_raise_it():
    assert threshold_for(np.zeros(0), 50, 1) == threshold_for(np.full(5, 0.6), 1, 0.1) == 0.25
    assert threshold_for(np.full(6, 0.6), 1, 0.1) == 0.601
    assert threshold_for(np.full(99, 0.95), 10, 1) == 0.7


def test_the_card_gets_the_rate_and_the_recall_by_size_at_the_working_scale(tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.png"), np.zeros((200, 400, 3), np.uint8))
    rows = [[10, 10, 10, 10, 1, 0, 0], [50, 10, 10, 10, 1, 0, 0], [200, 10, 140, 140, 1, 0, 0]]
    records = [make_record(1, path, (200, 400), rows)] + [make_record(2, path, (200, 400), [])] * 5

    def found(centres, class_scores):
        scores = np.array(class_scores)
        return [Detections(around(centres), scores.max(1), scores.argmax(1), (), False, scores)]

    # The third is taken for a boat, but is shown as a possible person.
    frames = [found([(15, 15), (55, 15), (270, 80)], [(0, 0.6), (0, 0.35), (0.9, 0.5)])]
    frames += [found([(9, 99)] * 3, [(0, 0.3), (0, 0.4 + n / 100), (0.8, 0)]) for n in range(5)]
    card = ModelCard("a", ("boat", "swimmer"), ("swimmer",), size_hw=(100, 200), false_alarms=0.9)
    card = with_threshold(card, lambda *_: frames.pop(0), records)
    assert (card.score_thr, card.measured_false_alarms, card.frames) == (0.301, 5 / 6, 6)
    assert card.recall == ((0, 6, 2, 2), (64, None, 1, 1))
    assert "finds 3 of 3 people" in describe(card) and "0 to 6 px: 100% (2 of 2)" in as_text(card)
    assert ModelCard.from_dict(json.loads(card.to_json())) == card


def test_a_model_that_searches_is_also_tried_on_people_made_small(tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.png"), np.zeros((200, 400, 3), np.uint8))
    record = make_record(1, path, (200, 400), [[10, 10, 20, 20, 0, 0, 0], [99, 9, 80, 80, 0, 0, 0]])

    def detect(images, score_thr, scale=1.0):
        """Finds what is 8 px or more at the scale, and more false alarms the lower that is."""
        centres = [(20, 20)] * (20 * scale >= 8) + [(139, 49)] + [(300, 150)] * 9 * (scale < 1)
        count = len(centres)
        return [Detections(around(centres), np.full(count, 0.6), np.zeros(count, int), ())]

    card = ModelCard("a", ("swimmer",), ("swimmer",), search=Search(None).settings)
    card = with_threshold(card, detect, [record])
    assert card.recall == ((0, 6, 0, 1), (8, 12, 1, 1), (16, 24, 1, 1), (64, None, 1, 1))
    assert (card.score_thr, card.measured_false_alarms) == (0.25, 0)
