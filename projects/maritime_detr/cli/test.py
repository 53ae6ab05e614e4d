"""Scores a checkpoint on one split of a data set."""

import argparse
import os
from typing import TYPE_CHECKING

from ..core.configs import is_shipped
from .shared import options

if TYPE_CHECKING:
    from mmengine.config import Config

_VIEW = ("size_hw", "search.window", "search.patch")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    config = parser.add_argument("config", help=options.CONFIG_HELP)
    checkpoint = parser.add_argument("checkpoint")
    parser.add_argument("--split", choices=["val", "test"], help="default: the config's, val")
    parser.add_argument(
        "--out", metavar="FILE", help="write a COCO results list, or to a .pkl MMDetection's dump"
    )
    parser.add_argument(
        "--show-dir",
        metavar="DIR",
        help="draw labels beside detections here; with --work-dir, inside that run's log folder",
    )
    parser.add_argument("--show", action="store_true", help="show them in a window")
    parser.add_argument(
        "--wait-time", type=options.rate, default=2, metavar="S", help="for each, with --show"
    )
    parser.add_argument(
        "--work-dir", metavar="DIR", help="keep the log and scores_<split>.json here"
    )
    options.add_search(parser)
    options.add_scoring_options(parser)
    options.add_config_options(parser, config, checkpoint)
    options.add_launcher(parser)


def _draw(cfg: "Config", args: argparse.Namespace) -> None:
    """Turns MMDetection's drawing on."""
    hook = {"type": "DetVisualizationHook", **(cfg.default_hooks.get("visualization") or {})}
    hook.update(draw=True, show=args.show, wait_time=args.wait_time)
    if args.show_dir:
        hook["test_out_dir"] = args.show_dir if args.work_dir else os.path.abspath(args.show_dir)
    cfg.default_hooks["visualization"] = hook


def run(args: argparse.Namespace) -> None:
    args.place_positionals(args)
    if args.split == "val":  # val's data and evaluator then take the test's place
        args.cfg_options += [
            f"val{pair.removeprefix('test')}"
            for pair in args.cfg_options
            if pair.startswith(("test_dataloader.dataset", "test_evaluator"))
        ]
    cfg = options.configured(args.config, args)
    from ..training.test import test

    if args.show or args.show_dir:
        _draw(cfg, args)
    chosen = args.input_size or any(word in pair for pair in args.cfg_options for word in _VIEW)
    as_trained = is_shipped(cfg.filename) and not chosen
    scoring = options.scoring_settings(args)
    test(
        cfg, args.checkpoint, args.split, args.out, args.work_dir, args.plots, as_trained, **scoring
    )
