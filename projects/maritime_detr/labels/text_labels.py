"""Shared code for the formats that have one text file of labels for each image."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..core.errors import InputError
from ..core.files import read_text
from ..core.images import read_size
from .folders import Finder, image_id
from .records import Entry, Fault, ImageRecord, Row, make_records

RowParser = Callable[[str, tuple[int, int]], Row]
"""Turns a line and the image's size into a row, or raises ValueError."""

_PADDING = ", ;\t"
_SEPARATOR = re.compile(r" *[,;\t] *| +")


def read_list(path: Path) -> list[str]:
    """Returns the lines of a text file that are not blank."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def numbers(line: str) -> list[float]:
    """Parses a row of numbers, separated by spaces or as a spreadsheet would save them."""
    cells = _SEPARATOR.split(line.replace('"', "").rstrip(_PADDING).lstrip(" "))
    try:
        return [*map(float, cells)]
    except ValueError as error:
        raise ValueError(f"{str(error).partition(': ')[2]} is not a number") from None


class LabelFinder:
    """Finds each image's label file.

    Names match in any letter case, but a file with one image's exact name is never given to
    another.
    """

    def __init__(self, images: Iterable[Path]) -> None:
        self._finder, self._stems = Finder(), {image.stem for image in images}

    def __call__(self, image: Path, folders: Sequence[Path]) -> Path | None:
        stem = image.stem
        for folder in folders:
            found = self._finder.find(folder, [f"{stem}.txt"])
            if found and (found.stem == stem or found.stem not in self._stems):
                return found
        return None


def _read_rows(
    path: Path, size_hw: tuple[int, int], parse: RowParser, faults: list[Fault]
) -> list[Row]:
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            if line.strip(_PADDING):
                rows.append(parse(line, size_hw))
        except ValueError as error:
            faults.append(Fault("unreadable row", f"{path}, line {number} ({error})", fatal=True))
    return rows


def read_records(
    files: Iterable[tuple[Path, Path | None]], parse: RowParser, by_video: bool = False
) -> tuple[list[ImageRecord], list[Fault]]:
    """Reads pairs of an image and its label file, which is None for an image without one.

    An image's id is its name without the suffix, or its whole relative path if two are alike.

    Args:
        by_video: Names begin with their recording's, up to an underscore.
    """
    pairs = dict(files)
    uses = Counter(image.stem for image in pairs)
    folders = {os.path.dirname(image) for image in pairs}
    top = os.path.commonpath([Path(folder).absolute() for folder in folders] or [Path()])
    entries: list[Entry] = []
    faults: list[Fault] = []
    for image, label_file in pairs.items():
        try:
            size_hw = read_size(image)
            rows = _read_rows(label_file, size_hw, parse, faults) if label_file else []
        except InputError as error:
            kind, where = "unreadable file", str(error)
            if not image.is_file():
                kind, where = "missing image", str(image)
            elif label_file and not label_file.is_file():
                kind, where = "missing label file", str(label_file)
            faults.append(Fault(kind, where, fatal=True))
            continue
        stem = image.stem
        key = image_id(stem) if uses[stem] == 1 else image.absolute().relative_to(top).as_posix()
        entries.append(Entry(key, image, size_hw, rows, stem.split("_")[0] if by_video else None))
    return make_records(entries, faults), faults


def orphans(folders: Iterable[Path], used: Iterable[Path | None], fatal: bool) -> list[Fault]:
    """Returns a fault for each text file in the folders that belongs to no image."""
    present = {
        os.path.normpath(os.path.join(folder, name))
        for folder in folders
        for name in os.listdir(folder)
        if name.lower().endswith(".txt") and not name.startswith(".")
    }
    unused = sorted(present - {os.path.normpath(path) for path in used if path})
    return [Fault("label file without an image", path, fatal) for path in unused]
