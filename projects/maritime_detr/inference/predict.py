"""Detects in many sources, and writes the detections and drawings as it goes."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..core.defaults import RECONNECT_S
from ..core.detections import Detections
from ..core.events import Notice
from ..core.files import GrowingJsonList, sole_use
from ..media.feed import feed
from ..media.frame import Frame, Source
from ..media.links import is_stream
from ..media.sources import find_sources
from .card import ModelCard
from .console import Progress, StreamSummaries, Warnings, count_frames, say
from .drawn import Drawings, Findings, name_drawings
from .loop import Outcome, Searched, Sink, run
from .routing import Router


class Viewer(Protocol):
    """A model as `predict` and `explain` use it."""

    card: ModelCard
    score_thr: float

    def __call__(self, image: np.ndarray) -> Findings:
        """Returns what it makes of a BGR image."""


class Finder:
    """The `Viewer` of a `Detector`."""

    def __init__(self, detector: Any) -> None:
        self._detector, self.card, self.score_thr = detector, detector.card, detector.score_thr

    def __call__(self, image: np.ndarray) -> Findings:
        found = self._detector(image)
        return Findings(found.with_possible_people(self.card.people, self.score_thr))


def _rows(frame: Frame, found: Detections) -> Iterator[dict[str, Any]]:
    where: dict[str, Any] = {"source": str(frame.source), "frame": frame.number}
    if frame.time_s is not None:
        where["time_s"] = round(frame.time_s, 3)
    boxes, scores = found.xyxy.astype(float).round(2), found.scores.astype(float).round(5)
    for label, score, xyxy in zip(found.names, scores.tolist(), boxes.tolist(), strict=True):
        yield where | {"label": label, "score": score, "xyxy": xyxy}


def _is_of_a_stream(results: Path) -> bool:
    """Whether it cannot be made again. A stream is its run's only source."""
    with results.open("rb") as file:
        source = re.search(rb'"source": "(.*?)",', file.read(4096))
    return bool(source and is_stream(source[1].decode(errors="replace")))


class _Results(Sink):
    """Appends to `detections.json`. If a stream's cannot be written, it prints them instead."""

    def __init__(self, path: Path, live: bool, named: Sequence[str]) -> None:
        if path.exists() and (live or _is_of_a_stream(path)):
            names = (path.with_name(f"detections_{number}.json") for number in count(1))
            path.rename(next(name for name in names if not name.exists()))
        self._list, self._live, self._named = GrowingJsonList(path), live, tuple(named)
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._saturated: Source | None = None
        self._failure: OSError | None = None
        self._printed_s = -math.inf

    def take(self, event: object) -> Iterator[Notice]:
        if not isinstance(event, Searched):
            return
        frame, views = event
        rows = []
        for model, (found, _) in views.items():
            which = {"model": model} if len(views) > 1 or (model,) != self._named else {}
            rows += [which | row for row in _rows(frame, found)]
            self.counts[model].update(found.names)
        saturated = any(view.detections.saturated for view in views.values())
        if saturated and self._saturated != frame.source:
            since = f" from frame {frame.number}" if frame.source.moves else ""
            yield Notice(f"{frame.source}: saturated{since}; objects may be missing")
        self._saturated = frame.source if saturated else None
        try:
            self._list.extend(rows)
        except OSError as error:
            if not self._live:
                raise
            self._failure = error
            cause = f"{self._list.path} cannot be written: {error.strerror}"
            yield Notice(f"{cause}; the search goes on, and prints what it finds", "results")
            if rows and rows[0]["time_s"] >= self._printed_s + 1:
                self._printed_s = rows[0]["time_s"]
                found = ", ".join(f"{row['label']} {row['score']:.2f}" for row in rows)
                say(f"frame {frame.number}: {found}")

    def close(self) -> None:
        self._list.close()
        if self._failure:
            raise self._failure


class Prediction:
    """The footage that was named, and where its results will go. Mistakes are refused at once."""

    def __init__(self, names: Iterable[str | os.PathLike[str]], out_dir: Path) -> None:
        self.sources, self._remarks = find_sources(names)
        self.live = any(source.kind == "stream" for source in self.sources)
        self._out_dir, self._drawings = out_dir, name_drawings(self.sources, out_dir)

    def run(
        self,
        router: Router,
        draw: bool = True,
        max_frames: int | None = None,
        reconnect_s: float = RECONNECT_S,
    ) -> tuple[Outcome, dict[str, Counter[str]]]:
        """Returns how it went and, for each model, how many detections there were of each class.

        Args:
            router: Its models are each a `Viewer`.
            max_frames: Of each video or stream.
        """
        summaries = StreamSummaries()

        def frames() -> Generator[Any, None, None]:
            yield from self._remarks
            footage = feed(self.sources, max_frames, reconnect_s, streams=summaries.streams)
            yield from router.route(footage)

        def view(frame: Frame) -> dict[str, Findings]:
            return {model: viewer(image) for model, viewer, image in router.inputs(frame)}

        with sole_use(self._out_dir):
            results = _Results(self._out_dir / "detections.json", self.live, router.named)
            progress = Progress(count_frames(self.sources, max_frames))
            sinks = [results, summaries, Warnings(), progress]
            if draw:
                sinks.append(Drawings(self._drawings, apart=len(router.named) > 1))
            return run(frames(), view, sinks), results.counts
