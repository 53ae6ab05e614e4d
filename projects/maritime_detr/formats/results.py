"""COCO results lists, which are also what SeaDronesSee's server takes as a submission."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..core.boxes import xyxy_to_xywh
from ..core.detections import Detections
from .records import ImageRecord


def to_results(
    pairs: Iterable[tuple[ImageRecord, Detections]], category_ids: Sequence[int]
) -> list[dict[str, Any]]:
    """One entry for each detection, under the data set's own ids."""
    return [
        {"image_id": image.id, "category_id": category_ids[label], "bbox": bbox, "score": score}
        for image, found in pairs
        for bbox, score, label in zip(
            xyxy_to_xywh(found.xyxy.astype(float)).tolist(),
            found.scores.tolist(),
            found.labels.tolist(),
            strict=True,
        )
    ]
