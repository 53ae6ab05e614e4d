"""Serves any layout of labels to MMDetection."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mmdet.datasets import BaseDetDataset
from mmengine.logging import print_log

from ..core.boxes import clip, xywh_to_xyxy
from ..core.errors import InputError, some_of
from ..core.images import read_image
from ..core.memory import collector_paused
from ..labels.check import find_faults, refuse_fatal, summarise
from ..labels.class_map import ClassMap, Ignore
from ..labels.layouts import Named, Root
from ..labels.records import ImageRecord
from ..labels.sources import as_list, read_sources, split_name
from ..registry import DATASETS
from .crops import paint_out
from .paste import PasteObjects

_UNUSED = ("backend_args", "proposal_file", "seg_map_suffix", "return_classes", "caption_prompt")


def _data_info(record: ImageRecord, hide_ignored: bool) -> dict[str, Any]:
    objects = ~record.crowd
    boxes = clip(xywh_to_xyxy(record.xywh[objects]), record.size_hw)
    return {
        "img_id": record.id,
        "img_path": str(record.path),
        "height": record.size_hw[0],
        "width": record.size_hw[1],
        "record": record,  # for the metric
        "hide_ignored": hide_ignored,
        "instances": [
            {"bbox": box, "bbox_label": label, "ignore_flag": 0}
            for box, label in zip(boxes.tolist(), record.labels[objects].tolist(), strict=True)
        ],
    }


def read_frame(info: Mapping[str, Any]) -> np.ndarray:
    """Decodes an item's image and, for training, paints out its regions to ignore."""
    image = read_image(info["img_path"])
    if not info.get("hide_ignored"):
        return image
    xyxy, ignored = xywh_to_xyxy(info["record"].xywh), info["record"].crowd
    return paint_out(image, xyxy[ignored], clip(xyxy[~ignored], image.shape[:2]))


def _load(results: dict[str, Any]) -> dict[str, Any]:
    image = read_frame(results)
    return results | {"img": image, "img_shape": image.shape[:2], "ori_shape": image.shape[:2]}


def _is_plain_load(step: Any) -> bool:
    """Returns whether a pipeline's step is MMCV's `LoadImageFromFile`, without any option."""
    given = {k: v for k, v in step.items() if v is not None} if isinstance(step, Mapping) else None
    return given == {"type": "LoadImageFromFile"}


def with_unlabelled(packed: Any, unlabelled: tuple[int, ...]) -> Any:
    """Tells the loss, through a packed sample, which classes its image is not labelled for."""
    if unlabelled and packed and "data_samples" in packed:
        packed["data_samples"].set_metainfo({"unlabelled": unlabelled})
    return packed


@DATASETS.register_module()
class DroneDataset(BaseDetDataset):
    """Data sets as published, one or several. Images without objects are kept, as negatives.

    `metainfo=dict(classes=...)` pins the classes and their order. Without it they come from the
    labels.

    Args:
        data_root: One folder or several. `labels.sources.read_sources` describes this and
            `class_map`, `ignore` and `negatives`.
        split: "train", "val" or "test", or a list of them.
        layout: "auto", or a key of `labels.layouts.LAYOUTS`, or one of these for each root.
        drop_empty: Leaves out a data set's images without objects, as MSO-DETR does with AFO.
        paste: Arguments of a `PasteObjects` that goes before the pipeline's last step, or None.
        ann_file: A COCO file to read in place of the split's labels, relative to `data_root`.
        data_prefix: `dict(img=FOLDER)`, where the images of COCO labels are, likewise.
        paint_ignored: False leaves the regions to ignore visible in training, as the papers do.
            They are painted out all the same if `class_map` or `ignore` adds to them, and in a
            partly labelled image.
    """

    def __init__(
        self,
        data_root: Root | Sequence[Root],
        split: str | Sequence[str],
        layout: str | Sequence[str] = "auto",
        drop_empty: bool = False,
        pipeline: Sequence[Any] = (),
        class_map: ClassMap | None = None,
        ignore: Ignore | None = None,
        negatives: Root | Sequence[Root] | None = (),
        paste: Mapping[str, Any] | None = None,
        ann_file: Root | None = None,
        data_prefix: Mapping[str, Root] | None = None,
        paint_ignored: bool = True,
        **kwargs: Any,
    ) -> None:
        if unused := [key for key in _UNUSED if kwargs.get(key)]:
            raise InputError(f"{type(self).__name__} has no use for {some_of(unused)}")
        if other := (kwargs.get("filter_cfg") or {}).keys() - {"filter_empty_gt", "min_size"}:
            raise InputError(f"filter_cfg takes filter_empty_gt and min_size, not {some_of(other)}")
        self.named = Named.of(ann_file, data_prefix)
        self.roots, self.split, self.layout = as_list(data_root), split, layout
        self.class_map, self.ignore, self.negatives = class_map, ignore, negatives
        self.drop_empty, self.paint_ignored = drop_empty, paint_ignored
        # DetInferencer wants that name in the config, but every image must be decoded alike.
        steps = [_load if _is_plain_load(step) else step for step in pipeline]
        if paste is not None:
            steps.insert(-1, PasteObjects(**paste))
        super().__init__(data_root=str(next(iter(self.roots), "")), pipeline=steps, **kwargs)

    def prepare_data(self, idx: int) -> Any:
        info = self.get_data_info(idx)
        return with_unlabelled(self.pipeline(info), info["record"].unlabelled)

    @collector_paused()
    def load_data_list(self) -> list[dict[str, Any]]:
        labels = read_sources(
            self.roots,
            self.split,
            self.layout,
            self._metainfo.get("classes"),
            self.class_map,
            self.ignore,
            () if self.test_mode else self.negatives,
            named=self.named,
            may_lack=self.test_mode,
        )
        split, faults = f"{split_name(self.split)} split", find_faults(labels)
        refuse_fatal(faults, f"the {split}")
        if not labels.labelled and not self.test_mode:
            raise InputError(f"{labels.source} has no boxes to train on")
        for line in summarise(faults):
            print_log(f"{split}: {line}", "current", logging.WARNING)
        for line in labels.notes:
            print_log(f"{split}: {line}", "current")
        self._metainfo.update(classes=labels.classes, category_ids=labels.category_ids)
        filters = {} if self.test_mode else self.filter_cfg or {}
        drop_empty = self.drop_empty or filters.get("filter_empty_gt")
        filled = [im for im in labels.images if im.negative or not (drop_empty and im.is_empty)]
        if dropped := len(labels.images) - len(filled):
            print_log(f"{split}: {dropped} images without objects left out", "current")
        images = [im for im in filled if min(im.size_hw) >= filters.get("min_size", 0)]
        if dropped := len(filled) - len(images):
            print_log(f"{split}: {dropped} images under filter_cfg's min_size left out", "current")
        counts = Counter(im.source + " (negatives)" * im.negative for im in images)
        if len(counts) > 1:
            shares = ", ".join(f"{count} of {source}" for source, count in counts.items())
            print_log(f"{split}: {len(images)} images, {shares}", "current")
        paints = self.paint_ignored or bool(self.ignore) or None in (self.class_map or {}).values()
        return [_data_info(im, not self.test_mode and (paints or im.partial)) for im in images]
