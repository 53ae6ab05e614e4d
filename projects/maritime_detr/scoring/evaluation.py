"""Scores one set of predictions by every protocol."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.tables import as_markdown
from .coco import MAX_DETECTIONS, CocoScores, score_coco
from .matching import Pairs, match
from .paper import CONFIDENCES, PaperScores, score_paper
from .rescue import FALSE_ALARMS, score_rescue

_THRESHOLDED = 0.1


class Evaluation:
    """COCO's metrics, the papers' and the rescuer's, from the same detections.

    Args:
        pairs: Each image with its detections, unthresholded.
        max_detections: How many count for each image and class under COCO's protocol.
        false_alarms: The rates, for each image, at which to report recall.
    """

    def __init__(
        self,
        pairs: Pairs,
        classes: Sequence[str],
        max_detections: int = MAX_DETECTIONS,
        false_alarms: Sequence[float] = FALSE_ALARMS,
    ) -> None:
        self.pairs, self.classes, self.max_detections = pairs, tuple(classes), max_detections
        matching = match(pairs)
        self.objects = np.bincount(matching.object_labels, minlength=len(classes)).tolist()
        self.coco = score_coco(pairs, len(classes), max_detections)
        self.paper = score_paper(matching)
        self.rescue = [score_rescue(matching, classes, rate) for rate in false_alarms]
        self.lowest_score = float(matching.scores.min(initial=1))
        cells = matching.object_images * len(classes) + matching.object_labels
        self.most_objects = int(np.bincount(cells).max(initial=0))

    def _figures(self, scores: CocoScores | PaperScores) -> dict[str, Any]:
        per_class = {name: scores.summary(label) for label, name in enumerate(self.classes)}
        return {**scores.summary(), "per_class": per_class}

    def as_dict(self) -> dict[str, Any]:
        """Returns every figure as a fraction, or None where there is no object to find."""
        score_thr = float(CONFIDENCES[self.paper.operating_point]) if any(self.objects) else None
        return {
            "images": len(self.pairs),
            "objects": dict(zip(self.classes, self.objects, strict=True)),
            "coco": {"max_detections": self.max_detections, **self._figures(self.coco)},
            "paper": {"score_thr": score_thr, **self._figures(self.paper)},
            "rescue": self.rescue,
        }

    def _class_table(self, scores: CocoScores | PaperScores) -> str:
        rows = [
            [name, self.objects[label], *scores.summary(label).values()]
            for label, name in enumerate(self.classes)
        ]
        overall = scores.summary()
        header = ["class", "objects", *overall]
        return as_markdown([header, *rows, ["all", sum(self.objects), *overall.values()]])

    def coco_text(self) -> str:
        """Returns the COCO table under its heading."""
        text = (
            f"COCO protocol, on {len(self.pairs)} images, with at most {self.max_detections} "
            f"detections for each image and class\n{self._class_table(self.coco)}"
        )
        if self.most_objects > self.max_detections:
            text += (
                f"\nAn image has {self.most_objects} objects of one class: raise --max-detections."
            )
        return text

    def text(self) -> str:
        """Returns the tables of COCO's protocol, the papers' and the false-alarm rates."""
        first = self.rescue[0]
        rows = [
            ["", "objects", *(f"at {each['false_alarms_per_image']:g}" for each in self.rescue)],
            ["score threshold", "", *(each["score_thr"] for each in self.rescue)],
            ["all", first["objects"], *(each["recall"] for each in self.rescue)],
        ]
        rows += [
            [f"{by}: {name}", group["objects"], *(r["by"][by][name]["recall"] for r in self.rescue)]
            for by, groups in first["by"].items()
            for name, group in groups.items()
        ]
        cut = (
            f"\nNo score is under {self.lowest_score:.2f}. A threshold inflates this protocol's AP."
        )
        return (
            f"{self.coco_text()}\n\n"
            "The papers' protocol, with precision and recall at a score of "
            f"{CONFIDENCES[self.paper.operating_point]:.3f}\n{self._class_table(self.paper)}"
            f"{cut if _THRESHOLDED <= self.lowest_score < 1 else ''}\n\n"
            f"Recall at IoU 0.5, at so many false alarms for each image\n{as_markdown(rows)}"
        )
