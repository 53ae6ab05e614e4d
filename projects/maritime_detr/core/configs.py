"""Finds the shipped configs, in a wheel or in a checkout."""

import difflib
import os
from pathlib import Path

from .errors import InputError


def config_path(name: str | os.PathLike[str]) -> str:
    """The path of a shipped config, such as `rtdetr_r18_seadronessee` or `_base_/runtime`."""
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "configs"
    root = in_wheel if in_wheel.is_dir() else package.parents[1] / "configs"
    shipped = {path.relative_to(root).as_posix()[:-3]: path for path in root.rglob("*.py")}
    shipped |= {path.stem: path for key, path in shipped.items() if not key.startswith("_base_")}
    key = Path(name).as_posix().removeprefix("configs/").removesuffix(".py")
    if key in shipped:
        return str(shipped[key])
    close = difflib.get_close_matches(Path(key).name, shipped, n=3, cutoff=0.5)
    hint = f"did you mean {' or '.join(close)}?" if close else f"the shipped ones are in {root}"
    raise InputError(f"no config named {name}; {hint}")


def find_config(name: str | os.PathLike[str]) -> str:
    """The file of that name or, if there is none, the shipped config."""
    return os.fspath(name) if os.path.isfile(name) else config_path(name)
