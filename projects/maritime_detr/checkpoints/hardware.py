"""Settings that follow from the machine."""

import os
import platform
from typing import Any

import torch
from torch import nn

from ..core.errors import InputError

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_MOST_WORKERS = 8


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bf16 itself; emulation is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The type to compute in.

    Args:
        precision: "fp32", "bf16" or "fp16"; "auto", for bf16 where the hardware has it and fp32
            elsewhere; or "amp", for whichever half type suits the device.
    """
    if precision == "auto":
        return torch.bfloat16 if has_bf16(device) else torch.float32
    if precision == "amp":
        return torch.float16 if device.type == "cuda" and not has_bf16(device) else torch.bfloat16
    if precision not in _DTYPES:
        raise InputError(f"precision is auto, amp, fp32, bf16 or fp16, not {precision!r}")
    if precision == "fp16" and device.type == "cpu":
        raise InputError("fp16 needs a GPU; on a CPU use bf16 or fp32")
    return _DTYPES[precision]


def autocast(device: torch.device, dtype: torch.dtype, cache: bool = True) -> torch.autocast:
    """Mixed precision in `dtype`, or nothing for fp32."""
    mixed = dtype != torch.float32
    return torch.autocast(device.type, dtype if mixed else None, mixed, cache_enabled=cache)


def to_channels_last(model: nn.Module) -> None:
    """Lays the kernels out channels-last; convolutions then give their outputs that layout too."""
    for parameter in model.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)


def with_loader_defaults(loader: dict[str, Any], device: torch.device) -> dict[str, Any]:
    """Fills in a loader's workers and pinning. On a CPU, workers take cores from the network."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = (cores or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    workers = min(_MOST_WORKERS, share // 8 if device.type == "cpu" else max(1, share - 1))
    loader = {"num_workers": workers, "pin_memory": device.type == "cuda", **loader}
    persistent = loader.get("persistent_workers", True) and loader["num_workers"] > 0
    return {**loader, "persistent_workers": persistent}


def device_name() -> str:
    """The GPU or CPU that torch will use, to print beside a timing."""
    if torch.cuda.is_available():
        return torch.cuda.get_device_name()
    return f"{torch.get_num_threads()} threads of an {platform.machine()} CPU"
