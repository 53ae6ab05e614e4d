"""Warnings, hints and losses for the user. They pass to every sink along with the frames."""

from dataclasses import dataclass


def minutes_and_seconds(time_s: float) -> str:
    """Writes a time in a video as a player shows it, such as 2:07.5."""
    return "{:.0f}:{:04.1f}".format(*divmod(round(time_s, 1), 60))


@dataclass(frozen=True)
class Notice:
    """A warning, in one line. A later one with the same `key` replaces it and is not printed."""

    text: str
    key: str = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Hint:
    """An instruction for the user. Unlike a warning, it is not kept in any record."""

    text: str


@dataclass(frozen=True)
class Loss:
    """Footage that was not searched, or not reliably.

    Attributes:
        source: The file, folder or stream, as it may be shown.
        cause: Why, as a clause such as "it is damaged".
        start_s: Where the loss begins in a video. Without it, all of the source is meant.
        end_s: Where it ends. Without it, the loss lasts to the end.
        blind: The frames were read, but are too dark or foggy to show anyone. That is a warning,
            where any other loss fails the command.
    """

    source: str
    cause: str
    start_s: float | None = None
    end_s: float | None = None
    blind: bool = False

    def __str__(self) -> str:
        span = ""
        if self.start_s is not None:
            end = "its end" if self.end_s is None else minutes_and_seconds(self.end_s)
            span = f" from {minutes_and_seconds(self.start_s)} to {end}"
        return f"{self.source} was not searched{span}: {self.cause}"
