"""Times `survey` and `predict` on videos, beside their length and beside decoding alone.

    python -m benchmarks.survey_speed --data DIR --out work_dirs/videos

DIR holds the folder afo. The videos are generated once, with subtitles, and are kept.
"""

import argparse
import cmath
import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from maritime_detr.core.images import read_image
from maritime_detr.core.tables import as_markdown
from maritime_detr.survey import read_survey

from . import scenes
from .commands import time_command
from .pasted_flights import PastedSea, open_water, people_at, swimmers
from .simulated_files import write_subtitles, write_video

_FPS, _FOV_DEG, _SPEED_M_S, _PEOPLE = 30, 70, 8, 8
_4K, _HD = (2160, 3840), (1080, 1920)
_AIRCRAFT = {"preset": "superfast", "g": str(_FPS), "bf": "0"}
_HEVC = {"codec": "hevc", "x265-params": "keyint=30:bframes=0:open-gop=0:log-level=none"}
_DECODE = """
import av, sys
with av.open(sys.argv[1]) as video:
    video.streams.video[0].codec_context.thread_type = "AUTO"
    for _ in video.decode(video=0):
        pass
"""

Scene = tuple[Callable[[float], np.ndarray], Callable[[float], list[float]]]
"""The picture and the pose at each time."""


def _leg(afo: Path, size_hw: tuple[int, int], height_m: float, seconds: float) -> Scene:
    """A straight leg over real water, past pasted swimmers."""
    rng, length_m = np.random.default_rng(0), _SPEED_M_S * seconds
    width_m = 2 * height_m * np.tan(np.radians(_FOV_DEG / 2))
    metre_px = size_hw[1] / width_m
    places = rng.uniform((0, -0.4 * width_m), (length_m, 0.4 * width_m), (_PEOPLE, 2))
    people = people_at(places, swimmers(scenes.labelled(afo, ["test"])), rng)
    strip_hw = 12 * round((size_hw[0] + length_m * metre_px) / 12 + 1), size_hw[1]
    sea = PastedSea(open_water(afo, "blue"), people, strip_hw)
    strip, _ = sea(np.array([length_m / 2, 0, height_m, 0, -90, 0, _FOV_DEG]))

    def picture(time_s: float) -> np.ndarray:
        top = (strip_hw[0] - size_hw[0]) / 2 + (length_m / 2 - _SPEED_M_S * time_s) * metre_px
        return cv2.warpAffine(strip, np.array([[1, 0, 0], [0, 1, -top]]), size_hw[::-1])

    return picture, lambda time_s: [_SPEED_M_S * time_s, 0, height_m, 0, -90, 0, _FOV_DEG]


def _crowd(afo: Path) -> Scene:
    """A hover that sways over a real 4K frame of a crowd."""
    image, height_m = read_image(next(afo.rglob("a_303.jpg"))), 40
    metre_px = _4K[1] / (2 * height_m * np.tan(np.radians(_FOV_DEG / 2)))

    def picture(time_s: float) -> np.ndarray:
        move = cmath.rect(100, time_s / 2)
        shift = np.array([[1, 0, -move.imag], [0, 1, move.real]])
        return cv2.warpAffine(image, shift, _4K[::-1], borderMode=cv2.BORDER_REFLECT)

    def pose(time_s: float) -> list[float]:
        move = cmath.rect(100, time_s / 2) / metre_px
        return [move.real, move.imag, height_m, 0, -90, 0, _FOV_DEG]

    return picture, pose


def videos(afo: Path, seconds: float) -> dict[str, tuple[Callable[[], Scene], dict[str, str]]]:
    """Returns each video's scene and its encoder's settings."""
    return {
        "4k_light": (lambda: _leg(afo, _4K, 30, seconds), {}),
        "4k_light_high": (lambda: _leg(afo, _4K, 60, seconds), {}),
        "4k_light_crowd": (lambda: _crowd(afo), {}),
        "4k_100_mbit": (lambda: _leg(afo, _4K, 30, seconds), _AIRCRAFT | {"b": "100M"}),
        "4k_hevc_60_mbit": (lambda: _leg(afo, _4K, 30, seconds), _HEVC | {"b": "60M"}),
        "1080p_35_mbit": (lambda: _leg(afo, _HD, 30, seconds), _AIRCRAFT | {"b": "35M"}),
    }


def film(path: Path, scene: Scene, seconds: float, settings: dict[str, str]) -> None:
    """Writes a video and then its subtitles, which mark it as whole."""
    picture, pose = scene
    write_video(path, map(picture, np.arange(round(seconds * _FPS)) / _FPS), _FPS, **settings)
    write_subtitles(path.with_suffix(".srt"), pose, seconds, _FPS)


def measure(model: str, video: Path, seconds: float, rounds: int, every: bool) -> list[str]:
    """Returns a video's row of the table."""
    camera = "--fov", _FOV_DEG, "--takeoff-height", 0
    ours = {"chosen": ("survey", model, video, *camera)}
    if every:
        ours["every"] = *ours["chosen"], "--every-frame"
        ours["predict"] = "predict", model, video, "--no-draw"
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in ("decode", *ours)}
    with tempfile.TemporaryDirectory() as scratch:

        def timed(*arguments: object) -> tuple[float, float]:
            return time_command([*map(str, arguments)], Path.cwd(), Path(scratch, "log"))

        for turn in range(rounds):
            runs["decode"].append(timed("-c", _DECODE, video))
            for name in list(ours)[: 1 if turn else None]:  # the slow ones run once
                out = Path(scratch, f"{name}{turn}")
                runs[name].append(timed(*ours[name], "--out", out))
        stored = read_survey(Path(scratch, "chosen0"))
    speeds = [seconds / statistics.median(s for s, _ in each) for each in runs.values()]
    counts = stored.about["frames"], len(stored.contacts), round(runs["chosen"][0][1])
    return [video.stem, *map(str, counts), *(f"{speed:.2f}x" for speed in speeds), "", ""][:8]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="sea")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--rounds", type=int, default=3, help="0 only makes the videos")
    parser.add_argument("--only", nargs="+", metavar="VIDEO")
    parser.add_argument(
        "--every", nargs="+", default=["4k_light"], metavar="VIDEO", help="also in every frame"
    )
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    rows = [["", "Frames searched", "Contacts", "Memory (MB)", "Decoding alone", "`survey`"]]
    rows[0] += ["`--every-frame`", "`predict`"]
    for name, (scene, settings) in videos(args.data / "afo", args.seconds).items():
        video = args.out / f"{name}.mp4"
        if name in (args.only or [name]):
            if not video.with_suffix(".srt").exists():
                film(video, scene(), args.seconds, settings)
            if args.rounds:
                rows.append(
                    measure(args.model, video, args.seconds, args.rounds, name in args.every)
                )
    print(f"Speeds are against the video's length; {os.cpu_count()} cores\n\n{as_markdown(rows)}")


if __name__ == "__main__":
    main()
