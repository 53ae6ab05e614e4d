"""Fine-tunes a model on what label wrote, and reports the gain beside the loss on other water."""

import argparse
from pathlib import Path

from .shared import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", type=Path, metavar="DATA")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--model", default="sea", help="a checkpoint to start from; default: sea")
    parser.add_argument(
        "--max-minutes", type=options.positive, default=4, metavar="N", help="to train; default: 4"
    )
    parser.add_argument(
        "--elsewhere", type=Path, metavar="DIR", help="a data set of other water, to score on too"
    )


def run(args: argparse.Namespace) -> None:
    from ..experiments.tune import tune

    report = tune(args.data, args.out, args.model, args.max_minutes, args.elsewhere)
    print(f"\n{report}The model is {args.out / 'model.onnx'}, which runs without torch.")
