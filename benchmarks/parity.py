"""What streamlining changes in the detections of trained models, on a data set's val frames.

python -m benchmarks.parity DATA_ROOT CHECKPOINT...
"""

import argparse
from pathlib import Path

import numpy as np
from mmengine.registry import MODELS

from maritime_detr import Detector
from maritime_detr.checkpoints.format import read_checkpoint
from maritime_detr.checkpoints.torch_detector import TorchDetector
from maritime_detr.core.images import read_image
from maritime_detr.core.tables import as_markdown
from maritime_detr.labels.layouts import read_split
from maritime_detr.scoring.fidelity import counterparts


def differences(checkpoint: Path, root: Path) -> tuple[int, float, float]:
    """How many detections were compared, and the largest change of an edge and of a score."""
    unfolded = TorchDetector(checkpoint, "cpu")
    unfolded.model = MODELS.build({**unfolded.config.model, "_scope_": "mmdet"}).eval()
    unfolded.model.load_state_dict(read_checkpoint(checkpoint)["state_dict"])
    unfolded.model.bbox_head.test_cfg["multi_label"] = False
    paths = [image.path for image in read_split(root, "val").images]
    reference = [unfolded([read_image(path)], 0)[0] for path in paths]
    pairs = counterparts(reference, Detector(checkpoint, 0, "cpu")(paths))
    return len(pairs.iou), pairs.box_px.max(), np.abs(pairs.scores - pairs.reference_scores).max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_root", type=Path)
    parser.add_argument("checkpoints", type=Path, nargs="+")
    args = parser.parse_args()
    rows = [["", "Detections", "Largest change of an edge (px)", "Of a score"]]
    for checkpoint in args.checkpoints:
        count, pixels, score = differences(checkpoint, args.data_root)
        rows.append([checkpoint.parent.name, count, f"{pixels:.1e}", f"{score:.1e}"])
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
