"""Opens a survey in the browser, to judge its contacts and hand them over."""

import argparse
from pathlib import Path

from .shared import serving


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("survey", type=Path, metavar="DIR")
    serving.add_footage(parser)
    serving.add_cot(parser)
    serving.add_page(parser)


def run(args: argparse.Namespace) -> None:
    from ..review.archive import Archive
    from ..survey.outputs.cot_sender import cot_endpoints

    cot, archive = cot_endpoints(args.cot), Archive(args.survey, args.footage)
    with serving.page(args, archive):
        serving.stay(archive, cot)
