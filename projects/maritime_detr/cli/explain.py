"""Draws gradient heat maps beside each image, for one checkpoint or several."""

import argparse
from functools import partial

from . import pictures


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pictures.add_arguments(parser)
    parser.add_argument(
        "--layer", default="neck", help="a module's name, such as neck.encoder; default: neck"
    )
    parser.add_argument(
        "--method",
        choices=["layercam", "gradcam", "gradcam++"],
        default="layercam",
        help="default: layercam, Grad-CAM without the averaging that loses small objects",
    )


def run(args: argparse.Namespace) -> None:
    from ..apis.explain import Explainer

    pictures.run(args, partial(Explainer, layer=args.layer, method=args.method, device=args.device))
