"""Writes a run's state as a checkpoint of our format."""

from pathlib import Path
from typing import Any

import torch
from mmengine.dist import master_only
from mmengine.runner import Runner
from mmengine.utils import apply_to

from ..checkpoints.format import write_checkpoint
from ..checkpoints.portable import as_plain_data
from .loop import TrainLoop
from .parts import detector_of

# What MMEngine's checkpoint hook must know after a resume, to delete the files that it replaces.
_HOOK_STATE = ("best_score", "best_ckpt", "keep_ckpt_ids")


def _message_hub(runner: Runner) -> dict[str, Any]:
    """Returns the hub's state without its history, and with files by their names alone."""
    kept = {
        key: Path(value).name if isinstance(value, str) else as_plain_data(value)
        for key, value in runner.message_hub.runtime_info.items()
        if key.startswith(_HOOK_STATE)
    }
    return {"log_scalars": {}, "runtime_info": kept, "resumed_keys": dict.fromkeys(kept, True)}


@master_only
def save_run(
    runner: Runner,
    path: Path,
    meta: dict[str, Any] | None = None,
    save_optimizer: bool = True,
    save_param_scheduler: bool = True,
) -> None:
    """Saves all that is needed to resume or, without the optimiser, only the weights."""
    loop, meta = runner.train_loop, meta or {}
    steps = meta.get("iter", runner.iter)
    progress = loop.state_dict(steps) if isinstance(loop, TrainLoop) else None
    metadata = {
        "epoch": runner.epoch,
        "iter": steps,
        "seed": runner.seed,
        "processes": runner.world_size,
        "dataset_meta": runner.train_dataloader.dataset.metainfo,
        "maritime_detr": {
            "name": Path(runner.cfg.filename or "config").stem,
            "config": runner.cfg.to_dict(),
            "loop": progress,
        },
        **meta,
        **({"epoch": int(progress["epochs"])} if progress else {}),
    }
    checkpoint = {
        "meta": as_plain_data(metadata),
        "state_dict": detector_of(runner).state_dict(),
        "message_hub": _message_hub(runner),
        "optimizer": runner.optim_wrapper.state_dict(),
    }
    if save_param_scheduler:
        checkpoint["param_schedulers"] = [  # OneCycleLR's state holds one of its methods
            {key: value for key, value in each.state_dict().items() if not callable(value)}
            for each in runner.param_schedulers or []
        ]
    runner.call_hook("before_save_checkpoint", checkpoint=checkpoint)
    if not save_optimizer:
        checkpoint = {key: checkpoint[key] for key in ("meta", "state_dict")}
    for key in checkpoint.keys() & {"state_dict", "ema_state_dict", "optimizer"}:
        checkpoint[key] = apply_to(checkpoint[key], torch.is_tensor, torch.Tensor.cpu)
    write_checkpoint(checkpoint, path)
