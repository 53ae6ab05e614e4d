"""What the formats with one text file for each image share."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ..core.errors import InputError
from .check import read_size
from .folders import image_id
from .records import Fault, ImageRecord, make_record

RowParser = Callable[[str, tuple[int, int]], Sequence[float]]
"""Turns a line and the image's size into a row for `make_record`, or raises ValueError."""


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from error


def read_list(path: Path) -> list[str]:
    """The lines of a list of names, less the blank ones."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def _read_rows(
    path: Path, size_hw: tuple[int, int], parse: RowParser, faults: list[Fault]
) -> list[Sequence[float]]:
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        try:
            if line.strip(", ;\t"):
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
    top = os.path.commonpath([image.absolute().parent for image in pairs] or [Path()])
    records: list[ImageRecord] = []
    faults: list[Fault] = []
    for image, label_file in pairs.items():
        if not image.is_file():
            faults.append(Fault("missing image", str(image), fatal=True))
            continue
        if label_file and not label_file.is_file():
            faults.append(Fault("missing label file", str(label_file), fatal=True))
            continue
        try:
            size_hw = read_size(image)
            rows = _read_rows(label_file, size_hw, parse, faults) if label_file else []
        except InputError as error:
            faults.append(Fault("unreadable file", str(error), fatal=True))
            continue
        key = (
            image_id(image.stem)
            if uses[image.stem] == 1
            else image.absolute().relative_to(top).as_posix()
        )
        record = make_record(key, image, size_hw, rows, faults)
        records.append(replace(record, video=image.stem.split("_")[0]) if by_video else record)
    return records, faults


def orphans(label_files: Iterable[Path], used: Iterable[Path | None], fatal: bool) -> list[Fault]:
    """A fault for each label file that belongs to no image."""
    unused = sorted(set(label_files) - set(used))
    return [Fault("label file without an image", str(path), fatal) for path in unused]
