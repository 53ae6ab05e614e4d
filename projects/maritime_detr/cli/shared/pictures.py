"""What `predict` and `explain` share: models, then images, and a folder for the results."""

import argparse
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import InputError
from ...core.memory import reuse_freed_memory
from . import options, running

if TYPE_CHECKING:
    from ...inference.predict import Viewer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the shared arguments."""
    parser.add_argument("model", help="a checkpoint or an export; more may follow it")
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="source",
        help="an image, a video, a folder or an rtsp:// address",
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR")
    running.add_footage(parser)


def run(
    args: argparse.Namespace, open_model: Callable[[str, float], "Viewer"], draw: bool = True
) -> None:
    """Opens each model with its threshold, and takes all of them over the sources."""
    from ...inference.predict import predict_sources
    from ...media.sources import find_sources

    others = list(takewhile(lambda name: name.endswith((".pth", ".onnx")), args.sources))
    sources = find_sources(args.sources[len(others) :], args.out)
    if not sources:
        raise InputError("name an image, a video or a folder after the models")
    threshold = args.score_thr
    options.import_modules(args)
    viewers = {model: open_model(model, threshold) for model in [args.model, *others]}
    reuse_freed_memory()  # only now, so that what loading took is given back
    outcome = predict_sources(viewers, sources, args.out, draw, args.max_frames, args.reconnect)
    for model, counts in outcome.found.items():
        found = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        print(f"{model} found {found or 'nothing'} at a score of {threshold} or more")
    for stream in outcome.streams:
        print(stream.summary)
    if outcome.frames:
        unit = "frame" if any(source.moves for source in sources) else "image"
        print(
            f"The results of {outcome.frames} {unit}{'s' * (outcome.frames > 1)} are in {args.out}"
        )
    if outcome.interrupted and not outcome.streams:  # it is how a stream's run ends
        raise KeyboardInterrupt
    running.fail_if_skipped(outcome.skipped)
