"""Detects objects, and writes detections.json and a drawing of each image or video.

Several models are drawn side by side.
"""

import argparse
import warnings

from . import options, pictures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pictures.add_arguments(parser)
    parser.add_argument("--no-draw", action="store_true", help="write only detections.json")
    parser.add_argument(
        "--precision", choices=["fp32", "bf16", "fp16"], help="for a checkpoint; default: fp32"
    )
    parser.add_argument(
        "--cuda-graphs", action="store_true", help="replay a checkpoint's network on a GPU"
    )
    options.add_engine(parser, "for an export; default: the first of them that is installed")
    options.add_search(parser)
    options.add_scale(parser)


def run(args: argparse.Namespace) -> None:
    from ..detector import Detector
    from ..runtime.predict import View, Viewer

    def open_model(model: str, score_thr: float) -> Viewer:
        names = "device", "precision", "search", "scale", "engine", "cuda_graphs"
        detector = Detector(model, score_thr, **{name: getattr(args, name) for name in names})
        if detector.search:
            print(f"{model}: {detector.search}", flush=True)
        return lambda image: View(detector(image))

    warnings.filterwarnings("ignore", "saturated")  # it is reported with the file's name instead
    pictures.run(args, open_model, draw=not args.no_draw)
