"""The area that a crew was told to search, from a GeoJSON, KML, KMZ or GPX file."""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from lxml import etree
from shapely import Geometry

from ..core.errors import InputError
from ..core.files import read_json
from .geometry import Place, offset_between, offsets_at

Outlines = list[list[list[list[float]]]]
"""Polygons as GeoJSON has them: an outer ring and any holes, of longitudes and latitudes."""

_MOST_BYTES, _MOST_RADIUS_M = 50 * 10**6, 500e3


class SearchArea:
    """One or more polygons. All that they enclose counts, even where they cross themselves."""

    def __init__(self, outlines: Outlines) -> None:
        self.outlines, self.origin = outlines, Place(*outlines[0][0][0][::-1])
        self._shape = self.about(self.origin)
        shapely.prepare(self._shape)

    def about(self, origin: Place) -> Geometry:
        """Returns it in metres east and north of a place."""

        def filled(ring: list[list[float]]) -> Geometry:
            points = offsets_at(origin, *np.transpose(ring)[::-1])
            polygon = shapely.Polygon(np.column_stack([points.imag, points.real]))
            return shapely.make_valid(polygon, method="structure", keep_collapsed=False)

        return shapely.union_all(
            [
                filled(outer) - shapely.union_all([*map(filled, holes)])
                for outer, *holes in self.outlines
            ]
        )

    def is_beyond(self, place: Any, distance_m: float) -> bool:
        """Whether all of the area is further than that from a place."""
        point = offset_between(self.origin, place)
        return not shapely.dwithin(self._shape, shapely.Point(point.imag, point.real), distance_m)


def _in_json(value: Any) -> Iterator[Any]:
    """Yields the polygons of any GeoJSON object, and each line as a polygon's single ring."""
    kind = value and value["type"]
    if kind in ("FeatureCollection", "GeometryCollection"):
        for member in value["features" if kind == "FeatureCollection" else "geometries"]:
            yield from _in_json(member)
    elif kind == "Feature":
        yield from _in_json(value["geometry"])
    elif kind in ("Polygon", "MultiPolygon"):
        yield from [value["coordinates"]] if kind == "Polygon" else value["coordinates"]
    elif kind == "LineString" and value["coordinates"][:1] == value["coordinates"][-1:]:
        yield [value["coordinates"]]


def _in_xml(data: bytes) -> Iterator[Any]:
    """Yields KML's polygons, and the paths, routes and tracks that end where they begin."""
    root = etree.fromstring(data.lstrip(b" \t\r\n"), etree.XMLParser(resolve_entities=False))

    def rings(shape: Any) -> list[Any]:
        texts = (", ".join(map(str.strip, (each.text or "").split(","))) for each in shape)
        return [[point.split(",") for point in text.replace(", ", ",").split()] for text in texts]

    for polygon in root.iter("{*}Polygon"):
        sides = (f"{{*}}{side}BoundaryIs//{{*}}coordinates" for side in ("outer", "inner"))
        yield rings(each for side in sides for each in polygon.iterfind(side))
    lines = rings(root.iterfind(".//{*}LineString/{*}coordinates"))
    for line in root.iter("{*}rte", "{*}trkseg"):
        lines.append([[p.get("lon"), p.get("lat")] for p in line.iter("{*}rtept", "{*}trkpt")])
    yield from ([line] for line in lines if line[3:] and line[0][:2] == line[-1][:2])


def _unzipped(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        name = next(name for name in archive.namelist() if name.lower().endswith(".kml"))
        with archive.open(name) as file:
            return file.read(_MOST_BYTES)


def read_area(name: str | os.PathLike[str]) -> SearchArea:
    """Reads every polygon and closed line in a file, as one area."""
    path, suffix = Path(name), Path(name).suffix.lower()
    if suffix not in (".geojson", ".json", ".kml", ".kmz", ".gpx"):
        raise InputError(f"a search area is a GeoJSON, KML, KMZ or GPX file, not {path}")
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path} is over the limit of 50 MB for a search area; simplify it")
    value = read_json(path) if suffix.endswith("json") else None
    try:
        if suffix.endswith("json"):
            found = _in_json(value)
        else:
            found = _in_xml(_unzipped(path) if suffix == ".kmz" else path.read_bytes())
        outlines = [
            [[[float(x), float(y)] for x, y, *_ in ring] for ring in each] for each in found
        ]
        if not outlines:
            raise InputError(f"{path} has no polygon, and no line that ends where it begins")
        points = np.concatenate([ring for each in outlines for ring in each])
        if not (abs(points) <= (180, 90)).all():
            raise InputError(f"{path} is not in degrees, longitude first; save it in WGS 84")
        area = SearchArea(outlines)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, StopIteration, SyntaxError, zipfile.BadZipFile):
        raise InputError(
            f"{path} is damaged, or is not the kind of file that its name says"
        ) from None
    if abs(offsets_at(area.origin, *points.T[::-1])).max() > _MOST_RADIUS_M:
        raise InputError(f"{path} spans over {_MOST_RADIUS_M / 1000:g} km; check its corners")
    if area.about(area.origin).area < 1:
        raise InputError(f"{path} encloses no area")
    return area
