"""Trains and scores some configs under the same conditions, and gathers the table.

Running it again skips what has finished and resumes what has not, with the time it has left.
"""

import argparse
import subprocess
import sys
from itertools import product
from pathlib import Path

from ..core.configs import find_config
from ..core.errors import InputError, some_of
from ..core.paper_tables import PAPER_TABLES
from .shared import data_options, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    configs = parser.add_argument(
        "configs",
        nargs="+",
        metavar="config",
        help=f"{options.CONFIG_HELP}, or one of these tables: {', '.join(PAPER_TABLES)}",
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument(
        "--max-minutes", type=options.positive, metavar="N", help="the time for each run"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="default: 0")
    parser.add_argument(
        "--splits",
        nargs="+",
        choices=["val", "test"],
        help="default: val, and test too for mso_table5",
    )
    parser.add_argument("--no-fps", action="store_true", help="do not time the models")
    options.add_config_options(parser, configs)
    data_options.add_negatives(parser)


def _command(*arguments: object) -> bool:
    """Runs one of our commands in a process of its own, so that no run inherits another's state."""
    command = [sys.executable, "-m", "maritime_detr", *map(str, arguments)]
    return subprocess.run(command, check=False).returncode == 0


def _on_split(args: argparse.Namespace, split: str) -> list[object]:
    """Returns the options that score a split. Those for the test's data stay away from val's."""
    kept = [pair for pair in args.cfg_options if split == "test" or not pair.startswith("test_")]
    given = argparse.Namespace(**vars(args) | {"cfg_options": kept})
    return [*options.config_arguments(given), "--split", split]


def run(args: argparse.Namespace) -> None:
    args.place_positionals(args)
    names = dict.fromkeys(n for given in args.configs for n in PAPER_TABLES.get(given, [given]))
    paths = [find_config(name) for name in names]
    if len({Path(path).stem for path in paths}) < len(paths):
        raise InputError("two of these configs have the same file name; rename one")
    from ..checkpoints.config import own_datasets, read_labels, settle_classes
    from ..checkpoints.format import BEST, read_checkpoint
    from ..experiments.gather import gather, is_finished, read_scores, same_settings

    splits = args.splits or [
        "val",
        *(["test"] if "mso_table5" in args.configs and not args.own_classes else []),
    ]
    runs = {args.out / Path(p).stem / f"seed_{s}": (p, s) for s, p in product(args.seeds, paths)}
    configs = {path: options.configured(path, args) for path in paths}
    for cfg in configs.values():  # every mistake shows now, not hours in
        settle_classes(cfg)
        for dataset, split in product(own_datasets(cfg)[-1:], splits):
            if not read_labels({**dataset, "split": split}).labelled:
                raise InputError(
                    f"the {split} split of {dataset['data_root']} has no boxes to score"
                )
    for work_dir, (path, _) in runs.items():
        if not same_settings(work_dir, configs[path], args.max_minutes):
            raise InputError(f"{work_dir} holds a run with other settings; choose another --out")

    shared = options.config_arguments(args)
    budget = ["--max-minutes", args.max_minutes, "--total-time"] if args.max_minutes else []
    failed = []
    for work_dir, (path, seed) in runs.items():
        print(f"\n{work_dir}", flush=True)
        resume = ["--resume"] if work_dir.exists() else []
        training: tuple[object, ...] = (
            "train",
            path,
            "--work-dir",
            work_dir,
            "--seed",
            seed,
            *resume,
            *budget,
            *shared,
        )
        training += ("--negatives", *args.negatives) if args.negatives else ()
        scoring = "test", path, work_dir / BEST, "--work-dir", work_dir
        done = (is_finished(work_dir) or _command(*training)) and all(
            read_scores(work_dir, split, read_checkpoint(work_dir / BEST))
            or _command(*scoring, *_on_split(args, split), "--plots", work_dir / f"plots_{split}")
            for split in splits
        )
        if not done:
            failed.append(work_dir)
    if finished := [work_dir for work_dir in runs if work_dir not in failed]:
        print(f"\n{gather(finished, args.out, not args.no_fps)}\nSee {args.out / 'results.md'}")
    if failed:
        raise InputError(f"these runs failed, for the reasons above: {some_of(failed)}")
