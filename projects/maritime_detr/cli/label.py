"""Turns a reviewed survey into a COCO data set, for tune, train and labelling tools.

People and other objects become boxes, and false alarms hard negatives. What nobody judged is marked
to be ignored.
"""

import argparse
import shlex
from pathlib import Path

from ..core.model_files import SHIPPED
from .shared import serving


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("survey", type=Path, metavar="DIR")
    parser.add_argument("--out", required=True, type=Path, metavar="DATA")
    parser.add_argument(
        "--whole-frames",
        action="store_true",
        help="someone looked over all of each contact's frame, so the rest is empty water",
    )
    serving.add_footage(parser)


def run(args: argparse.Namespace) -> None:
    from ..review.archive import Archive
    from ..review.dataset import write_dataset

    archive = Archive(args.survey, args.footage)
    counts = write_dataset(archive, args.out, args.whole_frames)
    for split, counted in counts.items():
        print(f"{split}: {', '.join(f'{name} {count}' for name, count in counted.items())}")
    if len(counts) < 2:
        print("That is too few to hold any out. Judge more contacts before you tune a model.")
        return
    model = Path(archive.findings().about["model"]["name"] or "sea")
    start = model.stem if model.stem in SHIPPED else model.with_suffix(".pth").name
    command = ["maritime-detr", "tune", str(args.out), "--out", "tuned", "--model", start]
    print(f"To learn from it: {shlex.join(command[:-2] if start == 'sea' else command)}")
