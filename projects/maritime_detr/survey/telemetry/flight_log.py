"""A flight log as a table, with a row for each moment."""

import csv
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, timezone
from itertools import groupby
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from dateutil.parser import isoparse

from ...core.errors import InputError
from ..fix import Fix, number, place

# For each field, the headers that give it, the surest first. Case, signs and units do not count.
_HEADERS = {
    "time": ("time", "flytime", "osdflytime", "elapsed", "seconds"),
    "clock": ("datetime", "timestamp", "utc"),
    "latitude": ("latitude", "lat", "osdlatitude"),
    "longitude": ("longitude", "lon", "lng", "long", "osdlongitude"),
    "height_m": ("heightabovetakeoff", "relalt", "relativealtitude", "osdheight", "height"),
    "yaw_deg": ("gimbalheading", "gimbalyaw", "yaw", "heading"),
    "pitch_deg": ("gimbalpitch", "pitch"),
    "roll_deg": ("gimbalroll",),
    "fov_deg": ("fov", "hfov"),
}
_UNITS = {
    **dict.fromkeys(("", "s", "sec", "second", "seconds", "utc", "local"), 1.0),
    **dict.fromkeys(
        ("m", "meter", "meters", "metre", "metres", "°", "deg", "degree", "degrees"), 1.0
    ),
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("ft", "feet"), 0.3048),
    **dict.fromkeys(("rad", "radians"), 57.29577951),
}
_AIRFRAME_DEG = 20  # it seldom flies more steeply tilted
_UNIX_S = 1e9  # a count of seconds above this is a date


class _Column(NamedTuple):
    header: str
    factor: float = 1.0


def _columns(headers: list[str], path: Path) -> dict[str, _Column]:
    found, unknown = {}, {}
    for header in headers:
        text = header.strip().lower()
        named = re.fullmatch(r"(.*?)\s*[(\[](.*)[)\]]", text)
        name, _, unit = text.replace(" ", "_").rpartition("_")
        name, unit = (
            named.groups() if named else (name, unit) if name and unit in _UNITS else (text, "")
        )
        name = re.sub(r"[\W_]", "", name)
        found[name] = _Column(header, _UNITS.get(unit, 1.0))
        unknown[header] = unit not in _UNITS
    columns = {
        field: found[present[0]]
        for field, names in _HEADERS.items()
        if (present := [name for name in names if name in found])
    }
    for header, _ in columns.values():
        if unknown[header]:
            raise InputError(f"{path}: the unit of the column {header!r} is not known")
    if not {"time", "clock"} & set(columns) or not {"latitude", "longitude"} <= set(columns):
        raise InputError(f"{path} needs a first row with the columns time, latitude and longitude")
    if "height_m" not in columns and (vague := found.get("altitude") or found.get("alt")):
        warnings.warn(
            f"{path}: {vague.header!r} is not used; if it is from take-off, rename it to height",
            stacklevel=4,
        )
    return columns


def _moment(text: str, column: _Column) -> float | datetime:
    if (count := number(text)) is None:
        moment = isoparse(text.strip().replace("/", "-"))
        utc = "utc" in column.header.lower() and not moment.tzinfo
        return moment.replace(tzinfo=timezone.utc) if utc else moment
    seconds = count * column.factor
    seconds /= 1000 if seconds > 1000 * _UNIX_S else 1
    return datetime.fromtimestamp(seconds, timezone.utc) if seconds > _UNIX_S else seconds


def _fix(row: dict[str, str], columns: dict[str, _Column]) -> Fix:
    cells = {field: row[column.header] or "" for field, column in columns.items()}
    moments = [_moment(cells.pop(f), columns[f]) for f in ("time", "clock") if f in cells]
    north, east = cells.pop("latitude"), cells.pop("longitude")
    if 90 < abs(number(north) or 0) <= 180 or abs(number(east) or 0) > 180:
        raise ValueError(f"{north}, {east} is not a latitude and a longitude in degrees")
    values: dict[str, Any] = {field: number(cell) for field, cell in cells.items()}
    return Fix(
        time_s=next((each for each in moments if isinstance(each, float)), None),
        clock=next((each for each in moments if isinstance(each, datetime)), None),
        **{field: value and value * columns[field].factor for field, value in values.items()},
        **place(north, east),
    )


def read_flight_log(path: Path) -> list[Fix]:
    """Where the rows have only dates, `time_s` counts from the earliest."""
    data = path.read_bytes()
    wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    lines = data.decode("utf-16" if wide else "utf-8-sig", "replace").splitlines()
    lines = [line for line in lines if line.strip(" ,;\t") and not line.startswith("sep=")] or [""]
    rows = csv.DictReader(
        lines, delimiter=max(",;\t", key=lines[0].count), skipinitialspace=True, strict=True
    )
    columns, fixes = _columns(list(rows.fieldnames or []), path), []
    try:
        for row in rows:
            if any(row.get(None) or ()):
                raise ValueError("it has more cells than the header")
            if None not in row.values():  # a power cut leaves half a row
                fixes.append(_fix(row, columns))
    except (ValueError, OverflowError, csv.Error) as error:
        raise InputError(f"{path}, row {len(fixes) + 1}: {error}") from error
    start = min((fix.clock.timestamp() for fix in fixes if fix.clock), default=0)
    fixes = [
        f._replace(time_s=f.clock.timestamp() - start) if f.time_s is None and f.clock else f
        for f in fixes
    ]
    return _of_the_camera(list(_spread_ties(fixes, path)), columns, path)


def _spread_ties(fixes: list[Fix], path: Path) -> Iterator[Fix]:
    """Rows that share a whole second are spread over it."""
    by_minutes = all(f.clock and not (f.clock.second or f.clock.microsecond) for f in fixes)
    for time_s, group in groupby(fixes, lambda fix: fix.time_s or 0):
        tied = list(group)
        step_s = 1 / len(tied) if time_s == round(time_s) else 0
        if len(tied) > 1 and by_minutes:
            raise InputError(f"{path}: its times have no seconds; a spreadsheet may have cut them")
        yield from (fix._replace(time_s=time_s + n * step_s) for n, fix in enumerate(tied))


def _of_the_camera(fixes: list[Fix], columns: dict[str, _Column], path: Path) -> list[Fix]:
    """An autopilot logs the airframe's angles under the names that others give the camera's."""
    angles = [field for field in ("yaw_deg", "pitch_deg") if field in columns]
    bare = [field for field in angles if "gimbal" not in columns[field].header.lower()]
    pitch = median([fix.pitch_deg for fix in fixes if fix.pitch_deg is not None] or [-90])
    names = " and ".join(repr(columns[field].header) for field in bare)
    if "pitch_deg" in bare and abs(pitch) < _AIRFRAME_DEG:
        warnings.warn(f"{path}: {names} may be the airframe's, and are not used", stacklevel=4)
        return [fix._replace(**dict.fromkeys(bare)) for fix in fixes]  # type: ignore[arg-type]
    if pitch > 0:
        raise InputError(f"{path}: pitch is mostly positive, which is upwards; down is negative")
    if bare:
        warnings.warn(f"{path}: {names} taken as the camera's, not the airframe's", stacklevel=4)
    return fixes
