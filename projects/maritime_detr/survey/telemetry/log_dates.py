"""Reads a flight log's column of seconds or dates."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from dateutil import parser

from .log_cells import UnreadableColumn, read_cells, value_of
from .log_table import Table

_TIME_OF_DAY = re.compile(
    r"(?<![\d:+-])(\d\d?):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))?(?![\d:.])(?:\s*([ap])\.?m\b\.?)?",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"(\d\d?)([-./])(\d\d?)\2(\d{4}|\d\d)\b")
_HAS_A_DAY = re.compile(r"\d{4}[-./]\d\d?[-./]\d|\d\d?[-./ ]\w+[-./ ]\d\d|[A-Za-z]{3}.*\d{4}")
_ROUNDED = re.compile(r"\d[.,](\d{1,6})E\+(\d\d)")
_UNIX_S = 1e9  # a count of seconds above this is a date
_SERIAL_DAYS = 30_000  # a spreadsheet counts dates in days from 1900
_NO_DATE = "is neither seconds nor a date such as YYYY-MM-DD hh:mm:ss"


def _day_comes_first(cells: Iterable[str], month_first: bool) -> bool | None:
    """Returns whether dates such as 2/1/2027 have the day first, or None if nothing shows it."""
    dates = {match.groups() for cell in cells if (match := _YEAR_LAST.match(cell.strip()))}
    if any(int(first) > 12 or mark == "." for first, mark, _, _ in dates):
        return True
    return False if month_first or any(int(second) > 12 for _, _, second, _ in dates) else None


@lru_cache(256)
def _midnight(text: str, day_first: bool | None) -> datetime:
    """Parses a date whose time is 00:00, which the rows of a log have in common."""
    if not _HAS_A_DAY.match(text):
        raise ValueError(_NO_DATE)
    year_last = _YEAR_LAST.match(text)
    if year_last and day_first is None and int(year_last[1]) != int(year_last[3]):
        raise ValueError("may have the day or the month first; write it as YYYY-MM-DD hh:mm:ss")
    text = re.sub(r"(GMT|UTC)(?=[+-])", " ", text)  # dateutil would read those as POSIX does
    with suppress(parser.ParserError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a zone's abbreviation is ambiguous, and is left out
        moment = parser.parse(text, dayfirst=bool(year_last and day_first))
        offset = moment.utcoffset()
        return moment.replace(tzinfo=None if offset is None else timezone(offset))
    raise ValueError(_NO_DATE)


def _date(text: str, day_first: bool | None) -> datetime:
    if not (time := _TIME_OF_DAY.search(text)):
        with suppress(ValueError):
            if "T" in text:
                return parser.isoparse(text)
        raise ValueError(_NO_DATE)
    hour, minute, second = (float(part.replace(",", ".")) for part in time.groups("0")[:3])
    if time[4]:
        hour = hour % 12 + 12 * (time[4].lower() == "p")
    midnight = _midnight(f"{text[: time.start()]}00:00{text[time.end() :]}", day_first)
    return midnight + timedelta(seconds=3600 * hour + 60 * minute + second)


def read_moments(table: Table, name: str) -> list[float | datetime | None]:
    """Reads each cell as seconds from a start, or as a date, written out or in Unix time.

    Raises:
        UnreadableColumn: No cell is either.
    """
    column, cells = table.columns[name], table.cells[name]
    if name == "clock" and "date" in table.cells:
        cells = [
            f"{day.strip()} {cell.strip()}" if _TIME_OF_DAY.match(cell.strip()) else cell
            for day, cell in zip(table.cells["date"], cells, strict=True)
        ]
    day_first = _day_comes_first(cells, table.profile.month_first)
    utc = column.unit in ("utc", "gmt") or "utc" in column.header.lower()

    def read(cell: str) -> float | datetime | None:
        if ":" in cell or "T" in cell:
            moment = _date(cell, day_first)
            return moment.replace(tzinfo=UTC) if utc and not moment.tzinfo else moment
        try:
            if (count := value_of(cell)) is None:
                return None
        except ValueError:
            raise ValueError(_NO_DATE) from None
        if (rounded := _ROUNDED.fullmatch(cell)) and len(rounded[1]) < int(rounded[2]):
            raise ValueError("was rounded by a spreadsheet; use the log as it was written")
        seconds = count * column.factor
        for _ in "ms", "us", "ns":
            seconds /= 1000 if seconds > 100 * _UNIX_S else 1
        return datetime.fromtimestamp(seconds, UTC) if seconds > _UNIX_S else seconds

    moments = read_cells(table._replace(cells={name: cells}), name, read, needed=True)
    counts = [moment for moment in moments if isinstance(moment, float)]
    if len(counts) > 1 and _SERIAL_DAYS < min(counts) > max(counts) - 1:
        raise UnreadableColumn(
            f"{table.path}: {column.header!r} holds a spreadsheet's day numbers; "
            "format them as dates"
        )
    return moments
