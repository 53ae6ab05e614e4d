"""Gives a trained full-resolution model a better scout, so that its sparse search is faster.

The new scout learns from the finished detector, on crops of the training data. The detector itself
does not change. The result is calibrated on the frames that training held out.
"""

import argparse
from pathlib import Path

from ..core.errors import InputError
from ..core.memory import reuse_freed_memory
from .shared import data_options, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    config = parser.add_argument("config", help="the one that the checkpoint was trained with")
    checkpoint = parser.add_argument("checkpoint", help=options.CHECKPOINT_HELP)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="a new checkpoint")
    parser.add_argument(
        "--minutes", type=options.positive, default=20, help="before calibrating; default: 20"
    )
    data_options.add_data_roots(parser, [config, checkpoint])
    data_options.add_class_map(parser)
    data_options.add_negatives(parser)
    options.add_cfg_options(parser)
    parser.set_defaults(own_classes=False, input_size=None, recipe=None, scale=None)


def run(args: argparse.Namespace) -> None:
    args.place_positionals(args)
    if args.out.exists():
        raise InputError(f"{args.out} exists; name a new file")
    cfg = options.configured(args.config, args)
    from ..training.distil import distil_scout

    reuse_freed_memory()
    for line in distil_scout(cfg, args.checkpoint, args.out, args.minutes):
        print(line)
    print(f"Wrote {args.out}")
