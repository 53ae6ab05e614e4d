"""Serves any layout in `formats` to MMDetection."""

import logging
from collections.abc import Sequence
from typing import Any

from mmdet.datasets import BaseDetDataset
from mmengine.logging import print_log

from ..core.boxes import clip, xywh_to_xyxy
from ..core.errors import InputError
from ..core.images import read_image
from ..core.memory import collector_paused
from ..labels.check import find_faults, refuse_fatal, summarise
from ..labels.layouts import read_split
from ..labels.records import ImageRecord
from ..registry import DATASETS


def _data_info(record: ImageRecord) -> dict[str, Any]:
    objects = ~record.crowd
    boxes = clip(xywh_to_xyxy(record.xywh[objects]), record.size_hw)
    return {
        "img_id": record.id,
        "img_path": str(record.path),
        "height": record.size_hw[0],
        "width": record.size_hw[1],
        "record": record,  # for the metric
        "instances": [
            {"bbox": box, "bbox_label": label, "ignore_flag": 0}
            for box, label in zip(boxes.tolist(), record.labels[objects].tolist(), strict=True)
        ],
    }


def _load(results: dict[str, Any]) -> dict[str, Any]:
    image = read_image(results["img_path"])
    return results | {"img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]}


@DATASETS.register_module()
class DroneDataset(BaseDetDataset):
    """One split of a data set as published. Images without objects are kept, as negatives.

    `metainfo=dict(classes=...)` pins the classes and their order. Without it they come from the
    labels.

    Args:
        layout: "auto", or a key of `labels.layouts.LAYOUTS`.
        split: "train", "val" or "test".
        drop_empty: Leaves out the images without objects, as MSO-DETR does with AFO.
    """

    def __init__(
        self,
        data_root: str,
        split: str,
        layout: str = "auto",
        drop_empty: bool = False,
        pipeline: Sequence[Any] = (),
        **kwargs: Any,
    ) -> None:
        self.drop_empty = drop_empty
        self.layout = layout
        self.split = split
        # DetInferencer wants that name in the config, but every image must be decoded alike.
        steps = [_load if step == {"type": "LoadImageFromFile"} else step for step in pipeline]
        super().__init__(data_root=str(data_root), pipeline=steps, **kwargs)

    @collector_paused()
    def load_data_list(self) -> list[dict[str, Any]]:
        labels = read_split(self.data_root, self.split, self.layout)
        labels = labels.with_classes(self._metainfo.get("classes") or labels.classes)
        faults = find_faults(labels)
        refuse_fatal(faults, f"the {self.split} split")
        if not labels.labelled and not self.test_mode:
            raise InputError(f"{labels.source} has no boxes to train on")
        for line in summarise(faults):
            print_log(f"{self.split} split: {line}", "current", logging.WARNING)
        self._metainfo.update(classes=labels.classes, category_ids=labels.category_ids)
        images = [im for im in labels.images if not (self.drop_empty and im.is_empty)]
        if dropped := len(labels.images) - len(images):
            print_log(f"{self.split} split: {dropped} images without objects left out", "current")
        return [_data_info(record) for record in images]
