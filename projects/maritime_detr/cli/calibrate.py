"""Sets a model's threshold and its sparse search, and measures its recall by size.

Training does this by itself on frames that it held out. Do it again for other waters or cameras,
on frames that the model was not trained on.
"""

import argparse
from pathlib import Path

from ..core.errors import InputError
from ..core.model_files import find_model
from .shared import data_options, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    checkpoint = parser.add_argument("checkpoint", help=options.CHECKPOINT_HELP)
    data_options.add_data_roots(parser, [checkpoint])
    parser.add_argument(
        "--split",
        nargs="+",
        choices=["train", "val", "test"],
        required=True,
        help="one or more that the model was not trained on",
    )
    data_options.add_class_map(parser)
    data_options.add_negatives(parser)
    parser.add_argument(
        "--false-alarms",
        type=options.positive,
        metavar="N",
        help="the false people a frame that the threshold allows; default: the card's, usually 1",
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="may be the checkpoint itself")
    options.add_device(parser)
    options.add_imports(parser)


def run(args: argparse.Namespace) -> None:
    args.place_positionals(args)
    if not args.data_root:
        raise InputError("calibrating needs labelled frames; give --data-root")
    path, out = Path(find_model(args.checkpoint, checkpoint=True)), Path(args.out)
    if out.exists() and out.resolve() != path.resolve():
        raise InputError(f"{out} exists; name a new file, or the checkpoint itself")
    from ..checkpoints.format import read_checkpoint, stored_card
    from ..labels.check import find_faults, refuse_fatal
    from ..labels.negatives import read_negatives
    from ..labels.sources import read_sources, split_name
    from ..training.calibrate import calibrate_checkpoint

    options.import_modules(args)
    labels = read_sources(
        args.data_root,
        args.split,
        classes=stored_card(read_checkpoint(path), path).classes,
        class_map=data_options.parse_class_map(args.class_map),
        may_lack=True,
        advice="the checkpoint was not trained on those",
    )
    if not labels.labelled:
        raise InputError(f"{labels.source} has no boxes; calibrate on a labelled split")
    refuse_fatal(find_faults(labels), f"the {split_name(args.split)} split")
    records = labels.images
    if args.negatives:
        negatives = read_negatives(args.negatives)
        refuse_fatal(negatives.faults, "the negatives")
        records = records + negatives.images
    names = [Path(root).resolve().name for root in args.data_root]
    print(calibrate_checkpoint(path, records, out, args.device, args.false_alarms, names))
    print(f"Wrote {out}")
