import cv2
import numpy as np
import pytest

from maritime_detr import InputError
from maritime_detr.cli import main
from maritime_detr.labels.layouts import read_split

CLEAN = "1 0.5 0.5 0.2 0.4\n"
YAML = "names: [a, no]\ntrain: images/train\n"


def write(root, rows=CLEAN, settings=YAML, images="images/train", name="data.yaml"):
    labels = images.replace("images", "labels")
    for folder in images, labels:
        (root / folder).mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(root / images / "x.y.png"), np.zeros((50, 100), np.uint8))
    (root / labels / "x.y.txt").write_bytes(rows.encode())
    (root / name).write_text(settings, "utf-8")
    return root


def assert_clean(labels):
    (image,) = labels.images
    assert labels.classes == ("a", "no") and not labels.faults
    assert image.xywh.tolist() == [pytest.approx([40, 15, 20, 20])] and image.labels.tolist() == [1]


@pytest.mark.parametrize(
    "rows",
    [
        CLEAN,
        "\ufeff1\t0.5\t0.5\t0.2\t0.4\r\n\r\n",
        "\n 1.0  5e-1 .5 0.2 0.4",
        "1 0.5 0.5 0.2 0.4 0.93\r",
        "1 0,5 0,5 0,2 0,4",
        '"1";"0,5";"0,5";"0,2";"0,4";;\r\n;;;;;;\r\n',
        "1, 0.5,0.5,0.2,0.4,",
        "1 0.4 0.3 0.6 0.5 0.5 0.7\n",
    ],
)
def test_rows_as_people_save_them(tmp_path, rows):
    assert_clean(read_split(write(tmp_path, rows), "train"))


@pytest.mark.parametrize(
    ("settings", "images", "name"),
    [
        ("nc: 2\nnames: ['a', 'no']\ntrain: ../train/images\n", "train/images", "data.yaml"),
        (
            "\ufeffpath: /gone\ntrain: [images/one]\nnames:\n  1: no\n  0: a\n",
            "images/one",
            "my.yml",
        ),
        ("names: [a, no]\ntrain: C:\\sets\\sea\\images\\train\n", "images/train", "data.yaml"),
        ("a\nno\n\n", "train/images", "classes.txt"),
        ("a\nno", "train", "obj.names"),
        ("a\nno", "train", "train/_darknet.labels"),
        ("a\nno", "images/Train", "labels/Train/classes.txt"),
    ],
)
def test_layouts_of_roboflow_ultralytics_and_labelling_tools(tmp_path, settings, images, name):
    assert_clean(read_split(write(tmp_path, CLEAN, settings, images, name), "train"))


def test_a_list_of_images(tmp_path):
    write(tmp_path, settings="names: [a, no]\ntrain: train.txt")
    (tmp_path / "train.txt").write_text("data/images/train/x.y.png\n")
    assert_clean(read_split(tmp_path, "train"))


@pytest.mark.parametrize(
    "row",
    [
        "2 0.5 0.5 0.2 0.4",
        "1 50 25 20 20",
        "1,,0.5,0.5,0.2,0.4",
        "1 0.5 0.5",
        "a 0.5 0.5 0.2 0.4",
        "1 nan 0 1 1",
    ],
)
def test_a_bad_row_is_fatal_with_its_file_and_line(tmp_path, row):
    (fault,) = read_split(write(tmp_path, CLEAN + row), "train").faults
    assert fault.fatal and "x.y.txt, line 2" in fault.where


def test_an_image_without_labels_is_a_reported_negative(tmp_path):
    cv2.imwrite(str(write(tmp_path) / "images/train/water.jpg"), np.zeros((9, 9), np.uint8))
    labels = read_split(tmp_path, "train")
    assert [len(image.labels) for image in labels.images] == [0, 1]
    assert [(fault.fatal, fault.where[-9:]) for fault in labels.faults] == [(False, "water.jpg")]


def test_two_class_lists_that_disagree_are_refused(tmp_path):
    (write(tmp_path) / "labels/train/classes.txt").write_text("no\na")
    with pytest.raises(InputError, match="list different classes"):
        read_split(tmp_path, "train")


def test_a_val_split_without_objects_is_refused(tmp_path, capsys):
    write(write(tmp_path, "", images="images/val"))
    assert main(["check-data", str(tmp_path / "data.yaml")]) == 1
    assert "no object" in capsys.readouterr().err


def test_a_split_that_is_named_but_absent(tmp_path):
    with pytest.raises(InputError, match="names images/val, but"):
        read_split(write(tmp_path, settings=YAML + "val: images/val"), "val")


def test_a_path_that_exists_is_read_as_written(tmp_path):
    other = write(tmp_path / "other", "0 0.5 0.5 0.1 0.1")
    for settings, labels in {
        f"train: {other}/images/train": [0],
        "path: ../other\ntrain: images/train": [0],
        "train: [images/train, ../other/images/train]": [1, 0],
    }.items():
        found = read_split(write(tmp_path / "own", settings=f"names: [a, b]\n{settings}"), "train")
        assert [image.labels[0] for image in found.images] == labels
        assert len({image.id for image in found.images}) == len(labels)


def test_a_val_split_whose_labels_are_not_found_is_refused(tmp_path, capsys):
    write(write(tmp_path, images="images/val"), settings=YAML + "val: images/val")
    (tmp_path / "labels/val").rename(tmp_path / "labels/valid")
    for command in ["check-data"], ["train", "rtdetr_r18_custom", "--data-root"]:
        assert main([*command, str(tmp_path)]) == 1
        assert "labels were found for images such as" in capsys.readouterr().err
