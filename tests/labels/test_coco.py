import json

import pytest
from PIL import Image

from maritime_detr import InputError
from maritime_detr.labels.layouts import read_split
from maritime_detr.labels.records import IGNORED


def labels(**changes):
    return {
        "categories": [{"id": 90, "name": "c"}, {"id": 1, "name": "a"}, {"id": 5, "name": "b"}],
        "images": [{"id": 7, "file_name": "x.png", "width": 100, "height": 50}],
        "annotations": [{"image_id": 7, "category_id": 90, "bbox": [1, 2, 3, 4]}],
    } | changes


def read(root, data, layout="coco", encoding="utf-8"):
    for folder in "annotations", "images/train":
        (root / folder).mkdir(parents=True, exist_ok=True)
    (root / "images/train/x.JPG").touch()
    text = data if isinstance(data, str) else json.dumps(data)
    (root / "annotations/instances_train.json").write_text(text, encoding)
    return read_split(root, "train", layout)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_sparse_ids_out_of_order_and_another_suffix(tmp_path, encoding):
    found = read(tmp_path, labels(), encoding=encoding)
    assert (found.classes, found.category_ids) == (("a", "b", "c"), (1, 5, 90))
    (image,) = found.images
    assert (image.id, image.path.name, image.size_hw) == (7, "x.JPG", (50, 100))
    assert (image.xywh.tolist(), image.labels.tolist()) == ([[1, 2, 3, 4]], [2])


def test_numbers_as_text_and_a_windows_path(tmp_path):
    image = {"id": "7", "file_name": "C:\\flight\\x.JPG", "width": "100", "height": "50.0"}
    box = {"image_id": 7.0, "category_id": "5", "bbox": ["1", "2", "3", "4.5"], "iscrowd": "0"}
    (record,) = read(tmp_path, labels(images=[image], annotations=[box])).images
    assert record.id == 7 and record.path.is_file() and record.xywh.tolist() == [[1, 2, 3, 4.5]]
    assert record.labels.tolist() == [1] and not record.crowd.any()


def test_two_missing_images_do_not_both_become_a_namesake(tmp_path):
    images = [{"id": i, "file_name": f"v{i}/x.jpg", "width": 9, "height": 9} for i in (7, 8)]
    (fault,) = read(tmp_path, labels(images=images)).faults
    assert fault.fatal and fault.where == "v7/x.jpg and v8/x.jpg"


def test_a_test_split_needs_no_categories_and_no_list(tmp_path):
    read(tmp_path, labels())
    (tmp_path / "images/test").mkdir()
    Image.new("L", (9, 5)).save(tmp_path / "images/test/12.jpg")
    bare = read_split(tmp_path, "test")
    entry = {"id": 3, "file_name": "12.png", "width": 9, "height": 5, "meta": {"altitude": ""}}
    (tmp_path / "annotations/instances_test_nogt.json").write_text(json.dumps({"images": [entry]}))
    for found, key in (bare, 12), (read_split(tmp_path, "test"), 3):
        assert (found.category_ids, found.labelled) == ((1, 5, 90), False)
        assert [(im.id, im.path.name, im.size_hw) for im in found.images] == [
            (key, "12.jpg", (5, 9))
        ]


def test_pinned_classes_reorder_or_refuse(tmp_path):
    found = read(tmp_path, labels())
    pinned = found.with_classes(("c", "a", "b"))
    assert pinned.category_ids == (90, 1, 5) and pinned.images[0].labels.tolist() == [0]
    with pytest.raises(InputError, match=r"has c and lacks d"):
        found.with_classes(("a", "b", "d"))


def test_bad_boxes_are_dropped_or_kept_and_counted(tmp_path):
    boxes = [[1, 1, 0, 5], [1, 1, 5, -2], [200, 1, 5, 5], [90, 1, 20, 5], [1, 1, 0.5, 5]]
    annotations = [{"image_id": 7, "category_id": 1, "bbox": box} for box in boxes]
    found = read(tmp_path, labels(annotations=annotations))
    assert found.images[0].xywh.tolist() == boxes[3:]
    assert len(found.faults) == 5 and not any(fault.fatal for fault in found.faults)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('{"images": [', "not valid JSON"),
        ([], "not COCO labels"),
        (labels(images=[{"id": 7}]), "'file_name' is missing"),
        (labels(images=labels()["images"] * 2), "two images with the id 7"),
        (labels(categories=[{"id": 1, "name": "a"}]), "category 90"),
    ],
)
def test_broken_files_are_refused_with_the_cause(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, data)


def test_every_shape_of_seadronessees_metadata(real, tmp_path):
    data = json.loads((real("seadronessee_labels") / "instances_val.json").read_text())
    found = read(tmp_path, data)
    assert found.classes == ("swimmer", "boat", "jetski", "life_saving_appliances", "buoy")
    assert (len(found.images), sum(len(image.labels) for image in found.images)) == (1547, 9630)
    with_meta = sum(image["meta"] is not None for image in data["images"])
    assert sum(image.altitude_m is not None for image in found.images) == with_meta
    assert sum(image.pitch_deg is not None for image in found.images) == with_meta


def test_hituav_as_published(real):
    found = read_split(real("hit_uav"), "val")
    assert found.classes == ("Person", "Car", "Bicycle", "OtherVehicle")
    assert sum((image.labels == IGNORED).sum() for image in found.images) == 7
    first = found.images[0]
    assert (first.path.name, first.altitude_m, first.pitch_deg) == ("1_80_90_0_01343.jpg", 80, 90)
