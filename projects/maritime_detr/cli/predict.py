"""Detects objects, and writes detections.json and a drawing of each image."""

import argparse
import warnings
from collections import Counter
from pathlib import Path

from ..core.errors import InputError, some_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a checkpoint")
    parser.add_argument("sources", nargs="+", metavar="source", help="an image or a folder")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--score-thr", type=float, metavar="S", help="default: 0.25")
    parser.add_argument("--no-draw", action="store_true", help="write only detections.json")
    parser.add_argument("--device", help="such as cpu or cuda:1; default: a GPU if there is one")
    parser.add_argument("--precision", choices=["fp32", "bf16", "fp16"], default="fp32")


def run(args: argparse.Namespace) -> None:
    from ..detector import SCORE_THR, Detector
    from ..runtime.predict import predict_files
    from ..runtime.sources import find_sources

    sources = find_sources(args.sources, args.out)
    threshold = SCORE_THR if args.score_thr is None else args.score_thr
    detector = Detector(args.model, threshold, args.device, args.precision)
    warnings.filterwarnings("ignore", "saturated")  # it is reported with the file's name instead
    outcome = predict_files(detector, sources, args.out, draw=not args.no_draw)
    if outcome.done:
        counts = Counter(row["label"] for row in outcome.rows).most_common()
        found = ", ".join(f"{count} {name}" for name, count in counts) or "nothing"
        print(
            f"Found {found} at a score of {threshold} or more in {len(outcome.done)} images; "
            f"see {args.out / 'detections.json'}"
        )
    if outcome.skipped:
        raise InputError(f"{len(outcome.skipped)} could not be read: {some_of(outcome.skipped)}")
