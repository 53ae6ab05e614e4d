"""The runner, training loop, optimiser wrapper and hooks. Importing this registers them."""

from .checkpoint_hook import CheckpointHook
from .ema import EMAHook
from .loop import TrainLoop
from .optim import OptimWrapper
from .progress import ProgressHook
from .runner import Runner
from .schedule import ParamSchedulerHook

__all__ = [
    "CheckpointHook",
    "EMAHook",
    "OptimWrapper",
    "ParamSchedulerHook",
    "ProgressHook",
    "Runner",
    "TrainLoop",
]
