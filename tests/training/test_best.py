"""Which weights become best.pth, with validations whose detections are taken from the labels."""

import copy

import numpy as np
import pytest
import torch
from mmengine.registry import METRICS
from torch.testing import assert_close

from maritime_detr.checkpoints.format import read_checkpoint
from maritime_detr.core.boxes import xywh_to_xyxy
from maritime_detr.labels.layouts import read_split
from maritime_detr.training import CocoMetric
from maritime_detr.training.train import train
from tests.tiny import tiny_config

ALL = 1000


@METRICS.register_module()
class Scripted(CocoMetric):
    """In each validation it finds so many swimmers and boats exactly, and nothing else."""

    def __init__(self, script, **kwargs):
        super().__init__(**kwargs)
        self.script = [list(counts) for counts in script]

    def process(self, data_batch, data_samples):
        for sample in data_samples:
            record, left, found = sample["record"], self.script[0], []
            for label in record.labels:
                found.append(left[label] > 0)
                left[label] -= 1
            found = np.array(found, bool)
            sample["pred_instances"] = {
                "bboxes": torch.tensor(xywh_to_xyxy(record.xywh[found])),
                "labels": torch.tensor(record.labels[found]),
                "scores": torch.ones(found.sum()),
            }
        super().process(data_batch, data_samples)

    def compute_metrics(self, results):
        self.script.pop(0)
        return super().compute_metrics(results)


@pytest.mark.parametrize(
    ("script", "options", "epoch"),
    [
        ([(9, ALL), (9, ALL), (8, 0)], {}, 3),  # boats and one swimmer more do not make up
        ([(1, 0), (ALL, 0), (2, ALL)], {}, 2),  # the end lost most swimmers
        ([(9, ALL), (0, 0), (8, 0)], {"default_hooks.checkpoint.save_best": "coco/bbox_mAP"}, 1),
    ],
)
def test_earlier_weights_need_a_clear_lead_on_people(script, options, epoch, scenes, tmp_path):
    steps = {"train_cfg.max_epochs": 3, "train_dataloader.dataset.indices": 4}
    cfg = tiny_config(scenes, **steps, **options)
    cfg.val_evaluator = dict(type="Scripted", script=script)
    train(cfg, tmp_path)
    best, last = (read_checkpoint(tmp_path / name) for name in ("best.pth", "last.pth"))
    assert best["meta"]["iter"] == epoch
    swimmers = sum((image.labels == 0).sum() for image in read_split(scenes, "val").images)
    found = min(script[epoch - 1][0], swimmers)
    assert best["meta"]["metrics"]["merit/mAP"] == pytest.approx(found / swimmers, abs=0.01)
    assert best["meta"]["metrics"]["merit/objects"] == swimmers
    if epoch == 3:
        assert_close(best["state_dict"], last["state_dict"], rtol=0, atol=0)


@pytest.mark.parametrize(("earlier", "later", "step"), [(ALL, 0, 1), (0, ALL, 2)])
def test_a_run_resumed_with_other_val_images_scores_the_best_on_those(
    earlier, later, step, scenes, tmp_path
):
    def run(epochs, images, script):
        options = {"train_dataloader.dataset.indices": 4, "val_dataloader.dataset.indices": images}
        cfg = tiny_config(scenes, **options, **{"train_cfg.max_epochs": epochs})
        cfg.val_evaluator = dict(type="Scripted", script=[(found, 0) for found in script])
        return train(cfg, tmp_path, resume=epochs > 1)

    run(1, 4, [ALL - earlier])  # its score on these images will not count
    runner = run(2, 7, [earlier, later])
    best = read_checkpoint(tmp_path / "best.pth")
    assert best["meta"]["iter"] == step

    own, used = copy.deepcopy(runner.model.state_dict()), []
    other = {key: value + 1 for key, value in own.items()}
    runner.val_evaluator.metrics[0].script = [[0, 0]]
    stem = runner.model.backbone.stem[0]
    stem.register_forward_hook(lambda *_: used.append(stem.weight.clone()))
    runner.train_loop.score_weights(other)
    assert_close(used[0], other["backbone.stem.0.weight"])
    assert_close(runner.model.state_dict(), own, rtol=0, atol=0)
