"""Finds the images that two splits both hold, byte for byte, as different files."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

_SAMPLE_BYTES = 1024

_Group = list[tuple[str, Path]]  # files that may be equal, each with its split


def _middle(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(os.path.getsize(path) // 2)
        return hashlib.sha256(file.read(_SAMPLE_BYTES)).digest()


def _whole(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _divide(group: _Group, key: Callable[[Path], Hashable]) -> list[_Group]:
    """Returns the parts of the group that agree on `key` and still span two splits."""
    parts = defaultdict(list)
    for split, path in group:
        with suppress(OSError):  # a missing file is a fault of its own
            parts[key(path)].append((split, path))
    return [part for part in parts.values() if len({split for split, _ in part}) > 1]


def copies(splits: Mapping[str, Sequence[Path]]) -> dict[str, list[str]]:
    """Returns, under "a and b", the files of split b of which split a has a copy."""
    groups = [[(split, path) for split, paths in splits.items() for path in paths]]
    for key in os.path.getsize, _middle, _whole:  # the cheapest first, so that few are read whole
        groups = [part for group in groups for part in _divide(group, key)]
    found = defaultdict(list)
    for group in groups:
        for first, second in combinations(splits, 2):
            if originals := {path for split, path in group if split == first}:
                for split, path in group:
                    if split == second and path not in originals:
                        found[f"{first} and {second}"].append(str(path))
    return {pair: sorted(paths) for pair, paths in found.items()}
