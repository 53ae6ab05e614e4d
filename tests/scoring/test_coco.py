"""Our COCO figures against pycocotools'."""

import json
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from maritime_detr import Detections
from maritime_detr.cli import main
from maritime_detr.core.boxes import xywh_to_xyxy
from maritime_detr.labels.records import IGNORED
from maritime_detr.labels.results import write_results
from maritime_detr.scoring import matching
from maritime_detr.scoring.coco import score_coco
from tests.tiny import make_record


def pycocotools_summary(labels, results):
    truth = COCO()
    truth.dataset = {"info": {}, **labels}
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return [None if value < 0 else value for value in evaluation.stats[[0, 1, 2, 3, 4, 5, 8]]]


def image(boxes, labels, crowd=False, index=0):
    boxes = np.array(boxes, float)
    crowd = np.broadcast_to(crowd, len(boxes))
    rows = np.column_stack([boxes, labels, crowd, boxes[:, 2] * boxes[:, 3]])
    return make_record(index, None, (5000, 5000), rows)


def found(boxes, labels, scores):
    return Detections(xywh_to_xyxy(np.array(boxes, float)), np.array(scores), np.array(labels), ())


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_random_scenes_with_crowds_and_tied_scores(tmp_path_factory, seed):
    rng, pairs, annotations = np.random.default_rng(seed), [], []
    for index in range(4):
        boxes, labels, crowd = rng.integers(5, 150, (8, 4)), rng.integers(3, size=8), rng.random(8)
        picks = rng.integers(8, size=20)
        guesses = boxes[picks] * rng.uniform(0.85, 1.15, (20, 4))
        detections = found(guesses, labels[picks], rng.random(20).round(1))
        pairs.append((image(boxes, labels, crowd < 0.2, index), detections))
        annotations += [
            dict(image_id=index, category_id=c, bbox=b, area=b[2] * b[3], iscrowd=int(r < 0.2))
            for b, c, r in zip(boxes.tolist(), labels.tolist(), crowd, strict=True)
        ]
    labels = {
        "images": [{"id": index} for index in range(4)],
        "categories": [{"id": label} for label in range(4)],
        "annotations": [{"id": i + 1, **each} for i, each in enumerate(annotations)],
    }
    write_results(path := tmp_path_factory.mktemp("coco") / "results.json", pairs, range(4))
    expected = pycocotools_summary(labels, json.loads(path.read_text()))
    assert list(score_coco(pairs, 4).summary().values()) == pytest.approx(expected, abs=1e-9)
    whole = matching.match(pairs)
    with patch.object(matching, "_BATCH", 50):  # three images, and then one
        assert list(score_coco(pairs, 4).summary().values()) == pytest.approx(expected, abs=1e-9)
        batched = matching.match(pairs)
    assert batched.scores.tolist() == whole.scores.tolist()
    assert batched.nominee[batched.iou > 0].tolist() == whole.nominee[whole.iou > 0].tolist()


def test_a_detection_of_any_class_in_an_ignored_region_is_no_false_alarm():
    truth = image([[0, 0, 9, 9], [20, 0, 9, 9], [100, 100, 99, 99]], [0, 1, IGNORED], [0, 0, 1])
    boxes = [[110, 110, 9, 9], [130, 110, 9, 9], [0, 0, 9, 9], [20, 0, 9, 9]]
    detections = found(boxes, [0, 1, 0, 1], [0.9, 0.9, 0.5, 0.5])
    assert score_coco([(truth, detections)], 2).summary()["mAP"] == pytest.approx(1)
    assert score_coco([(truth, detections[:0])], 2).summary()["mAP"] == 0


def test_the_detection_limit_can_be_raised():
    boxes = [[20 * i, 0, 9, 9] for i in range(150)]
    pairs = [(image(boxes, [0] * 150), found(boxes, [0] * 150, [1.0] * 150))]
    assert score_coco(pairs, 1).summary()["mAP"] == pytest.approx(67 / 101)
    assert score_coco(pairs, 1, max_detections=300).summary()["mAP"] == pytest.approx(1)


def test_seadronessees_own_labels_and_a_real_detectors_results(real, capsys):
    folder = real("seadronessee_labels")
    files = folder / "instances_val.json", folder / "result_all_classes.json"
    assert main(["evaluate", *map(str, files), "--json"]) == 0
    ours = json.loads(capsys.readouterr().out)["coco"]
    labels, results = (json.loads(file.read_text()) for file in files)
    for box in labels["annotations"]:
        box["iscrowd"] = 0
    keys = "mAP", "mAP50", "mAP75", "mAP_small", "mAP_medium", "mAP_large", "mAR"
    assert [ours[key] for key in keys] == pytest.approx(
        pycocotools_summary(labels, results), abs=1e-9
    )
