"""Detects in many sources, drawing and writing while the network runs."""

import re
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from ..core.defaults import RECONNECT_S
from ..core.detections import Detections
from ..core.files import GrowingJsonList
from ..core.images import write_drawing
from ..media.feed import WAITING_BYTES, feed
from ..media.live import LiveStream
from ..media.sources import Source
from ..media.video import Frame, VideoWriter
from .drawing import draw_detections, overlay_heat, side_by_side

_BEHIND = 3  # frames that may wait to be drawn


class Findings(NamedTuple):
    """What one model makes of an image. `heat` is a map from 0 to 1, of any size."""

    detections: Detections
    heat: np.ndarray | None = None


Viewer = Callable[[np.ndarray], Findings]


@dataclass
class Outcome:
    """What a run has done so far.

    Attributes:
        found: For each model, how many detections of each class.
        skipped: The sources that could not be read, or not all of them.
    """

    found: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    frames: int = 0
    skipped: list[Source] = field(default_factory=list)
    streams: list[LiveStream] = field(default_factory=list)
    interrupted: bool = False


def _tell(message: str) -> None:
    tqdm.write(message, sys.stderr)


def _rows(source: Source, frame: Frame, found: Detections) -> Iterator[dict[str, Any]]:
    where: dict[str, Any] = {"source": str(source), "frame": frame.number}
    if frame.time_s is not None:
        where["time_s"] = round(frame.time_s, 3)
    boxes, scores = found.xyxy.astype(float).round(2), found.scores.astype(float).round(5)
    for label, score, xyxy in zip(found.names, scores.tolist(), boxes.tolist(), strict=True):
        yield where | {"label": label, "score": score, "xyxy": xyxy}


def _is_of_a_stream(results: Path) -> bool:
    """Whether it cannot be made again. A stream is its run's only source."""
    with results.open("rb") as file:
        return bool(re.search(rb'"source": "rtsps?://', file.read(4096), re.I))


def _drawing(image: np.ndarray, views: Mapping[str, Findings]) -> np.ndarray:
    panels = {"input": image} if any(view.heat is not None for view in views.values()) else {}
    for model, (found, heat) in views.items():
        panels[model] = draw_detections(image if heat is None else overlay_heat(image, heat), found)
    return side_by_side(panels) if len(panels) > 1 else panels.popitem()[1]


class _Drawings:
    """Draws and saves in the background: photos side by side, and a video's frames in order."""

    def __init__(self) -> None:
        self._photos, self._frames = ThreadPoolExecutor(_BEHIND), ThreadPoolExecutor(1)
        self._jobs: deque[Future[None]] = deque()
        self._video: VideoWriter | None = None
        self._given_up = False

    def add(self, source: Source, frame: Frame, views: Mapping[str, Findings]) -> None:
        pool = self._frames if source.moves else self._photos
        self._jobs.append(pool.submit(self._save, source, frame, views))
        while len(self._jobs) > max(1, min(_BEHIND, WAITING_BYTES // frame.image.nbytes)):
            self._jobs.popleft().result()

    def _save(self, source: Source, frame: Frame, views: Mapping[str, Findings]) -> None:
        if self._given_up:
            return
        drawing = _drawing(frame.image, views)
        if not source.moves:
            return write_drawing(source.output, drawing)
        if self._video is None or self._video.path != source.output:
            self._close_video()
            self._video = VideoWriter(source.output)
        try:
            self._video.write(frame._replace(image=drawing))
        except OSError as error:
            if isinstance(source.origin, Path):
                raise
            self._given_up, self._video = True, None  # a live search matters more than its film
            _tell(f"{source.output} ends here: {error.strerror}")

    def _close_video(self) -> None:
        if self._video:
            self._video.close()

    def close(self) -> None:
        with self._photos, self._frames:
            self._jobs.append(self._frames.submit(self._close_video))
        for job in self._jobs:
            job.result()


def predict_sources(
    viewers: Mapping[str, Viewer],
    sources: Sequence[Source],
    out_dir: Path,
    draw: bool = True,
    max_frames: int | None = None,
    reconnect_s: float = RECONNECT_S,
) -> Outcome:
    """Writes `detections.json` and the drawings as it goes, so that no stop loses them.

    Args:
        max_frames: Of each video or stream.
    """
    outcome = Outcome()
    out_dir.mkdir(parents=True, exist_ok=True)

    results = out_dir / "detections.json"
    if results.exists() and (isinstance(sources[0].origin, str) or _is_of_a_stream(results)):
        names = (out_dir / f"detections_{number}.json" for number in count(1))
        results.rename(next(name for name in names if not name.exists()))

    def connect(address: str) -> LiveStream:
        outcome.streams.append(LiveStream(address, reconnect_s, _tell))
        return outcome.streams[-1]

    with ExitStack() as stack:
        rows = stack.enter_context(closing(GrowingJsonList(results)))
        drawings = stack.enter_context(closing(_Drawings()))
        total = None if any(source.moves for source in sources) else len(sources)
        progress = stack.enter_context(tqdm(total=total, unit=" frames", disable=None))
        footage = stack.enter_context(closing(feed(sources, connect, _tell, outcome.skipped)))
        try:
            for source, frames in footage:
                saturated = False
                for frame in islice(frames, max_frames):
                    views = {model: view(frame.image) for model, view in viewers.items()}
                    for model, (found, _) in views.items():
                        which = {"model": model} if len(views) > 1 else {}
                        rows.extend([which | row for row in _rows(source, frame, found)])
                        outcome.found[model].update(found.names)
                    was, saturated = saturated, any(v.detections.saturated for v in views.values())
                    if saturated and not was:
                        since = f" from frame {frame.number}" if source.moves else ""
                        _tell(f"{source}: saturated{since}; objects may be missing")
                    outcome.frames += 1
                    progress.update()
                    if draw:
                        drawings.add(source, frame, views)
        except KeyboardInterrupt:
            outcome.interrupted = True
    return outcome
