"""Trains a detector, and keeps best.pth and last.pth in the work directory."""

import argparse

from ..core.errors import InputError
from .shared import data_options, options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    config = parser.add_argument("config", help=options.CONFIG_HELP)
    parser.add_argument("--work-dir", metavar="DIR", help="default: work_dirs/<config's name>")
    parser.add_argument(
        "--resume",
        nargs="?",
        const=True,
        default=False,
        metavar="CHECKPOINT",
        help="continue from the work directory's last checkpoint, or from this one",
    )
    parser.add_argument(
        "--max-minutes",
        type=options.positive,
        metavar="N",
        help="fit the run and its schedule, validation included, into this much wall time",
    )
    parser.add_argument(
        "--total-time",
        action="store_true",
        help="with --resume, the time that the run has had counts towards --max-minutes",
    )
    parser.add_argument(
        "--precision",
        choices=["fp32", "bf16", "fp16"],
        help="default: bf16 where the hardware has it, else fp32",
    )
    parser.add_argument("--amp", action="store_true", help="mixed precision on any hardware")
    parser.add_argument(
        "--auto-scale-lr",
        action="store_true",
        help="scale the learning rate by the batch of all processes, against the config's own",
    )
    parser.add_argument(
        "--load-from",
        metavar="WEIGHTS",
        help="start from sea, thermal or a checkpoint, or from a Hugging Face RT-DETR or timm "
        "backbone by name or folder",
    )
    parser.add_argument(
        "--load-parts", nargs="+", metavar="PART", help="load only these, such as backbone"
    )
    parser.add_argument("--seed", type=int, help="instead of the config's")
    options.add_config_options(parser, config)
    data_options.add_negatives(parser)
    options.add_launcher(parser)


def run(args: argparse.Namespace) -> None:
    args.place_positionals(args)
    cfg = options.configured(args.config, args)
    from ..training.train import train

    given = {
        "load_from": args.load_from,
        "load_parts": args.load_parts,
        "randomness.seed": args.seed,
    }
    cfg.merge_from_dict({key: value for key, value in given.items() if value is not None})
    if args.auto_scale_lr:
        if "base_batch_size" not in (cfg.get("auto_scale_lr") or {}):
            raise InputError("--auto-scale-lr needs a config with auto_scale_lr.base_batch_size")
        cfg.auto_scale_lr.enable = True
    resume = True if args.resume == "auto" else args.resume  # as MMDetection spells it
    precision = args.precision or ("amp" if args.amp else None)
    runner = train(
        cfg, args.work_dir, resume, precision, args.max_minutes, options.STARTED, args.total_time
    )
    runner.logger.info(f"Done after {runner.iter} steps; the checkpoints are in {runner.work_dir}")
