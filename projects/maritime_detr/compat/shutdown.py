"""Lets a command end without freeing the modules of torch and MMDetection, which takes a second."""

import atexit
import gc
import sys
from functools import cache


def _skip_last_collections() -> None:
    if "triton" not in sys.modules:  # it would print each of its types as a leak
        gc.freeze()


@cache
def end_quickly() -> None:
    """Leaves reference cycles to the operating system at exit. Exit handlers still run.

    Only a command calls this. Another program may rely on those cycles' finalisers.
    """
    atexit.register(_skip_last_collections)
