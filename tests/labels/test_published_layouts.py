"""AFO's and VisDrone's layouts and the report of `check-data`, on generated files."""

import json
import shutil

import cv2
import numpy as np
import pytest

from maritime_detr.labels.layouts import read_split, recognise
from maritime_detr.labels.records import IGNORED
from tests.tiny import run


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        cv2.imwrite(str(path), np.random.randint(256, size=(*content, 3), dtype=np.uint8))


def test_afo_finds_images_in_any_part_and_labels_in_the_first(tmp_path):
    first = tmp_path / "PART_1/PART_1"
    put(first / "6categories.names", "human\nwind/sup-board\nboat\nbouy\nsailboat\nkayak\n")
    put(first / "validation.txt", "a_1.jpg\r\nb_2.jpg\r\n")
    put(first / "images/a_1.jpg", (100, 200))
    put(tmp_path / "PART_3/PART_3/images/b_2.jpg", (100, 200))
    put(first / "6categories/a_1.txt", "")
    put(first / "6categories/b_2.txt", "5 0.5 0.25 0.1 0.2\n")
    labels = read_split(tmp_path, "val")
    empty, kayak = labels.images
    assert recognise(tmp_path)[0] == "afo" and empty.is_empty and "PART_3" in kayak.path.parts
    assert labels.classes[kayak.labels[0]] == "kayak"
    assert kayak.xywh[0] == pytest.approx([90, 15, 20, 20])


def test_visdrone_ignores_regions_and_others(tmp_path):
    folder = tmp_path / "VisDrone2019-DET-val"
    put(folder / "images/1.jpg", (100, 200))
    rows = "10,20,30,40,1,4,0,0,", "0,0,50,50,0,0,0,0", "5,5,9,9,0,11,0,0", "1,1,0,7,1,1,0,0"
    put(folder / "annotations/1.txt", "\n".join(rows))
    labels = read_split(tmp_path, "val")
    (image,) = labels.images
    assert labels.classes[image.labels[0]] == "car" and image.xywh[0].tolist() == [10, 20, 30, 40]
    assert image.labels[1:].tolist() == [IGNORED] * 2 and image.crowd.tolist() == [0, 1, 1]
    assert [fault.kind for fault in labels.faults] == ["box of zero or negative size, dropped"]


def test_the_report_counts_sizes_and_finds_copies_under_other_names(tmp_path, capsys):
    put(tmp_path / "data.yaml", "train: train/images\nval: val/images\nnames: [swimmer, boat]\n")
    for split, count in ("train", 3), ("val", 2):
        for number in range(count):  # bitmaps, so that all have one size in bytes
            put(tmp_path / f"{split}/images/{split}{number}.bmp", (80, 160))
            put(tmp_path / f"{split}/labels/{split}{number}.txt", "0 0.5 0.5 0.025 0.1125\n")
    assert run("check-data", tmp_path) == 0 and "No faults." in capsys.readouterr().out

    source, (copy, near) = tmp_path / "train/images/train2.bmp", sorted(tmp_path.glob("val/im*/*"))
    shutil.copy(source, copy)
    near.write_bytes(source.read_bytes()[:-1] + bytes([source.read_bytes()[-1] ^ 1]))
    assert run("check-data", tmp_path, "--json", "--input-size", 160, 320) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["copied_images"] == {"train and val": [str(copy)]}
    sizes = dict(objects=3, median_px=6, median_px_at_input=12, under_8_px_at_input=0)
    assert report["splits"]["train"]["classes"]["swimmer"] == sizes
    assert run("check-data", tmp_path) == 0
    text = capsys.readouterr().out
    assert "share 1 images as identical files" in text and "No faults" not in text
