"""What `survey` costs beside decoding and detection, on a 1080p video through the command.

python -m benchmarks.survey_speed MODEL PHOTO

The video is a window that circles over a large photo of people in the water, with subtitles to
match. The model's own detections are surveyed, with their flicker and false alarms.
"""

import argparse
import cmath
import contextlib
import io
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil

from benchmarks.simulated_files import write_subtitles, write_video
from maritime_detr import Detections, Detector, cli
from maritime_detr.core.images import read_image
from maritime_detr.survey import read_survey

SIZE_HW, METRES_A_PIXEL, FPS = (1080, 1920), 0.03, 30


def write_circling(photo: Path, video: Path, seconds: float) -> None:
    """Writes the video, and its subtitles beside it."""
    image = read_image(photo)
    room = complex(*np.subtract(image.shape[1::-1], SIZE_HW[::-1])) / 2

    def corner(time_s: float) -> tuple[int, int]:
        turn = cmath.rect(1, time_s / 5)
        return round(room.imag * (1 + turn.imag)), round(room.real * (1 + turn.real))

    def pose(time_s: float) -> list[float]:
        top, left = corner(time_s)
        return [-top * METRES_A_PIXEL, left * METRES_A_PIXEL, 960 * METRES_A_PIXEL, 0, -90, 0, 90]

    corners = (corner(number / FPS) for number in range(round(seconds * FPS)))
    write_video(video, (image[y:, x:][: SIZE_HW[0], : SIZE_HW[1]] for y, x in corners), FPS)
    write_subtitles(video.with_suffix(".srt"), pose, seconds, FPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="an export")
    parser.add_argument("photo", type=Path, help="of about 3840x2160")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--video", type=Path, help="where to keep the video, to use it again")
    parser.add_argument("--score-thr", default="0.25")
    args = parser.parse_args()
    count, process, detect = round(args.minutes * 60 * FPS), psutil.Process(), Detector.__call__
    marks, memory, writing_s = np.zeros((count, 2)), [], [0.0]
    numbers = iter(range(count))

    def timed(detector: Detector, image: np.ndarray) -> Detections:
        began = time.perf_counter()
        found, number = detect(detector, image), next(numbers)
        if (number + 1) % (count // 6) == 0:
            memory.append(f"{process.memory_info().rss / 2**20:.0f}")
            writer = next(each for each in threading.enumerate() if each.name == "survey files")
            times = next(each for each in process.threads() if each.id == writer.native_id)
            writing_s[0] = times.user_time + times.system_time
        marks[number] = began, time.perf_counter()
        return found

    with tempfile.TemporaryDirectory() as scratch:
        video, out = args.video or Path(scratch, "flight.mp4"), Path(scratch, "survey")
        if not video.exists():
            write_circling(args.photo, video, args.minutes * 60)
        options = "--out", out, "--fov", 90, "--takeoff-height", 0, "--max-frames", count
        options += ("--score-thr", args.score_thr)
        with (
            mock.patch.object(Detector, "__call__", timed),
            contextlib.redirect_stdout(io.StringIO()),
        ):
            cli.main([*map(str, ("survey", args.model, video, *options))])
        stored, record_mb = read_survey(out), (out / "frames.jsonl").stat().st_size / 2**20
        sightings = sum(row["sightings"] for row in stored.contacts)
    between = 1e3 * (marks[1:, 0] - marks[:-1, 1])  # any wait for the decoder is in it too
    groups = len({row["group"] for row in stored.contacts})
    print(
        f"{count} frames, {sightings} sightings, {len(stored.contacts)} contacts, {groups} groups"
    )
    print(f"Detection: {1e3 * np.diff(marks).mean():.1f} ms a frame")
    print(
        f"Between detections: {between.mean():.1f} ms a frame on average, {np.median(between):.1f} "
        f"at the median and {np.quantile(between, 0.99):.1f} for the slowest in a hundred"
    )
    print(f"Rewriting the files, in the background: {1e3 * writing_s[0] / count:.1f} ms a frame")
    print(f"Memory after each sixth of the run (MB): {', '.join(memory)}")
    print(f"The record: {record_mb:.0f} MB. Warnings: {stored.notes}")


if __name__ == "__main__":
    main()
