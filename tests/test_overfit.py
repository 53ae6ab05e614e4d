"""Each full-size detector can learn a few real frames by heart, and streamlining keeps them."""

import pytest

from benchmarks.overfit import MODELS, copy_clearest_frames, overfit_config
from benchmarks.parity import differences
from maritime_detr.training.test import test as score
from maritime_detr.training.train import train


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_overfits_real_frames(model, real, tmp_path):
    frames = copy_clearest_frames(real("seadronessee"), tmp_path / "frames")
    cfg = overfit_config(model, frames, side=256)
    train(cfg, tmp_path)
    assert score(cfg, tmp_path / "last.pth")["coco/bbox_mAP_50"] >= 0.9
    _, pixels, scores = differences(tmp_path / "last.pth", frames)
    assert pixels < 0.1 and scores < 1e-3
