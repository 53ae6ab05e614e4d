"""Ends a run: calibrates its checkpoints, and marks its folder as finished."""

import math
from collections.abc import Iterator
from pathlib import Path

from mmengine.dist import master_only
from mmengine.runner import Runner

from ..checkpoints.format import BEST, FINISHED, LAST, read_checkpoint, write_checkpoint
from ..datasets import CropDataset, DroneDataset
from ..labels.held_out import MOST_HELD_OUT
from ..labels.records import ImageRecord
from .calibrate import calibrate_checkpoint


def _records(dataset: DroneDataset) -> Iterator[ImageRecord]:
    return (dataset.get_data_info(index)["record"] for index in range(len(dataset)))


def calibration_frames(runner: Runner) -> list[ImageRecord]:
    """Returns the held-out frames, or validation frames if there were too few to spare any."""
    dataset = runner.train_dataloader.dataset
    if not isinstance(dataset, CropDataset):
        return []
    if dataset.held_out_records or not dataset.held_out or runner.val_loop is None:
        return dataset.held_out_records
    if not isinstance(validation := runner.val_dataloader.dataset, DroneDataset):
        return []
    trained_on = {record.path for record in _records(dataset)}
    unseen = [r for r in _records(validation) if r.path not in trained_on and not r.partial]
    return unseen[:: math.ceil(len(unseen) / MOST_HELD_OUT) or 1]


def _copy_if_same_step(last: Path, best: Path) -> bool:
    """Gives `best` the calibration of `last` if their weights are the same, and says if so."""
    source, target = read_checkpoint(last), read_checkpoint(best)
    if same := source["meta"]["iter"] == target["meta"]["iter"]:
        meta = {**target["meta"], **source["meta"]}
        write_checkpoint({"meta": meta, "state_dict": source["state_dict"]}, best)
    return same


@master_only
def finish(runner: Runner) -> None:
    """Calibrates `last.pth` and `best.pth`, if there are frames to do so on."""
    last, best = Path(runner.work_dir, LAST), Path(runner.work_dir, BEST)
    frames, device = calibration_frames(runner), str(next(runner.model.parameters()).device)
    for path in filter(Path.is_file, (last, best) if frames else ()):
        if path == best and last.is_file() and _copy_if_same_step(last, best):
            runner.logger.info(f"{BEST} has the same weights and calibration")
        else:
            runner.logger.info(f"{path.name}: {calibrate_checkpoint(path, frames, device=device)}")
    Path(runner.work_dir, FINISHED).touch()
