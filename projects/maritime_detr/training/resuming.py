"""Refuses to resume a run under settings that it would not follow."""

from typing import Any

from mmengine.config import Config
from mmengine.runner import Runner

from ..checkpoints.config import input_size
from ..checkpoints.format import LAST, description, differing_weights, stored_classes
from ..checkpoints.portable import portable
from ..core.errors import InputError, some_of
from ..labels.sources import as_list
from .parts import classes_of, detector_of


def _lasting(config: dict[str, Any], processes: int) -> dict[str, Any]:
    """Returns the settings that hold for a whole run, as the weights or the optimiser keep them."""
    wrapper = config.get("optim_wrapper") or {}
    optimizer = {k: v for k, v in (wrapper.get("optimizer") or {}).items() if k != "fused"}
    schedulers = [dict(each) for each in as_list(config.get("param_scheduler"))]
    for each in schedulers:
        if str(each.get("type")).endswith("OneCycleLR"):  # its peak can be given in two ways
            each["type"] = "OneCycleLR"
            optimizer["lr"] = each.pop("eta_max", None) or optimizer.get("lr")
    scaling, batch = config.get("auto_scale_lr") or {}, config["train_dataloader"].get("batch_size")
    return {
        "--input-size": input_size(Config(config)),
        **{f"optim_wrapper.optimizer.{key}": value for key, value in optimizer.items()},
        "optim_wrapper.paramwise_cfg": wrapper.get("paramwise_cfg"),
        "fine_tune.lr_mult": (config.get("fine_tune") or {}).get("lr_mult", 1),
        "param_scheduler": schedulers,
        "auto_scale_lr": processes * batch / scaling["base_batch_size"]
        if scaling.get("enable")
        else 1,
    }


def check_resumable(runner: Runner, checkpoint: dict[str, Any], source: object) -> None:
    """Raises unless the checkpoint is of this model, these classes and these lasting settings."""
    if "optimizer" not in checkpoint:
        raise InputError(f"{source} holds only weights; resume {LAST}, or use --load-from")
    own = detector_of(runner).state_dict()
    if different := sorted(differing_weights(own, checkpoint["state_dict"])):
        raise InputError(f"{source} is of another model: it differs at {some_of(different)}")
    if stored_classes(checkpoint) != classes_of(runner):
        raise InputError(f"{source} was trained on other classes; use --load-from")
    if not (stored := description(checkpoint).get("config")):
        return
    before = _lasting(stored, checkpoint["meta"].get("processes", runner.world_size))
    now = _lasting(portable(runner.cfg.to_dict()), runner.world_size)
    if "fine_tuning" not in description(checkpoint):
        del before["fine_tune.lr_mult"], now["fine_tune.lr_mult"]
    for key in before | now:
        if before.get(key) != now.get(key):
            raise InputError(
                f"{source} was trained with {key} {before.get(key)}, not {now.get(key)}; resume "
                "with that, or start a new run from it with --load-from"
            )
