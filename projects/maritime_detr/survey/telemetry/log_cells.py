"""Reads a flight log's numbers and flags, as loggers and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from itertools import pairwise

from ...core.errors import InputError
from ...core.numbers import number
from .log_table import Table

_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "no fix"}
_NOT_SUBSCRIBED = "available with"  # Airdata's advertisement in place of a value
_GROUPED = re.compile(r"-?[1-9]\d?\d?([,.\s'])\d{3}(\1\d{3})*((?!\1)[,.]\d+)?")
_FLAGS = {
    **dict.fromkeys(("true", "yes", "on", "recording", "start"), True),
    **dict.fromkeys(("false", "no", "off", "stop", "stopped"), False),
}


class UnreadableColumn(InputError):
    """No cell of a column can be read."""


def plain(cell: str) -> str:
    """Removes a cell's padding and a degree sign, and replaces a typographer's minus."""
    return unicodedata.normalize("NFKC", cell).strip().rstrip("°\ufffd").replace("\u2212", "-")


def value_of(cell: str) -> float | None:
    """Returns a number, or None for a placeholder. Raises ValueError for anything else."""
    if (value := number(cell)) is not None:
        return value
    if cell.lower().strip("-") in _NO_VALUE or cell.lower().startswith(_NOT_SUBSCRIBED):
        return None
    if grouped := _GROUPED.fullmatch(cell):
        return number(cell.replace(grouped[1], ""))
    raise ValueError("is not a number")


def read_cells[Value](
    table: Table, name: str, read: Callable[[str], Value | None], needed: bool = False
) -> list[Value | None]:
    """Reads each cell of a column, and names those that `read` refuses in a notice.

    Args:
        needed: Raise `UnreadableColumn` if cells are refused and none has a value.
    """
    if name not in table.columns:
        return [None] * len(table.lines)
    values: list[Value | None] = []
    first, count = "", 0
    for line, cell in zip(table.lines, table.cells[name], strict=True):
        try:
            values.append(read(plain(cell)))
        except (ValueError, OverflowError, OSError) as error:
            header, count = table.columns[name].header, count + 1
            first = first or f"{table.path}, line {line}: {cell[:40]!r} under {header!r} {error}"
            values.append(None)
    if count and needed and all(value is None for value in values):
        raise UnreadableColumn(first)
    if count:
        more = f", nor are {count - 1} more such cells" if count > 1 else ""
        table.notices.append(f"{first}, and is not used{more}")
    return values


def read_numbers(
    table: Table, name: str, least: float = -1e9, most: float = 1e9, needed: bool = False
) -> list[float | None]:
    """Reads a column in seconds, metres or degrees. A value outside the limits is not used."""
    factor = table.columns[name].factor if name in table.columns else 1

    def read(cell: str) -> float | None:
        if (value := value_of(cell)) is None:
            return None
        if not least <= value * factor <= most:
            raise ValueError(f"is not from {least:g} to {most:g}")
        return value * factor

    return read_cells(table, name, read, needed)


def _flag_of(cell: str) -> bool | None:
    if cell.lower() in _FLAGS:
        return _FLAGS[cell.lower()]
    try:
        return None if (value := value_of(cell)) is None else value != 0
    except ValueError:
        raise ValueError("is neither true nor false") from None


def read_flags(table: Table, name: str) -> Sequence[bool | None]:
    """Reads a flag for every row, also from a column that is only written when it changes."""
    flags = read_cells(table, name, _flag_of)
    cells = [cell.strip().lower() for cell in table.cells.get(name, ())]
    if ("recording", "recording") in pairwise(cells):  # TXTlogToCSV leaves "not recording" empty
        return [bool(flag) for flag in flags]
    if not cells or (not table.profile.signs and set(flags) == {None}):
        return flags
    return carried_on(flags, False)


def carried_on[Value](values: Sequence[Value | None], start: Value) -> list[Value]:
    """Fills each gap with the value before it."""
    filled = [start]
    for value in values:
        filled.append(filled[-1] if value is None else value)
    return filled[1:]


def refuse_row_of_units(table: Table) -> None:
    """Raises InputError if the first row has words and no digits, as a row of units has."""
    first = {name: plain(cells[0]) for name, cells in table.cells.items()}
    if re.search(r"\d", "".join(first.values())):
        return
    for name, cell in first.items():
        try:
            _flag_of(cell)
        except ValueError:
            raise InputError(
                f"{table.path}, line {table.lines[0]}: {cell[:40]!r} under "
                f"{table.columns[name].header!r} is no value; keep one row of headers"
            ) from None


def refuse_doubtful_marks(table: Table) -> None:
    """Raises InputError for a cell such as 1,500, whose separator may mark decimals or thousands.

    A separator that the latitudes use is known to be the decimal one.
    """
    marks = set(",.") - set("".join(table.cells["latitude"]))
    if len(marks) != 1:
        return
    (mark,) = marks
    for name, cells in table.cells.items():
        marked = [plain(cell) for cell in cells if mark in cell]
        marked = [cell for cell in marked if number(cell) is not None]
        if marked and all(map(_GROUPED.fullmatch, marked)):
            raise InputError(
                f"{table.path}: {marked[0]!r} under {table.columns[name].header!r} may have "
                "decimals or thousands; save the log without a thousands separator"
            )
