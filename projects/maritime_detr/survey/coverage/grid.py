"""Works out, for each square of water, the chance that a person there was detected."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..camera import Camera
from ..geometry import Place, offset_and_turn
from ..position import HIGHEST_TAKEOFF_M
from .recall import LARGEST_M, is_measured, recall_at
from .views import PASS_S, View

CELL_M, TILE = 2.0, 64
"""The side of a square, and how many of them a tile has along each side."""

OTHER_WATER = 0.6
"""The share of a card's recall that is counted, since it was measured on other water."""

_SECOND_PASS = 0.5  # its weight, as whoever was missed once is hard to see
_MOST_RANGE_M = 2000.0
_EDGE = 0.01  # of the picture's longer side, where a person would be cut
_SPOTS = np.linspace(0, 1, 9)
_CELL = np.dtype(
    [
        *((name, np.uint8) for name in ("best", "second", "current")),  # passes' recalls, in 256ths
        ("unmeasured", bool),  # a model without a known recall saw it
        ("seen_s", np.float32),
    ]
)

Key = tuple[int, int]


class Grid:
    """Takes views in order. Rows run north and columns east, on a plane about the origin.

    Attributes:
        swept_m2: The sweep width, summed along the `searched_m` of track.
    """

    def __init__(self, origin: Place) -> None:
        self.origin, self.swept_m2, self.searched_m = origin, 0.0, 0.0
        self._tiles = defaultdict[Key, np.ndarray](lambda: np.zeros((TILE, TILE), _CELL))

    def add(self, view: View) -> None:
        """Counts a view. Within a pass only the best look at each square counts."""
        camera = Camera(view.fix, view.size_hw, view.pixel_aspect)
        at, turn = offset_and_turn(self.origin, camera)
        reach = at + turn * _reach(camera, view)
        rows, columns = (
            np.arange(math.floor(axis.min() / CELL_M) - 1, math.ceil(axis.max() / CELL_M) + 1)
            for axis in (reach.real, reach.imag)
        )
        points = (CELL_M * np.add.outer(rows + 0.5, 1j * (columns + 0.5)) - at) / turn
        recall = _recall(camera, view, points.astype(np.complex64))
        self._sweep(view.flown, points, np.nan_to_num(recall))
        for row, (tile_rows, own_rows) in _spans(rows):
            for column, (tile_columns, own_columns) in _spans(columns):
                part = recall[own_rows, own_columns]
                if (seen := np.isfinite(part)).any():
                    cells = self._tiles[row, column][tile_rows, tile_columns]
                    _count(cells, np.nan_to_num(255 * part).astype(np.uint8), seen, view)

    def _sweep(self, flown: complex, points: np.ndarray, recall: np.ndarray) -> None:
        """Adds the area under the curve of the chance against the distance from the track."""
        if not flown or not (seen := recall > 0).any():
            self.searched_m += abs(flown)
            return
        beside = (points[seen] * (abs(flown) / flown)).imag
        lanes = ((beside - beside.min()) / CELL_M + 0.5).astype(int)
        np.maximum.at(best := np.zeros(lanes.max() + 1), lanes, recall[seen])
        # Photos that do not overlap sweep no more than they show.
        swept_m2 = min(best.sum() * CELL_M * abs(flown), recall.sum() * CELL_M**2)
        self.swept_m2 += OTHER_WATER * float(swept_m2)
        self.searched_m += abs(flown)

    def chances(self) -> Iterator[tuple[Key, np.ndarray, np.ndarray]]:
        """Yields each tile's place, its chances, and where a model of unknown recall looked."""
        for key, cells in self._tiles.items():
            best, second = (each / np.float32(256) for each in _best_two(cells))
            yield (
                key,
                OTHER_WATER * (best + (1 - best) * _SECOND_PASS * second),
                cells["unmeasured"],
            )


def _reach(camera: Camera, view: View) -> np.ndarray:
    """Returns points around the water on which the view could show a person."""
    pixels = np.add.outer(_SPOTS * view.size_hw[1], 1j * _SPOTS * view.size_hw[0]).ravel()
    points = np.nan_to_num(camera.to_water(pixels, clip=True))
    # In a corner of a wide picture, things are larger than their distance says.
    widest = math.hypot(1, abs(camera.middle) / camera.focal)
    most_m = min(_MOST_RANGE_M, widest * camera.focal * LARGEST_M / view.curve[0][0])
    return points * (most_m / np.maximum(abs(points), most_m))


def _recall(camera: Camera, view: View, points: np.ndarray) -> np.ndarray:
    """Returns the recall at points on the water, or NaN where nobody could be seen."""
    pixels, margin = camera.to_pixels(points), _EDGE * max(view.size_hw)
    offsets, inner = pixels - camera.middle, camera.middle - complex(margin, margin)
    shown = (abs(offsets.real) < inner.real) & (abs(offsets.imag) < inner.imag)
    shown &= abs(points) < min(_MOST_RANGE_M, camera.furthest_m)
    metre_px, steepness = camera.scale(pixels[shown])
    # The water is taken at its lowest, where people are smallest.
    lower_m = view.fix.doubt.height_m + HIGHEST_TAKEOFF_M * (view.fix.takeoff_m is None)
    metre_px *= camera.height_m / (camera.height_m + lower_m) * math.sqrt(view.pixel_aspect)
    recall = np.full(points.shape, np.nan, np.float32)
    recall[shown] = recall_at(view.curve, metre_px, steepness)
    return recall


def _spans(cells: np.ndarray) -> Iterator[tuple[int, tuple[slice, slice]]]:
    """Yields each tile that a run of cells crosses, and their shared part in it and in the run."""
    first, end = int(cells[0]), int(cells[-1]) + 1
    for tile in range(first // TILE, (end - 1) // TILE + 1):
        start = tile * TILE
        low, high = max(first, start), min(end, start + TILE)
        yield tile, (slice(low - start, high - start), slice(low - first, high - first))


def _best_two(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    best, current = cells["best"], cells["current"]
    return np.maximum(best, current), np.maximum(cells["second"], np.minimum(best, current))


def _count(cells: np.ndarray, recall: np.ndarray, seen: np.ndarray, view: View) -> None:
    anew = seen & (view.time_s - cells["seen_s"] > PASS_S)
    cells["best"][anew], cells["second"][anew] = _best_two(cells[anew])
    cells["current"][anew] = 0
    np.maximum(cells["current"], recall, out=cells["current"])
    cells["seen_s"][seen] = view.time_s
    cells["unmeasured"] |= seen & (not is_measured(view.curve))
