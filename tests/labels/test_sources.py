import argparse
import importlib
import shutil

import cv2
import numpy as np
import pytest
from mmdet.registry import DATASETS, MODELS

from maritime_detr import InputError
from maritime_detr.checkpoints.config import load_config, settle_classes
from maritime_detr.labels.layouts import read_split
from maritime_detr.labels.records import IGNORED
from maritime_detr.labels.sources import read_sources

MAP = {"PERSON": "swimmer", "wood": None}


def write_pictures(folder, *names):
    folder.mkdir(parents=True)
    for name in names:
        cv2.imwrite(str(folder / name), np.zeros((40, 80, 3), np.uint8))
    return folder


@pytest.fixture
def beach(tmp_path):
    """A YOLO data set without val. Each image has a boat, a person and wood, from left to right."""
    root = tmp_path / "beach"
    write_pictures(root / "images/train", "0.jpg", "aboard_1.jpg")
    (root / "labels/train").mkdir(parents=True)
    rows = "".join(f"{label} {0.25 * (label + 1)} 0.5 0.1 0.2\n" for label in range(3))
    for name in "0.txt", "aboard_1.txt":
        (root / "labels/train" / name).write_text(rows)
    (root / "data.yaml").write_text("train: images/train\nnames: [Boat, person, wood]\n")
    return root


@pytest.fixture
def land(tmp_path):
    return write_pictures(tmp_path / "land", "park_1.jpg", "park_2.jpg", "field.png")


def names(labels, image):
    return [None if label == IGNORED else labels.classes[label] for label in image.labels]


def test_classes_are_the_union_and_every_box_keeps_its_name(scenes, beach):
    alone = read_split(scenes, "train")
    labels = read_sources([beach, scenes], "train")
    others = [name for name in alone.classes if name != "boat"]
    assert labels.classes == ("Boat", "person", "wood", *others)
    assert [image.source for image in labels.images] == ["beach"] * 2 + [scenes.name] * 12
    for own, joined in zip(alone.images, labels.images[2:], strict=True):
        assert [name.lower() for name in names(labels, joined)] == names(alone, own)
        assert (own.xywh == joined.xywh).all()


def test_training_is_told_of_classes_that_a_data_set_does_not_label(scenes, beach):
    first, second = read_sources([scenes, beach], "train").notes
    assert first.startswith(f"{scenes.name} does not label person, wood")
    assert second.startswith("beach does not label swimmer")
    assert read_sources([scenes, beach], "train", class_map=MAP).notes == []


@pytest.mark.parametrize("config", ["fullres_nano_custom", "demo_synthetic"])
def test_a_class_that_a_data_set_lacks_is_not_taught_as_background_there(config, scenes, beach):
    cfg = load_config(config, [beach, scenes], own_classes=True, class_map={"wood": "boat"})
    settle_classes(cfg)
    item = DATASETS.build(cfg.train_dataloader.dataset)[0]
    item = item[0] if isinstance(item, list) else item
    sample, model = item["data_samples"], MODELS.build(cfg.model)
    sample.gt_instances = sample.gt_instances[:0]
    batch = model.data_preprocessor({key: [value] for key, value in item.items()}, True)
    model.parse_losses(model(**batch, mode="loss"))[0].backward()
    classes = cfg.train_dataloader.dataset.metainfo["classes"]
    biases = [p for name, p in model.bbox_head.named_parameters() if "predictor" in name]
    pushed = sum(p.grad.abs() for p in biases if p.shape == (len(classes),) and p.grad is not None)
    assert [name for name, push in zip(classes, pushed, strict=True) if not push] == ["swimmer"]


def test_a_map_merges_classes_and_a_pattern_ignores_one_in_some_files(scenes, beach):
    ignore = {"ABOARD_*": ["person"]}
    labels = read_sources([scenes, beach], "train", "coco", class_map=MAP, ignore=ignore)
    assert labels.classes == read_split(scenes, "train").classes
    swimming, aboard = labels.images[-2:]
    assert names(labels, swimming) == ["boat", "swimmer", None]
    assert names(labels, aboard) == ["boat", None, None]
    assert (swimming.crowd.tolist(), aboard.crowd.tolist()) == ([0, 0, 1], [0, 1, 1])
    merged = read_sources(beach, "train", class_map={"wood": "boat"})
    assert merged.classes == ("Boat", "person") and merged.category_ids == (0, 1)
    assert merged.images[0].labels.tolist() == [0, 1, 0] and merged.images[0].id == 0


def test_each_data_set_gives_the_splits_that_it_has_and_no_ids_collide(scenes, beach, tmp_path):
    twin = shutil.copytree(scenes, tmp_path / "twin" / scenes.name)
    both = read_sources([scenes, twin, beach], ["train", "val"], class_map=MAP)
    assert len({image.id for image in both.images}) == len(both.images) == 2 * 19 + 2
    assert len({image.source for image in both.images}) == 3
    assert len(read_sources([scenes, beach], "val", class_map=MAP).images) == 7


def test_negatives_have_no_boxes_and_join_only_training(scenes, land):
    labels = read_sources(scenes, "train", negatives=[land / "park_*"])
    assert [
        (image.path.name, image.source, image.size_hw, len(image.xywh))
        for image in labels.images
        if image.negative
    ] == [("park_1.jpg", "land", (40, 80), 0), ("park_2.jpg", "land", (40, 80), 0)]
    assert len(read_sources(scenes, "val", negatives=[land]).images) == 7


def test_mistakes_are_refused_with_their_remedy(scenes, beach, land):
    pinned = read_split(scenes, "train").classes
    for message, roots, settings in [
        ("names persn, which no data set has", [scenes, beach], {"class_map": {"persn": "boat"}}),
        ("has person, wood;.*--class-map person=", [scenes, beach], {"classes": pinned}),
        ("lacks kayak", scenes, {"classes": [*pinned, "kayak"]}),
        ("ignore names kayak", beach, {"ignore": {"aboard*": ["kayak"]}}),
        ("class_map gives", beach, {"class_map": {"wood": 3}}),
        ("given twice", [beach, beach / "data.yaml"], {}),
        ("--negatives", [scenes, land], {}),
        ("no pictures at", scenes, {"negatives": [land / "sea_*"]}),
        ("must show nothing to find", scenes, {"negatives": [scenes / "images/val"]}),
    ]:
        with pytest.raises(InputError, match=message):
            read_sources(roots, "train", **settings)


@pytest.mark.parametrize("config", ["fullres_nano_custom", "rtdetr_r18_seadronessee"])
def test_a_config_takes_several_data_sets_and_keeps_its_own_settings(config, scenes, beach, land):
    options = {
        "train_dataloader.dataset.ignore": {"aboard*": ["swimmer"]},
        "train_dataloader.dataset.split": ["train", "val"],
        "train_dataloader.dataset.drop_empty": True,
    }
    cfg = load_config(config, [scenes, beach], options=options, class_map=MAP, negatives=[land])
    settle_classes(cfg)
    data, val = (DATASETS.build(cfg[f"{s}_dataloader"].dataset) for s in ("train", "val"))
    records = [data.get_data_info(index)["record"] for index in range(len(data))]
    records += getattr(data, "held_out_records", [])
    assert sum(record.negative for record in records) == 3 and len(val) == 7
    assert [record.crowd.sum() for record in records if record.source == "beach"] in (
        [1, 2],
        [2, 1],
    )
    assert any("val" in record.path.parts for record in records)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("train C --data-root A B", {"config": "C", "data_root": ["A", "B"]}),
        ("train --data-root A C", {"config": "C", "data_root": ["A"]}),
        ("train --data-root A B C --seed 1", {"config": "C", "data_root": ["A", "B"]}),
        ("test --data-root A C W", {"config": "C", "checkpoint": "W", "data_root": ["A"]}),
        ("test C --data-root A W", {"config": "C", "checkpoint": "W", "data_root": ["A"]}),
        ("test --data-root A C --split val W", {"config": "C", "checkpoint": "W"}),
        ("compare --out O --data-root A C D", {"configs": ["C", "D"], "data_root": ["A"]}),
    ],
)
def test_the_config_may_follow_the_folders(line, expected):
    command, *words = line.split()
    parser = argparse.ArgumentParser()
    importlib.import_module(f"maritime_detr.cli.{command}").add_arguments(parser)
    args = parser.parse_args(words)
    args.place_positionals(args)
    assert {key: getattr(args, key) for key in expected} == expected
