"""Our parts in MMDetection's detectors, and our detectors in MMDetection's own APIs."""

import numpy as np
import pytest
import torch
from mmdet.apis import DetInferencer, inference_detector, init_detector
from mmdet.registry import MODELS
from mmengine.hub import get_config

from maritime_detr import Detector, config_path
from maritime_detr.checkpoints.config import load_config, nested_dicts
from maritime_detr.core.images import read_image
from maritime_detr.training.test import test as score
from maritime_detr.training.train import train
from tests.tiny import make_samples

ONE_EPOCH = {"train_cfg.max_epochs": 1, "train_dataloader.dataset.indices": 4}


@pytest.mark.parametrize(
    "name",
    [
        "retinanet_starnet_steff",
        "faster_rcnn_cpafpn_focaler",
        "rtmdet_cpafpn_dhaifi",
        pytest.param("dino_starnet_steff_eaa", marks=pytest.mark.slow),
        pytest.param("detr_r50_seadronessee", marks=pytest.mark.slow),
        pytest.param("deformable_detr_r50_seadronessee", marks=pytest.mark.slow),
    ],
)
def test_hosts_train_score_and_detect(name, scenes, tmp_path):
    size = (224, 256) if "dino" in name else (96, 128)
    options = {
        **ONE_EPOCH,
        "val_dataloader.dataset.indices": 2,
        "test_dataloader.dataset.indices": 2,
    }
    cfg = load_config(name, scenes, size, options, own_classes=True)
    for node in nested_dicts(cfg.model):  # or a young model's boxes would be too faint or empty
        node.update({k: v for k, v in dict(score_thr=0, exp_on_reg=True).items() if k in node})
    train(cfg, tmp_path)
    assert score(cfg, tmp_path / "best.pth")["images"] == 2
    found = Detector(tmp_path / "best.pth", 0)(scenes / "images/val/synthetic_0000.jpg")
    assert found.class_names == ("swimmer", "boat") and len(found) >= 10
    assert (found.xyxy <= [256, 192] * 2).all() and found.xyxy[:, 2].max() > 128


@pytest.mark.parametrize(
    ("host", "neck"),
    [
        ("fcos/fcos_r50-caffe_fpn_gn-head_1x_coco.py", "STEFF"),
        ("atss/atss_r50_fpn_1x_coco.py", "CPAFPN"),
        ("gfl/gfl_r50_fpn_1x_coco.py", "CCFF"),
    ],
)
def test_other_hosts_follow_the_same_contract(host, neck):
    cfg = get_config(f"mmdet::{host}").model
    cfg.backbone = dict(type="maritime_detr.StarNet", arch="s2")
    kept = {key: cfg.neck[key] for key in ("out_channels", "start_level", "num_outs")}
    cfg.neck = dict(type=f"maritime_detr.{neck}", in_channels=[32, 64, 128, 256], **kept)
    cfg.bbox_head.loss_bbox = dict(type="maritime_detr.FocalerGIoULoss")
    load_config("demo_synthetic")  # sets MMDetection's scope
    model = MODELS.build(cfg)
    losses = model(torch.rand(2, 3, 160, 192), make_samples((4, 0), (160, 192)), mode="loss")
    model.parse_losses(losses)[0].backward()
    ours = [*model.backbone.parameters(), *model.neck.parameters()]
    assert all(p.grad is not None and p.grad.isfinite().all() for p in ours)


def test_mmdetections_apis_agree_with_detector(trained, scenes, tmp_path):
    config, checkpoint = str(trained / "demo_synthetic.py"), str(trained / "best.pth")
    image = str(scenes / "images/val/synthetic_0000.jpg")
    expected = Detector(checkpoint, 0, "cpu")(image).scores[0]
    model = init_detector(config, checkpoint, device="cpu")
    assert tuple(model.dataset_meta["classes"]) == ("swimmer", "boat")
    for source in image, read_image(image):
        assert inference_detector(model, source).pred_instances.scores[0] == pytest.approx(
            expected, abs=1e-5
        )
    result = DetInferencer(config, checkpoint, "cpu", show_progress=False)(
        image, out_dir=str(tmp_path)
    )
    assert result["predictions"][0]["scores"][0] == pytest.approx(expected, abs=1e-5)
    assert read_image(tmp_path / "vis/synthetic_0000.jpg").shape == (192, 256, 3)


def test_a_custom_config_takes_its_classes_from_the_data_then_from_the_checkpoint(scenes, tmp_path):
    name = "mso_detr_starnet_s1_custom"
    train(load_config(name, scenes, (64, 64), ONE_EPOCH), tmp_path)
    model = init_detector(config_path(name), str(tmp_path / "best.pth"), device="cpu")
    stored = torch.load(tmp_path / "best.pth")["state_dict"]
    torch.testing.assert_close(dict(model.state_dict()), dict(stored))
    labels = inference_detector(model, np.zeros((50, 50, 3), np.uint8)).pred_instances.labels
    assert set(labels.tolist()) <= {0, 1}


def test_the_official_recipe_trains(scenes, tmp_path):
    options = {**ONE_EPOCH, "train_dataloader.batch_size": 2}
    cfg = load_config("rtdetr_r18_finetune_custom", scenes, (96, 96), options)
    cfg.model.data_preprocessor.batch_augments[0].random_size_range = (64, 128)
    groups = train(cfg, tmp_path).optim_wrapper.optimizer.param_groups
    sizes = {(round(g["lr"], 6), g["weight_decay"]): len(g["params"]) for g in groups}
    assert (sizes[1e-5, 1e-4], sizes[1e-5, 0], len(sizes)) == (23, 46, 4)
