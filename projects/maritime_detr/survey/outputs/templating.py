"""The templates of the report, the review page and the map files. They escape what is put in."""

from datetime import UTC, datetime

import jinja2

from ...core.events import minutes_and_seconds
from ..observer import crop_side


def degrees_and_minutes(latitude: float, longitude: float) -> str:
    """Writes a position as a chart plotter takes it, such as 53°43.288'N 007°09.773'E."""
    parts = []
    for angle, digits, sides in (latitude, 2, "NS"), (longitude, 3, "EW"):
        degrees, thousandths = divmod(round(abs(angle) * 60_000), 60_000)
        parts.append(f"{degrees:0{digits}}°{thousandths / 1000:06.3f}'{sides[angle < 0]}")
    return " ".join(parts)


def in_utc(clock: datetime | None) -> str | None:
    """Writes a time as GPX needs it. One without a zone cannot be given in UTC."""
    return f"{clock.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if clock and clock.tzinfo else None


def readable_time(iso: str) -> str:
    """Writes one of a row's times for a reader."""
    if iso.startswith("PT"):
        return f"{minutes_and_seconds(float(iso[2:-1]))} from the start"
    zone = f" UTC{iso[19:].replace('+00:00', '')}" if iso[19:] else ""
    return iso[:19].replace("T", " ") + zone


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
TEMPLATES.globals |= {
    "minutes": degrees_and_minutes,
    "in_utc": in_utc,
    "when": readable_time,
    "crop_side": crop_side,
}
