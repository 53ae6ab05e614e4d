"""Renders a simulated flight as the files that an aircraft would leave: a video and a log."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from fractions import Fraction
from functools import cache
from itertools import count
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.simulator import PLANE, SimulatedFlight, homography
from maritime_detr import Detections

TEN_O_CLOCK = datetime(2027, 1, 2, 10)

_WATER, _TEXEL_M, _COARSER = (120, 90, 40), 0.25, 2
_BITS = 2 ** np.arange(14)
_WAVES_M_S = np.array([0.5, 0.3])  # the ripples run past whatever floats


@cache
def _ripples() -> np.ndarray:
    noise = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)
    heights = cv2.GaussianBlur(noise, (0, 0), 1.5) + 2 * cv2.GaussianBlur(noise, (0, 0), 5)
    return (np.array(_WATER) + 14 * (heights / heights.std())[..., None]).clip(0, 255).astype("u1")


def water(
    pose: np.ndarray, size_hw: tuple[int, int], moved: Iterable[float] = (0, 0)
) -> np.ndarray:
    """Draws rippled water, whose pattern has moved by so much, from a pose."""
    north, east = moved
    texels = [[_TEXEL_M, 0, north], [0, _TEXEL_M, east], [0, 0, 1]]
    small_hw = size_hw[0] // _COARSER, size_hw[1] // _COARSER
    matrix = homography(pose, small_hw) @ texels
    small = cv2.warpPerspective(_ripples(), matrix, small_hw[::-1], borderMode=cv2.BORDER_WRAP)
    return cv2.resize(small, size_hw[::-1])


def picture(flight: SimulatedFlight, time_s: float) -> np.ndarray:
    """Draws what the camera sees."""
    if flight.rippled:
        image = water(flight.pose(time_s), flight.size_hw, (flight.drift + _WAVES_M_S) * time_s)
    else:
        image = np.tile(np.uint8(_WATER * flight.size_hw[1]), (flight.size_hw[0], 1))
        image = image.reshape(*flight.size_hw, 3)
    for index, box in flight.boxes(time_s).items():
        centre, sides = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        cv2.ellipse(image, (centre, sides, 0), flight.things[index].colour, -1, cv2.LINE_AA)
    return image


def write_video(
    path: Path,
    images: Iterable[np.ndarray],
    fps: int,
    ticks: Iterable[int] = (),
    codec: str = "h264",
    **options: str,
) -> Path:
    """Encodes BGR images. Any `ticks` are their times, in frames."""
    with av.open(str(path), "w") as video:
        settings = {"preset": "ultrafast"} | ({} if "b" in options else {"crf": "23"}) | options
        stream = video.add_stream(codec, Fraction(fps), settings)
        for number, (image, tick) in enumerate(zip(images, ticks or count(), strict=False)):
            if not number:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
            picture = av.VideoFrame.from_ndarray(
                cv2.cvtColor(image, cv2.COLOR_BGR2YUV_I420), "yuv420p"
            )
            picture.pts = tick
            video.mux(stream.encode(picture))
        video.mux(stream.encode())
    return path


def write_log(path: Path, poses: Iterable[tuple[float, np.ndarray]]) -> Path:
    """Writes (time, pose) as a log with the plain columns."""
    lines = ["time,latitude,longitude,height,gimbal_yaw,gimbal_pitch,gimbal_roll,fov"]
    for time_s, (north, east, height, yaw, pitch, roll, fov) in poses:
        place = "{1:.7f},{0:.7f}".format(*PLANE(east, north, inverse=True))
        rest = ",".join(f"{value:.2f}" for value in (height, yaw % 360, pitch, roll, fov))
        lines.append(f"{time_s:.3f},{place},{rest}")
    path.write_text("\n".join(lines) + "\n")
    return path


def write_subtitles(
    path: Path,
    pose: Callable[[float], Sequence[float]],
    seconds: float,
    rate: int = 5,
    clock: datetime = TEN_O_CLOCK,
    gimbal: bool = True,
    focal: Callable[[float], float] | None = None,
) -> Path:
    """Writes DJI's subtitles. The pose, and any focal length, are functions of the time."""
    cues = []
    for number in range(round(seconds * rate)):
        north, east, height, yaw, pitch, roll, _ = pose(time_s := number / rate)
        longitude, latitude = PLANE(east, north, inverse=True)
        start, end = (datetime.min + timedelta(seconds=n / rate) for n in (number, number + 1))
        span = " --> ".join(f"{each:%H:%M:%S,%f}"[:-3] for each in (start, end))
        text = (clock + timedelta(seconds=time_s)).isoformat(" ", "milliseconds") + "\n"
        text += f"[focal_len: {focal(time_s):.2f}] " if focal else ""
        text += f"[latitude: {latitude:.6f}] [longitude: {longitude:.6f}] [rel_alt: {height:.3f}]"
        text += f" [gb_yaw: {yaw:.1f} gb_pitch: {pitch:.1f} gb_roll: {roll:.1f}]" * gimbal
        cues.append(f"{number + 1}\n{span}\n{text}\n\n")
    path.write_text("".join(cues))
    return path


def _numbered(image: np.ndarray, number: int) -> np.ndarray:
    """Writes a frame's number in binary into its corner, where `true_detector` reads it."""
    image[:8, : 8 * len(_BITS)] = np.repeat(255 * (number & _BITS > 0), 8)[:, None]
    return image


def write_flight(flight: SimulatedFlight, folder: Path) -> tuple[Path, Path]:
    """Writes the video and the log, and returns their paths."""
    folder.mkdir(parents=True, exist_ok=True)
    images = (_numbered(picture(flight, n / flight.fps), n) for n in range(flight.frames))
    times = np.arange(0, flight.duration_s, flight.record_s)
    log = write_log(folder / "log.csv", ((time_s, flight.told(time_s)) for time_s in times))
    return write_video(folder / "flight.mp4", images, flight.fps), log


def true_detector(flight: SimulatedFlight) -> Callable[[np.ndarray], Detections]:
    """Returns a detector that gives a frame's true boxes. Foam scores less."""

    def detect(image: np.ndarray) -> Detections:
        boxes = flight.boxes(_BITS @ (image[4, 4::8, 1][: len(_BITS)] > 127) / flight.fps)
        scores = np.array([0.8 if flight.things[index].is_person else 0.4 for index in boxes])
        xyxy = np.reshape([*boxes.values()], (-1, 4))
        return Detections(xyxy, scores, np.zeros(len(boxes), int), ("swimmer",))

    return detect
