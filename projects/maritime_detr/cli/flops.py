"""Counts parameters and GFLOPs as the papers do, beside the true GFLOPs. It needs no data."""

import argparse
import json

from .shared import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("configs", nargs="+", metavar="config", help=options.CONFIG_HELP)
    parser.add_argument(
        "--shape",
        nargs=2,
        type=options.side,
        metavar=("H", "W"),
        help="default: the config's, or 640 640",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON list")
    options.add_cfg_options(parser)


def run(args: argparse.Namespace) -> None:
    from ..checkpoints.config import load_config
    from ..experiments.complexity import count

    overrides = options.parse_cfg_options(args.cfg_options)
    configs = [load_config(name, options=overrides) for name in args.configs]
    rows = [count(cfg, args.shape) for cfg in configs]
    if args.json:
        print(json.dumps(rows, indent=2))
        return
    width = max(len(row["config"]) for row in rows)
    print(f"{'config':{width}}  params (M)  GFLOPs (papers' count)  GFLOPs (true)")
    for row in rows:
        figures = f"{row['params'] / 1e6:10.2f}  {row['gflops']:22.1f}  {row['true_gflops']:13.1f}"
        print(f"{row['config']:{width}}  {figures}")
