"""One small data set, as labelling tools and other systems write it."""

import json
import unicodedata
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from maritime_detr import InputError
from maritime_detr.labels import visdrone, yolo
from maritime_detr.labels.check import find_faults
from maritime_detr.labels.layouts import read_split
from maritime_detr.labels.results import read_results

CLASSES = ["swimmer", "boat"]
TRUTH = {
    "a": [("swimmer", 10, 20, 30, 40), ("boat", 100, 10, 80, 50)],
    "mer été 2": [("boat", 50, 50, 20, 10)],
    "empty": [],
}


def put(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


def images(folder, rename=str, suffix=".jpg"):
    folder.mkdir(parents=True, exist_ok=True)
    for name in TRUTH:
        Image.new("RGB", (200, 100)).save(folder / (rename(name) + suffix))


def text_files(folder, classes=CLASSES, rename=str, suffix=".txt", encoding="utf-8"):
    for name, boxes in TRUTH.items():
        rows = (
            f"{classes.index(c)} {(x + w / 2) / 200} {(y + h / 2) / 100} {w / 200} {h / 100}\r\n"
            for c, x, y, w, h in boxes
        )
        put(folder / (rename(name) + suffix), "".join(rows), encoding)


def coco(name="{}.jpg", classes=CLASSES, first_id=1):
    return {
        "categories": [{"id": first_id + n, "name": name} for n, name in enumerate(classes)],
        "images": [
            {"id": n, "file_name": name.format(stem), "width": 200, "height": 100}
            for n, stem in enumerate(TRUTH)
        ],
        "annotations": [
            {"image_id": n, "category_id": first_id + classes.index(label), "bbox": box}
            for n, boxes in enumerate(TRUTH.values())
            for label, *box in boxes
        ],
    }


def listing(prefix):
    return "".join(f"{prefix}{name}.jpg\n" for name in TRUTH)


def cvat_coco(root):
    images(root / "images/Validation")
    put(root / "annotations/instances_Validation.json", json.dumps(coco()))


def cvat_coco_of_one_task(root):
    images(root / "val/images/default")
    put(root / "val/annotations/instances_default.json", json.dumps(coco()))


def cvat_darknet(root, subset="Validation"):
    images(root / f"obj_{subset}_data")
    text_files(root / f"obj_{subset}_data")
    put(root / "obj.names", "swimmer\nboat\n")
    put(root / f"{subset}.txt", listing(f"data/obj_{subset}_data/"))


def cvat_darknet_of_one_task(root):
    cvat_darknet(root / "val", "train")


def cvat_ultralytics(root):
    images(root / "images/Validation")
    text_files(root / "labels/Validation")
    put(root / "Validation.txt", listing("data/images/Validation/"))
    put(root / "data.yaml", "Validation: Validation.txt\nnames:\n  0: swimmer\n  1: boat\npath: .")


def label_studio_coco(root):
    images(root / "val/images")
    data = coco("..\\..\\label-studio\\media\\upload\\4\\{}.jpg", sorted(CLASSES), 0)
    data["images"][2].update(width=None, height=None)
    put(root / "val/result.json", json.dumps(data))


def label_studio_yolo(root):
    images(root / "val/images")
    text_files(root / "val/labels", sorted(CLASSES), quote)
    put(root / "val/classes.txt", "boat\nswimmer\n")


def roboflow_coco(root):
    images(root / "valid")
    data = coco()
    for category in data["categories"]:
        category["supercategory"] = "boat"
    data["categories"].insert(0, {"id": 0, "name": "boat", "supercategory": "none"})
    put(root / "valid/_annotations.coco.json", json.dumps(data))


def roboflow_yolo(root):
    images(root / "valid/images")
    text_files(root / "valid/labels")
    put(root / "data.yaml", "val: ../valid/images\nnc: 2\nnames: ['swimmer', 'boat']\nroboflow: {}")


def decomposed(name):
    return unicodedata.normalize("NFD", name)


def macos_coco(root):
    images(root / "images/val", decomposed)
    put(root / "annotations/instances_val.json", json.dumps(coco()))


def macos_yolo(root):
    images(root / "images/val", decomposed)
    text_files(root / "labels/val")
    put(root / "obj.names", "swimmer\nboat")
    for name in "._obj.names", "labels/val/._a.txt", "images/val/._a.jpg":
        (root / name).write_bytes(b"\0\5\x16\7\xff")


def windows_coco(root):
    images(root / "IMAGES/VAL", str.upper, ".JPG")
    data = coco("D:\\Flights\\{}.jpg")
    data["categories"][0]["name"] = "Swimmer "
    for box in data["annotations"]:
        box.update(category_id=f"{box['category_id']}.0", iscrowd="False")
    put(root / "Annotations/instances_VAL.JSON", json.dumps(data), "utf-16")


def windows_yolo(root):
    images(root / "Images/Val", suffix=".JPG")
    text_files(root / "Labels/val", rename=str.title, suffix=".TXT", encoding="utf-16")
    lines = "".join(f'"D:\\sea set\\images\\val\\{name}.jpg"\r\n' for name in TRUTH)
    put(root / "val.txt", lines, "utf-16")
    put(root / "Data.YAML", "Path: D:\\sea set\r\nVal: .\\val.txt\r\nNames: [swimmer, boat]")


@pytest.mark.parametrize(
    "write",
    [
        *(cvat_coco, cvat_coco_of_one_task, cvat_darknet, cvat_darknet_of_one_task),
        *(cvat_ultralytics, label_studio_coco, label_studio_yolo, roboflow_coco, roboflow_yolo),
        *(macos_coco, macos_yolo, windows_coco, windows_yolo),
    ],
)
def test_each_gives_the_same_labels(write, tmp_path):
    write(root := tmp_path / "vols d'été [2]")
    labels = read_split(root, "val").with_classes(CLASSES)
    found = {
        unicodedata.normalize("NFC", image.path.stem).lower(): [
            (CLASSES[label], *box)
            for label, box in zip(image.labels, image.xywh.round(6), strict=True)
        ]
        for image in labels.images
    }
    assert found == TRUTH and not find_faults(labels)
    assert not any(image.crowd.any() for image in labels.images)


@pytest.mark.parametrize("write", [label_studio_coco, label_studio_yolo, cvat_darknet_of_one_task])
def test_one_export_alone_is_told_how_to_split(write, tmp_path):
    write(tmp_path)
    with pytest.raises(InputError, match="one export, not split"):
        read_split(tmp_path / "val", "val")


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("A.jpg", ["images/A.jpg", "images/val_Ø[2]/a.jpg"]),
        ("clip.0001", ["images/val_Ø[2]/clip.0001.jpg", "images/val_Ø[2]/clip.jpg"]),
        ("a.HEIC", ["images/a.jpg", "images/a.HEIC"]),
        ("a.png", ["images/a.jpg", "images/A.jpg"]),
    ],
)
def test_the_closest_name_wins(name, files, tmp_path):
    for file in files:
        put(tmp_path / file, "")
    put(tmp_path / "annotations/instances_val_Ø[2].json", json.dumps(coco(name)))
    assert read_split(tmp_path, "val").images[0].path == tmp_path / files[0]


def test_roboflows_parent_path_does_not_lead_to_a_neighbour(tmp_path):
    roboflow_yolo(tmp_path / "set")
    images(tmp_path / "Valid/images")
    assert read_split(tmp_path / "set", "val").labelled


def test_names_that_differ_only_in_case_keep_their_own_labels(tmp_path):
    roboflow_yolo(tmp_path)
    Image.new("RGB", (200, 100)).save(tmp_path / "valid/images/A.jpg")
    counts = {image.id: len(image.labels) for image in read_split(tmp_path, "val").images}
    assert (counts["a"], counts["A"]) == (2, 0)


@given(st.floats(0, 360))
def test_a_box_that_cvat_turned_is_enclosed(tmp_path_factory, degrees):
    data, root = coco(), tmp_path_factory.mktemp("turned")
    data["annotations"][1]["attributes"] = {"rotation": degrees, "occluded": False}
    put(root / "val.json", json.dumps(data))
    corners = [(x, y, 0) for x in (-40, 40) for y in (-25, 25)]
    turned = Rotation.from_euler("z", degrees, degrees=True).apply(corners)[:, :2] + (140, 35)
    wanted = [*turned.min(0), *np.ptp(turned, axis=0)]
    assert read_split(root, "val").images[0].xywh[1] == pytest.approx(wanted, abs=1e-6)


@given(
    box=st.tuples(*[st.integers(1, 400)] * 4),
    size_hw=st.tuples(*[st.integers(800, 4000)] * 2),
    marks=st.sampled_from([" .", "\t.", ",.", ";.", " ,", "\t,", ";,"]),
    quotes=st.sampled_from(["", '"']),
    padding=st.integers(0, 2),
    kind=st.sampled_from(["box", "score", "polygon"]),
)
def test_any_row_in_any_dialect(box, size_hw, marks, quotes, padding, kind):
    def line(*values):
        cells = (quotes + str(value).replace(".", marks[1]) + quotes for value in values)
        return marks[0].join(cells) + marks[0] * padding

    (x, y, w, h), (height, width) = box, size_hw
    points = [(x + w / 2, y + h / 2), (w, h)]
    if kind == "polygon":
        points = [(x + w / 3, y), (x + w, y + h / 2), (x, y + h)]
    values = [value for px, py in points for value in (px / width, py / height)]
    row = yolo.parse_row(line(1, *values, *[0.9] * (kind == "score")), size_hw, 2)
    assert row[:5] == pytest.approx([*box, 1])
    assert visdrone.parse_row(line(*box, 1, 4, 0, 0), size_hw)[:6] == (*box, 3, False)


@pytest.mark.parametrize("column", range(5))
@pytest.mark.parametrize("cell", ["nan", "inf", "-inf", "1e999", "", "x", "0.5.5", "--1"])
def test_a_cell_that_is_no_finite_number_is_a_value_error(cell, column):
    cells = ["2", "0.5", "0.5", "0.2", "1e-1"]
    assert yolo.parse_row(" ".join(cells), (100, 200), 3)[:5] == pytest.approx([80, 45, 40, 10, 2])
    cells[column] = cell
    with pytest.raises(ValueError, match=r"."):
        yolo.parse_row(" ".join(cells), (100, 200), 3)


@pytest.mark.parametrize("label", ["3", "-1", "1.5"])
def test_a_class_that_is_not_listed_is_a_value_error(label):
    with pytest.raises(ValueError, match="class"):
        yolo.parse_row(f"{label} 0.5 0.5 0.2 0.1", (100, 200), 3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x, y, w, h: [x, y, x + w, y + h], "look like two corners"),
        (lambda x, y, w, h: [x / 200, y / 100, w / 200, h / 100], "look like fractions"),
        (lambda x, y, w, h: [x, y, w, None], 'a value is null, in {"image_id": 0'),
        (lambda *box: str(box), "a bbox is a list of four numbers"),
    ],
)
def test_boxes_in_another_convention_are_refused(change, cause, tmp_path):
    cvat_coco(tmp_path)
    labels, data = read_split(tmp_path, "val"), coco()
    boxes = [each | {"bbox": change(*each["bbox"]), "score": 1} for each in data["annotations"]] * 2
    put(tmp_path / "results.json", json.dumps(boxes))
    put(labels.source, json.dumps(data | {"annotations": boxes}))
    with pytest.raises(InputError, match=cause):
        read_split(tmp_path, "val")
    with pytest.raises(InputError, match=cause):
        read_results(tmp_path / "results.json", labels)


def test_results_that_count_classes_from_zero_are_not_dropped_in_silence(tmp_path):
    put(tmp_path / "val.json", json.dumps(coco(classes=["ignored", *CLASSES], first_id=0)))
    results = [each | {"score": "0.5"} for each in coco(first_id=0)["annotations"]]
    put(tmp_path / "results.json", json.dumps(results), "utf-8-sig")
    with pytest.warns(UserWarning, match="1 of 3 detections are left out.*ids are 1, 2"):
        read_results(tmp_path / "results.json", read_split(tmp_path, "val"))


def test_a_fault_in_a_yaml_file_is_given_its_line(tmp_path):
    put(tmp_path / "data.yaml", "val: images\nnames:\n\t0: swimmer\n")
    with pytest.raises(InputError, match=r"line 3, is not valid YAML: .*\\t"):
        read_split(tmp_path, "val")
