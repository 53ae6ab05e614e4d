"""Options that several commands share."""

import argparse
import importlib
import math
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.configs import find_config
from ...core.errors import InputError
from .data_options import add_class_map, add_data_roots, parse_class_map

if TYPE_CHECKING:
    from mmengine.config import Config

CONFIG_HELP = "a config file, or a shipped config's name"
MODEL_HELP = "sea, thermal, a checkpoint or an export"
CHECKPOINT_HELP = "sea, thermal or a checkpoint"
STARTED = time.monotonic()
"""When the command began, before torch was imported."""


def _within(text: str, low: float, high: float, expected: str) -> float:
    if not low <= float(text) <= high:
        raise argparse.ArgumentTypeError(f"{text} is not {expected}")
    return float(text)


def positive(text: str) -> float:
    """An argparse type."""
    return _within(text, math.ulp(0), 1e9, "above zero")


def rate(text: str) -> float:
    """An argparse type."""
    return _within(text, 0, 1e9, "zero or more")


def fraction(text: str) -> float:
    """An argparse type."""
    return _within(text, 0, 1, "between 0 and 1")


def signed(text: str) -> float:
    """An argparse type."""
    return _within(text, -1e9, 1e9, "a number")


def count(text: str) -> int:
    """An argparse type."""
    return int(_within(text, 1, 1e9, "1 or more"))


def side(text: str) -> int:
    """An argparse type, for an input's height or width."""
    return int(_within(text, 1, 16384, "between 1 and 16384 pixels"))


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


def parse_cfg_options(pairs: list[str]) -> dict[str, Any]:
    """KEY=VALUE texts, as MMEngine reads them."""
    from mmengine.config import DictAction

    parsed = argparse.Namespace(options=None)
    for pair in pairs:
        if "=" not in pair or any(pair.count(a) != pair.count(b) for a, b in ("[]", "()")):
            raise InputError(f"--cfg-options takes KEY=VALUE, without spaces, not {pair!r}")
    DictAction([], "options")(None, parsed, pairs)
    return parsed.options


def add_config_options(parser: argparse.ArgumentParser, *positionals: argparse.Action) -> None:
    """Adds the options that change a config. See `add_data_roots` for `positionals`."""
    add_data_roots(parser, positionals)
    add_class_map(parser)
    parser.add_argument(
        "--own-classes",
        action="store_true",
        help="take the layout and classes from --data-root, as the _custom configs do",
    )
    parser.add_argument(
        "--input-size", nargs=2, type=side, metavar=("H", "W"), help="instead of the config's"
    )
    parser.add_argument(
        "--recipe", choices=["fast"], help="train a paper's config by the fast recipe instead"
    )
    add_scale(parser)
    add_cfg_options(parser)


def add_scale(parser: argparse.ArgumentParser) -> None:
    """Adds `--scale`."""
    parser.add_argument(
        "--scale",
        type=positive,
        metavar="S",
        help="a full-resolution model resizes every frame by this (0.05 to 4), not by its own rule",
    )


def add_search(parser: argparse.ArgumentParser) -> None:
    """Adds `--search`."""
    parser.add_argument(
        "--search",
        choices=["full", "sparse"],
        help="for a full-resolution model; default: sparse if its calibration allows, else full",
    )


def config_arguments(args: argparse.Namespace) -> list[object]:
    """The options of `add_config_options` again, to hand to another command."""
    return [
        *(["--data-root", *args.data_root] if args.data_root else []),
        *(["--class-map", *args.class_map] if args.class_map else []),
        *(["--own-classes"] if args.own_classes else []),
        *(["--input-size", *args.input_size] if args.input_size else []),
        *(["--recipe", args.recipe] if args.recipe else []),
        *(["--scale", args.scale] if args.scale else []),
        *(["--cfg-options", *args.cfg_options] if args.cfg_options else []),
    ]


def configured(name: str, args: argparse.Namespace) -> "Config":
    """A config under the options of `add_config_options` and, if they are there, `add_launcher`."""
    path = find_config(name)  # fails before torch is imported
    class_map = parse_class_map(args.class_map)
    from ...checkpoints.config import load_config

    overrides = parse_cfg_options(args.cfg_options)
    if "launcher" in args:
        os.environ.setdefault("LOCAL_RANK", args.local_rank)
        overrides["launcher"] = args.launcher
    return load_config(
        path,
        args.data_root,
        args.input_size,
        overrides,
        args.own_classes,
        args.scale,
        getattr(args, "search", None),
        class_map,
        getattr(args, "negatives", ()),
        args.recipe,
    )


def add_launcher(parser: argparse.ArgumentParser) -> None:
    """Adds MMDetection's options for several processes."""
    parser.add_argument(
        "--launcher",
        choices=["none", "pytorch", "slurm", "mpi"],
        default="pytorch" if "TORCHELASTIC_RUN_ID" in os.environ else "none",
        help="for several processes; under torchrun it is pytorch",
    )
    parser.add_argument("--local-rank", "--local_rank", default="0", help=argparse.SUPPRESS)


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    """Adds what `test` and `evaluate` share."""
    parser.add_argument(
        "--max-detections",
        type=count,
        metavar="N",
        help="COCO's limit for each image and class; default: 100, or the config's",
    )
    parser.add_argument(
        "--false-alarms",
        nargs="+",
        type=rate,
        metavar="N",
        help="report recall at so many for each image; default: 0.1 1",
    )
    parser.add_argument(
        "--plots", type=Path, metavar="DIR", help="write PR and F1 curves and the confusion matrix"
    )


def scoring_settings(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `Evaluation` that were given."""
    return {
        key: getattr(args, key) for key in ("max_detections", "false_alarms") if getattr(args, key)
    }


def add_device(parser: argparse.ArgumentParser) -> None:
    """Adds `--device`."""
    parser.add_argument("--device", help="such as cpu or cuda:1; default: a GPU if there is one")


def add_engine(parser: argparse.ArgumentParser, meaning: str) -> None:
    """Adds `--engine`."""
    parser.add_argument("--engine", choices=["openvino", "onnxruntime"], help=meaning)


def add_imports(parser: argparse.ArgumentParser) -> None:
    """Adds `--imports`, since a checkpoint's own `custom_imports` are never run."""
    parser.add_argument(
        "--imports",
        nargs="+",
        default=[],
        metavar="MODULE",
        help="modules that register your own components",
    )


def import_modules(args: argparse.Namespace) -> None:
    """Imports what `--imports` names."""
    for name in args.imports:
        try:
            importlib.import_module(name)
        except ModuleNotFoundError as error:
            raise InputError(f"cannot import {name}: {error}") from error
