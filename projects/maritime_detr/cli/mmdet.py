"""Runs one of MMDetection's own tools, with what it needs to work on our configs."""

import argparse
import runpy
import sys
from contextlib import suppress
from pathlib import Path

from ..core.configs import find_config, mmdet_files
from ..core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "tool", help="such as test, get_flops or browse_dataset, or the path of a script"
    )
    parser.add_argument(
        "arguments",
        nargs=argparse.REMAINDER,
        help="the tool's own; the first may be a shipped config's name",
    )


def _find_tool(name: str) -> Path:
    tools = mmdet_files() / "tools"
    if Path(name).is_file():
        return Path(name)
    if found := sorted(tools.rglob(f"{Path(name).stem}.py"), key=lambda path: len(path.parts)):
        return found[0]
    raise InputError(f"MMDetection has no tool named {name}; its tools are in {tools}")


def run(args: argparse.Namespace) -> None:
    script, arguments = _find_tool(args.tool), list(args.arguments)
    with suppress(InputError):  # not every tool starts with a config
        arguments[:1] = [find_config(name) for name in arguments[:1]]
    before, sys.argv = sys.argv, [str(script), *arguments]
    try:
        runpy.run_path(str(script), run_name="__main__")
    finally:
        sys.argv = before
