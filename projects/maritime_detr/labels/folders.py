"""Finds files by the names that label files give them, which were often written on another system.

Windows and macOS ignore letter case, macOS may store an accent apart from its letter, and web tools
write it as %C3%A9. A name that matches exactly always wins.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ..core.images import IMAGE_SUFFIXES

SPLIT_NAMES = {"train": ("train",), "val": ("val", "valid", "validation"), "test": ("test",)}
"""The spellings of each split."""


def image_id(value: Any) -> int | str:
    """Returns an image id as an int if it is a whole number, such as "7" or 7.0.

    Any other id is returned as it is.
    """
    if type(value) is int:
        return value
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return int(text) if text.isdecimal() and str(int(text)) == text else value


def fold(name: str) -> str:
    """Normalises a name for comparison, ignoring letter case, Unicode form and URL escapes."""
    return unicodedata.normalize("NFKC", unquote(name)).strip().casefold()


def parts_of(written: str) -> list[str]:
    """Splits a path at either kind of slash. An absolute path's first part is "/"."""
    text = written.strip().strip('"').replace("\\", "/")
    return ["/"] * text.startswith("/") + [p for p in text.split("/") if p not in ("", ".")]


def glob(root: Path, pattern: str) -> list[Path]:
    """Returns the paths that match a lower-case pattern in any letter case.

    Lower-case names come first, and hidden files are left out.
    """
    either = re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", pattern)
    found = (path for path in root.glob(either) if not path.name.startswith("."))
    return sorted(found, key=lambda path: str(path).swapcase())


def split_paths(root: Path, split: str, *patterns: str) -> Iterator[Path]:
    """Yields the paths that match the patterns, with each spelling of the split for {}."""
    for name in SPLIT_NAMES[split]:
        for pattern in patterns:
            yield from glob(root, pattern.format(name))


class Match(IntEnum):
    """How closely a file's name must match, from the strictest to the loosest."""

    EXACT = 0
    FOLDED = 1
    ANY_SUFFIX = 2
    """An image's name, with another suffix or none."""


def _by_folded(pairs: Iterable[tuple[str, str]]) -> dict[str, str | None]:
    """Indexes names by their normalised keys. A key that two names share maps to None."""
    found: dict[str, str | None] = {}
    for key, name in pairs:
        found[fold(key)] = None if fold(key) in found else name
    return found


class _Listing:
    def __init__(self, folder: Path) -> None:
        self.folder, self._names = folder, frozenset(os.listdir(folder))

    @cached_property
    def _folded(self) -> dict[str, str | None]:
        return _by_folded((name, name) for name in self._names)

    @cached_property
    def _stems(self) -> tuple[dict[str, str], dict[str, str | None]]:
        images = map(os.path.splitext, sorted(self._names))
        exact = {stem: stem + end for stem, end in images if end.lower() in IMAGE_SUFFIXES}
        return exact, _by_folded(exact.items())

    def find(self, name: str, match: Match) -> str | None:
        if match is Match.ANY_SUFFIX:
            (exact, folded), stems = self._stems, (name, os.path.splitext(name)[0])
            found = [*map(exact.get, stems), *(folded.get(fold(stem)) for stem in stems)]
            return next(filter(None, found), None)
        if name in self._names:
            return name
        return self._folded.get(fold(name)) if match is Match.FOLDED else None


class Finder:
    """Looks names up in folders, each of which is listed once."""

    def __init__(self) -> None:
        self._listings: dict[tuple[Path, tuple[str, ...], bool], _Listing | None] = {}

    def _listing(self, base: Path, parts: tuple[str, ...], exact: bool) -> _Listing | None:
        if (key := (base, parts, exact)) not in self._listings:
            folder: Path | None = base.joinpath(*parts)
            if parts and not exact and not os.path.isdir(base.joinpath(*parts)):
                folder = self.find(base, parts)
            self._listings[key] = _Listing(folder) if folder and folder.is_dir() else None
        return self._listings[key]

    def find(self, base: Path, parts: Iterable[str], match: Match = Match.FOLDED) -> Path | None:
        """Returns the file or folder at `parts` below `base`, or None."""
        *folders, name = [*parts] or ["."]
        if name in (".", "..", "/"):
            return path if (path := base.joinpath(*folders, name)).exists() else None
        listing = self._listing(base, tuple(folders), match is Match.EXACT)
        return listing.folder / found if listing and (found := listing.find(name, match)) else None

    def image(self, name: str, folders: list[Path]) -> Path:
        """Returns the path of the named image in one of the folders.

        It also tries other suffixes, and then the name without its folders. If nothing matches, it
        returns the path at which the image was expected.
        """
        parts = parts_of(name)
        readable = os.path.splitext("/".join(parts))[1].lower() in IMAGE_SUFFIXES
        matches = Match if readable else [Match.ANY_SUFFIX]
        for tail, match, folder in product((parts, parts[-1:]), matches, folders):
            if tail and (found := self.find(folder, tail, match)):
                return found
        return next((f for f in folders if f.is_dir()), folders[0]).joinpath(*parts)
