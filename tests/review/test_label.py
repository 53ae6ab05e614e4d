"""From verdicts to a data set."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

from maritime_detr.checkpoints.config import load_config, settle_classes
from maritime_detr.registry import DATASETS
from maritime_detr.review.dataset import outside
from tests.flights import find_orange
from tests.reviewed import MISSED_AT, MISSED_IN, judge, rows, step
from tests.tiny import run

SPAN = st.lists(st.integers(0, 20), min_size=2, max_size=2, unique=True).map(sorted)


@given(st.lists(st.tuples(SPAN, SPAN), min_size=1, max_size=5))
def test_the_rectangles_outside_some_boxes_cover_all_else_once(spans):
    boxes = np.array([(x[0], y[0], x[1], y[1]) for x, y in spans])
    inside, covered = np.zeros((2, 20, 20), int)
    for counts, rectangles in (inside, boxes), (covered, outside(boxes, (20, 20))):
        for left, top, right, bottom in rectangles:
            counts[top:bottom, left:right] += 1
    assert (covered == (inside == 0)).all()


@pytest.fixture
def data(client, folder, tmp_path):
    for number, verdict in {1: "person", 2: "false alarm", 3: "unsure", 5: "person"}.items():
        judge(client, number, verdict)
    x, y = MISSED_AT
    step(client, do="add", look=MISSED_IN, box=[x - 7, y - 7, x + 7, y + 7])
    assert run("label", folder, "--out", tmp_path / "data") == 0
    return tmp_path / "data"


def holds(boxes, x, y):
    return any(left <= x <= left + w and top <= y <= top + h for left, top, w, h in boxes)


def test_only_what_was_judged_is_taught(data):
    """The people are told apart by how far east they are."""
    taught = {}
    for split in "train", "val":
        coco = COCO(data / f"annotations/instances_{split}.json")
        for number, image in coco.imgs.items():
            pixels = cv2.imread(data / "images" / split / image["file_name"])
            kinds = {"false alarm": image["false_alarms"]} | {
                kind: [a["bbox"] for a in coco.imgToAnns[number] if a["iscrowd"] == crowd]
                for crowd, kind in enumerate(["object", "ignored"])
            }
            spots = find_orange(pixels).xyxy.reshape(-1, 2, 2).mean(1).tolist()
            for x, y in spots + [MISSED_AT] * (number == MISSED_IN + 1):
                (kind,) = (kind for kind, boxes in kinds.items() if holds(boxes, x, y))
                taught.setdefault(round((x - 320) * 40 / 457), set()).add((split, kind))
            assert holds(kinds["ignored"], 5, 5)  # nobody has looked there
    trained = {east: {kind for _, kind in each} - {"ignored"} for east, each in taught.items()}
    assert trained == {
        10: {"object"},
        -10: {"false alarm"},
        4: set(),
        -15: set(),
        12: {"object"},
        15: {"object"},
    }
    scored = [east for east, each in taught.items() if ("val", "object") in each]
    assert scored and all(("train", "object") not in taught[east] for east in scored)


def test_training_cuts_its_crops_at_the_false_alarms_and_sees_nothing_unjudged(data):
    plain = {"mined": 1, "anywhere": 0, "on_negatives": 0, "stage": None, "scale": 1}
    cfg = load_config("fullres_nano_custom", data)
    settle_classes(cfg)
    plain |= {"crop": {"coarse": 0}, "pipeline": cfg.train_pipeline[1:]}
    dataset = DATASETS.build(cfg.train_dataloader.dataset | plain)
    frames = [dataset.load_frame(index) for index in range(len(dataset))]
    alarms = (~dataset.false_alarms.isnan().any(2)).sum(1).tolist()
    for frame, count in zip(frames, alarms, strict=True):
        assert count <= len(find_orange(frame.image)) <= len(frame.labels) + count
    crops = [dataset[index] for index in range(len(dataset))][-1]
    assert all(len(find_orange(crop["inputs"].permute(1, 2, 0).numpy())) for crop in crops)
    assert not any(len(crop["data_samples"].gt_instances) for crop in crops)


def test_it_needs_verdicts_and_an_empty_folder(client, folder, capsys):
    assert run("label", folder, "--out", folder / "data") == 1
    judge(client, 1, "person")
    assert run("label", folder, "--out", folder) == 1
    first, second = capsys.readouterr().err.splitlines()
    assert "no verdict" in first and "not empty" in second and not (folder / "data").exists()


def test_a_frame_counts_as_whole_only_if_it_was_shown(client, folder, tmp_path):
    judge(client, 2, "person")
    assert run("label", folder, "--out", tmp_path / "data", "--whole-frames") == 0
    images = COCO(tmp_path / "data/annotations/instances_train.json").imgs
    whole = [number - 1 for number, image in images.items() if not image["partly_labelled"]]
    assert whole == [rows(client)[2]["look"]] and len(images) == 3


def test_a_model_of_whole_frames_sees_nothing_unjudged_either(data):
    cfg = load_config("rtdetr_r18_custom", data)
    settle_classes(cfg)
    steps = [
        {"type": "LoadAnnotations"},
        {"type": "maritime_detr.LoadStretched", "size_hw": (360, 640)},
    ]
    for pipeline in steps, [{"type": "LoadImageFromFile"}]:
        for item in DATASETS.build(cfg.train_dataloader.dataset | {"pipeline": pipeline}):
            assert len(find_orange(item["img"])) <= len(item["instances"]) + len(
                item["record"].alarms
            )
