"""Holds an export against its checkpoint, on the same frames."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from ..core.defaults import SCORE_THR
from ..core.detections import Detections
from ..core.images import ImageLike, as_bgr
from ..inference.pipeline import Detect
from ..labels.records import ImageRecord
from ..scoring.fidelity import accuracy, counterparts

_MOST_LOST = 0.01  # of mAP50, and of small-object recall
_LEAST_KEPT = 0.95  # without labels, of the checkpoint's detections
_SLACK = 0.8  # a detection on the threshold may fall just under it
# A near-tie in a sort or a top-k falls either way, which moves a few of even fp32's detections.
_LEAST_SAME, _SAME_PX, _SAME_SCORE = 0.9, 0.5, 0.005
_BEST_GUESSES = 5  # compared in each image, however unsure the model is


class Verdict(NamedTuple):
    """A check's outcome. The `figures` are stored in the export, and `text` has them in words."""

    passed: bool
    text: str
    figures: dict[str, Any]


class Check:
    """Runs the checkpoint once, and then judges any export of it.

    Args:
        records: The frames' labels, if they have some.
    """

    def __init__(
        self, checkpoint: Detect, frames: Sequence[ImageLike], records: Sequence[ImageRecord] = ()
    ) -> None:
        self.frames, self.records = frames, records
        self.reference = self._run(checkpoint, frames, "checkpoint")

    def _run(self, detect: Detect, frames: Sequence[ImageLike], name: str) -> list[Detections]:
        progress = tqdm(frames, name, leave=False, unit=" frames", disable=None)
        return [detect([as_bgr(frame)], 0.0)[0] for frame in progress]

    def same_function(self, export: Detect, count: int | None = None) -> Verdict:
        """Checks that an fp32 export gives the same detections, on `count` frames or on all."""
        found = self._run(export, self.frames[:count], "export")
        pairs = counterparts(self.reference[:count], found, _BEST_GUESSES)
        score_gaps = np.abs(pairs.scores - pairs.reference_scores)
        same = (pairs.box_px <= _SAME_PX) & (score_gaps <= _SAME_SCORE)
        text = f"{same.sum()} of {len(same)} detections are the checkpoint's"
        if same.any():
            text += f", to {pairs.box_px[same].max():.3f} px and {score_gaps[same].max():.5f}"
        figures = {"frames": len(found), "detections": len(same), "same": int(same.sum())}
        passed = bool(same.any()) and same.mean() >= _LEAST_SAME
        if count is None:
            kept = self._kept(found)
            passed, figures = passed and kept.passed, figures | kept.figures
            text += f"; {kept.text}" if self.records or not kept.passed else ""
        return Verdict(bool(passed), text, figures)

    def good_enough(self, export: Detect) -> Verdict:
        """Checks that an export in a reduced precision loses little of what was found."""
        found = self._run(export, self.frames, "export")
        return self._kept(found)

    def _kept(self, found: Sequence[Detections]) -> Verdict:
        confident = any((each.scores >= SCORE_THR).any() for each in self.reference)
        # Where the checkpoint finds nothing, even a blind export would lose nothing.
        pairs = counterparts(self.reference, found, 0 if confident else _BEST_GUESSES)
        kept = (pairs.iou >= 0.5) & (
            pairs.scores >= _SLACK * pairs.reference_scores.clip(0, SCORE_THR)
        )
        what = "detections" if confident else "best guesses"
        text = f"{kept.sum()} of the checkpoint's {len(kept)} {what} are kept"
        passed = bool(kept.any() and kept.mean() >= _LEAST_KEPT)
        if not self.records:
            return Verdict(passed, text, {"frames": len(found), "kept": int(kept.sum())})
        scored = self._accuracy_kept(found)
        if confident:
            return scored
        return Verdict(passed and scored.passed, f"{scored.text}; {text}", scored.figures)

    def _accuracy_kept(self, found: Sequence[Detections]) -> Verdict:
        before, after = (
            accuracy(list(zip(self.records, each, strict=True)), len(each[0].class_names))
            for each in (self.reference, found)
        )
        lost = max(before.mAP50 - after.mAP50, before.small_recall - after.small_recall)
        text = (
            f"mAP50 goes from {100 * before.mAP50:.1f} to {100 * after.mAP50:.1f}, and the recall "
            f"of {before.small_objects} small objects from {100 * before.small_recall:.1f} to "
            f"{100 * after.small_recall:.1f}"
        )
        figures = {"frames": len(found), "checkpoint": before._asdict(), "export": after._asdict()}
        return Verdict(lost <= _MOST_LOST + 1e-9, text, figures)
