"""Sets the threshold of a full-resolution model's sparse search, and tries it.

Training does this by itself on frames that it held out. Do it again for other waters or cameras,
on labelled frames that the model was not trained on.
"""

import argparse

from .shared import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint")
    parser.add_argument("--data-root", required=True, metavar="DIR", help="the data set's folder")
    parser.add_argument(
        "--split",
        choices=["train", "val", "test"],
        required=True,
        help="one that the model was not trained on",
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="may be the checkpoint itself")
    options.add_device(parser)
    options.add_imports(parser)


def run(args: argparse.Namespace) -> None:
    from ..training.calibrate import calibrate

    options.import_modules(args)
    print(calibrate(args.checkpoint, args.data_root, args.out, args.split, args.device))
    print(f"Wrote {args.out}")
