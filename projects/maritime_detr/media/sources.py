"""Expands what the user named into images, videos and streams, each with an output of its own."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ..core.errors import InputError, some_of
from ..core.images import IMAGE_SUFFIXES, files_under, is_drawing
from .live import is_address, without_secrets
from .video import VIDEO_SUFFIXES

_READ = IMAGE_SUFFIXES | VIDEO_SUFFIXES
# Labels, logs and a camera's own previews. Anything else may be footage, and is named.
_NOT_FOOTAGE = {
    *(".txt", ".json", ".xml", ".yaml", ".yml", ".names", ".labels", ".cache"),
    *(".srt", ".csv", ".tsv", ".log", ".xmp", ".mrk", ".bin", ".nav", ".obs", ".rtk"),
    *(".lrf", ".lrv", ".thm", ".scr"),
    *("", ".md", ".db", ".ini", ".html", ".geojson", ".kml", ".gpx"),
}
_KNOWN = _READ | _NOT_FOOTAGE
_OF_A_STREAM = re.compile(r"stream(_\d+)?\.mp4")


class Source(NamedTuple):
    """A file's path or a stream's address, and the path for its drawing."""

    origin: Path | str
    output: Path

    @property
    def moves(self) -> bool:
        """Whether it is a video or a stream."""
        return _moves(self.origin)

    def __str__(self) -> str:
        return without_secrets(self.origin) if isinstance(self.origin, str) else str(self.origin)


def _moves(origin: Path | str) -> bool:
    return isinstance(origin, str) or origin.suffix.lower() in VIDEO_SUFFIXES


def footage_in(folder: Path) -> list[Path]:
    """The images and videos at any depth."""
    files = [path for path in files_under(folder) if not path.name.startswith(".")]
    if unread := [path for path in files if path.suffix.lower() not in _KNOWN]:
        warnings.warn(f"not searched, as their format is not read: {some_of(unread)}", stacklevel=3)
    return [path for path in files if path.suffix.lower() in _READ]


def find_sources(names: Iterable[str | os.PathLike[str]], out_dir: Path) -> list[Source]:
    """The named files and streams, and all under the named folders, whose layout is mirrored."""
    out = out_dir.resolve()
    origins: dict[Path | str, Path] = {}
    for name in names:
        if is_address(name):
            origins[str(name)] = Path("stream")
        elif (named := Path(name)).is_dir():
            # Less the drawings that an earlier run left in `out`.
            found = [
                p
                for p in footage_in(named)
                if not (p.resolve().is_relative_to(out) and is_drawing(p))
            ]
            if not found:
                raise InputError(f"{named} holds no image or video ({', '.join(sorted(_READ))})")
            origins.update((path, path.relative_to(named)) for path in found)
        elif named.exists():
            origins[named] = Path(named.name)
        elif "://" in str(name) or str(name).lower().startswith("rtsp:"):
            raise InputError(f"only rtsp:// addresses are read, not {without_secrets(str(name))}")
        else:
            raise InputError(f"no image, video or folder at {named}")
    if len(origins) > 1 and any(isinstance(origin, str) for origin in origins):
        raise InputError("a stream does not wait for other sources; give it a command of its own")

    files = {origin: origin.resolve() for origin in origins if isinstance(origin, Path)}
    inputs = {str(path).lower() for path in files.values()}
    used: set[str] = set()  # in lower case, as some file systems compare names
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: count(1))  # for namesakes
    sources = []
    for origin, relative in origins.items():
        suffix = ".mp4" if _moves(origin) else ".jpg"
        untried = numbers[str(relative.with_suffix(suffix)).lower()]
        stems = (f"{relative.stem}_{n}" if n > 1 else relative.stem for n in untried)
        outputs = (relative.with_name(stem + suffix) for stem in stems)
        # An earlier stream cannot be drawn again.
        outputs = (
            o for o in outputs if not (_OF_A_STREAM.fullmatch(str(o)) and (out / o).exists())
        )
        output = next(output for output in outputs if str(output).lower() not in used)
        if isinstance(origin, Path) and (
            str(out / output).lower() in inputs or (out / output).parent == files[origin].parent
        ):
            raise InputError(f"--out {out_dir} holds the input {origin}; choose another folder")
        if (out / output).exists() and not is_drawing(out / output):
            raise InputError(f"{out_dir / output} would be overwritten; choose another --out")
        used.add(str(output).lower())
        sources.append(Source(origin, out_dir / output))
    return sources
