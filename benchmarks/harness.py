"""Times contenders in turn, each in a process of its own so that its peak memory is its own."""

import multiprocessing
import os
import platform
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any, NamedTuple

from maritime_detr.core.tables import as_markdown

Setup = Callable[[], Callable[[], object]]
"""Builds a contender in its process, and returns the call to time."""

_call: Callable[[], object]


class Timing(NamedTuple):
    """Peak memory is the GPU's where there is one, and otherwise the whole process's."""

    median_ms: float
    quartiles_ms: tuple[float, float]
    peak_mb: float


def _cuda() -> Any:
    """`torch.cuda`, if this process has a GPU. One that does without torch is left so."""
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_available() else None


def _prepare(setup: Setup, warm_up: int) -> None:
    global _call
    warnings.filterwarnings("ignore", "Multi-processing start method")
    _call = setup()
    _time(warm_up)


def _time(calls: int) -> float:
    began = time.perf_counter()
    for _ in range(calls):
        _call()
    if cuda := _cuda():
        cuda.synchronize()
    return (time.perf_counter() - began) * 1e3 / calls


def _peak_mb() -> float:
    if cuda := _cuda():
        return cuda.max_memory_allocated() / 2**20
    unit = 1 if platform.system() == "Darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def race(contenders: Mapping[str, Setup], rounds: int, calls: int = 1) -> dict[str, Timing]:
    """Each round gives every contender `calls` calls, while the others rest."""
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in contenders}
        ready = []
        for name, setup in contenders.items():
            ready.append(pools[name].submit(_prepare, setup, 2 * calls))
            if not _cuda():  # CPU contenders would only slow each other
                ready[-1].result()
        for job in ready:
            job.result()
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(rounds):
            for name, pool in pools.items():
                times[name].append(pool.submit(_time, calls).result())
        timings = {}
        for name, pool in pools.items():
            low, median, high = statistics.quantiles(times[name], n=4, method="inclusive")
            timings[name] = Timing(median, (low, high), pool.submit(_peak_mb).result())
        return timings


def print_table(title: str, timings: Mapping[str, Timing], memory: bool = True) -> None:
    """Markdown, with each speed relative to the first row."""
    first = next(iter(timings.values())).median_ms
    rows = [["", "Median (ms)", "Quartiles (ms)", "Speed", "Peak memory (MB)"]]
    for name, (median, (low, high), peak) in timings.items():
        spread, speed = f"{low:.0f} to {high:.0f}", f"{first / median:.2f}x"
        rows.append([name, f"{median:.0f}", spread, speed, f"{peak:.0f}"])
    machine = (
        _cuda().get_device_name() if _cuda() else f"{os.cpu_count()} {platform.machine()} cores"
    )
    print(f"{title}; {machine}, torch {version('torch')}\n")
    print(as_markdown([row if memory else row[:-1] for row in rows]), end="\n\n", flush=True)
