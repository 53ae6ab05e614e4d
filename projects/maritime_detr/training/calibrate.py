"""Calibrates a checkpoint on whole frames that it was not trained on."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from ..checkpoints.card import with_settings
from ..checkpoints.format import read_checkpoint, write_checkpoint
from ..checkpoints.torch_detector import TorchDetector
from ..checkpoints.torch_pipeline import pipeline_of
from ..core.card_notes import with_calibration
from ..core.errors import InputError
from ..inference import calibration, threshold
from ..labels.records import ImageRecord


def calibrate_checkpoint(
    path: str | os.PathLike[str],
    records: Sequence[ImageRecord],
    out: str | os.PathLike[str] | None = None,
    device: str | None = None,
    false_alarms: float | None = None,
    data: Sequence[str] = (),
) -> str:
    """Sets a checkpoint's sparse search, threshold and recall, and returns the result in words.

    Args:
        records: Frames that it was not trained on, with labels that index its classes. Those
            without labels count too, as frames with nothing to find.
        out: Where to write it. By default it is calibrated in place.
        false_alarms: How many a frame to aim at, instead of the card's number.
        data: The names of the frames' data sets, unless training held the frames out.
    """
    if not records:
        raise InputError("there are no frames to calibrate on")
    if any(record.partial for record in records):
        raise InputError("partly labelled frames cannot show a rate of false alarms or a recall")
    stored, detector = read_checkpoint(path), TorchDetector(path, device)
    if out is None and not os.path.isfile(path):
        raise InputError(f"the shipped model {path} stays as it is; name a file to write")
    if false_alarms is not None:
        detector.card = replace(detector.card, false_alarms=false_alarms)
    lines = []
    if getattr(detector.model, "scout", None) is not None:
        sparse = calibration.calibrate(detector.model.search, records)
        stored["state_dict"]["calibration"] = torch.tensor(sparse)
        detector.model.calibration.copy_(torch.tensor(sparse))
        detector.card = with_settings(detector.card, detector.config, stored["state_dict"])
        lines.append(calibration.describe(sparse, len(records), detector.model.search.mode))
    card = threshold.with_threshold(detector.card, pipeline_of(detector), records)
    card = replace(card, notes=with_calibration(card.notes, data))
    write_checkpoint(stored, Path(out or path), card)
    return "\n".join([threshold.describe(card), *lines])
