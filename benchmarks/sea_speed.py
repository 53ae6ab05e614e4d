"""Times `sea` against YOLO26n on decoded 4K frames, at the same working resolution, in fp32.

python -m benchmarks.sea_speed FOLDER... --yolo-python OTHER_ENV/bin/python
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from maritime_detr import Detector
from maritime_detr.core.images import read_image
from maritime_detr.core.memory import reuse_freed_memory
from maritime_detr.core.resize import rescale
from maritime_detr.inference.engines import ENGINES, import_engine
from maritime_detr.inference.windows import BLOCK, in_blocks

from .harness import print_table, race
from .yolo import export_26n

_4K = (2160, 3840)


def _yolo(graph: Path, engine: str, scale: float) -> Callable[[np.ndarray], object]:
    """Resizes, pads and runs it, with fixed shapes and none of Ultralytics' own Python."""
    if engine == "openvino":
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
        compiled = import_engine(engine).Core().compile_model(graph, "CPU", settings)
        network = partial(compiled, share_inputs=True)
    else:
        network = partial(import_engine(engine).InferenceSession(graph).run, None)

    def detect(frame: np.ndarray) -> object:
        small = rescale(frame, scale)
        bottom, right = (-side % BLOCK for side in small.shape[:2])
        padded = cv2.copyMakeBorder(small, 0, bottom, 0, right, cv2.BORDER_CONSTANT)
        return network({"images": cv2.dnn.blobFromImage(padded, 1 / 255, swapRB=True)})

    return detect


def on_frames(make: Callable[[], Callable], paths: list[Path]) -> Callable[[], object]:
    """Returns a call that gives a model each of the decoded frames in turn."""
    reuse_freed_memory()
    detect, frames = make(), cycle([read_image(path) for path in paths])
    return lambda: detect(next(frames))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path, help="each with some 4K JPEGs")
    parser.add_argument("--yolo-python", required=True, help="of an environment with Ultralytics")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    scale = Detector("sea").card.working_scale(_4K)
    size_hw = [BLOCK * count for count in in_blocks([round(scale * side) for side in _4K])]
    with tempfile.TemporaryDirectory() as scratch:
        graph = export_26n(args.yolo_python, Path(scratch), size_hw)
        makers = {f"YOLO26n, {each}": partial(_yolo, graph, each, scale) for each in ENGINES}
        makers |= {f"sea, {each}": partial(Detector, "sea", engine=each) for each in ENGINES}
        makers["sea, full search"] = partial(Detector, "sea", search="full")
        for folder in args.folders:
            paths = [p for p in sorted(folder.rglob("*.jpg")) if Image.open(p).size == _4K[::-1]]
            contenders = {name: partial(on_frames, make, paths) for name, make in makers.items()}
            title = f"The mean of {len(paths)} frames of {folder.name}, at {size_hw}"
            print_table(title, race(contenders, args.rounds, len(paths)))


if __name__ == "__main__":
    main()
