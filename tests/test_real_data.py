"""The four real data sets. The partial samples are assembled into whole splits first."""

import json
import re
import shutil

import numpy as np
import pytest

from maritime_detr.checkpoints.config import load_config
from maritime_detr.cli import main
from maritime_detr.labels.layouts import read_split
from maritime_detr.labels.records import IGNORED
from maritime_detr.training.test import test as score
from maritime_detr.training.train import train


def writable_copy(source, target):
    for file in filter(lambda path: path.is_file(), source.rglob("*")):
        (target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target / file.relative_to(source))
    return target


@pytest.fixture
def afo(real, tmp_path):
    root = writable_copy(real("afo"), tmp_path / "afo")
    lists = {"train": "iv_272 k5_20", "validation": "k8_241 a_303", "test": "a_303"}
    for split, names in lists.items():
        lines = "".join(f"{name}.jpg\r\n" for name in names.split())
        (root / f"PART_1/PART_1/{split}.txt").write_bytes(lines.encode())
    return root


@pytest.fixture
def visdrone(real, tmp_path):
    for split in "train", "val":
        target = tmp_path / f"visdrone/VisDrone2019-DET-{split}"
        writable_copy(real("visdrone") / "VisDrone2019-DET-train", target)
    return tmp_path / "visdrone"


@pytest.fixture
def yolo(afo, tmp_path):
    root, source = tmp_path / "yolo", afo / "PART_1/PART_1"
    for split in "train", "valid":
        shutil.copytree(afo / "PART_2/PART_2/images", root / split / "images")
        shutil.copytree(source / "6categories", root / split / "labels")
    shutil.copy(source / "6categories.names", root / "classes.txt")
    return root


@pytest.fixture
def roots(request, real):
    own = {"afo", "visdrone", "yolo"}
    return lambda name: request.getfixturevalue(name) if name in own else real(name)


@pytest.mark.parametrize("name", ["seadronessee", "hit_uav", "afo", "visdrone", "yolo"])
def test_the_labels_scored_as_predictions_are_perfect(name, roots, tmp_path, capsys):
    root = roots(name)
    labels = read_split(root, "val")
    results = [
        {"image_id": image.id, "category_id": labels.category_ids[label], "bbox": box, "score": 1}
        for image in labels.images
        for box, label in zip(
            image.xywh[~image.crowd].tolist(), image.labels[~image.crowd], strict=True
        )
    ]
    (tmp_path / "r.json").write_text(json.dumps(results))
    assert (
        main(["evaluate", str(root), str(tmp_path / "r.json"), "--json", "--max-detections", "500"])
        == 0
    )
    scores = json.loads(capsys.readouterr().out)
    assert scores["coco"]["mAP"] == pytest.approx(1)
    assert scores["paper"]["mAP"] == pytest.approx(0.995) and scores["rescue"][0]["recall"] == 1
    assert main(["check-data", str(root)]) == 0


@pytest.mark.parametrize(
    ("name", "config", "classes"),
    [
        ("seadronessee", "custom", 5),
        ("hit_uav", "hituav", 4),
        ("afo", "afo", 6),
        ("visdrone", "visdrone", 10),
        ("yolo", "custom", 6),
    ],
)
def test_it_trains_and_is_scored(name, config, classes, roots, tmp_path):
    options = {f"{split}_dataloader.dataset.indices": 2 for split in ("train", "val", "test")}
    cfg = load_config(f"mso_detr_starnet_s1_{config}", roots(name), (96, 96), options)
    cfg.train_cfg.max_epochs = 1
    assert train(cfg, tmp_path / "run").model.bbox_head.num_classes == classes
    assert score(cfg, tmp_path / "run/best.pth")["images"] == 2


@pytest.mark.parametrize(
    ("name", "cause"),
    [("afo", "missing image: .*a_1014.jpg and 2786 more"), ("visdrone", "has no val labels")],
)
def test_the_partial_samples_are_refused_with_what_is_missing(name, cause, real, tmp_path, capsys):
    training = "train", f"rtdetr_r18_{name}", "--work-dir", str(tmp_path / "run"), "--data-root"
    for command in training, ["check-data"]:
        assert main([*command, str(real(name))]) == 1
        assert re.search(cause, capsys.readouterr().err)
    assert not (tmp_path / "run").exists()


def test_afo_uses_one_label_set_and_its_empty_files(afo):
    folder = afo / "PART_1/PART_1"
    shutil.copytree(folder / "6categories", folder / "1category")
    (folder / "6categories/k8_241.txt").write_text("")
    (folder / "6categories/k5_20.txt").write_bytes(b"0 1.001 -0.001 0.02 0.02\r\n")
    training = read_split(afo, "train")
    assert len(training.images[1].labels) == 1 and not any(f.fatal for f in training.faults)
    empty, image = read_split(afo, "val").images
    assert len(empty.labels) == 0 and len(image.labels) == 43
    height, width = image.size_hw
    expected = np.array([0.53333 - 0.03932 / 2, 0.51343 - 0.06898 / 2, 0.03932, 0.06898])
    assert image.xywh[1] == pytest.approx(expected * ([width, height] * 2), abs=0.1)


def test_visdrones_odd_rows(visdrone):
    file = min((visdrone / "VisDrone2019-DET-val/annotations").iterdir())
    file.write_text("1,2,30,40,1,4,0,0,\r\n5,5,9,9,0,0,0,0\n7,7,9,9,0,11,0,0\n3,3,0,8,1,2,0,0\n")
    labels = read_split(visdrone, "val")
    image = labels.images[0]
    assert labels.classes[image.labels[0]] == "car" and image.xywh[0].tolist() == [1, 2, 30, 40]
    assert image.labels[1:].tolist() == [IGNORED] * 2 and image.crowd.tolist() == [
        False,
        True,
        True,
    ]
    assert [fault.kind for fault in labels.faults] == ["box of zero or negative size, dropped"]


def test_check_data_reports_sizes_and_shared_videos(real, capsys):
    root = real("seadronessee")
    assert main(["check-data", str(root), "--json", "--input-size", "320", "640"]) == 0
    report = json.loads(capsys.readouterr().out)
    data = json.loads((root / "annotations/instances_val.json").read_text())
    pixels = {image["id"]: image["width"] * image["height"] for image in data["images"]}
    sides = [
        (box["bbox"][2] * box["bbox"][3] * 320 * 640 / pixels[box["image_id"]]) ** 0.5
        for box in data["annotations"]
        if box["category_id"] == 1
    ]
    swimmers = report["splits"]["val"]["classes"]["swimmer"]
    assert swimmers["median_px_at_input"] == pytest.approx(np.median(sides), abs=0.05)
    assert (swimmers["objects"], swimmers["under_8_px_at_input"]) == (
        212,
        sum(s < 8 for s in sides),
    )
    assert "NorthSea_Thu_DJI_0108.MP4" in report["shared_videos"]["train and val"]
