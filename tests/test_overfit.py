"""Each full-size detector can learn a few real frames by heart."""

import numpy as np
import pytest

from maritime_detr.apis.config import load_config
from maritime_detr.apis.test import test as score
from maritime_detr.apis.train import train
from maritime_detr.formats.layouts import read_split

FRAMES, STEPS, SIDE = 4, 200, 256


def clearest_frames(root):
    """The frames with swimmers whose smallest object best survives the reduced input."""
    images = read_split(root, "train").images
    smallest = [(im.xywh[:, 2:] / im.size_hw[::-1]).min() * (0 in im.labels) for im in images]
    return np.argsort(smallest)[-FRAMES:].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("model", ["rtdetr_r18", "mso_detr_starnet_s1", "sr_detr_r18"])
def test_overfits_real_frames(model, real, tmp_path):
    root = real("seadronessee")
    cfg = load_config(f"{model}_seadronessee", root, (SIDE, SIDE))
    for loader in cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader:
        loader.dataset.update(split="train", indices=clearest_frames(root))
        loader.num_workers = 0
    pipeline = cfg.train_dataloader.dataset.pipeline
    pipeline[:] = [step for step in pipeline if "Random" not in step["type"]]
    cfg.train_cfg.update(max_epochs=STEPS, val_interval=100)
    cfg.optim_wrapper.optimizer.lr = 4e-4
    cfg.param_scheduler = [
        dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=30),
        dict(type="LinearLR", start_factor=1, end_factor=0.02, begin=STEPS // 2, end=STEPS),
    ]
    train(cfg, tmp_path)
    assert score(cfg, tmp_path / "last.pth")["coco/bbox_mAP_50"] >= 0.9
