"""A search's areas, track and error circles in longitudes and latitudes."""

import json
import math
from typing import Any

import numpy as np
import shapely
from shapely import Geometry
from shapely.affinity import translate
from shapely.geometry import mapping

from ..coverage.search_record import SearchRecord
from ..geometry import Place, coordinates_at
from . import FORMAT_VERSION

_CORNERS = 24
# The corners lie a little outside, so that the sides hold the whole circle.
_CIRCLE = np.exp(2j * np.pi * (np.arange(_CORNERS + 1) % _CORNERS) / _CORNERS)
_CIRCLE /= math.cos(math.pi / _CORNERS)
_LONGEST_SIDE_M = 500.0  # a longer one would bend
_WORLD = shapely.box(-180, -90, 180, 90)


def error_circle(row: dict[str, Any]) -> list[tuple[float, float]]:
    """Returns the closed outline of a contact's row, as latitudes and longitudes."""
    centre = Place(row["latitude"], row["longitude"])
    return list(zip(*coordinates_at(centre, row["error_m"] * _CIRCLE), strict=True))


def _cut_at_the_date_line(shape: Geometry) -> Geometry:
    """Takes longitudes that run past 180°, which GeoJSON does not allow."""
    if _WORLD.covers(shape):
        return shape
    parts = shapely.get_parts([translate(shape, turn) & _WORLD for turn in (-360, 0, 360)])
    same = parts[shapely.get_dimensions(parts) == shapely.get_dimensions(shape)]
    return shapely.union_all(same)


def _on_earth(shape: Geometry, origin: Place) -> Geometry:
    def to_degrees(xy: np.ndarray) -> np.ndarray:
        latitudes, longitudes = coordinates_at(origin, xy @ [1j, 1])
        turns = np.round((origin.longitude - longitudes) / 360)
        return np.column_stack([longitudes + 360 * turns, latitudes]).round(7)

    shape = shapely.transform(shapely.segmentize(shape, _LONGEST_SIDE_M), to_degrees)
    shape = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    return shapely.orient_polygons(_cut_at_the_date_line(shape))


def coverage_geojson(record: SearchRecord, figures: dict[str, Any], notes: list[str]) -> str:
    """Returns the areas by their chance, any search area with its gaps, and the track."""
    features: list[tuple[Geometry, dict[str, Any]]] = []
    areas = [
        (shape, {"kind": "searched", "detection_probability": chance, "measured": chance > 0})
        for chance, shape in record.bands.items()
    ]
    if record.area:
        areas += [(gap, {"kind": "gap"}) for gap in shapely.get_parts(record.gaps)]
        areas.append((record.area, {"kind": "search_area"}))
    for shape, properties in areas:
        assert record.origin
        features.append(
            (_on_earth(shape, record.origin), properties | {"area_m2": round(shape.area)})
        )
    for leg in record.legs:
        points = np.array([(point.longitude, point.latitude) for point in leg])
        points[:, 0] = np.unwrap(points[:, 0], period=360)
        line = shapely.LineString(points.round(7)) if leg[1:] else shapely.Point(points[0].round(7))
        times = (
            point.clock and point.clock.isoformat(timespec="seconds") for point in (leg[0], leg[-1])
        )
        span = dict(zip(("began", "ended"), times, strict=True))
        features.append((_cut_at_the_date_line(line), {"kind": "track"} | span))
    return json.dumps(
        {
            "type": "FeatureCollection",
            "format_version": FORMAT_VERSION,
            "search": figures,
            "notes": notes,
            "features": [
                {"type": "Feature", "geometry": mapping(shape), "properties": properties}
                for shape, properties in features
            ],
        }
    )
