"""Splits a flight log's text into the cells of the columns that are used."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ...core.files import read_text
from .log_columns import Column, find_columns, find_mapped, is_header, profile_of
from .log_profiles import PLAIN, Profile

_MOST_TITLE_LINES = 50
_MOST_LINES_IN_A_CELL = 10
_LIKE_ROWS = 10  # this many rows above show how long a column's cells should be
_FREE_TEXT = re.compile(r"message|\b(app)?(tip|warn)|\bnote|comment|remark|name$", re.IGNORECASE)


class Table(NamedTuple):
    """A log's usable rows.

    Attributes:
        cells: Each used column's cells, by our name for it.
        lines: Each row's line in the file.
        notices: What was assumed or left out so far. Each step of the reading adds to it.
    """

    path: Path
    profile: Profile
    headers: list[str]
    columns: dict[str, Column]
    cells: dict[str, list[str]]
    lines: list[int]
    notices: list[str]


def _split(line: str, delimiter: str, strict: bool = False) -> list[str]:
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=strict))
    except csv.Error:
        if strict:
            raise
        return line.split(delimiter)


def _header(lines: list[str], mapping: Mapping[str, str], path: Path) -> tuple[int, str]:
    """Returns the index of the header's line, and the delimiter."""
    seen: list[str] = []
    for index, line in enumerate(lines[:_MOST_TITLE_LINES]):
        delimiter = max(",;\t|", key=line.count)
        if is_header(cells := _split(line, delimiter), mapping):
            return index, delimiter
        seen += cells
    if any("\0" in cell for cell in seen):
        raise InputError(
            f"{path} is not text; export a flight record as CSV, with Airdata or Flight Reader"
        )
    for name, choice in mapping.items():
        if not find_mapped(choice, seen):
            raise InputError(f"{path} has no column {choice!r}; correct --columns {name}=HEADER")
    raise InputError(
        f"{path} needs a header row with the columns time, latitude and longitude, separated by "
        "commas, semicolons, tabs or bars; name other headers with --columns"
    )


def _rows(lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields each row below the header with its line number.

    A quoted cell may span lines, but a stray quote in a message never swallows a whole row.
    """
    width, index = lines[start].count(delimiter), start + 1
    while index < len(lines):
        first, row = index, _split(lines[index], delimiter)
        if lines[first].count('"') % 2 and len(row) <= width + 1:
            for last in range(first + 1, min(first + _MOST_LINES_IN_A_CELL, len(lines))):
                if lines[last].count(delimiter) >= width:
                    break
                with suppress(csv.Error):
                    row = _split(" ".join(lines[first : last + 1]), delimiter, strict=True)
                    index = last
                    break
        index += 1
        if any(map(str.strip, row)):
            yield first + 1, row


def _is_cut(row: list[str], above: deque[list[str]], last: int, ended: bool) -> bool:
    """Returns whether a row was cut short, and did not merely leave out its empty cells.

    Args:
        last: The place of the last column that is used.
        ended: Whether the row has its line end.
    """
    end = len(row) - 1
    if end > last or (end == last and ended):
        return False
    if not ended and len(above) > 1 and all(len(other) > len(row) for other in above):
        return True
    lengths = filter(None, (len(other[end]) for other in above if len(other) > end))
    return 0 < len(row[end]) < min(lengths, default=0)  # as -4 is of -45


def _leave_out(lines: list[int], fault: str, table: Table) -> None:
    if lines:
        more = f", nor are {len(lines) - 1} more such rows" if lines[1:] else ""
        table.notices.append(f"{table.path}, line {lines[0]} {fault}, and is not used{more}")


def _fill(table: Table, rows: Iterator[tuple[int, list[str]]], open_line: int) -> None:
    """Adds each row whose cells are whole and under their headers.

    Args:
        open_line: The number of the line after the file's last line end.
    """
    last = max(column.place for column in table.columns.values())
    texts = [place for place, each in enumerate(table.headers) if _FREE_TEXT.search(each.strip())]
    # Cells beyond the header are harmless if they arise after the last column that is used.
    may_overflow = min(texts) > last if texts else table.profile is not PLAIN
    coordinates = [table.columns[name].place for name in ("latitude", "longitude")]
    above: deque[list[str]] = deque(maxlen=_LIKE_ROWS)
    cut, shifted = [], []
    for line, row in rows:
        if any(map(str.strip, row[len(table.headers) :])) and not (
            may_overflow and all(re.search(r"\d[.,]\d|^\s*0?$", row[p]) for p in coordinates)
        ):
            shifted.append(line)
        elif _is_cut(row, above, last, line != open_line):
            cut.append(line)
        else:
            above.append(row)
            table.lines.append(line)
            for name, column in table.columns.items():
                table.cells[name].append(row[column.place] if column.place < len(row) else "")
    if shifted and (len(shifted) > len(table.lines) or not (texts or may_overflow)):
        raise InputError(
            f"{table.path}, line {shifted[0]}: it has more cells than the header; "
            "put quotes around each cell that holds the delimiter"
        )
    _leave_out(shifted, "has more cells than the header", table)
    _leave_out(cut, "seems cut short", table)


def read_table(path: Path, mapping: Mapping[str, str]) -> Table:
    """Finds a log's header, profile and columns, and returns their cells."""
    text = read_text(path, errors="replace").rstrip("\0\x1a")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    start, delimiter = _header(lines, mapping, path)
    headers = _split(lines[start], delimiter)
    profile = profile_of(headers)
    columns = find_columns(headers, profile, mapping, path)
    table = Table(path, profile, headers, columns, {name: [] for name in columns}, [], [])
    _fill(table, _rows(lines, start, delimiter), len(lines))
    if not table.lines:
        raise InputError(f"{path} has a header but no rows; export the flight's log again")
    return table
