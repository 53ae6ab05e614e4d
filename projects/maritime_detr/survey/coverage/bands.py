"""Outlines the grid's squares as one area for each tenth of the chance."""

import numpy as np
import shapely
from shapely import Geometry

from .grid import CELL_M, TILE, Grid, Key

_BANDS = 10
_UNSEEN = np.full((TILE, TILE), -1, np.int8)


def _borders(tiles: dict[Key, np.ndarray], row: int, column: int) -> list[Geometry]:
    """Returns the lines between bands in a tile and along its south and west sides."""
    own, south, west = (
        tiles.get(key, _UNSEEN) for key in ((row, column), (row - 1, column), (row, column - 1))
    )
    inner, outer = [], []
    for axis, before, along in (0, south[-1:], (1, 0)), (1, west[:, -1:], (0, 1)):
        cells = np.argwhere(np.diff(own, axis=axis, prepend=before))
        starts = cells[:, ::-1] + (column * TILE, row * TILE)
        sides = shapely.linestrings(np.stack([starts, starts + along], 1))
        inner += sides[cells[:, axis] > 0].tolist()
        outer += sides[cells[:, axis] == 0].tolist()
    # Those on the tile's edge are not merged, since a neighbour's lines may end between them.
    return [shapely.line_merge(shapely.multilinestrings(inner or [None])), *outer]


def bands_of(grid: Grid) -> dict[float, Geometry]:
    """Returns the areas by the least chance in them, in metres east and north of the origin.

    Water with a chance under a tenth is left out. What only a model of unknown recall saw has 0.
    """
    tiles = {}
    for key, chances, unmeasured in grid.chances():
        bands = (_BANDS * chances).astype(np.int8)
        tiles[key] = np.where(unmeasured | (bands > 0), bands, _UNSEEN)
    keys = {(r + dr, c + dc) for r, c in tiles for dr, dc in ((0, 0), (1, 0), (0, 1))}
    lines = [line for key in keys for line in _borders(tiles, *key)]
    if not len(faces := shapely.get_parts(shapely.polygonize(lines))):
        return {}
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
