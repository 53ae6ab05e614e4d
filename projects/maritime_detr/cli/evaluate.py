"""Scores any detector's COCO results list, by COCO's protocol and by the papers'."""

import argparse
import json
from pathlib import Path

from ..core.errors import InputError
from .shared import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("annotations", type=Path, help="a COCO file, or a data set's folder")
    parser.add_argument("results", type=Path)
    parser.add_argument(
        "--split", choices=["train", "val", "test"], default="val", help="of a folder; default: val"
    )
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    options.add_scoring_options(parser)


def run(args: argparse.Namespace) -> None:
    from ..labels.check import refuse_fatal
    from ..labels.coco import read_coco
    from ..labels.layouts import read_split
    from ..labels.results import read_results
    from ..scoring.evaluation import Evaluation

    source = args.annotations
    is_set = source.is_dir() or source.suffix in (".yaml", ".yml")
    labels = read_split(source, args.split) if is_set else read_coco(source)
    refuse_fatal(labels.faults, source)
    if all(image.is_empty for image in labels.images):
        raise InputError(f"{labels.source} has no boxes to score against")
    pairs = read_results(args.results, labels)
    evaluation = Evaluation(pairs, labels.classes, **options.scoring_settings(args))
    print(json.dumps(evaluation.as_dict(), indent=2) if args.json else evaluation.text())
    if args.plots:
        from ..scoring.plots import plot_evaluation

        plot_evaluation(evaluation, args.plots)
