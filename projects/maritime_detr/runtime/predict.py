"""Detects in many files, decoding and drawing while the network runs."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..analysis.drawing import draw_detections
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.files import write_json
from ..core.images import read_image, write_image
from .sources import Source

_IN_FLIGHT = 4  # images being decoded, and as many being drawn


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


def _save_drawing(path: Path, image: np.ndarray, found: Detections) -> None:
    write_image(path, draw_detections(image, found))


def predict_files(
    detect: Callable[[np.ndarray], Detections],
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
                found = detect(image)
                if found.saturated:
                    tqdm.write(f"{source.path}: saturated; objects may be missing", sys.stderr)
                outcome.rows += _rows(source.path, found)
                outcome.done.append(source.path)
                if draw:
                    drawings.append(pool.submit(_save_drawing, source.output, image, found))
                if len(drawings) > _IN_FLIGHT:
                    drawings.popleft().result()
            for drawing in drawings:
                drawing.result()
    finally:
        if outcome.done:
            write_json(out_dir / "detections.json", outcome.rows)
    return outcome
