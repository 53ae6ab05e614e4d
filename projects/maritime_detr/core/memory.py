"""Process-wide settings of how memory is managed, which speed up networks and parsers."""

import ctypes
import gc
import mmap
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_GROWTH_BYTES = 2**27


def reuse_freed_memory() -> None:
    """Makes glibc keep freed memory for the next tensor, from now on.

    By default every large tensor is fresh pages from the kernel, and faulting them in takes a
    sixth or more of a network's time.
    """
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_MAX, 0)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


class Gaps:
    """Returns the heap's free gaps to the system each time the process has grown by 128 MB.

    Results that are kept can settle between torch's aligned blocks. glibc then finds each freed
    block a few bytes too short for the next, and the heap grows by up to 700 kB an image.
    """

    def __init__(self) -> None:
        self._largest = 0

    def release(self) -> None:
        """Trims the heap if the process has grown. Otherwise it takes only microseconds."""
        if _GLIBC:
            with suppress(OSError):
                size = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
                if size > self._largest + _GROWTH_BYTES:
                    self._largest = size
                    _GLIBC.malloc_trim(0)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pauses the garbage collector, which doubles the time to build a million lasting objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
