"""Flights for the tests. Their camera is SciPy's rotations and PROJ's projection, not ours."""

import csv
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from scipy.spatial.transform import Rotation

from benchmarks.simulated_files import water, write_video
from benchmarks.simulator import PLANE, homography
from maritime_detr import Detections
from maritime_detr.survey import Fix, read_survey, survey
from maritime_detr.survey.algorithm import Survey
from maritime_detr.survey.links import find_links, group
from maritime_detr.survey.look import Look, Moment

SIZE_HW, VIDEO_HW = (1080, 1920), (360, 640)
ORANGE = (0, 120, 255)
MODEL = Path(__file__).parent / "stored/format_1/windows.onnx"


def fix_of(north, east, height, yaw, pitch, roll=0, fov=70):
    place = PLANE(east, north, inverse=True)[::-1]
    return Fix(None, *place, height, yaw, pitch, roll, fov, takeoff_m=0.0)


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


def fly(frames):
    """Returns the groups of contacts in frames of (seconds, detections, fix, [colours])."""
    run = Survey()
    for number, (time_s, found, fix, *colours) in enumerate(frames):
        look = Look(Moment("flight", number, time_s), found, fix, SIZE_HW)
        run.add(look._replace(colours=np.array(colours[0], float)) if colours else look)
    contacts = list(run.contacts.values())
    return group(contacts, find_links(contacts))


def counts(groups):
    """Returns the sightings of each contact of each group."""
    return sorted([contact.sightings for contact in members] for members in groups)


def scene(pose, people, size_hw=VIDEO_HW, calm=False):
    """Draws orange people of 1.2 m at (north, east), on water, from a simulator's pose."""
    image = np.full((*size_hw, 3), (120, 90, 40), np.uint8) if calm else water(pose, size_hw)
    focal = size_hw[1] / 2 / np.tan(np.radians(pose[6] / 2))
    for person in people:
        *pixel, depth = homography(pose, size_hw) @ [*person, 1]
        if depth > 1 and np.abs(pixel).max() < 1e4 * depth:
            side = max(7, 1.2 * focal / depth)
            cv2.ellipse(image, (np.divide(pixel, depth) - 0.5, (side, side), 0), ORANGE, -1)
    return image


def find_orange(image):
    """A detector of what `scene` draws."""
    mask = ((image[..., 2] > 170) & (image[..., 0] < 100)).astype(np.uint8)
    boxes = cv2.connectedComponentsWithStats(mask)[2][1:].astype(float)
    boxes = boxes[boxes[:, 4] > 12, :4]
    xyxy = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    return Detections(xyxy, np.full(len(xyxy), 0.8), np.zeros(len(xyxy), int), ("swimmer",))


def north_at(speed, height=40, yaw=0, pitch=-90):
    """Returns the pose at each time of a flight to the north."""
    return lambda time_s: np.array([speed * time_s, 0, height, yaw, pitch, 0, 70])


def film(path, pose, people, seconds, fps=5, start_s=0, **options):
    """Writes the video of a pose that is a function of time."""
    times = start_s + np.arange(round(seconds * fps)) / fps
    return write_video(path, (scene(pose(t), people, **options) for t in times), fps)


def surveyed(flight, out, setup=None, detect=find_orange, **options):
    """Surveys quietly, and returns what the folder then holds."""
    survey(detect, flight, out, setup, notify=lambda _: None, **options)
    return read_survey(out)


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def misses(stored, people):
    """Returns (miss, radius) to the nearest person, for each placed contact and sighting."""
    rows = [row for row in (*stored.contacts, *stored.sightings()) if row["position"] == "object"]
    places = [PLANE(float(row["longitude"]), float(row["latitude"]))[::-1] for row in rows]
    nearest = [np.hypot(*np.subtract(people, place).T).min() for place in places]
    return np.array(nearest), np.array([float(row["error_m"]) for row in rows])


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
