"""Tells the two kinds of model file apart, before anything heavy is imported."""

import os


def is_export(path: str | os.PathLike[str]) -> bool:
    """By its name, or else by ONNX's first byte, which no checkpoint starts with."""
    named = os.fspath(path).lower().endswith(".onnx")
    if named or not os.path.isfile(path):
        return named
    with open(path, "rb") as file:
        return file.read(1) == b"\x08"
