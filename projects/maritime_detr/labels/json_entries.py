"""Reads the entries of COCO's JSON lists, and quotes the one that is wrong."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from ..core.errors import InputError


def parse_each[T](entries: Iterable[Any], parse: Callable[[Any], T], complaint: str) -> list[T]:
    """Parses each entry of a JSON list.

    A failure raises an `InputError` that starts with `complaint` and quotes the entry.
    """
    parsed = []
    for entry in entries:
        try:
            parsed.append(parse(entry))
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
            cause = "a value is null" if "NoneType" in cause else cause
            raise InputError(f"{complaint}: {cause}, in {json.dumps(entry)[:120]}") from error
    return parsed


def whole_number(value: Any) -> int:
    """Returns a whole number as an int, also if it is written as "7" or 7.0."""
    if type(value) is int:
        return value
    if not float(value).is_integer():
        raise ValueError(f"{value!r} is not a whole number")
    return int(float(value))


def box_of(entry: dict[str, Any]) -> tuple[float, float, float, float]:
    """Returns an entry's bbox as left, top, width and height."""
    if not isinstance(box := entry["bbox"], list) or len(box) != 4:
        raise ValueError("a bbox is a list of four numbers")
    return float(box[0]), float(box[1]), float(box[2]), float(box[3])
