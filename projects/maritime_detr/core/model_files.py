"""Finds a model's file and tells an export from a checkpoint, without any slow import."""

import os
from pathlib import Path

from .errors import InputError

SHIPPED = ("sea", "thermal")
"""The names of the models that come with the package."""

WEIGHTS = Path(__file__).resolve().parents[1] / "weights"
"""Holds each shipped model as `<name>.onnx` and `<name>.pth`."""


def find_model(model: str | os.PathLike[str], checkpoint: bool = False) -> str:
    """Returns the file of a shipped model's name, and any other name as it is.

    A file of that name wins over the shipped model.

    Args:
        checkpoint: Takes a shipped model's checkpoint, and not its export.
    """
    name = os.fspath(model)
    if name not in SHIPPED or os.path.isfile(name):
        return name
    path = WEIGHTS / f"{name}.{'pth' if checkpoint else 'onnx'}"
    if not path.is_file():
        raise InputError(f"the model {name} is missing from {WEIGHTS}; install maritime-detr again")
    return str(path)


def names_model(name: str) -> bool:
    """Returns whether an argument means a model, where it could also mean footage."""
    return name.endswith((".pth", ".onnx")) or (name in SHIPPED and not os.path.isdir(name))


def is_export(path: str | os.PathLike[str]) -> bool:
    """Returns whether a file is an ONNX export, by its suffix or else by its first byte."""
    named = os.fspath(path).lower().endswith(".onnx")
    if named or not os.path.isfile(path):
        return named
    with open(path, "rb") as file:
        return file.read(1) == b"\x08"


def fails_checksum(path: str | os.PathLike[str]) -> InputError:
    """Returns the error for a model whose content does not match its checksum."""
    return InputError(f"{path} is damaged or was edited: it fails its checksum; copy it again")
