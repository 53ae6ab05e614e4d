"""Writes one split's labels as COCO JSON."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..core.files import write_json


class Annotation(NamedTuple):
    """One box: its image's id, its class's name, and its left, top, width and height in pixels."""

    image_id: int
    name: str
    xywh: Sequence[float]
    crowd: bool = False


def write_coco(
    root: Path,
    split: str,
    classes: Sequence[str],
    images: Sequence[Mapping[str, Any]],
    boxes: Iterable[Annotation],
    description: str,
) -> None:
    """Writes `annotations/instances_SPLIT.json` under `root`, with category ids from 1.

    Args:
        images: COCO's entries, each with at least `id`, `file_name`, `height` and `width`.
    """
    ids = {name: number for number, name in enumerate(classes, 1)}
    labels = {
        "info": {"description": description},
        "licenses": [],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
        "images": images,
        "annotations": [
            {
                "id": number,
                "image_id": box.image_id,
                "category_id": ids[box.name],
                "bbox": box.xywh,
                "area": round(box.xywh[2] * box.xywh[3], 2),
                "iscrowd": int(box.crowd),
            }
            for number, box in enumerate(boxes, 1)
        ],
    }
    write_json(root / "annotations" / f"instances_{split}.json", labels)
