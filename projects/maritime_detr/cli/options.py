"""Options that several commands share."""

import argparse
import math
import os
import time
from typing import TYPE_CHECKING, Any

from ..core.configs import config_path
from ..core.errors import InputError

if TYPE_CHECKING:
    from mmengine.config import Config

CONFIG_HELP = "a config file, or a shipped config's name"
STARTED = time.monotonic()
"""When the command began, before torch was imported."""


def positive(text: str) -> float:
    """An argparse type for a finite number above zero."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above zero")
    return float(text)


def side(text: str) -> int:
    """An argparse type for an input's height or width."""
    if not 1 <= int(text) <= 16384:
        raise argparse.ArgumentTypeError(f"{text} is not between 1 and 16384 pixels")
    return int(text)


def add_cfg_options(parser: argparse.ArgumentParser) -> None:
    """Adds MMDetection's `--cfg-options`."""
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="override the config, as in train_dataloader.batch_size=8",
    )


def add_run_options(parser: argparse.ArgumentParser) -> None:
    """Adds what `train` and `test` share."""
    parser.add_argument("--data-root", metavar="DIR", help="the data set's folder")
    parser.add_argument(
        "--input-size", nargs=2, type=side, metavar=("H", "W"), help="instead of the config's"
    )
    add_cfg_options(parser)
    parser.add_argument(
        "--launcher",
        choices=["none", "pytorch", "slurm", "mpi"],
        default="pytorch" if "TORCHELASTIC_RUN_ID" in os.environ else "none",
        help="for several processes; under torchrun it is pytorch",
    )
    parser.add_argument("--local-rank", "--local_rank", default="0", help=argparse.SUPPRESS)


def parse_cfg_options(pairs: list[str]) -> dict[str, Any]:
    """KEY=VALUE texts, as MMEngine reads them."""
    from mmengine.config import DictAction

    parsed = argparse.Namespace(options=None)
    for pair in pairs:
        if (
            "=" not in pair
            or pair.count("[") != pair.count("]")
            or pair.count("(") != pair.count(")")
        ):
            raise InputError(f"--cfg-options takes KEY=VALUE, without spaces, not {pair!r}")
    DictAction([], "options")(None, parsed, pairs)
    return parsed.options


def run_config(args: argparse.Namespace) -> "Config":
    """The config that the options of `add_run_options` describe."""
    path = args.config if os.path.isfile(args.config) else config_path(args.config)  # fails fast
    from ..apis.config import load_config

    os.environ.setdefault("LOCAL_RANK", args.local_rank)
    options = {"launcher": args.launcher, **parse_cfg_options(args.cfg_options)}
    return load_config(path, args.data_root, args.input_size, options)
