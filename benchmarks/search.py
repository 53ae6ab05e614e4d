"""Full and sparse search against SAHI's slicing, with the same model, scale and engine.

python -m benchmarks.search CHECKPOINT DATA_ROOT
"""

import argparse
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction

from maritime_detr import Detections, Detector
from maritime_detr.checkpoints.torch_detector import TorchDetector
from maritime_detr.core.defaults import SCORE_THR
from maritime_detr.core.images import read_image
from maritime_detr.core.resize import rescale, stretch_factor
from maritime_detr.core.tables import as_markdown
from maritime_detr.inference.windows import BLOCK
from maritime_detr.labels.layouts import read_split
from maritime_detr.scoring.matching import match

from .harness import print_table, race
from .sea_speed import on_frames

_4K = (2160, 3840)


class SlicedModel(DetectionModel):
    """Our network behind SAHI's interface. Its pass over the whole frame is shrunk to a slice."""

    def load_model(self) -> None:
        detector = TorchDetector(self.model_path)
        self.model, self.names = detector.model, detector.card.classes

    def perform_inference(self, image: np.ndarray) -> None:
        small = rescale(image, min(1, self.image_size / max(image.shape)))
        bottom, right = (-side % BLOCK for side in small.shape[:2])
        padded = cv2.copyMakeBorder(small, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
        (xyxy,), (scores,) = self.model.detect_windows(padded[None])
        xyxy = xyxy.clip(0, small.shape[1::-1] * 2)
        xyxy = xyxy * (stretch_factor(small.shape[:2], image.shape[:2]) * 2)
        kept = (scores.max(1) >= self.confidence_threshold) & (xyxy[:, 2:] > xyxy[:, :2]).all(1)
        self._original_predictions = xyxy[kept], scores[kept]

    def _create_object_prediction_list_from_original_predictions(
        self, shift_amount_list: list, full_shape_list: list
    ) -> None:
        shift, shape = (np.ravel(each).tolist() for each in (shift_amount_list, full_shape_list))
        found = [
            ObjectPrediction(
                bbox=box.tolist(),
                category_id=int(scores.argmax()),
                category_name=self.names[scores.argmax()],
                score=float(scores.max()),
                shift_amount=shift,
                full_shape=shape,
            )
            for box, scores in zip(*self._original_predictions, strict=True)
        ]
        self._object_prediction_list_per_image = [found]


def sliced(checkpoint: str, side: int) -> Callable[[np.ndarray], Detections]:
    """SAHI with its defaults: a fifth of overlap, a pass over the whole, and greedy merging."""
    model = SlicedModel(checkpoint, confidence_threshold=SCORE_THR, image_size=side)
    search = model.model.search

    def detect(frame: np.ndarray) -> Detections:
        image = cv2.cvtColor(search.resize(frame), cv2.COLOR_BGR2RGB)
        found = get_sliced_prediction(image, model, side, side, verbose=0).object_prediction_list
        xyxy = np.reshape([each.bbox.to_xyxy() for each in found], (-1, 4))
        xyxy = xyxy * (stretch_factor(image.shape[:2], frame.shape[:2]) * 2)
        scores = np.array([each.score.value for each in found])
        return Detections(xyxy, scores, np.array([e.category.id for e in found], int), model.names)

    return detect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkpoint")
    parser.add_argument("data_root")
    parser.add_argument(
        "--slices", nargs="+", type=int, default=[512, 640, 2048], help="SAHI's sides"
    )
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    makers = {f"SAHI, {side} px": partial(sliced, args.checkpoint, side) for side in args.slices}
    for mode in "full", "sparse":
        makers[f"{mode.title()} search"] = partial(Detector, args.checkpoint, search=mode)

    train, val = (read_split(args.data_root, split).images for split in ("train", "val"))
    if paths := [image.path for image in train + val if image.size_hw == _4K][-20:]:
        contenders = {name: partial(on_frames, make, paths) for name, make in makers.items()}
        title = f"One decoded 4K frame, as the mean of {len(paths)}"
        print_table(title, race(contenders, args.rounds, len(paths)))

    rows = [["", "Found", "Recall (%)", "False alarms"]]
    for name, make in makers.items():
        detect = make()
        matching = match([(image, detect(read_image(image.path))) for image in val])
        hits, false_alarms = (int(mask.sum()) for mask in matching.judge(0.5))
        rows.append([name, hits, f"{100 * hits / len(matching.object_labels):.1f}", false_alarms])
    print(f"All {len(val)} val frames, at IoU 0.5 and a score of {SCORE_THR}\n")
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
