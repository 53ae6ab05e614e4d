"""Changes each setting of a config in turn, and expects a run that differs or a refusal.

A run is judged by what it does: its batches, weights, detections, files and log. A setting that is
only stored somewhere therefore counts as ignored.
"""

import copy
import fnmatch
import json
import shutil
from pathlib import Path

import pytest
import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

from maritime_detr.checkpoints.config import SETTINGS, load_config
from maritime_detr.training import Runner, progress, saving
from maritime_detr.training.train import train
from tests.tiny import edit_json, write_stock_config

SHORT = {
    "train_cfg.max_epochs": 2,
    "train_cfg.val_interval": 2,
    "train_dataloader.batch_size": 2,
    "train_dataloader.dataset.indices": 4,
    "val_dataloader.dataset.indices": 3,
    "val_dataloader.batch_size": 2,
    "randomness.seed": 0,
}
# Changes under which a run of four steps shows what it would not under the usual ones.
VALUES = {
    "*.max_epochs": 1,
    "*.val_interval": 1,
    "*.interval": 2,
    "*.max_norm": 1e-9,
    "*.weight_decay": 10.0,
    "*_decay_mult": 1e5,
    "*.min_gt_bbox_wh.*": 500,
    "*.min_size": 192.5,
    "*.window_size": 1,
    "*.milestones.*": 5,
    "*.begin": 1,
    "*.0.end": 2,
    "*.1.end": 1,
    "*.split": "test",
    "*.gamma": 0.5,
    "*.indices": 6,
    "*.num_classes": 7,
    "log_level": "ERROR",
}
# What a run on one CPU cannot show, and what is tested elsewhere.
UNSEEN = [
    *("test_*", "env_cfg.*", "cuda_graphs", "default_scope", "custom_imports.*", "runner_type"),
    *(
        "default_hooks.visualization.*",
        "visualizer.name",
        "auto_scale_lr.base_batch_size",
        "resume",
    ),
    *("*.persistent_workers", "*.num_workers", "*._scope_"),
    "*.test_mode",  # it only turns off the filters and negatives, and val names none
]


@HOOKS.register_module()
class Witness(Hook):
    def before_train(self, runner):
        runner.seen = [[p.stride() for p in runner.model.parameters()]]

    def after_train_iter(self, runner, batch_idx, data_batch, outputs):
        rates = [group["lr"] for group in runner.optim_wrapper.optimizer.param_groups]
        runner.seen += [rates, [sorted(sample.metainfo) for sample in data_batch["data_samples"]]]

    def after_val_iter(self, runner, batch_idx, data_batch, outputs):
        for sample in outputs:
            found = sample.pred_instances
            runner.seen += [found.bboxes.tolist(), found.scores.tolist(), sorted(sample.metainfo)]
            runner.seen += [sample.img_path, len(outputs), repr(sample.gt_instances.bboxes)]


def behaviour(cfg, folder, capsys):
    shutil.rmtree(folder, ignore_errors=True)
    cfg = copy.deepcopy(cfg)
    cfg.custom_hooks = [*cfg.get("custom_hooks", []), dict(type="Witness")]
    capsys.readouterr()
    runner = train(cfg, folder)
    weights = torch.cat([value.flatten().double() for value in runner.model.state_dict().values()])
    logs = [json.loads(line) for file in folder.glob("*/*/scalars.json") for line in file.open()]
    timeless = [{k: v for k, v in line.items() if "time" not in k} for line in logs]
    files = sorted(path.name for path in folder.glob("*.pth"))
    said = "Epoch(" in capsys.readouterr().out
    return repr([runner.seen, weights.square().sum().item(), timeless, files, said])


def leaves(node, path=()):
    if isinstance(node, dict | list | tuple):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(child, (*path, key))
    elif node is not None:
        yield path, node


def replaced(node, path, value):
    if not path:
        return value
    if isinstance(node, dict):
        return {**node, path[0]: replaced(node[path[0]], path[1:], value)}
    return type(node)(
        [*node[: path[0]], replaced(node[path[0]], path[1:], value), *node[path[0] + 1 :]]
    )


def another(key, value):
    if chosen := [new for pattern, new in VALUES.items() if fnmatch.fnmatch(key, pattern)]:
        return chosen[0]
    if isinstance(value, bool | str):
        return not value if isinstance(value, bool) else f"{value}_other"
    return (value // 2 or value + 1) if isinstance(value, int) else (value / 2 or 0.25)


@pytest.fixture
def quick(monkeypatch):
    """Leaves out the slow parts of a run that no setting bears on."""
    monkeypatch.setattr(Runner, "_log_env", lambda *_: None)
    monkeypatch.setattr(Config, "pretty_text", "")
    monkeypatch.setattr(progress, "plot_training", lambda *_: None)
    monkeypatch.setattr(saving, "write_checkpoint", lambda _, path: path.touch())


def ignored_settings(cfg, unseen, folder, capsys):
    """Returns the keys whose change does nothing, and how many were tried."""
    plain, usual, ignored, tried = cfg.to_dict(), behaviour(cfg, folder, capsys), [], 0
    assert behaviour(cfg, folder, capsys) == usual
    for path, value in leaves(plain):
        key = ".".join(map(str, path))
        if any(fnmatch.fnmatch(key, pattern) for pattern in (*UNSEEN, *unseen)):
            continue
        if path[-1] == "type":  # the registry refuses any other name
            continue
        if path[0] not in SETTINGS:  # a variable of the config, which the command line refuses
            continue
        changed = Config(replaced(plain, path, another(key, value)), filename=cfg.filename)
        tried += 1
        try:
            if behaviour(changed, folder, capsys) == usual:
                ignored.append(key)
        except Exception:
            continue
    return ignored, tried


@pytest.mark.usefixtures("quick")
def test_a_shipped_config(scenes, tmp_path, capsys):
    options = SHORT | {"param_scheduler.1.begin": 2, "default_hooks.logger.interval": 1}
    options |= {"model.backbone.stem_channels": 8, "model.bbox_head.decoder.num_layers": 2}
    cfg = load_config("demo_synthetic", scenes, (64, 64), options)
    # These images all keep some object.
    ignored, tried = ignored_settings(cfg, ["*.keep_empty"], tmp_path / "run", capsys)
    assert not ignored and tried > 90


@pytest.mark.usefixtures("quick")
def test_a_stock_config(scenes, tmp_path, capsys):
    root = Path(shutil.copytree(scenes, tmp_path / "data"))
    edit_json(
        root / "annotations/instances_train.json",
        lambda data: data.update(annotations=[a for a in data["annotations"] if a["image_id"] > 1]),
    )
    options = SHORT | {"default_hooks.logger.interval": 1, "param_scheduler.1.milestones": [1]}
    cfg = load_config(write_stock_config(tmp_path), root, options=options)
    # MMDetection alone builds the model and the transforms.
    ignored, tried = ignored_settings(cfg, ["model.*", "*.pipeline.*"], tmp_path / "run", capsys)
    assert not ignored and tried > 30
