"""Two gloo processes on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from mmengine.dataset import DefaultSampler

from maritime_detr.checkpoints.format import read_checkpoint
from maritime_detr.training.test import test as score
from tests.tiny import edit_json, tiny_arguments, tiny_config

TOOLS = Path(__file__).parents[1] / "tools"

WITNESS = """
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

@HOOKS.register_module()
class Witness(Hook):
    objects = 0

    def after_train_iter(self, runner, batch_idx, data_batch, outputs):
        self.objects += sum(len(sample.gt_instances) for sample in data_batch["data_samples"])
        self.keys = list(outputs)

    def after_train(self, runner):
        weights = torch.cat([p.flatten() for p in runner.model.parameters()])
        torch.save((self.objects, self.keys, weights), f"rank{runner.rank}.pth")
"""


def launch(folder, script, *arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    settings = {"PYTHON": sys.executable, "PORT": port, "CUDA_VISIBLE_DEVICES": ""}
    settings["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    command = [TOOLS / script, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]


def test_one_process_sees_only_empty_images_and_both_score_as_one(scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / "data")
    sampler = DefaultSampler(range(12), shuffle=False)
    sampler.rank, sampler.world_size, sampler.total_size = 1, 2, 12
    empty = set(sampler)

    def clear(data):
        data["annotations"] = [box for box in data["annotations"] if box["image_id"] not in empty]

    edit_json(root / "annotations/instances_train.json", clear)
    (tmp_path / "witness.py").write_text(WITNESS)
    (tmp_path / "config.py").write_text(
        '_base_ = [__import__("maritime_detr").config_path("demo_synthetic")]\n'
        'custom_imports = dict(imports=["maritime_detr", "witness"])\n'
        'custom_hooks = [*_base_.custom_hooks, dict(type="Witness")]\n'
        "train_dataloader = dict(sampler=dict(shuffle=False))\n"
        "param_scheduler = None\n"
    )
    options = {"train_cfg.max_epochs": 40, "train_cfg.val_interval": 40}
    arguments = "--work-dir", "run", "--max-minutes", 5, *tiny_arguments(root, **options)
    launch(tmp_path, "dist_train.sh", "config.py", 2, *arguments)
    first, second = (torch.load(tmp_path / f"rank{rank}.pth") for rank in (0, 1))
    assert first[0] > 0 and second[0] == 0
    assert first[1] == second[1] and torch.equal(first[2], second[2])

    best = tmp_path / "run/best.pth"
    alone = score(tiny_config(root), best, work_dir=tmp_path / "alone")
    assert alone["images"] == 7 and alone["coco/bbox_mAP_50"] > 0
    assert read_checkpoint(best)["meta"]["metrics"] == pytest.approx(alone, abs=1e-4)
    launch(
        tmp_path, "dist_test.sh", "config.py", best, 2, "--work-dir", "both", *tiny_arguments(root)
    )
    one, two = (
        json.loads((tmp_path / d / "scores_val.json").read_text()) for d in ("alone", "both")
    )
    assert two["coco"]["mAP"] == pytest.approx(one["coco"]["mAP"], abs=1e-6)
    assert two["images"] == 7
