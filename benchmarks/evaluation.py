"""Our whole evaluation, by every protocol, against pycocotools' COCO figures alone.

Each side starts from the two files. The second race pads every image to 300 detections, as a
DETR gives them.
"""

import argparse
import contextlib
import io
import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from maritime_detr.labels.coco import read_coco
from maritime_detr.labels.results import read_results
from maritime_detr.scoring.evaluation import Evaluation

from .harness import print_table, race


def peer(annotations: Path, results: Path) -> Callable[[], object]:
    def evaluate() -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            truth = COCO(annotations)
            for box in truth.anns.values():
                box.setdefault("iscrowd", 0)
            evaluation = COCOeval(truth, truth.loadRes(str(results)), "bbox")
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()

    return evaluate


def ours(annotations: Path, results: Path) -> Callable[[], object]:
    def evaluate() -> str:
        labels = read_coco(annotations)
        return Evaluation(read_results(results, labels), labels.classes).text()

    return evaluate


def padded(annotations: Path, results: Path) -> list[dict[str, object]]:
    """The results, with generated low-scoring boxes added."""
    labels, rng = read_coco(annotations), np.random.default_rng(0)
    entries = json.loads(results.read_text())
    for image, found in read_results(results, labels):
        for *box, score in rng.random((max(0, 300 - len(found)), 5)).tolist():
            bbox = [box[0] * image.size_hw[1], box[1] * image.size_hw[0], 60 * box[2], 60 * box[3]]
            category = labels.category_ids[rng.integers(len(labels.classes))]
            entries.append(
                dict(image_id=image.id, category_id=category, bbox=bbox, score=score / 9)
            )
    return entries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("results", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        large = Path(scratch, "results.json")
        large.write_text(json.dumps(padded(args.annotations, args.results)))
        for title, results, rounds in ("As given", args.results, 7), ("Padded", large, 3):
            sides = {"pycocotools": peer, "ours": ours}
            contenders = {name: partial(f, args.annotations, results) for name, f in sides.items()}
            print_table(title, race(contenders, rounds), memory=False)


if __name__ == "__main__":
    main()
