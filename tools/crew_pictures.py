"""Remakes the pictures of docs/crew-guide.md by surveying a generated flight with `sea`.

It needs the development requirements and Chromium.
"""

import argparse
import shutil
from contextlib import chdir, closing
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely
from playwright.sync_api import sync_playwright
from pyproj import Proj

from maritime_detr import Detector
from maritime_detr.datasets.staging.canvas import PX_PER_M
from maritime_detr.datasets.staging.figures import draw_swimmer
from maritime_detr.datasets.staging.sprites import Collage
from maritime_detr.datasets.synthetic import draw_sea
from maritime_detr.media.frame import Frame, Source
from maritime_detr.media.video_writer import VideoWriter
from maritime_detr.survey import Setup, survey

_WIDTH, _HEIGHT, _FPS, _PX_PER_M = 960, 540, 5, 20
_ROUTE = [(0, 0), (1920, 0), (1920, 500), (0, 500)]  # of the picture's top left corner, in pixels
_SWIMMERS = [(450, 200), (1300, 250), (2550, 200), (1950, 740)]
_AREA = [(0, 0), (2880, 0), (2880, 1300), (0, 1300), (0, 0)]  # its southern strip is not flown
_TAKEOFF_M, _LENS = 3, "[rel_alt: 30.3] [focal_len: 24.00] [gb_yaw: 0.0 gb_pitch: -90.0]"
_PLANE = Proj(proj="aeqd", lat_0=54.5, lon_0=7.0, ellps="WGS84")
_START = datetime(2027, 6, 1, 10)


def _lon_lat(x: float, y: float) -> tuple[float, float]:
    return _PLANE(x / _PX_PER_M, -y / _PX_PER_M, inverse=True)


def _draw_scene() -> np.ndarray:
    np.random.seed(0)
    sea = draw_sea(np.random.default_rng(0), (1040, 2880))
    calm = np.minimum(sea, np.percentile(sea, 99, axis=(0, 1)))  # sparkles would be false alarms
    collage = Collage(calm.astype(np.float32).transpose(2, 0, 1), np.zeros((0, 4)), np.zeros(0))
    for centre in _SWIMMERS:
        collage.paste(draw_swimmer().sprite({"person": 0}).resized(_PX_PER_M / PX_PER_M), centre)
    return np.ascontiguousarray(collage.picture.transpose(1, 2, 0).clip(0, 255), np.uint8)


def _cue(number: int, longitude: float, latitude: float) -> str:
    start, end = (_START + timedelta(seconds=n / _FPS) for n in (number, number + 1))
    span = " --> ".join(f"00:{each:%M:%S},{each.microsecond // 1000:03}" for each in (start, end))
    place = f"[latitude: {latitude:.6f}] [longitude: {longitude:.6f}]"
    return f"{number + 1}\n{span}\n{start.isoformat(' ', 'milliseconds')}\n{place} {_LENS}\n\n"


def write_flight(video: Path, area: Path) -> None:
    """Writes a video of two legs over four swimmers, its subtitles, and a search area in KML."""
    scene, source, cues = _draw_scene(), Source(video, "video", video), []
    route = shapely.get_coordinates(shapely.segmentize(shapely.LineString(_ROUTE), 48))
    with closing(VideoWriter(video, drawn=False)) as writer:
        for number, (x, y) in enumerate(route.astype(int).tolist()):
            picture = scene[y : y + _HEIGHT, x : x + _WIDTH]
            writer.write(Frame(picture, source, number, number / _FPS, Fraction(_FPS)))
            cues.append(_cue(number, *_lon_lat(x + _WIDTH / 2, y + _HEIGHT / 2)))
    video.with_suffix(".SRT").write_text("".join(cues))
    ring = " ".join("{:.7f},{:.7f}".format(*_lon_lat(*corner)) for corner in _AREA)
    area.write_text(
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Placemark><Polygon><outerBoundaryIs>'
        f"<LinearRing><coordinates>{ring}</coordinates></LinearRing>"
        "</outerBoundaryIs></Polygon></Placemark></kml>"
    )


def photograph(report: Path, out: Path) -> None:
    """Saves the top of a report and its search record as two JPEGs."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 3000})
        page.goto(report.resolve().as_uri())
        record, plot = (page.locator(name).bounding_box() for name in ("#record", "#plot"))
        middle, bottom = record["y"] - 10, plot["y"] + plot["height"]
        for name, top, end in ("report", 0, middle), ("search-record", middle, bottom):
            clip = {"x": 0, "y": top, "width": 1000, "height": end - top}
            page.screenshot(path=out / f"{name}.jpg", clip=clip, full_page=True, quality=80)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keeps the flight and its survey")
    args = parser.parse_args()
    out = args.out.resolve()
    with TemporaryDirectory() as scratch:
        (folder := args.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        with chdir(folder):  # so that the report shows short names
            write_flight(video := Path("card/DJI_0042.MP4"), area := Path("area.kml"))
            setup = Setup(takeoff_m=_TAKEOFF_M)
            survey(Detector("sea"), video.parent, "search", setup, search_area=area)
            photograph(Path("search/report.html"), out)
