"""Settings that follow from the machine."""

import ctypes
import os
import platform

import torch

from ..core.errors import InputError

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_MOST_WORKERS = 8
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h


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


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    """Mixed precision in `dtype`, or nothing for fp32."""
    mixed = dtype != torch.float32
    return torch.autocast(device.type, dtype if mixed else None, enabled=mixed)


def reuse_freed_memory() -> None:
    """Makes glibc keep freed memory for the next tensor, for the rest of the process.

    By default every large CPU tensor is fresh pages from the kernel, and faulting them in takes
    about a sixth of a training step.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def loader_workers(device: torch.device) -> int:
    """How many loader processes to start. On a CPU they compete with the network for cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    share = (cores or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(_MOST_WORKERS, share // 8 if device.type == "cpu" else max(1, share - 1))
