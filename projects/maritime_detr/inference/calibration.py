"""Sets the scout's threshold on labelled frames, and tries a sparse search with it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.boxes import clip, rescaled, xywh_to_xyxy
from ..core.defaults import SCORE_THR
from ..core.detections import Detections
from ..core.images import read_image
from ..labels.records import ImageRecord
from ..scoring.matching import match
from .search import Calibration, Search
from .windows import BLOCK, area

_GIVEN_UP = 0.002  # the share of objects that may lie under the threshold before the margin
_MARGIN = 0.5


def _found_objects(record: ImageRecord, found: Detections) -> np.ndarray:
    """The indices, among a frame's objects, of those found at IoU 0.5 and the default score."""
    matching = match([(record, found.above(SCORE_THR))])
    return matching.nominee[matching.judge(0.5)[0]]


def _scout_scores(heat: np.ndarray, xyxy: np.ndarray) -> list[float]:
    """The best score among the blocks that each box touches."""
    low, high = (xyxy[:, :2] // BLOCK).astype(int), np.ceil(xyxy[:, 2:] / BLOCK).astype(int)
    return [heat[y1:y2, x1:x2].max(initial=0) for x1, y1, x2, y2 in np.hstack([low, high])]


def _faintest(scores: Sequence[Sequence[float]]) -> float:
    """Returns the scout's score on the faintest known objects, or 1 if there are none."""
    pooled = [score for frame in scores for score in frame]
    return float(np.quantile(pooled, _GIVEN_UP, method="lower")) if pooled else 1.0


def calibrate(search: Search, records: Sequence[ImageRecord]) -> Calibration:
    """The threshold is at most half the scout's score for the faintest objects that are found.

    For the trial, each half of the frames gets the threshold of the other half. The lower one is
    kept. The model must not have been trained on `records`.
    """
    search = replace(search, mode="full", multi_label=False)
    scores = []
    for record in records:
        image = search.resize(read_image(record.path))
        hits = _found_objects(record, search.detect(image, search.tiles(image), record.size_hw))
        xyxy = clip(xywh_to_xyxy(record.xywh[~record.crowd][hits]), record.size_hw)
        scores.append(
            _scout_scores(search.scout(image), rescaled(xyxy, record.size_hw, image.shape))
        )
    if not (objects := sum(map(len, scores))):
        return Calibration()

    middle = int(np.searchsorted(np.cumsum([*map(len, scores)]), objects / 2)) + 1
    # Among few objects the faintest is not yet the faintest that will come.
    # A distilled scout has learnt the worth of its scores from many thousands.
    margin = _MARGIN if search.distilled else min(_MARGIN, _GIVEN_UP * (objects + 1))
    first, second = margin * _faintest(scores[:middle]), margin * _faintest(scores[middle:])
    found = searched = whole = 0
    for index, record in enumerate(records):
        trial = Calibration(second if index < middle else first, objects)
        sparse = replace(search, mode="sparse", calibration=trial)
        image = search.resize(read_image(record.path))
        windows, tiles = sparse.windows(image), search.tiles(image)
        searched, whole = searched + area(windows), whole + area(tiles)
        if np.array_equal(windows, tiles):
            found += len(scores[index])
        else:
            found += len(_found_objects(record, sparse.detect(image, windows, record.size_hw)))
    return Calibration(min(first, second), objects, found / objects, searched / whole)


def describe(calibration: Calibration, frames: int, mode: str | None = None) -> str:
    """Returns the result in a sentence or two, for a model whose config may set the `mode`."""
    if not calibration.objects:
        return (
            f"Sparse search is not calibrated: in {frames} frames, full search found no labelled "
            f"object with a score of {SCORE_THR}."
        )
    reason = "its config says so" if mode else calibration.objection
    return (
        f"On {frames} frames where full search found {calibration.objects:.0f} objects, sparse "
        f"search at a threshold of {calibration.threshold:.3g} had {calibration.kept:.1%} of its "
        f"recall in {calibration.searched:.0%} of its area. "
        + (f"The default is {mode or 'full'}: {reason}." if reason else "The default is sparse.")
    )
