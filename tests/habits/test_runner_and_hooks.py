"""MMEngine's own runner on our configs, and its hooks' options under ours."""

import json

import pytest
import torch
from mmengine.runner import Runner
from torch.testing import assert_close

from maritime_detr import Detector, InputError
from maritime_detr.checkpoints.config import load_config
from maritime_detr.checkpoints.format import read_checkpoint
from maritime_detr.training.train import train
from tests.tiny import run, tiny_arguments, tiny_config, write_stock_config

HOOK, ONE_STEP = "default_hooks.checkpoint", {"train_dataloader.dataset.indices": 4}


def stock_run(cfg, folder):
    cfg.work_dir, cfg.experiment_name = str(folder), f"{folder.parent.name}_{folder.name}"
    runner = Runner.from_cfg(cfg)
    runner.train()
    return runner


def names(folder):
    return {path.name for path in folder.glob("*.pth")} - {"best.pth", "last.pth"}


def test_the_stock_runner_trains_the_same_weights_and_resumes(scenes, trained, tmp_path):
    stock_run(tiny_config(scenes), tmp_path)
    theirs, ours = (read_checkpoint(f / "last.pth")["state_dict"] for f in (tmp_path, trained))
    assert_close(theirs, ours)
    runner = stock_run(tiny_config(scenes, resume=True, **{"train_cfg.max_epochs": 3}), tmp_path)
    assert runner.iter == 9 and len(runner.message_hub.get_scalar("train/loss").data[0]) == 3


def test_the_stock_runner_gives_a_full_resolution_model_its_classes_and_scale(scenes, tmp_path):
    options = {**ONE_STEP, "train_cfg.max_epochs": 1, "val_dataloader.dataset.indices": 1}
    stock_run(load_config("fullres_nano_custom", scenes, options=options, scale=0.75), tmp_path)
    assert read_checkpoint(tmp_path / "best.pth")["state_dict"]["scale_rule"][0] == 0.75
    assert Detector(tmp_path / "best.pth").class_names == ("swimmer", "boat")
    assert (tmp_path / "finished").is_file()


def test_interval_and_max_keep_ckpts_hold_across_a_resume(scenes, tmp_path):
    options = {**ONE_STEP, f"{HOOK}.interval": 2, f"{HOOK}.max_keep_ckpts": 2}
    options["train_cfg.val_interval"] = 100
    train(tiny_config(scenes, **options, **{"train_cfg.max_epochs": 5}), tmp_path)
    assert names(tmp_path) == {"epoch_4.pth", "epoch_5.pth"}
    cfg = tiny_config(scenes, **options, **{"train_cfg.max_epochs": 6})
    train(cfg, tmp_path, resume=True)
    assert names(tmp_path) == {"epoch_5.pth", "epoch_6.pth"}
    assert Detector(tmp_path / "epoch_6.pth").class_names == ("swimmer", "boat")


def test_a_checkpoint_by_steps_resumes_at_its_step(scenes, tmp_path):
    options = {f"{HOOK}.interval": 4, f"{HOOK}.by_epoch": False, "train_cfg.val_interval": 100}
    train(tiny_config(scenes, **options), tmp_path / "whole")
    assert names(tmp_path / "whole") == {"iter_4.pth", "iter_6.pth"}
    runner = train(tiny_config(scenes), tmp_path / "rest", str(tmp_path / "whole/iter_4.pth"))
    assert len(runner.message_hub.get_scalar("train/loss").data[0]) == 2


@pytest.mark.parametrize(
    ("save_best", "evaluator", "key"),
    [
        ("auto", {}, "coco/bbox_mAP"),
        ("pascal_voc/mAP", {"_delete_": True, "type": "VOCMetric"}, "pascal_voc/mAP"),
        (None, {"_delete_": True, "type": "VOCMetric"}, "pascal_voc/mAP"),
    ],
)
def test_save_best_takes_any_metric(save_best, evaluator, key, scenes, tmp_path, capsys):
    options = {**ONE_STEP, f"{HOOK}.save_best": save_best, "val_evaluator": evaluator}
    train(tiny_config(scenes, **options), tmp_path)
    assert f"Saved best.pth, with {key}" in capsys.readouterr().out
    stock = [name for name in names(tmp_path) if name.startswith(f"best_{key.replace('/', '_')}_")]
    assert len(stock) == bool(save_best) == len(names(tmp_path))


def test_a_stock_config_keeps_its_hooks_options(scenes, tmp_path):
    options = {"train_cfg.max_epochs": 2, "default_hooks.logger.interval": 3}
    train(load_config(write_stock_config(tmp_path), scenes, options=options), tmp_path / "run")
    assert names(tmp_path / "run") == {"epoch_1.pth", "epoch_2.pth"}
    (log,) = tmp_path.glob("run/*/vis_data/scalars.json")
    lines = map(json.loads, log.read_text().splitlines())
    assert [line["step"] for line in lines if "loss" in line] == [3, 6, 9, 12]
    assert len(Detector(tmp_path / "run/best.pth", 0)(torch.zeros(60, 90).byte().numpy())) > 0


def test_auto_scale_lr_follows_the_batch(scenes, tmp_path):
    options = {"train_dataloader.batch_size": 12, "train_cfg.max_epochs": 1}
    given = "--work-dir", tmp_path, "--auto-scale-lr", *tiny_arguments(scenes, **options)
    assert run("train", "demo_synthetic", *given) == 0
    groups = read_checkpoint(tmp_path / "last.pth")["optimizer"]["param_groups"]
    assert groups[0]["initial_lr"] == pytest.approx(1.5e-3 * 12 / 8)


@pytest.mark.parametrize(
    ("size", "options", "cause"),
    [
        ((64, 64), {}, r"--input-size \(96, 128\), not \(64, 64\)"),
        (None, {"optim_wrapper.optimizer.lr": 0.1}, "optimizer.lr 0.0015, not 0.1"),
        (None, {"param_scheduler.0.end": 5}, "param_scheduler"),
    ],
)
def test_a_resume_that_would_not_follow_the_config_is_refused(
    size, options, cause, scenes, trained, tmp_path
):
    cfg = load_config("demo_synthetic", scenes, size or (96, 128), options)
    with pytest.raises(InputError, match=cause):
        train(cfg, tmp_path, resume=str(trained / "last.pth"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--input-size", 1, 1], "at least 32 px"),
        (["--cfg-options", "model.bbox_head.num_classes=7"], "for the training data it is 2"),
        (["--cfg-options", f"{HOOK}.intervall=2"], "takes no intervall"),
    ],
)
def test_a_mistake_gets_one_line(arguments, cause, scenes, tmp_path, capsys):
    assert run("train", "demo_synthetic", "--data-root", scenes, "--work-dir", tmp_path, *arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
