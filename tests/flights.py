"""Simulated flights. Their camera is SciPy's rotations and PROJ's projection, not ours."""

from contextlib import closing

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from pyproj import Proj
from scipy.spatial.transform import Rotation

from maritime_detr import Detections
from maritime_detr.survey import Fix, Survey
from maritime_detr.survey.contacts import Moment

SIZE_HW = (1080, 1920)
PLANE = Proj(proj="aeqd", lat_0=-33.9, lon_0=-71.7, ellps="WGS84")


def fix_of(north, east, height, yaw, pitch, roll=0, fov=70):
    return Fix(None, *PLANE(east, north, inverse=True)[::-1], height, yaw, pitch, roll, fov)


def pixels_of(points, north, east, height, yaw, pitch, roll=0, fov=70):
    """Where the camera shows the (N, 2) points of north and east; NaN if it does not."""
    rays = np.column_stack([np.reshape(points, (-1, 2)) - (north, east), [height] * len(points)])
    turn = Rotation.from_euler("ZYX", [yaw, pitch, roll], degrees=True)
    ahead, right, down = turn.inv().apply(rays).T
    xy = np.column_stack([right, down]) / ahead[:, None] * 960 / np.tan(np.radians(fov / 2))
    shown = (ahead > 0) & (np.abs(xy) < (960, 540)).all(1)
    return np.where(shown[:, None], xy + np.array([960, 540]), np.nan)


def miss_m(position, point):
    return np.hypot(*np.subtract(PLANE(position.longitude, position.latitude)[::-1], point))


def boxes_at(pixels, size=20, name="swimmer", score=0.8):
    pixels = np.reshape(pixels, (-1, 2))
    pixels = pixels[np.isfinite(pixels[:, 0])]
    xyxy = np.hstack([pixels - size / 2, pixels + size / 2])
    return Detections(xyxy, np.full(len(xyxy), score), np.zeros(len(xyxy), int), (name,))


def fly(out, frames, name="flight", **options):
    """Surveys frames of (seconds, detections, fix), each with or without an image after them."""
    with closing(Survey(out, name, notify=lambda _: None, **options)) as run:
        for number, (time_s, found, fix, *image) in enumerate(frames):
            run.add(found, Moment(name, number, time_s), fix, SIZE_HW, *image)
    return run


def write_photo(path, fix, clock="2027:01:02 10:00:00", image=None, focal=24, **dji):
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif).update({Base.DateTimeOriginal: clock, Base.FocalLengthIn35mmFilm: focal})
    for angle, tag, sides in (
        (fix.latitude, GPS.GPSLatitude, "NS"),
        (fix.longitude, GPS.GPSLongitude, "EW"),
    ):
        minutes, seconds = divmod(abs(angle) * 3600, 60)
        exif.get_ifd(IFD.GPSInfo).update(
            {tag: (*divmod(minutes, 60), seconds), tag - 1: sides[angle < 0]}
        )
    dji = {
        "RelativeAltitude": fix.height_m,
        "GimbalYawDegree": fix.yaw_deg,
        "GimbalPitchDegree": fix.pitch_deg,
    } | dji
    xmp = "".join(f"<drone-dji:{k}>{v:+}</drone-dji:{k}>" for k, v in dji.items() if v is not None)
    image = np.full((*SIZE_HW, 3), 90, np.uint8) if image is None else image
    Image.fromarray(image).save(path, exif=exif, xmp=xmp.encode())
    return path
