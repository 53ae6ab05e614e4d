"""Reports a data set's counts, object sizes and faults. It fails if training would be refused."""

import argparse
import json

from ..core.errors import InputError
from .shared import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder")
    parser.add_argument(
        "--input-size",
        nargs=2,
        type=options.side,
        default=(640, 640),
        metavar=("H", "W"),
        help="the training resolution; default: 640 640",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(args: argparse.Namespace) -> None:
    from ..scoring.data_report import check_data, report_text

    report = check_data(args.folder, tuple(args.input_size))
    print(json.dumps(report, indent=2) if args.json else report_text(report))
    if report["refusals"]:
        raise InputError(f"training would be refused: {'; '.join(report['refusals'])}")
