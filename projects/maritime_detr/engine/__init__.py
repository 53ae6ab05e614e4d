"""The runner, training loop, optimisers and hooks. Importing this registers them."""

from .checkpoint_hook import CheckpointHook
from .ema import EMAHook
from .loop import TrainLoop
from .muon import Muon
from .optim import OptimWrapper
from .progress import ProgressHook
from .runner import Runner
from .schedule import ParamSchedulerHook
from .search_hook import SearchHook

__all__ = [
    "CheckpointHook",
    "EMAHook",
    "Muon",
    "OptimWrapper",
    "ParamSchedulerHook",
    "ProgressHook",
    "Runner",
    "SearchHook",
    "TrainLoop",
]
