"""Finds the shipped configs, in a wheel or in a checkout."""

import difflib
import os
from importlib.util import find_spec
from pathlib import Path

from .errors import InputError

_STOCK = "mmdet::"


def _shipped_root() -> Path:
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "configs"
    return in_wheel if in_wheel.is_dir() else package.parents[1] / "configs"


def is_shipped(path: str | os.PathLike[str]) -> bool:
    """Returns whether the file is one of our own configs."""
    return Path(path).resolve().is_relative_to(_shipped_root())


def mmdet_files() -> Path:
    """Returns the folder in which the installed MMDetection keeps its `configs` and `tools`."""
    spec = find_spec("mmdet")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("MMDetection is not installed", name="mmdet")
    return Path(spec.origin).with_name(".mim")


def config_path(name: str | os.PathLike[str]) -> str:
    """Returns the path of a shipped config, such as `sr_detr_r18_visdrone` or `_base_/runtime`."""
    root = _shipped_root()
    shipped = {path.relative_to(root).as_posix()[:-3]: path for path in root.rglob("*.py")}
    shipped |= {path.stem: path for key, path in shipped.items() if not key.startswith("_base_")}
    key = Path(name).as_posix().removeprefix("configs/").removesuffix(".py")
    if key in shipped:
        return str(shipped[key])
    close = difflib.get_close_matches(Path(key).name, shipped, n=3, cutoff=0.5)
    hint = f"did you mean {' or '.join(close)}?" if close else f"the shipped ones are in {root}"
    raise InputError(f"no config named {name}; {hint}")


def find_config(name: str | os.PathLike[str]) -> str:
    """Returns the path of a config: a file, a shipped name, or MMDetection's after `mmdet::`."""
    name = os.fspath(name)
    if not name.startswith(_STOCK):
        return name if os.path.isfile(name) else config_path(name)
    root = mmdet_files() / "configs"
    if not (path := root / f"{name.removeprefix(_STOCK).removesuffix('.py')}.py").is_file():
        raise InputError(f"no config named {name}; MMDetection's are in {root}")
    return str(path)
