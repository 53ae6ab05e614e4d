import errno
import math
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
import torch
from mmdet.models.layers import ExpMomentumEMA
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from torch.testing import assert_close

from maritime_detr import InputError
from maritime_detr.checkpoints.config import load_config, settle_classes
from maritime_detr.checkpoints.format import read_checkpoint, write_checkpoint
from maritime_detr.cli import compare
from maritime_detr.cli.shared import options as cli_options
from maritime_detr.core.configs import config_path
from maritime_detr.core.files import sole_use
from maritime_detr.training import Runner, budget, loop
from maritime_detr.training.interrupt import _StopHook
from maritime_detr.training.train import train
from tests.tiny import run, tiny_arguments, tiny_config

SCHEDULE = [
    dict(type="LinearLR", start_factor=0.1, by_epoch=False, end=5),
    dict(type="MultiStepLR", milestones=[2, 3], gamma=0.5),
]


@HOOKS.register_module()
class Spy(Hook):
    """Records each step, and calls `Spy.before` and `Spy.after` around it."""

    priority = "LOWEST"

    def before_train(self, runner):
        runner.steps = []

    def before_train_iter(self, runner, batch_idx, data_batch):
        images = [sample.img_id for sample in data_batch["data_samples"]]
        runner.steps.append((runner.epoch, runner.optim_wrapper.get_lr()["lr"][0], images))
        Spy.before(runner, data_batch)

    def after_train_iter(self, runner, **kwargs):
        Spy.after(runner)


def spied(scenes, before=lambda runner, batch: None, after=lambda runner: None, **options):
    Spy.before, Spy.after = before, after
    cfg = tiny_config(scenes, **options)
    cfg.custom_hooks.append(dict(type="Spy"))
    return cfg


def test_a_run_leaves_the_best_and_the_last_checkpoint(trained):
    assert (trained / "last_checkpoint").read_text() == str(trained / "last.pth")
    assert (trained / "training_curves.png").is_file() and (trained / "finished").is_file()
    assert torch.load(trained / "best.pth", weights_only=True)["meta"]["metrics"]["images"] == 7


def test_the_schedule_is_mmengines_when_there_is_time(scenes, tmp_path):
    options = {"param_scheduler": SCHEDULE, "train_cfg.max_epochs": 4}
    ours = train(spied(scenes, **options), tmp_path / "ours", max_minutes=10)
    rates = [1.5e-3 * min(1, 0.1 + 0.9 * i / 4) * 0.5 ** max(0, i // 3 - 1) for i in range(12)]
    assert [lr for _, lr, _ in ours.steps] == pytest.approx(rates)


def test_resuming_within_an_epoch_continues_its_images_rate_and_average(scenes, tmp_path):
    options = {"param_scheduler": SCHEDULE, "train_cfg.max_epochs": 4}
    whole = train(spied(scenes, **options), tmp_path / "whole")

    def stop(runner):
        runner.train_loop.stop_training = runner.iter == 3

    first = train(spied(scenes, after=stop, **options), tmp_path / "parts")
    seen = {}

    def look(runner, batch):
        if not seen:
            ema = next(hook for hook in runner.hooks if hasattr(hook, "ema_model"))
            seen["weights"] = runner.model.backbone.stem[0].weight.clone()
            seen["average"] = ema.ema_model.module.backbone.stem[0].weight.clone()

    average = read_checkpoint(tmp_path / "parts/last.pth")["state_dict"]["backbone.stem.0.weight"]
    options["randomness.seed"] = 5  # the checkpoint's seed wins
    second = train(spied(scenes, before=look, **options), tmp_path / "parts", resume=True)
    assert len(first.steps) == 4 and first.steps + second.steps == whole.steps
    assert_close(seen["weights"], first.model.backbone.stem[0].weight, rtol=0, atol=0)
    assert_close(seen["average"].cpu(), average, rtol=0, atol=0)


class Clock:
    now = 0.0

    @classmethod
    def monotonic(cls):
        return cls.now


@pytest.fixture
def tick(monkeypatch):
    """Stops the loop's clock, and gives a function that advances it by two seconds."""

    def advance(runner):
        Clock.now += 2

    for module in loop, budget:
        monkeypatch.setattr(module, "time", Clock)
    Clock.now = time.monotonic()
    return advance


def test_a_time_budget_runs_the_whole_schedule_in_fewer_steps(scenes, tmp_path, tick):
    began = Clock.now
    decay = dict(type="LinearLR", start_factor=1, end_factor=0, by_epoch=False, end=3000)
    options = {"param_scheduler": [decay], "train_cfg.max_epochs": 1000}
    runner = train(spied(scenes, after=tick, **options), tmp_path, max_minutes=1, started=began)
    assert 54 <= Clock.now - began <= 60
    rates = [lr / 1.5e-3 for _, lr, _ in runner.steps]
    assert rates[-1] < 0.05 and rates[len(rates) // 2] == pytest.approx(0.5, abs=0.1)

    (tmp_path / "finished").unlink()  # as if it had been killed in its last validation
    assert train(spied(scenes, **options), tmp_path, resume=True).steps == []
    more = train(spied(scenes, after=tick, **options), tmp_path, True, None, 0.2, Clock.now)
    assert more.iter > runner.iter


def test_compare_gives_an_interrupted_run_only_the_rest_of_its_time(
    scenes, tmp_path, tick, monkeypatch
):
    def in_this_process(*arguments):
        monkeypatch.setattr(cli_options, "STARTED", Clock.now)
        return arguments[0] != "train" or run(*arguments) == 0

    def step(runner):
        tick(runner)
        if runner.iter in (3, 6):
            signal.raise_signal(signal.SIGINT)

    Spy.before, Spy.after = lambda *_: None, step
    monkeypatch.setattr(compare, "_command", in_this_process)
    config = tmp_path / "spied.py"
    config.write_text(
        f"_base_ = {config_path('demo_synthetic')!r}\ncustom_hooks = [dict(type='Spy')]"
    )
    arguments = tiny_arguments(scenes, **{"train_cfg.max_epochs": 50, "train_cfg.val_interval": 50})
    command = "compare", config, "--out", tmp_path, "--no-fps", "--max-minutes", 0.4, *arguments
    began = Clock.now
    assert [run(*command) for _ in range(3)] == [1, 1, 0]
    assert 18 <= Clock.now - began <= 24


def test_without_max_epochs_the_schedule_is_stretched_over_all_the_time(scenes, tmp_path, tick):
    decay = dict(type="LinearLR", start_factor=1, end_factor=0, by_epoch=False, end=7)
    options = {"param_scheduler": [decay], "optim_wrapper.accumulative_counts": 2}
    options |= {"train_cfg.max_epochs": None, "train_cfg.default_epochs": 2}
    began = Clock.now
    runner = train(spied(scenes, after=tick, **options), tmp_path, max_minutes=0.6, started=began)
    assert 30 <= Clock.now - began <= 36 and runner.iter > 2 * 6
    rates = [lr / 1.5e-3 for _, lr, _ in runner.steps]
    assert rates[-1] < 0.2 and rates[len(rates) // 2] == pytest.approx(0.67, abs=0.2)


@pytest.mark.parametrize("key", ["optim_wrapper.optimizer.lr", "param_scheduler.0.eta_max"])
def test_one_cycle_peaks_at_each_parameters_own_rate(key, scenes, tmp_path):
    slower = {"optim_wrapper.paramwise_cfg.custom_keys": {"backbone": {"lr_mult": 0.1}}}
    cfg = load_config("fullres_nano_custom", scenes, options={key: 1e-3, **slower})
    settle_classes(cfg)
    cfg.work_dir = str(tmp_path)
    runner = Runner.from_cfg(cfg)
    steps = runner.max_iters  # builds the loop, which gives the schedule its length
    runner.optim_wrapper = wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    (scheduler,) = runner.build_param_scheduler(runner.param_schedulers)
    groups = {p: group for group in wrapper.optimizer.param_groups for p in group["params"]}
    parts = [groups[next(part.parameters())] for part in (runner.model.backbone, runner.model.neck)]
    rates = []
    for _ in range(steps):
        rates.append([group["lr"] for group in parts])
        wrapper.step()
        scheduler.step()
    assert max(rates) == pytest.approx([1e-4, 1e-3], rel=0.01)


def test_a_validation_too_long_for_the_budget_is_thinned():
    plan = budget.Budget(time.monotonic() + 600, validation_s=700, closing_s=2)
    assert plan.validation_stride == 5 and not plan.affords_validation()


def test_the_average_equals_mmdetections(scenes, tmp_path):
    reference = []

    def start(runner, batch):
        if not reference:
            reference.append(ExpMomentumEMA(runner.model, 0.01, gamma=2, update_buffers=True))

    def update(runner):
        for name, value in runner.model.state_dict().items():
            if value.is_floating_point():
                reference[0].avg_func(reference[0].avg_parameters[name], value, runner.iter)

    cfg = spied(scenes, start, update)
    cfg.custom_hooks[0].gamma = 2
    train(cfg, tmp_path)
    for name, value in read_checkpoint(tmp_path / "last.pth")["state_dict"].items():
        if value.is_floating_point():
            assert_close(value, reference[0].avg_parameters[name].cpu())


def test_norms_and_biases_have_no_decay_in_two_fused_groups(trained):
    optimizer = read_checkpoint(trained / "last.pth")["optimizer"]
    decayed, free = optimizer["param_groups"]
    assert (decayed["weight_decay"], free["weight_decay"], free["fused"]) == (1e-4, 0, True)
    assert all(optimizer["state"][i]["exp_avg"].dim() == 1 for i in free["params"])


def poison(batch):
    batch["inputs"] = [image * math.nan for image in batch["inputs"]]


def test_a_step_that_is_not_finite_changes_nothing(scenes, tmp_path, capsys):
    states = []

    def before(runner, batch):
        state = runner.model.state_dict()
        states.append({k: v.clone() for k, v in state.items() if v.is_floating_point()})
        if runner.iter == 1:
            poison(batch)

    train(spied(scenes, before), tmp_path)
    assert_close(states[2], states[1], rtol=0, atol=0)
    assert not torch.equal(states[3]["backbone.stem.0.weight"], states[2]["backbone.stem.0.weight"])
    saved = read_checkpoint(tmp_path / "last.pth")["state_dict"]
    assert all(value.isfinite().all() for value in saved.values())
    assert "Step 2 is skipped" in capsys.readouterr().out


def test_a_run_of_such_steps_stops_training(scenes, tmp_path):
    cfg = spied(scenes, lambda runner, batch: poison(batch), **{"optim_wrapper.max_skips": 3})
    with pytest.raises(InputError, match="diverged: 3 steps"):
        train(cfg, tmp_path)


def test_a_used_work_directory_is_not_overwritten(trained, scenes):
    with pytest.raises(InputError, match="--resume"):
        train(tiny_config(scenes), trained)


def test_resuming_another_model_is_refused(trained, scenes, tmp_path):
    cfg = tiny_config(scenes, **{"model.bbox_head.decoder.num_layers": 3})
    with pytest.raises(InputError, match="another model"):
        train(cfg, tmp_path, resume=str(trained / "last.pth"))
    assert not list(tmp_path.glob("*.py"))  # which could have been an earlier run's config


def test_a_full_disk_is_named_and_the_earlier_checkpoint_survives(trained, tmp_path):
    path = shutil.copy(trained / "best.pth", tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"best\.pth") as error:
            write_checkpoint({"state_dict": {"w": torch.zeros(2**20)}}, tmp_path / "best.pth")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.value.errno == errno.EFBIG
    assert "meta" in read_checkpoint(path) and len(list(tmp_path.iterdir())) == 1


def test_a_killed_run_resumes(scenes, tmp_path):
    options = {"train_cfg.max_epochs": 1000, "default_hooks.checkpoint.max_gap_s": 0}
    command = [sys.executable, "-m", "maritime_detr", "train", "demo_synthetic"]
    command += ["--work-dir", str(tmp_path), *tiny_arguments(scenes, **options)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        saving = "last_checkpoint", ".last.pth.partial"
        while process.poll() is None and not all((tmp_path / name).exists() for name in saving):
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    done = read_checkpoint(tmp_path / "last.pth")["meta"]["iter"]
    epochs = done // 3 + 1
    runner = train(spied(scenes, **{"train_cfg.max_epochs": epochs}), tmp_path, resume=True)
    assert len(runner.steps) == 3 * epochs - done


@HOOKS.register_module()
class Signal(Hook):
    def __init__(self, number, at):
        self.number, self.at = number, at

    def before_train_iter(self, runner, **_):
        if self.at == runner.iter:
            signal.raise_signal(self.number)

    def before_val_epoch(self, runner):
        if self.at == "validation" and runner.iter == 6:
            signal.raise_signal(self.number)

    def after_train_iter(self, runner, **_):
        type(self).weights = {k: v.clone() for k, v in runner.model.state_dict().items()}


@pytest.mark.parametrize(
    ("number", "at", "steps"), [(signal.SIGTERM, 4, 4), (signal.SIGINT, "validation", 6)]
)
def test_an_interrupted_run_saves_its_last_step_first(number, at, steps, scenes, tmp_path):
    cfg, before = tiny_config(scenes), signal.getsignal(number)
    cfg.custom_hooks.append(dict(type="Signal", number=int(number), at=at))
    with pytest.raises(KeyboardInterrupt):
        train(cfg, tmp_path)
    saved = read_checkpoint(tmp_path / "last.pth")
    assert saved["meta"]["iter"] == steps and signal.getsignal(number) is before
    for name, value in Signal.weights.items():  # this is where a checkpoint keeps those in training
        assert_close(saved["ema_state_dict"][f"module.{name}"], value)
    assert train(tiny_config(scenes), tmp_path, resume=True).iter == 6


def test_ctrl_c_in_a_terminal_saves_although_it_reaches_the_workers_too(scenes, tmp_path):
    options = {"train_cfg.max_epochs": 1000, "default_hooks.checkpoint.min_gap_s": 1000}
    options |= {f"{split}_dataloader.num_workers": 1 for split in ("train", "val")}
    command = [sys.executable, "-m", "maritime_detr", "train", "demo_synthetic"]
    command += ["--work-dir", str(tmp_path), *tiny_arguments(scenes, **options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        for _ in zip(
            range(2),
            filter(lambda line: "Epoch(val) [" in line and "mAP" in line, process.stdout),
            strict=False,
        ):
            pass
        os.killpg(process.pid, signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert read_checkpoint(tmp_path / "last.pth")["meta"]["iter"] >= 6


def test_a_second_run_into_one_folder_is_refused(scenes, tmp_path):
    with sole_use(tmp_path), pytest.raises(InputError, match="another run is writing to"):
        train(tiny_config(scenes), tmp_path)
    assert not list(tmp_path.glob("*.p*"))


def test_a_forked_worker_can_be_ended_at_any_moment():
    """Its pool waits for ever if it misses the signal."""

    def check():
        assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL

    with ExitStack() as handlers:
        _StopHook(handlers).before_train(None)
        fork = multiprocessing.get_context("fork").Process
        checked, ended = fork(target=check), fork(target=time.sleep, args=[2])
        for action in checked.start, ended.start, ended.terminate, checked.join, ended.join:
            action()
    assert (checked.exitcode, ended.exitcode) == (0, -signal.SIGTERM)
    assert signal.SIGTERM not in signal.pthread_sigmask(signal.SIG_BLOCK, [])
