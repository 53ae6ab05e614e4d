"""Lays out the report's plot of the track, the area seen and the contacts."""

import math
from collections.abc import Sequence
from typing import Any

from ..contacts import Contact
from ..coverage import Footprint
from ..geometry import offsets_from
from ..links import Link

_SIZE_PX = (960, 540)


def plot(
    origin: Any,
    footprints: Sequence[Footprint],
    contacts: Sequence[Contact],
    links: dict[int, Link],
) -> dict[str, Any] | None:
    """Returns everything in the SVG's pixels, with north up; or None if there is no track."""
    if not footprints:
        return None
    placed = [each for each in contacts if each.position.latitude is not None]
    spots = offsets_from(origin, [contact.position for contact in placed]).tolist()
    track = [footprint.aircraft for footprint in footprints]
    norths, easts = [z.real for z in spots + track], [z.imag for z in spots + track]
    middle = complex(max(norths) + min(norths), max(easts) + min(easts)) / 2
    width, height = _SIZE_PX
    spans = (max(easts) - min(easts), width), (max(norths) - min(norths), height)
    scale = min(pixels / (1.15 * metres + 40) for metres, pixels in spans)

    def xy(point: complex) -> tuple[float, float]:
        offset = (point - middle) * scale
        return round(width / 2 + offset.imag, 1), round(height / 2 - offset.real, 1)

    def path(points: Sequence[complex]) -> str:
        return "M" + " ".join("{},{}".format(*xy(point)) for point in points)

    bar_m = 10 ** math.floor(math.log10(width / 4 / scale))
    spot_of = {contact.id: spot for contact, spot in zip(placed, spots, strict=True)}
    linked = ((link.earlier, later) for later, link in links.items())
    return {
        "size": _SIZE_PX,
        "seen": "".join(f"{path(each.corners)}Z" for each in footprints if each.corners),
        "track": path(track),
        "start": xy(track[0]),
        "bar": (bar_m, round(bar_m * scale, 1)),
        "links": "".join(
            path([spot_of[a], spot_of[b]]) for a, b in linked if a in spot_of and b in spot_of
        ),
        "marks": [
            (contact, *xy(spot_of[contact.id]), round((contact.position.error_m or 0) * scale, 1))
            for contact in reversed(placed)
        ],
    }
