"""What `predict` and `explain` share: models, then images, and a folder for the results."""

import argparse
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import InputError
from ...core.memory import reuse_freed_memory
from ...core.model_files import names_model
from . import options, running

if TYPE_CHECKING:
    from ...inference.predict import Viewer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the shared arguments."""
    parser.add_argument("model", help=f"{options.MODEL_HELP}; more may follow it")
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="source",
        help="an image, a video, a folder or a live stream",
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    running.add_footage(parser)


def run(args: argparse.Namespace, open_model: Callable[[str], "Viewer"], draw: bool = True) -> None:
    """Opens each model, and takes all of them over the sources."""
    from ...inference.predict import Prediction

    others = list(takewhile(names_model, args.sources))
    if not (names := args.sources[len(others) :]):
        raise InputError("name an image, a video or a folder after the models")
    prediction = Prediction(names, args.out)
    options.import_modules(args)
    router = running.open_router([args.model, *others], open_model, args.imagery)
    reuse_freed_memory()  # only now, so that what loading took is given back
    outcome, found = prediction.run(router, draw, args.max_frames, args.reconnect)
    for model, counts in found.items():
        listed = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        threshold = router.models[model].score_thr
        print(f"{model} found {listed or 'nothing'} at a score of {threshold} or more")
    if outcome.frames:
        unit = "frame" if any(source.moves for source in prediction.sources) else "image"
        print(
            f"The results of {outcome.frames} {unit}{'s' * (outcome.frames > 1)} are in {args.out}"
        )
    running.finish(outcome.losses, outcome.interrupted and not prediction.live)
