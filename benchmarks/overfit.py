"""Teaches the papers' models a few real frames by heart, for checks that need trained weights.

python -m benchmarks.overfit SEADRONESSEE --out DIR

DIR/frames is then a data set whose train and val splits are both those frames.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
from mmengine.config import Config

from maritime_detr.checkpoints.config import load_config
from maritime_detr.core.files import write_json
from maritime_detr.labels.layouts import read_split
from maritime_detr.training.train import train

MODELS = ("rtdetr_r18", "mso_detr_starnet_s1", "sr_detr_r18")
_FRAMES, _STEPS = 4, 200


def copy_clearest_frames(root: Path, out: Path) -> Path:
    """The frames with swimmers whose smallest object best survives a reduced input."""
    images = read_split(root, "train").images
    smallest = [(im.xywh[:, 2:] / im.size_hw[::-1]).min() * (0 in im.labels) for im in images]
    chosen = [images[index] for index in np.argsort(smallest)[-_FRAMES:]]
    ids = {image.id for image in chosen}
    labels = json.loads((root / "annotations/instances_train.json").read_bytes())
    labels["images"] = [image for image in labels["images"] if image["id"] in ids]
    labels["annotations"] = [box for box in labels["annotations"] if box["image_id"] in ids]
    for split in "train", "val":
        write_json(out / f"annotations/instances_{split}.json", labels)
        (out / "images" / split).mkdir(parents=True, exist_ok=True)
        for image in chosen:
            shutil.copyfile(image.path, out / "images" / split / image.path.name)
    return out


def overfit_config(model: str, frames: Path, side: int) -> Config:
    """Without augmentation, and with a short schedule."""
    cfg = load_config(f"{model}_seadronessee", frames, (side, side))
    for loader in cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader:
        loader.num_workers = 0
    pipeline = cfg.train_dataloader.dataset.pipeline
    pipeline[:] = [step for step in pipeline if "Random" not in step["type"]]
    cfg.train_cfg.update(max_epochs=_STEPS, val_interval=100)
    cfg.optim_wrapper.optimizer.lr = 4e-4
    cfg.param_scheduler = [
        dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=30),
        dict(type="LinearLR", start_factor=1, end_factor=0.02, begin=_STEPS // 2, end=_STEPS),
    ]
    return cfg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_root", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--side", type=int, default=640)
    args = parser.parse_args()
    frames = copy_clearest_frames(args.data_root, args.out / "frames")
    for model in MODELS:
        train(overfit_config(model, frames, args.side), args.out / model)


if __name__ == "__main__":
    main()
