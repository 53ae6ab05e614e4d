"""The exception for mistakes that a user can correct."""

from collections.abc import Iterable


class InputError(ValueError):
    """A bad path, file or setting. The message is one line: the cause and what to do."""


def some_of(items: Iterable[object], limit: int = 3) -> str:
    """Returns the first few items and a count of the rest, to keep a message on one line."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def first_line(error: BaseException) -> str:
    """Returns the first line of another library's exception, to quote in one of our messages."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
