"""Trains a small model on synthetic sea scenes, then scores and draws scenes it has not seen."""

import argparse
from itertools import count
from pathlib import Path

from . import options

_SCENES = {"train": 2000, "val": 100, "test": 200}
_PICTURES = 12
_ZOOM = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new work_dirs/demo*")
    parser.add_argument(
        "--max-minutes", type=options.positive, default=4, metavar="N", help="default: 4"
    )


def run(args: argparse.Namespace) -> None:
    import cv2

    from ..analysis.drawing import draw_detections
    from ..apis.config import load_config
    from ..apis.test import test
    from ..apis.train import train
    from ..core.images import read_image, write_drawing
    from ..datasets.synthetic import write_scenes
    from ..detector import Detector

    numbered = (Path("work_dirs", f"demo_{n}" if n > 1 else "demo") for n in count(1))
    out = args.out or next(folder for folder in numbered if not folder.exists())
    scenes, best = out / "synthetic", out / "best.pth"
    print(f"Generating {sum(_SCENES.values())} synthetic sea scenes in {scenes}", flush=True)
    write_scenes(scenes, _SCENES)
    cfg = load_config("demo_synthetic", scenes)
    train(cfg, out, max_minutes=args.max_minutes)
    metrics = test(cfg, best, "test")

    detector = Detector(best)
    for path in sorted((scenes / "images" / "test").iterdir())[:_PICTURES]:
        image = cv2.resize(
            read_image(path), None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_CUBIC
        )
        found = detector(path)
        found.xyxy[:] *= _ZOOM
        write_drawing(out / "pictures" / path.name, draw_detections(image, found))
    print(
        f"\nOn {_SCENES['test']} synthetic scenes that it has not seen: "
        f"mAP50 {metrics['coco/bbox_mAP_50']:.3f}, mAP {metrics['coco/bbox_mAP']:.3f}\n"
        f"Pictures: {out / 'pictures'}\nModel: {best}"
    )
