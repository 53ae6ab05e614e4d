"""Lays out the report's map of the searched water, the track and the contacts."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from shapely import Geometry

from ..coverage.search_record import SearchRecord
from ..geometry import Place, coordinates, offsets_at, offsets_from
from .board import Row

_SIZE_PX = (960, 600)
_STEPS_MINUTES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300, 1800)
_MOST_LINES = 5


def _graticule(origin: Place, corners: Sequence[complex]) -> Iterator[tuple[int, float, Any]]:
    """Yields round parallels (0) and meridians (1), each with its angle and its two ends."""
    low, high = np.array([coordinates(origin, corner) for corner in corners])
    high[1] = low[1] + (high[1] - low[1]) % 360
    for axis in 0, 1:
        minutes = 60 * (high[axis] - low[axis])
        step = next((s for s in _STEPS_MINUTES if minutes / s <= _MOST_LINES), 5400) / 60
        for angle in step * np.arange(math.ceil(low[axis] / step), high[axis] / step):
            ends = np.array([low, high])
            ends[:, axis] = angle
            yield axis, math.remainder(angle, 360), offsets_at(origin, *ends.T)


def plot(record: SearchRecord, rows: Sequence[Row]) -> dict[str, Any] | None:
    """Returns everything in the SVG's pixels, with north up; or None if nothing has a place."""
    if not (origin := record.origin):
        return None
    placed = [row for row in rows if row["latitude"] is not None and row["kind"] != "dismissed"]
    spots = offsets_from(
        origin, [Place(row["latitude"], row["longitude"]) for row in placed]
    ).tolist()
    legs = [offsets_from(origin, leg) for leg in record.legs]
    shapes = [shape for shape in (*record.bands.values(), record.area) if shape]
    corners = shapely.bounds(shapes).reshape(-1, 2) @ [1j, 1]
    points = np.concatenate([[0j], spots, corners, *legs])
    low, high = (complex(end(points.real), end(points.imag)) for end in (np.min, np.max))
    middle, (width, height) = (low + high) / 2, _SIZE_PX
    spans = ((high - low).imag, width), ((high - low).real, height)
    scale = min(pixels / (1.2 * metres + 40) for metres, pixels in spans)

    def xy(point: complex) -> tuple[float, float]:
        offset = (point - middle) * scale
        return round(width / 2 + offset.imag, 1), round(height / 2 - offset.real, 1)

    def path(points: Any) -> str:
        return "M" + " ".join("{},{}".format(*xy(point)) for point in map(complex, points))

    def outline(shape: Geometry | None) -> str:
        rings = shapely.get_rings(shapely.get_parts(shapely.simplify(shape, 0.3 / scale, False)))
        return "".join(f"{path(shapely.get_coordinates(ring) @ [1j, 1])}Z" for ring in rings)

    bar_m = 10 ** math.floor(math.log10(width / 4 / scale))
    spot_of = {row["id"]: spot for row, spot in zip(placed, spots, strict=True)}
    linked = ((row["link"]["earlier"], row["id"]) for row in placed if row["link"])
    half = complex(height, width) / scale / 2
    lines = _graticule(origin, [middle - half, middle + half])
    return {
        "size": _SIZE_PX,
        "bands": {chance: outline(shape) for chance, shape in record.bands.items()},
        "area": outline(record.area),
        "gaps": outline(record.gaps),
        "lines": [
            (axis, angle, path(ends), xy(complex(ends[axis]))) for axis, angle, ends in lines
        ],
        "track": "".join(map(path, legs)),
        "starts": [xy(complex(leg[0])) for leg in legs],
        "bar": (bar_m, round(bar_m * scale, 1)),
        "links": "".join(
            path([spot_of[a], spot_of[b]]) for a, b in linked if a in spot_of and b in spot_of
        ),
        "marks": [
            (row, *xy(spot_of[row["id"]]), round((row["error_m"] or 0) * scale, 1))
            for row in reversed(placed)
        ],
    }
