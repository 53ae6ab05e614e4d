"""Turns finished work directories into a table like the papers'."""

import copy
import json
import os
import statistics
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mmengine.config import Config
from mmengine.registry import init_default_scope

from ..checkpoints.config import SETTINGS, nested_dicts
from ..checkpoints.format import BEST, FINISHED, LAST, description, read_checkpoint
from ..checkpoints.hardware import device_name
from ..checkpoints.portable import portable, without_paths
from ..checkpoints.shape import take_shape
from ..checkpoints.stored_model import stored_config
from ..core.errors import InputError
from ..core.files import atomic_write
from ..core.tables import as_csv, as_markdown
from ..scoring.plots import plot_training
from ..training.stock import use_our_engine
from ..training.test import SCORES_FILE, subject
from .benchmark import inference_rate
from .complexity import count

# Each column's key in a checkpoint's metrics, and its place in a scores file.
_METRICS = {
    "P": ("paper/precision", "paper", "precision"),
    "R": ("paper/recall", "paper", "recall"),
    "mAP50": ("paper/mAP50", "paper", "mAP50"),
    "mAP": ("paper/mAP", "paper", "mAP"),
    "COCO mAP50": ("coco/bbox_mAP_50", "coco", "mAP50"),
    "COCO mAP": ("coco/bbox_mAP", "coco", "mAP"),
}
_SEARCH_COSTS = " A full-resolution model's are for 640x640 pixels, not for a whole frame."
_NOT_SETTINGS = ("work_dir", "randomness", "resume", "launcher", "experiment_name")


class Run(NamedTuple):
    """One run's scores on one split, in percent. Runs with equal `settings` differ only by seed."""

    work_dir: Path
    name: str
    settings: str
    split: str
    images: int
    steps: int
    scores: list[float]


def is_finished(work_dir: Path) -> bool:
    """Returns whether the run in `work_dir` finished its schedule and its last validation."""
    return all((work_dir / name).is_file() for name in (FINISHED, BEST, LAST))


def read_scores(work_dir: Path, split: str, best: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the scores that `test` saved in `work_dir` for a split, or None.

    They count only if they are of the checkpoint `best`, on the run's own data and input size.
    """
    path = work_dir / SCORES_FILE.format(split)
    if not path.is_file():
        return None
    scores = json.loads(path.read_text())
    cfg = Config(description(best)["config"])
    if split == "val":
        cfg.test_dataloader, cfg.test_evaluator = cfg.val_dataloader, cfg.val_evaluator
    own = subject(cfg, best)
    return scores if without_paths(scores.get("subject")) == own else None


def _settings(config: dict[str, Any]) -> str:
    """Returns the settings that affect a run's scores, as text that compares across releases."""
    config = portable({key: value for key, value in config.items() if key in SETTINGS})
    hooks = config.pop("default_hooks", None) or {}
    decides = (hooks.get("checkpoint") or {}).get("save_best")
    config["save_best"] = None if decides == "coco/bbox_mAP" else decides
    if not (config.get("auto_scale_lr") or {}).get("enable"):
        config.pop("auto_scale_lr", None)
    for node in nested_dicts(config.get("train_dataloader")):
        if node.get("paint_ignored") is False:  # as in the releases without that setting
            del node["paint_ignored"]
    for node in nested_dicts([config.get("val_dataloader"), config.get("test_dataloader")]):
        if steps := node.get("pipeline"):
            node["pipeline"] = [step for step in steps if step["type"] != "LoadAnnotations"]
    kept = {key: value for key, value in config.items() if key not in _NOT_SETTINGS}
    return json.dumps(kept, sort_keys=True, skipkeys=True)


def same_settings(work_dir: Path, cfg: Config, max_minutes: float | None) -> bool:
    """Returns whether `work_dir` holds no run, or one with this config and time budget."""
    if not (work_dir / LAST).is_file():
        return True
    cfg = copy.deepcopy(cfg)
    use_our_engine(cfg, None, max_minutes)
    last = read_checkpoint(work_dir / LAST)
    if cfg.get("load_from"):
        take_shape(cfg, last, work_dir / LAST)
    return _settings(description(last).get("config", {})) == _settings(cfg.to_dict())


def _read_runs(work_dir: Path) -> Iterator[Run]:
    best, last = (read_checkpoint(work_dir / name) for name in (BEST, LAST))
    metrics, stored = best["meta"]["metrics"], description(best)
    splits = {}
    if "paper/mAP" in metrics:
        splits["val"] = metrics["images"], [metrics[key] for key, _, _ in _METRICS.values()]
    for split in "val", "test":
        if scores := read_scores(work_dir, split, best):
            splits[split] = scores["images"], [scores[a][b] for _, a, b in _METRICS.values()]
    for split, (images, fractions) in splits.items():
        yield Run(
            work_dir,
            stored["name"],
            _settings(stored["config"]),
            split,
            images,
            last["meta"]["iter"],
            [100 * fraction for fraction in fractions],
        )


def _find_runs(folders: Iterable[Path]) -> list[Run]:
    runs: list[Run] = []
    work_dirs: dict[Path, Path] = {}
    for folder in folders:
        if not (found := sorted(folder.rglob(LAST))):
            raise InputError(f"{folder} holds no run: there is no {LAST} under it")
        work_dirs |= {path.parent.resolve(): path.parent for path in found}
    for work_dir in work_dirs.values():
        if is_finished(work_dir):
            runs += _read_runs(work_dir)
        else:
            warnings.warn(f"{work_dir} has not finished, and is left out", stacklevel=3)
    if not runs:
        raise InputError("none of these runs has finished; continue them with train --resume")
    return runs


def _cost(checkpoint: Path, timed: bool) -> list[float | None]:
    """Returns a model's millions of parameters, GFLOPs and, if `timed`, frames a second."""
    cfg = Config(stored_config(read_checkpoint(checkpoint), checkpoint))
    init_default_scope("mmdet")
    complexity = count(cfg)
    fps = inference_rate(cfg, str(checkpoint)) if timed else None
    return [complexity["params"] / 1e6, complexity["gflops"], fps]


def gather(folders: Iterable[Path], out_dir: Path, timed: bool = True) -> str:
    """Writes `results.md`, `results.csv` and `training_curves.png`, and returns the Markdown.

    Args:
        folders: Work directories, or folders that hold them at any depth.
        timed: Measures each model's frames a second on this machine.
    """
    runs = _find_runs(folders)
    groups: dict[tuple[str, str, str, int], list[Run]] = defaultdict(list)
    for run in runs:
        groups[run.name, run.settings, run.split, run.images].append(run)

    head, tail = ["Config", "Split", "Images", "Seeds", "Steps"], ["Params (M)", "GFLOPs", "FPS"]
    readable: list[list[Any]] = [[*head, *_METRICS, *tail]]
    exact: list[list[Any]] = [[*head, *(n + s for n in _METRICS for s in ("", " std")), *tail]]
    costs: dict[str, list[float | None]] = {}
    for (name, settings, split, images), seeds in groups.items():
        if settings not in costs:
            costs[settings] = _cost(seeds[0].work_dir / BEST, timed)
        if any(run.name == name and run.settings != settings for run in runs):
            name = f"{name} ({seeds[0].work_dir})"
        start = [name, split, images, len(seeds), round(statistics.mean(r.steps for r in seeds))]
        spreads = [
            (statistics.mean(column), statistics.stdev(column) if len(column) > 1 else None)
            for column in zip(*(run.scores for run in seeds), strict=True)
        ]
        exact.append([*start, *(value for pair in spreads for value in pair), *costs[settings]])
        texts = [f"{mean:.1f}" + ("" if std is None else f" ± {std:.1f}") for mean, std in spreads]
        readable.append([*start, *texts, *(cost and f"{cost:.1f}" for cost in costs[settings])])

    text = (
        f"{as_markdown(readable)}\n\nScores are percentages, as the mean ± the standard deviation "
        "over seeds. P, R, mAP50 and mAP follow the papers' protocol, and the costs their count."
        + (_SEARCH_COSTS if any("SearchDetector" in settings for settings in costs) else "")
        + (f" FPS is at batch 1 in fp32 on {device_name()}.\n" if timed else "\n")
    )
    for name, content in ("results.md", text), ("results.csv", as_csv(exact)):
        with atomic_write(out_dir / name) as file:
            file.write(content.encode())
    top = Path(os.path.commonpath([run.work_dir.resolve().parent for run in runs])).parent
    labels = {str(run.work_dir.resolve().relative_to(top)): run.work_dir for run in runs}
    plot_training(labels, out_dir / "training_curves.png")
    return text
