"""Calibrates a checkpoint's sparse search on a user's own labelled frames."""

import os
from pathlib import Path

import torch

from ..core.errors import InputError
from ..engine.checkpoint import read_checkpoint, write_checkpoint
from ..formats.check import find_faults, refuse_fatal
from ..formats.layouts import read_split
from ..runtime import calibration
from .torch_detector import TorchDetector


def calibrate(
    checkpoint: str | os.PathLike[str],
    data_root: str | os.PathLike[str],
    out: str | os.PathLike[str],
    split: str,
    device: str | None = None,
) -> str:
    """Writes the checkpoint with its new calibration to `out`, and returns the result in words.

    The model must not have been trained on that split.
    """
    if Path(out).exists() and not Path(out).samefile(checkpoint):
        raise InputError(f"{out} exists; name a new file, or the checkpoint itself")
    detector = TorchDetector(checkpoint, device)
    if getattr(detector.model, "scout", None) is None:
        raise InputError(f"{checkpoint} has no sparse search; the fullres_* models do")
    advice = "a checkpoint is calibrated only on the classes that it was trained on"
    labels = read_split(data_root, split).with_classes(detector.class_names, advice)
    refuse_fatal(find_faults(labels), f"the {split} split")
    result = calibration.calibrate(detector.model.search, labels.images)
    if not result.objects:
        raise InputError(
            f"full search finds no labelled object in the {split} split of {data_root}"
        )
    stored = read_checkpoint(checkpoint)
    stored["state_dict"]["calibration"] = torch.tensor(result)
    write_checkpoint(stored, Path(out))
    return calibration.describe(result, len(labels.images))
