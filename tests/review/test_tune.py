"""Fine-tuning on verdicts, and its report."""

import re

import numpy as np
import pytest

from maritime_detr import Detector
from maritime_detr.experiments import tune
from maritime_detr.experiments.before_after import Comparison, Scores, keeping_recall
from maritime_detr.labels.sources import read_sources
from maritime_detr.survey.coverage.recall import curve_of, is_measured
from maritime_detr.survey.working_scale import good_sizes
from tests.reviewed import judge
from tests.tiny import run


def people(*scores):
    return Scores(np.array(scores), np.zeros(0), np.zeros(0))


def test_the_threshold_is_the_highest_that_loses_nobody_on_any_water():
    before = people(0.6, 0.5, 0.2), people(0.9, 0.45, -1)
    assert keeping_recall(before[:1], [people(0.3, 0.6504, 0.68)], 0.4) == 0.65
    assert keeping_recall(before, [people(0.3, 0.65, 0.68), people(0.9, 0.33, 0.2)], 0.4) == 0.33
    assert keeping_recall([people(0.1)], [people(0.9)], 0.4) == 0.4


@pytest.mark.parametrize(
    ("own", "other", "words"),
    [
        ((25, 10), (100, 0), "it is better.\n"),
        ((26, 500), (100, 0), "loses in another"),
        ((25, 25), (100, 0), "no better"),
        ((25, 24), (40, 0), "WORSE"),
        ((25, 24), (100, 30), "WORSE"),
    ],
)
def test_a_model_is_called_better_only_if_nothing_is_worse(own, other, words):
    def scores(found, false):
        return Scores(np.ones(found), np.ones(false), np.ones(found + false))

    before, after = [scores(25, 25), scores(100, 0)], [scores(*own), scores(*other)]
    assert words in Comparison([], before, after, (0.5, 0.5)).judgement()


@pytest.fixture
def data(client, folder, tmp_path):
    for number in range(1, 6):
        judge(client, number, "false alarm" if number == 2 else "person")
    assert run("label", folder, "--out", tmp_path / "data") == 0
    return tmp_path / "data"


def test_its_report_is_what_the_exported_model_then_does(data, scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(tune, "_MOST_FRAMES", 7)
    out = tmp_path / "tuned"
    assert run("tune", data, "--out", out, "--max-minutes", 0.05, "--elsewhere", scenes) == 0
    report, start, tuned = (
        (out / "report.txt").read_text(),
        Detector("sea"),
        Detector(out / "model.onnx"),
    )
    assert tuned.card.classes == start.card.classes and tuned.card.imagery == "colour"
    assert tuned.card.data[:-1] == start.card.data and "model-labelled" in tuned.card.data[-1]
    assert not is_measured(curve_of(tuned.card, 1, tuned.score_thr, False))
    assert good_sizes(tuned.card) == good_sizes(start.card)  # so high flights are still enlarged
    assert re.search(rf"Threshold +{start.score_thr} +{tuned.score_thr}\n", report)
    stated = np.array(re.findall(r"People found, of (\d+) +(\d+) +(\d+)", report), int)
    assert stated.shape == (3, 3) and (stated[:, 2] >= stated[:, 1]).all()
    counted = np.zeros(3, int)
    for record in read_sources(scenes, "val").images:
        swimmers = record.xywh[record.labels == 0]
        centres = swimmers[:, :2] + swimmers[:, 2:] / 2
        counted[0] += len(centres)
        for column, detector in enumerate([start, tuned], 1):
            found = detector(record.path)
            boxes = found.xyxy[np.isin(found.names, ["swimmer", "possible person"])]
            apart = np.abs(boxes.reshape(-1, 2, 2).mean(1) - centres[:, None]).max(2)
            counted[column] += (apart < 7).any(1).sum()
    assert stated[1] == pytest.approx(counted, abs=1) and counted[1]


def test_mistakes_are_refused_before_any_training(data, tmp_path, capsys):
    out = tmp_path / "tuned"
    for arguments, cause in [
        (["tune", data, "--out", data], "not empty"),
        (["tune", tmp_path / "none", "--out", out], "none"),
        (["tune", data, "--model", "thermal", "--max-minutes", 0.01, "--out", out], "are colour"),
        (["calibrate", "sea", "--data-root", data, "--split", "val", "--out", out], "partly"),
    ]:
        assert run(*arguments) == 1 and not out.exists()
        assert cause in capsys.readouterr().err
