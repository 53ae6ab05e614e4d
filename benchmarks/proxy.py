"""Trains the papers' models on small tiles of HIT-UAV, which tells in minutes how fast they learn.

    python -m benchmarks.proxy HITUAV --out work_dirs/proxy --tables recipes changes causes

Finished runs are kept, so the same command goes on after an interruption.
"""

import argparse
import json
import multiprocessing
import shutil
import statistics
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.registry import WEIGHT_INITIALIZERS

from maritime_detr.checkpoints.config import load_config
from maritime_detr.checkpoints.format import BEST, read_checkpoint
from maritime_detr.checkpoints.hardware import device_name
from maritime_detr.core.files import write_json
from maritime_detr.core.tables import as_markdown
from maritime_detr.experiments.benchmark import inference_rate
from maritime_detr.models.initialise import reset_convolutions
from maritime_detr.training.train import train

from .probes import probe, score
from .tiles import SIDE, TRAINING_TILES, make_tiles

_BATCH, _TIMED_STEPS = 4, 20
_EPOCH = TRAINING_TILES // _BATCH
_HEAD = "model.bbox_head"
_RT, _MSO, _SR = (
    f"{name}_seadronessee" for name in ("rtdetr_r18", "mso_detr_starnet_s1", "sr_detr_r18")
)
CHANGES = {
    "": {},
    "pytorch_start": {"model.init_cfg": dict(type="PyTorchStart")},
    "more_queries": {f"{_HEAD}.num_queries": 160},
}


@WEIGHT_INITIALIZERS.register_module()
class PyTorchStart:
    """Starts the backbone as StarNet's original code does, from PyTorch's defaults."""

    def __call__(self, model: torch.nn.Module) -> None:
        reset_convolutions(model.backbone)


class Run(NamedTuple):
    config: str
    recipe: str
    steps: int = 3000
    change: str = ""

    def folder(self, out: Path, seed: int) -> Path:
        return out / "-".join(map(str, (*filter(None, self), seed)))


def tables(steps: int) -> dict[str, list[Run]]:
    """Returns each table's rows. In "changes", a row adds one of the papers' changes."""
    parts = (steps // share for share in (6, 3, 2, 1))
    shorter = {part // _EPOCH * _EPOCH or part for part in parts}  # whole epochs, or part of one
    schedules = [("paper", steps), *(("fast", each) for each in sorted(shorter))]
    chains = _RT, "starnet", "starnet_dhaifi", _MSO, "eaa", "eaa_cpafpn", _SR
    return {
        "recipes": [Run(config, *each) for config in (_RT, _MSO, _SR) for each in schedules],
        "changes": [Run(config, "fast", steps) for config in chains],
        "causes": [Run(_MSO, "paper", steps, change) for change in CHANGES],
    }


def configure(run: Run, tiles: Path, seed: int) -> Config:
    """Returns the run's config, with the queries, priors and warm-up scaled to the tiles."""
    options = {
        f"{_HEAD}.num_queries": 40,
        f"{_HEAD}.denoising.num_positives": 20,
        f"{_HEAD}.anchor_size": 0.1,
        "train_cfg.max_epochs": max(1, run.steps // _EPOCH),
        "train_cfg.val_interval": 1000,
        "train_dataloader.dataset.indices": min(TRAINING_TILES, run.steps * _BATCH),
        "train_dataloader.num_workers": 0,
        "val_dataloader.num_workers": 0,
        "default_hooks.checkpoint.min_gap_s": 600,
        "randomness.seed": seed,
        "log_level": "WARNING",
    }
    if run.recipe == "paper":
        options |= {"param_scheduler.0.end": 100, "param_scheduler.0.start_factor": 0.01}
    recipe = None if run.recipe == "paper" else run.recipe
    options |= CHANGES[run.change]
    return load_config(run.config, tiles, (SIDE, SIDE), options, own_classes=True, recipe=recipe)


def _train(run: Run, out: Path, seed: int, threads: int) -> None:
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    folder = run.folder(out, seed)
    runner = train(configure(run, out / "tiles", seed), folder, resume=True)
    model = runner.model.eval()
    model.load_state_dict(read_checkpoint(folder / BEST)["state_dict"])
    figures = score(runner, model) | probe(runner, model)
    write_json(folder.with_suffix(".json"), figures | {"device": device_name()})
    shutil.rmtree(folder)
    print(folder.name, *(f"{key} {value:.1f}" for key, value in figures.items()), flush=True)


def _step_ms(run: Run, out: Path) -> float:
    """Returns the median time of a training step, loading and hooks included."""
    shutil.rmtree(folder := out / "timing", ignore_errors=True)
    cfg = configure(run._replace(steps=_TIMED_STEPS), out / "tiles", 0)
    cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None)
    seconds, _ = train(cfg, folder).message_hub.get_scalar("train/time").data
    shutil.rmtree(folder)
    return 1000 * float(np.median(seconds[-_TIMED_STEPS:]))


def _time(chosen: dict[str, list[Run]], out: Path) -> None:
    """Prints a training step's time for each recipe, and each change's latency at 640x640."""
    print(f"On {device_name()}")
    for run in dict.fromkeys(run._replace(steps=0) for run in chosen.get("recipes", ())):
        print(f"{run.config}, {run.recipe}: {_step_ms(run, out):.0f} ms a step", flush=True)
    for run in chosen.get("changes", ()):
        print(f"{run.config}: {1000 / inference_rate(load_config(run.config)):.0f} ms", flush=True)


def _table(runs: list[Run], out: Path, seeds: list[int]) -> str:
    columns = "AP", "AP50", "proposed", "spiking", "batch AP"
    rows = [["Config", "Recipe", "Steps", "Change", *columns]]
    for run in runs:
        files = [run.folder(out, seed).with_suffix(".json") for seed in seeds]
        results = [json.loads(file.read_text()) for file in files if file.exists()]
        rows.append([*map(str, run)])
        for values in ([each[column] for each in results] for column in columns):
            each = ", ".join(f"{value:.1f}" for value in values)
            rows[-1].append(f"{statistics.mean(values):.1f} ({each})" if values else "not run")
    return as_markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("hituav", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--tables", nargs="+", choices=tables(0), default=["recipes"])
    parser.add_argument("--steps", type=int, default=3000, help=f"a multiple of {_EPOCH}")
    parser.add_argument("--only", default="*", help="a pattern, as in 'mso*-fast-3000-*'")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1])
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--time", action="store_true", help="only time the steps and the models")
    args = parser.parse_args()
    if args.steps < 1 or args.steps % _EPOCH:
        parser.error(f"--steps is a multiple of {_EPOCH}")
    chosen = {name: tables(args.steps)[name] for name in args.tables}
    make_tiles(args.hituav, args.out / "tiles")
    runs = dict.fromkeys(run for rows in chosen.values() for run in rows)
    if args.time:
        _time(chosen, args.out)
        return

    threads = max(1, torch.get_num_threads() // args.jobs)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(args.jobs, context, max_tasks_per_child=1) as pool:
        jobs = [
            pool.submit(_train, run, args.out, seed, threads)
            for run in sorted(runs, key=lambda run: -run.steps)
            for seed in args.seeds
            if not run.folder(args.out, seed).with_suffix(".json").exists()
            if run.folder(args.out, seed).match(args.only)
        ]
    for name, rows in chosen.items():
        print(f"\n{name}\n{_table(rows, args.out, args.seeds)}")
    for job in jobs:
        job.result()


if __name__ == "__main__":
    main()
