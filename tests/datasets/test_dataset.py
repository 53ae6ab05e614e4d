import pickle
import shutil

import cv2
import numpy as np
import pytest
from mmdet.registry import DATASETS
from mmdet.structures.bbox import HorizontalBoxes
from torch.utils.data import DataLoader

from maritime_detr import InputError
from maritime_detr.checkpoints.config import load_config
from maritime_detr.datasets import DroneDataset, RandomHSVGain, RandomScaleShift, stretch
from maritime_detr.datasets.cache import FrameCache
from maritime_detr.datasets.dataset import read_frame
from tests.tiny import edit_json, tiny_config


@pytest.fixture
def root(scenes, tmp_path):
    return shutil.copytree(scenes, tmp_path / "data")


def test_boxes_follow_the_pixels_through_the_whole_pipeline(root):
    image = np.zeros((192, 256, 3), np.uint8)
    image[70:110, 100:160] = 255
    cv2.imwrite(str(root / "images/train/synthetic_0000.jpg"), image)
    box = {"image_id": 0, "category_id": 2, "bbox": [100, 70, 60, 40]}
    edit_json(root / "annotations/instances_train.json", lambda d: d.update(annotations=[box]))
    dataset = DATASETS.build(tiny_config(root).train_dataloader.dataset)
    assert len(dataset) == 12 and len(dataset[5]["data_samples"].gt_instances) == 0
    for _ in range(20):
        item = dataset[0]
        grey = item["inputs"][0].numpy()
        x, y, w, h = cv2.boundingRect((grey > 0.75 * grey.max()).astype(np.uint8))
        boxes = item["data_samples"].gt_instances.bboxes.tensor
        assert boxes.tolist() == [pytest.approx([x, y, x + w, y + h], abs=1.1)]


@pytest.mark.parametrize(
    ("config", "options", "painted"),
    [
        ("sr_detr_r18_custom", {}, True),
        ("fast_sr_detr_r18_hituav", {}, True),
        ("fullres_nano_custom", {}, True),
        ("sr_detr_r18_visdrone", {}, False),
        ("sr_detr_r18_visdrone", {"recipe": "fast"}, True),
        ("sr_detr_r18_visdrone", {"own_classes": True}, True),
        ("sr_detr_r18_visdrone", {"class_map": {"boat": None}}, True),
    ],
)
def test_only_the_papers_own_runs_train_on_ignored_regions(config, options, painted, root):
    region = {"image_id": 0, "category_id": 2, "bbox": [100, 70, 60, 40], "iscrowd": 1}
    edit_json(root / "annotations/instances_train.json", lambda d: d.update(annotations=[region]))
    settings = load_config(config, root, **options).train_dataloader.dataset
    settings.update(layout="coco", metainfo=None)
    dataset = DATASETS.build(settings)
    if config.startswith("fullres"):
        image = dataset.load_frame(0).image
    else:
        image = read_frame(dataset.get_data_info(0))
    assert (image[70:110, 100:160] == image[70, 100]).all() == painted


@pytest.mark.parametrize("test_mode", [False, True])
def test_mmdetections_loading_step_paints_for_training_alone(test_mode, root):
    pipeline = [{"type": "LoadImageFromFile", "backend_args": None}]
    dataset = DroneDataset(
        root, "train", pipeline=pipeline, class_map={"boat": None}, test_mode=test_mode
    )
    item = next(each for each in dataset if each["record"].crowd.any())
    assert (item["img"] == cv2.imread(item["img_path"])).all() == test_mode


def test_scaling_is_about_the_centre_and_exact_to_the_pixel():
    image = np.zeros((40, 80, 3), np.uint8)
    image[16:20, 44:52] = 200
    boxes = HorizontalBoxes([[44, 16, 52, 20]])
    out = RandomScaleShift((2, 2), shift=0)({"img": image, "gt_bboxes": boxes})
    assert out["gt_bboxes"].tensor.tolist() == [[48, 12, 64, 20]]
    moments = cv2.moments(out["img"][..., 0])
    assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == (55.5, 15.5)


def test_colour_gains_multiply():
    image = np.array([[[50] * 3, [100] * 3]], np.uint8)
    values = np.array([RandomHSVGain()({"img": image})["img"][0, :, 0] for _ in range(200)], int)
    assert np.abs(values[:, 1] - 2 * values[:, 0]).max() <= 1
    assert 59 <= values[:, 1].min() < 65 and 135 < values[:, 1].max() <= 140


def test_a_frame_that_a_worker_decoded_is_not_decoded_again(scenes, monkeypatch):
    dataset = DATASETS.build(tiny_config(scenes).train_dataloader.dataset)
    list(DataLoader(dataset, 6, num_workers=1, collate_fn=len, multiprocessing_context="fork"))
    monkeypatch.setattr(stretch, "read_frame", None)
    assert all(dataset[i]["inputs"].any() for i in range(12))


def test_the_cache_keeps_to_its_limit_and_hands_out_copies():
    cache, loads = FrameCache((4,), limit_gb=8 / 2**30), []
    for index in [0, 1, 2] * 2:
        frame = cache.get(index, lambda i=index: loads.append(i) or np.full(4, i, np.uint8))
        assert frame.tolist() == [index] * 4
        frame += 9
    assert loads == [0, 1, 2, 2]
    assert pickle.loads(pickle.dumps(cache)).get(0, lambda: "loaded") == "loaded"


def test_missing_cut_and_resized_images_are_named_before_training(root):
    images = sorted((root / "images/train").iterdir())
    images[0].unlink()
    images[1].write_bytes(images[1].read_bytes()[:2000])
    cv2.imwrite(str(images[2]), np.zeros((10, 20, 3), np.uint8))
    message = r"missing.*0000.jpg.*0001.jpg.*cut short.*0002.jpg is 20x10, labelled as 256x192"
    with pytest.raises(InputError, match=message):
        DroneDataset(root, layout="coco", split="train")


def test_seadronessee_as_published(real):
    cfg = load_config("sr_detr_r18_seadronessee", real("seadronessee"))
    dataset = DATASETS.build(cfg.train_dataloader.dataset)
    labels = [label for i in range(len(dataset)) for label in dataset.get_cat_ids(i)]
    assert len(dataset) == 115 and np.bincount(labels).tolist() == [572, 60, 4, 3, 10]
    assert dataset.metainfo["category_ids"] == (1, 2, 3, 4, 5)
