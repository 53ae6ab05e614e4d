"""Trains the nano model on synthetic sea scenes, scores it, and surveys a generated flight."""

import argparse
import shlex
import sys
from itertools import count
from pathlib import Path

from .shared import options

_SCENES = {"train": 400, "val": 20, "test": 60}
_SIZE_HW = (540, 960)
_PICTURES = 12
_NAME = "maritime-detr"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new work_dirs/demo*")
    parser.add_argument(
        "--max-minutes", type=options.positive, default=2, metavar="N", help="default: 2"
    )


def run(args: argparse.Namespace) -> None:
    from ..checkpoints.config import load_config
    from ..core.images import read_image, write_drawing
    from ..datasets.synthetic import write_scenes
    from ..datasets.synthetic_flight import write_flight
    from ..detector import Detector
    from ..inference.drawing import draw_detections
    from ..survey import Flight, Setup, survey
    from ..training.test import test
    from ..training.train import train

    numbered = (Path("work_dirs", f"demo_{n}" if n > 1 else "demo") for n in count(1))
    out = args.out or next(folder for folder in numbered if not folder.exists())
    scenes, best = out / "synthetic", out / "best.pth"
    print(f"Generating {sum(_SCENES.values())} synthetic sea scenes in {scenes}", flush=True)
    write_scenes(scenes, _SCENES, size_hw=_SIZE_HW)
    # Two minutes are too few to learn other waters as well.
    plain = {"stage": None, "mined": 0, "anywhere": 0.15}
    settings = {f"train_dataloader.dataset.{key}": value for key, value in plain.items()}
    cfg = load_config("fullres_nano_custom", scenes, options=settings)
    train(cfg, out, max_minutes=args.max_minutes)
    metrics = test(cfg, best, "test")

    detector = Detector(best)
    for path in sorted((scenes / "images" / "test").iterdir())[:_PICTURES]:
        image = read_image(path)
        write_drawing(out / "pictures" / path.name, draw_detections(image, detector(image)))
    print("Surveying a generated flight", flush=True)
    files, search = write_flight(out / "flight"), out / "search"
    flight = Flight(files.video, files.log)
    found = survey(detector, flight, search, Setup(takeoff_m=0), search_area=files.area)
    program = shlex.quote(sys.argv[0]) if Path(sys.argv[0]).stem == _NAME else _NAME
    print(
        f"\nOn {_SCENES['test']} synthetic scenes that it has not seen: "
        f"mAP50 {metrics['coco/bbox_mAP_50']:.3f}, mAP {metrics['coco/bbox_mAP']:.3f}\n"
        f"Pictures: {out / 'pictures'}\nModel: {best}\n"
        f"The flight passed {len(files.swimmers)} swimmers, and gave {len(found)} contacts. "
        f"To judge them:\n\n    {program} review {shlex.quote(str(search))}"
    )
