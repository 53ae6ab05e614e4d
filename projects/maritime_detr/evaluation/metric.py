"""Connects MMEngine's evaluation to `analysis`."""

from collections.abc import Sequence
from typing import Any

from mmdet.evaluation import CocoMetric as StockCocoMetric
from mmengine.logging import print_log
from terminaltables import AsciiTable

from ..analysis.coco import MAX_DETECTIONS, Pairs, score_coco
from ..core.detections import Detections
from ..core.errors import InputError
from ..core.files import write_json
from ..formats.results import to_results
from ..registry import METRICS

_STOCK_KEYS = {
    "mAP": "bbox_mAP",
    "mAP50": "bbox_mAP_50",
    "mAP75": "bbox_mAP_75",
    "mAP_small": "bbox_mAP_s",
    "mAP_medium": "bbox_mAP_m",
    "mAP_large": "bbox_mAP_l",
}


@METRICS.register_module()
class CocoMetric(StockCocoMetric):
    """MMDetection's `coco/bbox_mAP` figures, unrounded, for a `DroneDataset`.

    The labels arrive with each sample, so `PackDetInputs` must list "record" in its `meta_keys`.

    Args:
        max_detections: How many detections count for each image and class.
        results_file: Where to write the COCO results list, if anywhere.
    """

    def __init__(
        self,
        max_detections: int = MAX_DETECTIONS,
        results_file: str | None = None,
        collect_device: str = "cpu",
        prefix: str | None = None,
    ) -> None:
        super().__init__(collect_device=collect_device, prefix=prefix)
        self.max_detections = max_detections
        self.results_file = results_file

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        classes = tuple(self.dataset_meta["classes"])
        for sample in data_samples:
            if "record" not in sample:
                raise InputError(
                    "maritime_detr.CocoMetric needs a maritime_detr.DroneDataset, and 'record' "
                    "among the meta_keys of its PackDetInputs"
                )
            found = sample["pred_instances"]
            xyxy, scores = (found[key].float().cpu().numpy() for key in ("bboxes", "scores"))
            detections = Detections(xyxy, scores, found["labels"].cpu().numpy(), classes)
            self.results.append((sample["record"], detections))

    def compute_metrics(self, results: Pairs) -> dict[str, float]:
        # A distributed sampler repeats images to even out the processes.
        pairs = list({image.id: (image, found) for image, found in results}.values())
        classes = self.dataset_meta["classes"]
        if self.results_file:
            write_json(self.results_file, to_results(pairs, self.dataset_meta["category_ids"]))
            print_log(
                f"Wrote the detections in {len(pairs)} images to {self.results_file}", "current"
            )
        scores = score_coco(pairs, len(classes), self.max_detections)
        overall = scores.summary()
        if overall["mAP"] is None:
            print_log("These images have no labelled objects, so there is no score.", "current")
            return {}

        rows = {name: scores.summary(label) for label, name in enumerate(classes)}
        table = [["class", *overall]] + [
            [name, *("-" if value is None else f"{value:.3f}" for value in figures.values())]
            for name, figures in [*rows.items(), ("all", overall)]
        ]
        print_log(
            f"COCO metrics on {len(pairs)} images, at most {self.max_detections} detections for "
            f"each image and class\n{AsciiTable(table).table}",
            "current",
        )
        return {
            key: value for name, key in _STOCK_KEYS.items() if (value := overall[name]) is not None
        }
