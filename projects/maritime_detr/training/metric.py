"""Connects MMEngine's evaluation to `scoring`."""

import pickle
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmdet.evaluation import CocoMetric as StockCocoMetric
from mmengine.logging import print_log

from ..core.detections import Detections
from ..core.errors import InputError, some_of
from ..core.files import write_json
from ..labels.coco import read_coco
from ..labels.people import people_among
from ..labels.records import ImageRecord, LabelSet
from ..labels.results import write_results
from ..registry import METRICS
from ..scoring.coco import MAX_DETECTIONS
from ..scoring.evaluation import Evaluation
from ..scoring.merit import Merit, merit_of
from ..scoring.plots import plot_evaluation
from ..scoring.rescue import FALSE_ALARMS

_STOCK_KEYS = {
    "mAP": "coco/bbox_mAP",
    "mAP50": "coco/bbox_mAP_50",
    "mAP75": "coco/bbox_mAP_75",
    "mAP_small": "coco/bbox_mAP_s",
    "mAP_medium": "coco/bbox_mAP_m",
    "mAP_large": "coco/bbox_mAP_l",
}
# MMDetection's other options, with the values at which they ask for nothing.
_IDLE = {"metric": ("bbox", ["bbox"]), "backend_args": (None,)}
MERIT = "merit/mAP"
_MERIT_KEYS = (MERIT, "merit/objects")

_Pairs = list[tuple[ImageRecord, Detections]]


def merit_in(metrics: Mapping[str, float]) -> Merit | None:
    """Returns the merit among a validation's metrics, or None if they are another metric's."""
    return Merit(*(metrics[key] for key in _MERIT_KEYS)) if MERIT in metrics else None


def _relabelled(pairs: _Pairs, labels: LabelSet) -> _Pairs:
    """Gives each image the boxes that `labels` has for it."""
    records = {(image.id, image.path.name): image for image in labels.images}
    keys = [(image.id, image.path.name) for image, _ in pairs]
    if unknown := [name for key, name in keys if (key, name) not in records]:
        raise InputError(
            f"the evaluator's ann_file {labels.source} does not list {some_of(unknown)}; "
            "give the loader's dataset the same ann_file"
        )
    return [(records[key], found) for key, (_, found) in zip(keys, pairs, strict=True)]


@METRICS.register_module()
class CocoMetric(StockCocoMetric):
    """MMDetection's `coco/bbox_mAP` figures, unrounded, `paper/...` and `merit/...`.

    The labels arrive with each sample of a `DroneDataset`, so `PackDetInputs` must list "record"
    in its `meta_keys`.

    Args:
        max_detections: How many detections count for each image and class.
        false_alarms: The rates, for each image, at which to report recall.
        every_table: Logs the papers' and the rescuer's tables beside COCO's.
        results_file: Where to write the COCO results list, if anywhere.
        scores_file: Where to write every figure as JSON, if anywhere.
        subject: What was scored, to be noted in that file.
        plots_dir: Where to write the curves and the confusion matrix, if anywhere.
        people: The classes that decide the merit. By default they are told by their names.
        ann_file: COCO labels of the same images, to score against in place of the data set's.
        classwise: Adds each class's AP as `coco/NAME_precision`.
        outfile_prefix: Writes the results list to this name with `.bbox.json`.
        format_only: Only writes that list.
    """

    def __init__(
        self,
        max_detections: int = MAX_DETECTIONS,
        false_alarms: Sequence[float] = FALSE_ALARMS,
        every_table: bool = False,
        results_file: str | None = None,
        scores_file: str | None = None,
        subject: Mapping[str, Any] | None = None,
        plots_dir: str | None = None,
        people: Sequence[str] | None = None,
        ann_file: str | None = None,
        classwise: bool = False,
        outfile_prefix: str | None = None,
        format_only: bool = False,
        **stock: Any,
    ) -> None:
        if other := [key for key, value in stock.items() if value not in _IDLE.get(key, ())]:
            raise InputError(
                f"maritime_detr.CocoMetric has no option {some_of(other)}; for all of "
                "MMDetection's, give the evaluator type=mmdet.CocoMetric and an ann_file"
            )
        self._files = [
            *filter(None, [results_file, outfile_prefix and f"{outfile_prefix}.bbox.json"])
        ]
        if format_only and not self._files:
            raise InputError("format_only needs an outfile_prefix")
        self._labels = read_coco(Path(ann_file)) if ann_file else None
        # "gpu" gathers over the process group, on CPUs too; "cpu" needs a shared disk.
        super().__init__(collect_device="gpu", classwise=classwise)
        self.format_only = format_only
        self.prefix = None  # the keys carry their own
        self.max_detections, self.false_alarms = max_detections, false_alarms
        self.people = people
        self.every_table, self.subject = every_table, dict(subject or {})
        self.scores_file, self.plots_dir = scores_file, plots_dir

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
            # As one block: many small ones would leave the gaps that `core.memory` describes.
            self.results.append(pickle.dumps((sample["record"], detections)))

    def compute_metrics(self, results: Sequence[bytes]) -> dict[str, float]:
        # A distributed sampler repeats images to even out the processes.
        every = map(pickle.loads, results)
        pairs = list({(image.id, image.path): (image, found) for image, found in every}.values())
        for file in self._files:
            write_results(file, pairs, self.dataset_meta["category_ids"])
            print_log(f"Wrote the detections to {file}", "current")
        if self.format_only:
            return {}
        classes = self.dataset_meta["classes"]
        if self._labels:
            pairs = _relabelled(pairs, self._labels.with_classes(classes, may_lack=True))
        if all(image.is_empty for image, _ in pairs):
            print_log("These images have no labelled objects, so there is no score.", "current")
            return {}

        evaluation = Evaluation(pairs, classes, self.max_detections, self.false_alarms)
        print_log(evaluation.text() if self.every_table else evaluation.coco_text(), "current")
        if self.scores_file:
            write_json(self.scores_file, {**evaluation.as_dict(), "subject": self.subject})
        if self.plots_dir:
            plot_evaluation(evaluation, Path(self.plots_dir))
        coco = evaluation.coco.summary()
        metrics = {key: coco[name] for name, key in _STOCK_KEYS.items()}
        for label, name in enumerate(classes if self.classwise else ()):
            metrics[f"coco/{name}_precision"] = evaluation.coco.summary(label)["mAP"]
        metrics |= {f"paper/{name}": value for name, value in evaluation.paper.summary().items()}
        merit = merit_of(evaluation, people_among(classes) if self.people is None else self.people)
        metrics |= zip(_MERIT_KEYS, merit, strict=True)
        return {key: v for key, v in metrics.items() if v is not None} | {"images": len(pairs)}
