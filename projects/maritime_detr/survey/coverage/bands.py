"""Outlines the grid's squares as one area for each tenth of the chance."""

import numpy as np
import shapely
from shapely import Geometry

from .grid import CELL_M, TILE, Grid

_BANDS = 10
_UNSEEN = np.full((TILE, TILE), -1, np.int8)


def _edges(tiles: dict[tuple[int, int], np.ndarray]) -> np.ndarray:
    """Returns (N, 2, 2): the ends, as column and row, of each side between two bands."""
    edges = []
    for row, column in {(r + dr, c + dc) for r, c in tiles for dr, dc in ((0, 0), (1, 0), (0, 1))}:
        own, south, west = (
            tiles.get(key, _UNSEEN) for key in ((row, column), (row - 1, column), (row, column - 1))
        )
        for axis, before, along in (0, south[-1:], (1, 0)), (1, west[:, -1:], (0, 1)):
            starts = np.argwhere(np.diff(own, axis=axis, prepend=before))[:, ::-1]
            starts += column * TILE, row * TILE
            edges.append(np.stack([starts, starts + along], 1))
    return np.concatenate(edges)


def bands_of(grid: Grid) -> dict[float, Geometry]:
    """Returns the areas by the least chance in them, in metres east and north of the origin.

    Water with a chance under a tenth is left out. What only a model of unknown recall saw has 0.
    """
    tiles = {}
    for key, chances, unmeasured in grid.chances():
        bands = (_BANDS * chances).astype(np.int8)
        tiles[key] = np.where(unmeasured | (bands > 0), bands, _UNSEEN)
    if not tiles or not len(edges := _edges(tiles)):
        return {}
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(edges)))
    inside = np.floor(shapely.get_coordinates(shapely.point_on_surface(faces))).astype(int).tolist()
    bands = np.array(
        [tiles.get((y // TILE, x // TILE), _UNSEEN)[y % TILE, x % TILE] for x, y in inside]
    )
    # Neighbours are smoothed together, so that they neither overlap nor part.
    faces = shapely.transform(shapely.coverage_simplify(faces, 1.5), lambda xy: CELL_M * xy)
    return {
        band / _BANDS: shapely.multipolygons(faces[bands == band])
        for band in np.unique(bands[bands >= 0]).tolist()
    }
