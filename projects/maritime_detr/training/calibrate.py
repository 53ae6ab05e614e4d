"""Calibrates a checkpoint's sparse search on a user's own labelled frames."""

import os
from pathlib import Path

import torch

from ..checkpoints.format import read_checkpoint, write_checkpoint
from ..checkpoints.torch_detector import TorchDetector
from ..core.defaults import SCORE_THR
from ..core.errors import InputError
from ..inference import calibration
from ..labels.layouts import read_for_classes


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
    labels = read_for_classes(data_root, split, detector.class_names)
    result = calibration.calibrate(detector.model.search, labels.images)
    if not result.objects:
        raise InputError(
            f"the {split} split of {data_root} has no labelled object that a full search finds "
            f"with a score of {SCORE_THR}; train longer, or give other frames"
        )
    stored = read_checkpoint(checkpoint)
    stored["state_dict"]["calibration"] = torch.tensor(result)
    write_checkpoint(stored, Path(out))
    return calibration.describe(result, len(labels.images))
