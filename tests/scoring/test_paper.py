"""The papers' protocol and the rescuer's figures, against worked cases and a plain version."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.integrate import trapezoid
from scipy.ndimage import uniform_filter1d
from torchvision.ops import box_iou

from maritime_detr.core.boxes import xywh_to_xyxy
from maritime_detr.core.tables import as_csv, as_markdown
from maritime_detr.labels.coco import read_coco
from maritime_detr.labels.records import IGNORED
from maritime_detr.labels.results import read_results
from maritime_detr.scoring.evaluation import Evaluation
from maritime_detr.scoring.matching import confusion_matrix, match
from maritime_detr.scoring.paper import score_paper
from maritime_detr.scoring.plots import plot_evaluation
from maritime_detr.scoring.rescue import score_rescue
from tests.scoring.test_coco import found, image

ROW = [[20 * i, 0, 10, 10] for i in range(100)]
FAR = [[20 * i, 900, 10, 10] for i in range(200)]


def summary(*pairs):
    return score_paper(match(pairs)).summary()


def test_the_known_values_of_a_perfect_and_a_half_blind_detector():
    truth = image(ROW, [0] * 100)
    assert summary((truth, found(ROW, [0] * 100, [0.9] * 100)))["mAP"] == pytest.approx(0.995)
    half = summary((truth, found(ROW[:50], [0] * 50, [0.9] * 50)))
    assert half == pytest.approx(dict(precision=1, recall=0.5, mAP50=0.75, mAP=0.75))
    assert summary((truth, found(ROW, [0] * 100, [0.9] * 100)[:0]))["mAP"] == 0


def test_a_nominee_that_loses_has_no_second_choice():
    truth = image([[0, 0, 10, 10], [2, 0, 10, 10]], [0, 0])
    hits, false_alarms = match(
        [(truth, found([[0, 0, 10, 10], [0.5, 0, 10, 10]], [0, 0], [0.9, 0.8]))]
    ).judge(0.5)
    assert (hits.tolist(), false_alarms.tolist()) == ([True, False], [False, True])


def test_a_box_counts_only_under_its_best_class_and_not_in_an_ignored_region():
    truth = image([ROW[0], [0, 800, 500, 500]], [0, IGNORED], [0, 1])
    matching = match([(truth, found([ROW[0], ROW[0], FAR[0]], [1, 0, 1], [0.9, 0.8, 0.7]))])
    assert [mask.tolist() for mask in matching.judge(0.5)] == [[False, False], [True, False]]


def plain_paper(pairs, num_classes):
    aps, precisions, recalls = np.zeros((num_classes, 10)), [], []
    for label in range(num_classes):
        nominations, objects = [], 0
        for record, detections in pairs:
            wanted = torch.tensor(xywh_to_xyxy(record.xywh[record.labels == label]))
            objects += len(wanted)
            for box, score, own in zip(
                detections.xyxy, detections.scores, detections.labels, strict=True
            ):
                if (
                    own == label
                    and score == detections.scores[(detections.xyxy == box).all(1)].max()
                ):
                    ious = [*box_iou(torch.tensor(box[None]), wanted)[0].tolist(), 0]
                    nominations.append((-score, max(ious), (record.id, np.argmax(ious))))
        nominations.sort(key=lambda nomination: nomination[0])
        for column in range(10):
            taken, curve = set(), []
            for rank, (_, iou, nominee) in enumerate(nominations, 1):
                if iou >= np.linspace(0.5, 0.95, 10)[column]:
                    taken.add(nominee)
                curve.append((len(taken) / objects, len(taken) / rank))
            recall, precision = np.array(curve).T
            best = [1, *(precision[i:].max() for i in range(len(curve))), 0]
            grid = np.linspace(0, 1, 101)
            aps[label, column] = trapezoid(np.interp(grid, [0, *recall, 1], best), grid)
            if column == 0:
                at = -np.linspace(0, 1, 1000), [nomination[0] for nomination in nominations]
                precisions.append(np.interp(*at, precision, left=1))
                recalls.append(np.interp(*at, recall, left=0))
    p, r = np.array(precisions), np.array(recalls)
    best = uniform_filter1d((2 * p * r / (p + r + 1e-16)).mean(0), 101, mode="nearest").argmax()
    return dict(
        precision=p[:, best].mean(),
        recall=r[:, best].mean(),
        mAP50=aps[:, 0].mean(),
        mAP=aps.mean(),
    )


def test_real_results_equal_the_plain_version(real):
    folder = real("seadronessee_labels")
    pairs = read_results(
        folder / "result_all_classes.json", read_coco(folder / "instances_val.json")
    )
    assert summary(*pairs) == pytest.approx(plain_paper(pairs, 5), abs=1e-4)


def test_recall_at_a_false_alarm_rate_by_group():
    low = replace(image([ROW[0], [50, 0, 40, 40]], [0, 1]), altitude_m=10.0)
    high = replace(image(ROW[:2], [0, 0], index=1), altitude_m=50.0)
    matching = match(
        [
            (low, found([[50, 0, 40, 40], FAR[0], ROW[0]], [1, 0, 0], [0.9, 0.8, 0.7])),
            (high, found([FAR[0], ROW[0]], [0, 0], [0.6, 0.6])),
        ]
    )
    none, one, two = (score_rescue(matching, ["a", "b"], rate) for rate in (0, 0.5, 1))
    assert [(s["recall"], s["score_thr"]) for s in (none, one, two)] == [
        (0.25, 0.9),
        (0.5, 0.7),
        (0.75, 0.6),
    ]
    recalls = {by: {k: v["recall"] for k, v in groups.items()} for by, groups in one["by"].items()}
    assert recalls == {
        "class": {"a": 1 / 3, "b": 1},
        "size": {"under 16 px": 1 / 3, "32 to 64 px": 1},
        "altitude": {"under 20 m": 1, "50 to 100 m": 0},
        "pitch": {},
    }


def test_the_confusion_matrix_and_the_plots(tmp_path):
    detections = found([ROW[0], ROW[1], FAR[0], ROW[2]], [0, 1, 1, 0], [0.9, 0.8, 0.7, 0.1])
    pairs = [(image(ROW[:3], [0, 0, 0]), detections)]
    assert confusion_matrix(pairs, 2, 0.25).tolist() == [[1, 1, 1], [0, 0, 0], [0, 1, 0]]
    plot_evaluation(Evaluation(pairs, [r"$\broken{$", "b"]), tmp_path)
    assert len(list(tmp_path.glob("*.png"))) == 3


def test_names_in_tables_stay_text():
    assert as_csv([["=1+1", -1.5]]) == "'=1+1,-1.5\r\n"
    assert as_markdown([["a|<b>"]]).splitlines()[0] == r"| a\|\<b\> |"
