"""Gives one of MMDetection's own configs our loop and hooks, which extend those that it names."""

from mmengine.config import Config

from ..checkpoints.config import nested_dicts
from ..core.errors import InputError
from ..labels.sources import as_list

# The configs that earlier runs left in their folders name it. The loop now does its work.
_RETIRED_HOOK = {"type": "maritime_detr.SearchHook"}
_HALF_TYPES = {None: "amp", "float16": "fp16", "bfloat16": "bf16"}
_HOOKS = {
    "checkpoint": ("CheckpointHook", "maritime_detr.CheckpointHook"),
    "param_scheduler": ("ParamSchedulerHook", "maritime_detr.ParamSchedulerHook"),
    "logger": ("LoggerHook", "maritime_detr.ProgressHook"),
}


def _swap_wrapper(wrapper: Config) -> None:
    """Leaves a wrapper as it is if ours could not follow its settings."""
    kind = wrapper.setdefault("type", "OptimWrapper")
    plain_scaling = wrapper.get("loss_scale", "dynamic") == "dynamic"
    if kind == "OptimWrapper":
        wrapper.type = "maritime_detr.OptimWrapper"
        wrapper.setdefault("precision", "fp32")
    elif kind == "AmpOptimWrapper" and plain_scaling and wrapper.get("dtype") in _HALF_TYPES:
        wrapper.pop("loss_scale", None)
        precision = _HALF_TYPES[wrapper.pop("dtype", None)]
        wrapper.update(type="maritime_detr.OptimWrapper", precision=precision)


def use_our_engine(cfg: Config, precision: str | None, max_minutes: float | None) -> None:
    """Swaps the stock loop, optimiser wrapper and hooks for ours. Their settings stay."""
    _swap_wrapper(cfg.optim_wrapper)
    if precision:
        cfg.optim_wrapper.precision = precision

    if _RETIRED_HOOK in (cfg.get("custom_hooks") or []):
        cfg.custom_hooks = [hook for hook in cfg.custom_hooks if hook != _RETIRED_HOOK]

    if (people := (cfg.get("card") or {}).get("people")) is not None:
        for metric in nested_dicts(cfg.get("val_evaluator")):
            if metric.get("type") == "maritime_detr.CocoMetric":
                metric.setdefault("people", as_list(people))

    loop = cfg.train_cfg
    if loop.get("by_epoch") or loop.get("type") == "EpochBasedTrainLoop":
        loop.pop("by_epoch", None)
        loop.type = "maritime_detr.TrainLoop"
    if loop.get("type") == "maritime_detr.TrainLoop":
        cfg.default_hooks = cfg.get("default_hooks") or {}
        for key, (stock, ours) in _HOOKS.items():
            hook = cfg.default_hooks.get(key, {})
            if hook is not None and hook.get("type", stock) == stock:
                cfg.default_hooks[key] = {**hook, "type": ours}
        if max_minutes is not None:
            loop.max_minutes = max_minutes
    elif max_minutes is not None:
        raise InputError("--max-minutes needs a config that trains by epochs")
