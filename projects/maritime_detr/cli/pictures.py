"""What `predict` and `explain` share: models, then images, and a folder for the results."""

import argparse
from collections import Counter
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.allocator import reuse_freed_memory
from ..core.errors import InputError, some_of
from . import options

if TYPE_CHECKING:
    from ..runtime.predict import Viewer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the shared arguments."""
    parser.add_argument("model", help="a checkpoint; more .pth files may follow it")
    parser.add_argument("sources", nargs="+", metavar="source", help="an image or a folder")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    parser.add_argument("--score-thr", type=options.fraction, metavar="S", help="default: 0.25")
    options.add_device(parser)
    options.add_imports(parser)


def run(
    args: argparse.Namespace, open_model: Callable[[str, float], "Viewer"], draw: bool = True
) -> None:
    """Opens each model with its threshold, and takes all of them over the sources."""
    from ..core.detections import SCORE_THR
    from ..runtime.predict import predict_files
    from ..runtime.sources import find_sources

    others = list(takewhile(lambda name: name.endswith(".pth"), args.sources))
    sources = find_sources(args.sources[len(others) :], args.out)
    if not sources:
        raise InputError("name an image or a folder after the checkpoints")
    threshold = SCORE_THR if args.score_thr is None else args.score_thr
    options.import_modules(args)
    reuse_freed_memory()
    viewers = {model: open_model(model, threshold) for model in [args.model, *others]}
    outcome = predict_files(viewers, sources, args.out, draw)
    if outcome.done:
        for model in viewers:
            labels = (row["label"] for row in outcome.rows if row.get("model", model) == model)
            found = ", ".join(f"{count} {name}" for name, count in Counter(labels).most_common())
            print(f"{model} found {found or 'nothing'} at a score of {threshold} or more")
        print(f"The results of {len(outcome.done)} images are in {args.out}")
    if outcome.skipped:
        raise InputError(f"{len(outcome.skipped)} could not be read: {some_of(outcome.skipped)}")
