"""A generated search flight for the demo: three legs over a synthetic sea, looking down."""

import math
from contextlib import closing
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import Proj

from ..core.files import write_json
from ..core.tables import as_csv
from ..media.frame import Frame, Source
from ..media.video_writer import VideoWriter
from .synthetic import make_scene

_SIZE_HW, _TILES = (540, 960), (3, 4)  # the sea is so many frames from north to south, and across
_HEIGHT_M, _FOV_DEG, _FPS, _STEP_PX = 25, 70, 5, 56
_PIXEL_M = 2 * _HEIGHT_M * math.tan(math.radians(_FOV_DEG / 2)) / _SIZE_HW[1]
_PLANE = Proj(proj="aeqd", lat_0=54.5, lon_0=7.0, ellps="WGS84")
_COLUMNS = "time", "clock", "longitude", "latitude", "height", "gimbal_yaw", "gimbal_pitch", "fov"
_START = datetime(2027, 6, 1, 10, tzinfo=UTC)


class FlightFiles(NamedTuple):
    """What an aircraft and a coordinator would leave, and where the swimmers truly are.

    Attributes:
        swimmers: Longitudes and latitudes.
    """

    video: Path
    log: Path
    area: Path
    swimmers: list[tuple[float, float]]


def _place(x: float, y: float) -> tuple[float, float]:
    return _PLANE(x * _PIXEL_M, -y * _PIXEL_M, inverse=True)


def write_flight(folder: Path) -> FlightFiles:
    """Writes the video, its log, and a search area of which a strip is not flown."""
    (rows, columns), (height, width) = _TILES, _SIZE_HW
    size_hw = rows * height, columns * width
    sea, objects = make_scene(np.random.default_rng(1), size_hw, boats=3, swimmers=6)
    ends = 0, size_hw[1] - width
    turns = [(x, row * height) for row in range(rows) for x in ends[:: (-1) ** row]]
    route = shapely.segmentize(shapely.LineString(turns), _STEP_PX)
    corners = shapely.get_coordinates(route).astype(int).tolist()
    swimmers = [_place(x + w / 2, y + h / 2) for label, (x, y, w, h) in objects if label == 0]
    files = FlightFiles(
        folder / "flight.mp4", folder / "log.csv", folder / "area.geojson", swimmers
    )

    source, log = Source(files.video, "video", files.video), []
    with closing(VideoWriter(files.video, drawn=False)) as video:
        for number, (x, y) in enumerate(corners):
            time_s = number / _FPS
            picture = sea[y : y + height, x : x + width]
            video.write(Frame(picture, source, number, time_s, Fraction(_FPS)))
            clock = (_START + timedelta(seconds=time_s)).isoformat(timespec="milliseconds")
            middle = _place(x + width / 2, y + height / 2)
            log.append([time_s, clock, *middle, _HEIGHT_M, 0, -90, _FOV_DEG])
    files.log.write_text(as_csv([_COLUMNS, *log]))
    right, bottom = 1.1 * size_hw[1], size_hw[0]
    ring = [_place(*xy) for xy in ((0, 0), (0, bottom), (right, bottom), (right, 0), (0, 0))]
    write_json(files.area, {"type": "Polygon", "coordinates": [ring]})
    return files
