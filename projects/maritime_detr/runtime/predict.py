"""Detects in many files, decoding and drawing while the network runs."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from ..analysis.drawing import draw_detections, overlay_heat, side_by_side
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.files import write_json
from ..core.images import read_image, write_drawing
from .sources import Source

_IN_FLIGHT = 4  # images being decoded, and as many being drawn


class View(NamedTuple):
    """What one model makes of an image. `heat` is a map from 0 to 1, of any size."""

    detections: Detections
    heat: np.ndarray | None = None


Viewer = Callable[[np.ndarray], View]


@dataclass
class Outcome:
    """The `rows` of `detections.json`, and the inputs that were done and skipped."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    done: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)


def _decode_ahead(
    pool: ThreadPoolExecutor, sources: Sequence[Source]
) -> Iterator[tuple[Source, Future[np.ndarray]]]:
    jobs = ((source, pool.submit(read_image, source.path)) for source in sources)
    queue = deque(islice(jobs, _IN_FLIGHT))
    while queue:
        yield queue.popleft()
        queue.extend(islice(jobs, 1))


def _rows(source: Path, found: Detections) -> Iterator[dict[str, Any]]:
    boxes, scores = found.xyxy.astype(float).round(2), found.scores.astype(float).round(5)
    for label, score, xyxy in zip(found.names, scores.tolist(), boxes.tolist(), strict=True):
        yield {"source": str(source), "frame": 0, "label": label, "score": score, "xyxy": xyxy}


def _save_drawing(path: Path, image: np.ndarray, views: Mapping[str, View]) -> None:
    panels = {"input": image} if any(view.heat is not None for view in views.values()) else {}
    for model, (found, heat) in views.items():
        panels[model] = draw_detections(image if heat is None else overlay_heat(image, heat), found)
    write_drawing(path, side_by_side(panels) if len(panels) > 1 else panels.popitem()[1])


def predict_files(
    viewers: Mapping[str, Viewer],
    sources: Sequence[Source],
    out_dir: Path,
    draw: bool = True,
) -> Outcome:
    """Writes `detections.json` and the drawings. What was found is kept if the run is cut short."""
    outcome = Outcome()
    out_dir.mkdir(parents=True, exist_ok=True)
    drawings: deque[Future[None]] = deque()
    try:
        with ThreadPoolExecutor(_IN_FLIGHT) as pool:
            jobs = _decode_ahead(pool, sources)
            for source, decoded in tqdm(jobs, total=len(sources), unit="image", disable=None):
                try:
                    image = decoded.result()
                except InputError as error:
                    tqdm.write(f"skipped: {error}", sys.stderr)
                    outcome.skipped.append(source.path)
                    continue
                views = {model: view(image) for model, view in viewers.items()}
                for model, (found, _) in views.items():
                    if found.saturated:
                        tqdm.write(f"{source.path}: saturated; objects may be missing", sys.stderr)
                    which = {"model": model} if len(views) > 1 else {}
                    outcome.rows += (which | row for row in _rows(source.path, found))
                outcome.done.append(source.path)
                if draw:
                    drawings.append(pool.submit(_save_drawing, source.output, image, views))
                if len(drawings) > _IN_FLIGHT:
                    drawings.popleft().result()
            for drawing in drawings:
                drawing.result()
    finally:
        if outcome.done:
            write_json(out_dir / "detections.json", outcome.rows)
    return outcome
