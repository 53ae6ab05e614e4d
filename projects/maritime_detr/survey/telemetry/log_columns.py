"""Finds which of a flight log's columns gives which value, and in what unit."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from .log_profiles import EXPORTERS, PLAIN, Profile

_TIME = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "utc", "gmt", "local"), 1.0),
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "microsecond", "microseconds"), 1e-6),
}
_LENGTH = {
    **dict.fromkeys(("m", "meter", "meters", "metre", "metres"), 1.0),
    **dict.fromkeys(("ft", "feet"), 0.3048),
    "cm": 0.01,
    "mm": 0.001,
}
_ANGLE = {
    # U+FFFD is a degree sign that was not saved as Unicode, and 360 is a heading's range.
    **dict.fromkeys(("deg", "degree", "degrees", "°", "\ufffd", "360"), 1.0),
    **dict.fromkeys(("rad", "radians"), math.degrees(1)),
    "ddeg": 0.1,
    "cdeg": 0.01,
    "dege7": 1e-7,
}
# Whatever is not named here is an angle.
_UNITS = {
    **dict.fromkeys(("time", "clock", "date", "local"), _TIME),
    "height": _LENGTH,
    "zoom": {"x": 1.0},
    "recording": {},
}
_ANY_UNIT = {*_TIME, *_LENGTH, *_ANGLE}


class Column(NamedTuple):
    """One column that is used.

    Attributes:
        place: Its index in a row.
        factor: Takes its values to seconds, metres or degrees.
        mapped: Whether the user named it.
    """

    header: str
    place: int
    unit: str
    factor: float
    mapped: bool


@lru_cache(4096)
def _name_and_unit(header: str) -> tuple[str, str]:
    """Splits `Height (ft)` or `height_ft`. Case, spaces and punctuation do not count."""
    text = unicodedata.normalize("NFKC", header).strip().lower()
    named = re.fullmatch(r"(.*?)\s*[(\[]([^(\[]*)[)\]]", text)
    name, _, unit = text.replace(" ", "_").rpartition("_")
    name, unit = (
        named.groups() if named else (name, unit) if name and unit in _ANY_UNIT else (text, "")
    )
    return re.sub(r"[\W_]", "", name), unit.strip()


def places_of(spellings: Sequence[str], headers: Sequence[str]) -> list[int]:
    """Returns the indices of the headers that match, those of the first spelling first."""
    parts = [_name_and_unit(header) for header in headers]
    return [
        place
        for name, unit in map(_name_and_unit, spellings)
        for place, part in enumerate(parts)
        if part[0] == name and unit in ("", part[1])
    ]


def profile_of(headers: Sequence[str]) -> Profile:
    """Returns the profile of the exporter that writes these headers, or else the plain one."""
    for profile in EXPORTERS:
        if any(all(places_of([each], headers) for each in signs) for signs in profile.signs):
            return profile
    return PLAIN


def check_names(mapping: Mapping[str, str]) -> None:
    """Raises InputError if the user's mapping has a name that is not one of ours."""
    for name in mapping.keys() - PLAIN.headers.keys():
        raise InputError(f"--columns has no name {name!r}; it has {', '.join(PLAIN.headers)}")


def find_mapped(choice: str, headers: Sequence[str]) -> tuple[int, str] | None:
    """Returns the index and the unit, if any, of the user's `HEADER` or `HEADER:UNIT`."""
    for header, unit in (choice, ""), choice.rpartition(":")[::2]:
        exact = [place for place, each in enumerate(headers) if each.strip() == header.strip()]
        if _name_and_unit(header)[0] and (places := exact or places_of([header], headers)):
            return places[0], unit.strip().lower()
    return None


def is_header(cells: Sequence[str], mapping: Mapping[str, str]) -> bool:
    """Returns whether a row names a time, a position and every column of the mapping."""
    if not all(find_mapped(choice, cells) for choice in mapping.values()):
        return False
    spellings = profile_of(cells).headers
    names = {*mapping, *(name for name in spellings if places_of(spellings[name], cells))}
    return {"latitude", "longitude"} <= names and bool(names & {"time", "clock"})


def _column(
    name: str, headers: Sequence[str], place: int, unit: str, mapped: bool, path: Path
) -> Column:
    header, units = headers[place].strip(), _UNITS.get(name, _ANGLE)
    if unit and unit not in units:
        known = [each for each in units if each.isalnum() and len(each) < 6 and each != "360"]
        remedy = f"give --columns '{name}={header}:UNIT' with one of {', '.join(known)}"
        raise InputError(
            f"{path}: the unit {unit!r} of the column {header!r} is not known; "
            + (remedy if known else "leave it out")
        )
    same = [each for each in headers if _name_and_unit(each) == _name_and_unit(header)]
    if (same.count(headers[place]) if mapped else len(same)) > 1:
        raise InputError(f"{path} has two columns named {header!r}; rename the other one")
    return Column(header, place, unit, units.get(unit, 1.0), mapped)


def find_columns(
    headers: Sequence[str], profile: Profile, mapping: Mapping[str, str], path: Path
) -> dict[str, Column]:
    """Returns the columns by our names: those of the mapping, and then those of the profile."""
    chosen = {name: found for name in mapping if (found := find_mapped(mapping[name], headers))}
    taken = {place for place, _ in chosen.values()}
    columns = {}
    for name in {**profile.headers, **chosen}:
        usual = places_of(profile.headers.get(name, ()), headers)
        place, unit = chosen.get(name) or (next((p for p in usual if p not in taken), -1), "")
        if place >= 0:
            implied = profile.units.get(name, "") if place in usual else ""
            unit = unit or _name_and_unit(headers[place])[1] or implied
            columns[name] = _column(name, headers, place, unit, name in chosen, path)
    return columns
