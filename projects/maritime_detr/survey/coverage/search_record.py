"""Sums up a search: its areas by the chance of detection, its gaps, and its figures."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import shapely
from shapely import Geometry

from ..area import SearchArea
from ..fix import Doubt
from ..geometry import Place, coordinates
from .bands import bands_of
from .grid import CELL_M, Grid
from .views import TrackPoint, Views

_LEAST_TRACK_M = 50.0  # a hover has no sweep width


class FrameCount(NamedTuple):
    """The frames that were searched and passed over, and the longest wait that the latter made."""

    frames_searched: int = 0
    frames_passed: int = 0
    longest_wait_s: float = 0.0


class SearchRecord(NamedTuple):
    """Shapes are in metres east and north of the `origin`, without which there are none.

    Attributes:
        bands: The areas by the least chance in them. At 0, the chance is not known.
        legs: The track, broken where the way is not known.
        gaps: What the bands leave of the search `area`.
        searched_m: How much of the track's `flown_m` counts as searched.
    """

    began: datetime | None = None
    ended: datetime | None = None
    origin: Place | None = None
    legs: tuple[list[TrackPoint], ...] = ()
    bands: dict[float, Geometry] = {}  # noqa: RUF012
    area: Geometry | None = None
    gaps: Geometry | None = None
    flown_m: float = 0.0
    searched_m: float = 0.0
    swept_m2: float = 0.0
    frames: FrameCount = FrameCount()

    def figures(self) -> dict[str, Any]:
        """Returns what a coordinator files, in JSON's types. What is not known is None."""
        shapes = [shape for shape in (*self.bands.values(), self.area) if shape]
        seen_m2 = sum(shape.area for shape in self.bands.values())
        whole_m2 = self.area.area if self.area else seen_m2
        found_m2 = sum(
            chance * (shape & self.area if self.area else shape).area
            for chance, shape in self.bands.items()
        )
        measured = 0 not in self.bands or len(self.bands) > 1
        swept = measured and self.searched_m >= _LEAST_TRACK_M
        corners = None
        if shapes and self.origin:
            west, south, east, north = shapely.total_bounds(shapes).tolist()
            ends = complex(south, west), complex(north, east)
            corners = [[round(x, 6) for x in coordinates(self.origin, end)] for end in ends]
        return {
            "began": self.began and self.began.isoformat(timespec="seconds"),
            "ended": self.ended and self.ended.isoformat(timespec="seconds"),
            "corners": corners,
            "track_m": round(self.flown_m),
            "searched_m2": round(seen_m2),
            "search_area_m2": round(whole_m2) if self.area else None,
            "gaps_m2": None if self.gaps is None else round(self.gaps.area),
            "sweep_width_m": round(self.swept_m2 / self.searched_m, 1) if swept else None,
            "mean_probability": round(found_m2 / whole_m2, 3) if measured and whole_m2 else None,
            **self.frames._asdict(),
        }


class Mapper:
    """Maps a survey's views as they come. It begins again if one falls into doubt later.

    Args:
        doubt: Gives what is known against a frame's telemetry, by its number in the survey.
    """

    def __init__(
        self, views: Views, doubt: Callable[[int], Doubt], area: SearchArea | None
    ) -> None:
        self._views, self._doubt, self._area = views, doubt, area
        self._grid: Grid | None = None
        self._counted: list[bool] = []

    def record(self) -> SearchRecord:
        """Returns the search so far."""
        source = self._views
        views, track = source.views.copy(), source.track.copy()
        origin = source.origin or (self._area and self._area.origin)
        frames = FrameCount(source.searched, source.passed, round(source.longest_wait_s, 2))
        if not origin:
            return SearchRecord(source.began, source.ended, frames=frames)
        counted = [view.is_placed(self._doubt(view.look)) for view in views]
        done = len(self._counted)
        if not self._grid or self._grid.origin != origin or counted[:done] != self._counted:
            self._grid, done = Grid(origin), 0
        for view, counts in zip(views[done:], counted[done:], strict=True):
            if counts:
                self._grid.add(view)
        self._counted = counted
        legs: list[list[TrackPoint]] = []
        for point in track:
            if point.after_gap:
                legs.append([])
            legs[-1].append(point)
        bands, area, gaps = bands_of(self._grid), None, None
        if self._area:
            area = self._area.about(origin)
            gaps = area - shapely.union_all([*bands.values()])
            parts = shapely.get_parts(gaps)
            gaps = shapely.multipolygons(parts[shapely.area(parts) >= CELL_M**2])
        lengths = source.flown_m, self._grid.searched_m, self._grid.swept_m2
        return SearchRecord(
            source.began, source.ended, origin, tuple(legs), bands, area, gaps, *lengths, frames
        )
