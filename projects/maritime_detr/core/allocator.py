"""A process-wide setting that speeds up networks on a CPU."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h


def reuse_freed_memory() -> None:
    """Makes glibc keep freed memory for the next tensor, from now on.

    By default every large tensor is fresh pages from the kernel, and faulting them in takes a
    sixth or more of a network's time.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
