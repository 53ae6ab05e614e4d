"""The `maritime-detr` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from typing import NoReturn

from .. import __version__
from ..core.addresses import scrub
from ..core.errors import InputError

_COMMANDS = {
    "train": "train a detector",
    "test": "score a checkpoint on a data set",
    "predict": "detect objects in images, videos and streams",
    "export": "write a checkpoint as an ONNX file that runs without torch",
    "survey": "turn a flight into contacts on a map",
    "review": "judge a survey's contacts in the browser",
    "label": "turn a reviewed survey into a data set",
    "tune": "fine-tune a model on that data set, and report the gain",
    "calibrate": "set a model's threshold and sparse search on labelled frames",
    "scout": "teach a full-resolution model a faster sparse search",
    "card": "print what a model finds, how well, and what it was trained on",
    "explain": "draw Grad-CAM heat maps",
    "evaluate": "score any detector's results file",
    "check-data": "report a data set's counts, sizes and faults",
    "compare": "train and score several configs, or one of the papers' tables",
    "gather": "make a table from finished runs",
    "benchmark": "time inference, training or loading",
    "flops": "count parameters and operations",
    "mmdet": "run one of MMDetection's own tools on our configs",
    "demo": "train the nano model on synthetic sea scenes, and survey a generated flight",
}
_NO_LIBGL = (
    "OpenCV needs libGL; install it (apt-get install libgl1 libglib2.0-0), or run "
    "pip install --force-reinstall --no-deps opencv-python-headless"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {scrub(message)}; see {self.prog} --help\n")


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(prog="maritime-detr", description="Finds people and boats in drone imagery.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def _cause(error: Exception) -> str | None:
    """One line for an error that the user can mend, or None for a fault of the program."""
    if isinstance(error, InputError):
        # A loader's worker puts its traceback before the message.
        return str(error).strip().splitlines()[-1].split("InputError: ")[-1]
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if isinstance(error, ImportError) and ("libGL" in str(error) or "libglib" in str(error)):
        return _NO_LIBGL
    if isinstance(error, ModuleNotFoundError) and not find_spec("torch"):
        return (
            f"this command needs {error.name}, which the onboard requirements leave out; "
            "run pip install . in a clone, in a new virtual environment"
        )
    if "more than 1 value per channel" in str(error):
        return "a batch of one image this small has no batch statistics; raise --input-size"
    if type(error).__name__ == "OutOfMemoryError":
        return "the GPU is out of memory; lower train_dataloader.batch_size or --input-size"
    return None


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that it cannot show must not end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    args = _parse(argv)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"  # type: ignore[assignment]
    # Notices to MMDetection's authors, which a user can do nothing about.
    warnings.filterwarnings("ignore", ".*(is deprecated|in an upcoming release|scheduler.step)")
    warnings.filterwarnings("ignore", category=SyntaxWarning)
    sys.path.append(os.getcwd())  # for a config's custom_imports, and for --imports
    try:
        return args.run(args) or 0
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        cause = _cause(error)
        if cause is None or os.environ.get("MARITIME_DETR_DEBUG"):
            raise
        print(f"error: {scrub(cause)}", file=sys.stderr)
        return 1
