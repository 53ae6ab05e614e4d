"""Turns a reviewed survey into a COCO data set, for tune, train and labelling tools.

People and other objects become boxes, and false alarms hard negatives. What nobody judged is marked
to be ignored.
"""

import argparse
import shlex
from pathlib import Path

from .shared import serving


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("survey", type=Path, metavar="DIR")
    parser.add_argument("--out", required=True, type=Path, metavar="DATA")
    parser.add_argument(
        "--whole-frames",
        action="store_true",
        help="someone looked over all of each frame, so the rest of it is empty water",
    )
    serving.add_footage(parser)


def run(args: argparse.Namespace) -> None:
    from ..review.archive import Archive
    from ..review.dataset import write_dataset

    counts = write_dataset(Archive(args.survey, args.footage), args.out, args.whole_frames)
    for split, counted in counts.items():
        print(f"{split}: {', '.join(f'{name} {count}' for name, count in counted.items())}")
    print(f"To learn from it: maritime-detr tune {shlex.quote(str(args.out))} --out tuned")
