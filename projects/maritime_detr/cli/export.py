"""Writes a checkpoint as one ONNX file that predict and Detector run without torch.

The file is checked against the checkpoint first. With --data-root, a reduced precision that loses
more than 1 point of mAP50 or of small-object recall is refused. It is also timed against fp32, and
the output says whether it is faster on this machine.
"""

import argparse
import os

from .shared import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("checkpoint", help=options.CHECKPOINT_HELP)
    parser.add_argument("--out", required=True, metavar="FILE", help="such as model.onnx")
    parser.add_argument(
        "--precision", type=str.lower, choices=["fp32", "bf16", "fp16", "int8"], default="fp32"
    )
    parser.add_argument(
        "--data-root", metavar="DIR", help="labelled frames; int8 is calibrated on the train split"
    )
    parser.add_argument(
        "--split", choices=["train", "val", "test"], default="val", help="to check on; default: val"
    )
    parser.add_argument(
        "--images",
        nargs="+",
        default=[],
        metavar="PATH",
        help="unlabelled images or folders, to calibrate int8 on and, without labels, to check on",
    )
    parser.add_argument(
        "--max-frames", type=options.count, metavar="N", help="to check; default: 500"
    )
    options.add_engine(
        parser, "to write and check it for; default: both, or for bf16 and int8 openvino"
    )
    parser.add_argument("--device", help="where the engine runs for the check; default: cpu")
    options.add_search(parser)
    options.add_scale(parser)
    options.add_imports(parser)


def run(args: argparse.Namespace) -> None:
    from ..export.export import export

    options.import_modules(args)
    given = {name: value for name, value in vars(args).items() if value is not None}
    export(**{name: given[name] for name in given.keys() - {"run", "imports"}})
    print(f"Wrote {args.out} ({os.path.getsize(args.out) / 1e6:.1f} MB)")
