"""Gathers finished runs into results.md, results.csv and training_curves.png."""

import argparse
from pathlib import Path

from .shared import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="folder", help="a work directory, or their parent"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--no-fps", action="store_true", help="do not time the models")
    options.add_imports(parser)


def run(args: argparse.Namespace) -> None:
    from ..experiments.gather import gather

    options.import_modules(args)
    print(gather(args.folders, args.out, not args.no_fps), end="")
