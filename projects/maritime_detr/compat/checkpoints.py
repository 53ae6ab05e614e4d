"""Opens MMEngine checkpoints without running any of their content.

Torch's safe loader refuses the log history that stock checkpoints hold, so the few types that it
consists of are allowed. Their config is Python text that MMEngine would execute, so it is dropped.
"""

import os
import pickle
import re
from typing import Any

from ..core.errors import InputError

_STATISTICS = ("min", "max", "mean", "current")


def _history_statistic(owner: object, name: str) -> Any:
    """The only use of `getattr` that a checkpoint may make."""
    from mmengine.logging import HistoryBuffer

    if owner is not HistoryBuffer or name not in _STATISTICS:
        raise pickle.UnpicklingError(f"GLOBAL getattr({name!r})")
    return getattr(HistoryBuffer, name)


def _allowed_globals() -> list[Any]:
    import numpy as np
    from mmengine.logging import HistoryBuffer

    rebuilders: Any = {"_reconstruct": np.zeros(0).__reduce__(), "scalar": np.int64().__reduce__()}
    return [
        HistoryBuffer,
        (_history_statistic, "builtins.getattr"),
        np.ndarray,
        np.dtype,
        *(type(np.dtype(name)) for name in ("float32", "float64", "int32", "int64", "bool")),
        *(
            (reduced[0], f"numpy.{core}.multiarray.{name}")
            for name, reduced in rebuilders.items()
            for core in ("core", "_core")  # as NumPy 1 and NumPy 2 name it
        ),
    ]


def load_checkpoint(filename: str | os.PathLike[str], map_location: Any = "cpu") -> dict[str, Any]:
    """Reads a checkpoint as tensors and plain data."""
    import torch

    path = os.path.expanduser(filename)
    if not os.path.isfile(path):
        raise InputError(f"no checkpoint at {path}; training writes best.pth and last.pth")
    try:
        with open(path, "rb") as file, torch.serialization.safe_globals(_allowed_globals()):
            checkpoint = torch.load(file, map_location=map_location, weights_only=True)
    except PermissionError:
        raise
    except Exception as error:  # a damaged file can fail in any way
        if refused := re.search(r"GLOBAL (\S+)", str(error)):
            raise InputError(
                f"{path} holds the Python object {refused[1]}, which could run code; "
                "only tensors and plain data are loaded"
            ) from error
        raise InputError(f"{path} is not a checkpoint, or is cut short") from error
    if not isinstance(checkpoint, dict):
        raise InputError(f"{path} is not a checkpoint: it holds a {type(checkpoint).__name__}")
    for holder in checkpoint.get("meta"), checkpoint.get("message_hub", {}).get("runtime_info"):
        if isinstance(holder, dict):
            holder.pop("cfg", None)
            holder.pop("config", None)
    return checkpoint


def mend_loader(module: Any) -> None:
    """Makes MMEngine open local files with `load_checkpoint`, on a torch that loads safely."""
    if module.digit_version(module.torch.__version__) >= module.digit_version("2.6.0"):
        module.CheckpointLoader.register_scheme("", load_checkpoint, force=True)
