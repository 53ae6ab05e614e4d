"""Expands what the user named into images, each with an output name of its own."""

import os
import warnings
from collections.abc import Iterable
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError, some_of
from ..core.images import IMAGE_SUFFIXES, files_under, is_drawing, is_image

_OTHER_FOOTAGE = {".heic", ".heif", ".avif", ".gif", ".jp2", ".dng", ".mp4", ".mov", ".avi", ".mkv"}


class Source(NamedTuple):
    """An image, and the path for its drawing."""

    path: Path
    output: Path


def _images_in(folder: Path, out: Path) -> list[Path]:
    """The folder's images, less the drawings that an earlier run left in `out`."""
    files = list(files_under(folder))
    if unread := [path for path in files if path.suffix.lower() in _OTHER_FOOTAGE]:
        warnings.warn(f"not searched, as their format is not read: {some_of(unread)}", stacklevel=3)
    images = [path for path in files if is_image(path)]
    return [p for p in images if not (p.resolve().is_relative_to(out) and is_drawing(p))]


def find_sources(names: Iterable[str | os.PathLike[str]], out_dir: Path) -> list[Source]:
    """The named files and every image under the named folders, whose subfolders are mirrored."""
    out = out_dir.resolve()
    images: dict[Path, Path] = {}
    for named in map(Path, names):
        if named.is_dir():
            found = {path: path.relative_to(named) for path in _images_in(named, out)}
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
        if (out / output).exists() and not is_drawing(out / output):
            raise InputError(f"{out_dir / output} would be overwritten; choose another --out")
        used.add(str(output).lower())
        sources.append(Source(path, out_dir / output))
    return sources
