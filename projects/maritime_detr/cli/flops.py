"""Counts parameters and GFLOPs as the papers do, beside the true GFLOPs."""

import argparse
import json
from itertools import takewhile

from ..core.errors import InputError
from .shared import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="*", metavar="config", help=options.CONFIG_HELP)
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument(
        "--shape",
        nargs="+",
        default=[],
        metavar="SIDE",
        help="one side, or height and width; default: the config's, or 640 640",
    )
    sizes.add_argument(
        "--num-images",
        type=options.count,
        metavar="N",
        help="average over the input sizes of the first N val images, as MMDetection does",
    )
    parser.add_argument("--data-root", metavar="DIR", help="the data set, for --num-images")
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    options.add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:
    sides = [int(word) for word in takewhile(str.isdecimal, args.shape)]
    names = [*args.configs, *args.shape[len(sides) :]]  # configs may follow the sides
    if args.shape and not (len(sides) in (1, 2) and 32 <= min(sides) <= max(sides) <= 16384):
        raise InputError("--shape takes one side or two, of 32 to 16384 pixels")
    if not names:
        raise InputError("give one config or more")
    if args.data_root and not args.num_images:
        raise InputError("--data-root is for --num-images")
    from ..checkpoints.config import load_config
    from ..experiments.complexity import count, count_on_images

    overrides = options.parse_cfg_options(args.cfg_options)
    configs = [load_config(name, args.data_root, options=overrides) for name in names]
    rows = [
        count_on_images(cfg, args.num_images) if args.num_images else count(cfg, (sides * 2)[:2])
        for cfg in configs
    ]
    if args.json:
        print(json.dumps(rows, indent=2))
        return
    width = max(len(row["config"]) for row in rows)
    print(f"{'config':{width}}  params (M)  GFLOPs (papers' count)  GFLOPs (true)")
    for row in rows:
        figures = f"{row['params'] / 1e6:10.2f}  {row['gflops']:22.1f}  {row['true_gflops']:13.1f}"
        print(f"{row['config']:{width}}  {figures}")
