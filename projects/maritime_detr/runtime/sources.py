"""Expands what the user named into images, each with an output name of its own."""

import os
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError
from ..core.images import IMAGE_SUFFIXES, is_image


class Source(NamedTuple):
    """An image, and the path for its drawing."""

    path: Path
    output: Path


def _walk(folder: Path, skipped: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and Path(parent, name).resolve() != skipped
        )
        yield from filter(is_image, (Path(parent, name) for name in sorted(files)))


def find_sources(names: Iterable[str | os.PathLike[str]], out_dir: Path) -> list[Source]:
    """The named files and every image under the named folders, whose subfolders are mirrored."""
    out = out_dir.resolve()
    images: dict[Path, Path] = {}
    for named in map(Path, names):
        if named.is_dir():
            found = {path: path.relative_to(named) for path in _walk(named, out)}
            if not found:
                raise InputError(f"{named} holds no image ({', '.join(sorted(IMAGE_SUFFIXES))})")
            images |= found
        elif named.exists():
            images[named] = Path(named.name)
        else:
            raise InputError(f"no image or folder at {named}")

    inputs = {str(path.resolve()).lower() for path in images}
    used: set[str] = set()  # in lower case, as some file systems compare names
    sources = []
    for path, relative in images.items():
        stems = (f"{relative.stem}_{n}" if n > 1 else relative.stem for n in count(1))
        outputs = (relative.with_name(f"{stem}.jpg") for stem in stems)
        output = next(output for output in outputs if str(output).lower() not in used)
        if str(out / output).lower() in inputs or (out / output).parent == path.resolve().parent:
            raise InputError(f"--out {out_dir} holds the input {path}; choose another folder")
        used.add(str(output).lower())
        sources.append(Source(path, out_dir / output))
    return sources
