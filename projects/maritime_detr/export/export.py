"""Writes a checkpoint as an export, if the export does what the checkpoint does."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..checkpoints.torch_detector import TorchDetector
from ..checkpoints.torch_pipeline import networks_of
from ..core.errors import InputError
from ..core.files import atomic_write
from ..core.images import ImageLike, files_under, is_image
from ..datasets.synthetic import make_scene
from ..inference.card import ModelCard
from ..inference.engines import engines_for, hardware_of
from ..inference.export_file import PRECISIONS, Export
from ..inference.windows import BLOCK
from ..labels.layouts import read_for_classes, read_split
from ..labels.records import ImageRecord
from ..models.fold import streamline
from ..models.networks import Network
from .check import Check, Verdict
from .precision import in_precision, with_half_weights
from .speed import compare_speed
from .to_onnx import to_onnx

MOST_FRAMES = 500
CALIBRATION_FRAMES = 64
_FEW_FRAMES = 4
_TIMED_FRAMES = 3

PathLike = str | os.PathLike[str]


def spread[T](items: Sequence[T], most: int) -> list[T]:
    """Returns at most `most` items, evenly spaced, since neighbouring frames are alike."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _images_at(names: Sequence[PathLike]) -> list[Path]:
    paths = []
    for named in map(Path, names):
        found = list(filter(is_image, files_under(named) if named.is_dir() else [named]))
        if not found or not named.exists():
            raise InputError(f"no image at {named}")
        paths += found
    return paths


def traced(card: ModelCard, networks: Sequence[Network]) -> Export:
    """Turns the networks from `networks_of` into an fp32 export, without checking it."""
    graph, *scout = (to_onnx(each, card.size_hw).SerializeToString() for each in networks)
    return Export(card, "fp32", graph, scout[0] if scout else None)


def _check_scout(scout: Network, export: Export, engine: str) -> None:
    """Refuses a scout that differs from the checkpoint's. A full search would not show that."""
    rgb = make_scene(np.random.default_rng(0), (8 * BLOCK, 10 * BLOCK))[0][None]
    exported = export.scout_network(engine)
    if not exported or not np.allclose(exported(rgb), scout.on_array(rgb), atol=1e-3):
        raise InputError(f"refused: on {engine}, the scout is not the checkpoint's")


def _refuse_early(out: Path, precision: str, engine: str | None, has_images: bool) -> None:
    if precision not in PRECISIONS:
        raise InputError(f"precision is one of {', '.join(PRECISIONS)}, not {precision!r}")
    if precision == "bf16" and engine == "onnxruntime":
        raise InputError("bf16 runs on openvino only")
    if precision == "int8" and not has_images:
        raise InputError("int8 is calibrated on your images; give --data-root or --images")
    if out.exists():
        try:
            Export.read(out)
        except InputError:
            raise InputError(f"{out} exists and is not an export; choose another --out") from None


def export(
    checkpoint: PathLike,
    out: PathLike,
    precision: str = "fp32",
    data_root: PathLike | None = None,
    images: Sequence[PathLike] = (),
    split: str = "val",
    max_frames: int = MOST_FRAMES,
    engine: str | None = None,
    device: str | None = None,
    search: str | None = None,
    scale: float | None = None,
    report: Callable[[str], None] = print,
    half_weights: bool = False,
) -> Export:
    """Checks on each engine, or on `engine` alone, and writes the file if one of them passes.

    A reduced precision is also timed against fp32, on each engine that passes.

    Args:
        data_root: The check uses its `split`, and INT8's calibration its train split.
        images: Unlabelled images or folders. INT8 is calibrated on them, and without `data_root`
            the check uses them too. Given neither, the check uses synthetic scenes.
        device: Where the engine runs for the check.
        half_weights: Stores an fp32 export's weights in fp16, which halves the file.
    """
    _refuse_early(Path(out), precision, engine, bool(data_root or images))
    own: Sequence[ImageLike] = _images_at(images)
    detector = TorchDetector(checkpoint, "cpu", search=search, scale=scale, plain=True)
    if (networks := networks_of(detector)) is None:
        raise InputError(
            f"{checkpoint} cannot be exported: that takes RTDETRHead and our own test pipeline; "
            "MMDeploy exports MMDetection's other detectors"
        )
    card = detector.card

    records: list[ImageRecord] = []
    if data_root:
        labels = read_for_classes(data_root, split, card.classes)
        records = spread(labels.images, max_frames)
        if all(record.is_empty for record in records):
            raise InputError(f"the {split} split of {data_root} has no labelled object")
        if precision == "int8" and not own:
            own = [record.path for record in read_split(data_root, "train").images]
    frames: Sequence[ImageLike] = [each.path for each in records] or spread(own, max_frames)
    kind = "labelled" if records else "unlabelled" if frames else "synthetic"
    if not frames:
        rng, size_hw = np.random.default_rng(0), card.size_hw or (480, 640)
        frames = [make_scene(rng, size_hw)[0] for _ in range(_FEW_FRAMES)]
    report(f"Checking against the checkpoint on {len(frames)} {kind} frames")
    check = Check(detector, frames, records)

    streamline(detector.model)
    full = traced(card, networks)
    engines = [engine] if engine else engines_for(device)
    if precision in ("bf16", "int8"):
        engines = engines[:1]
    for network in networks[1:]:
        _check_scout(network, full, engines[0])
    if precision != "fp32":
        verdict = check.same_function(full.open(engines[0], device), _FEW_FRAMES)
        if not verdict.passed:
            raise InputError(f"refused: even in fp32 on {engines[0]}, only {verdict.text}")
    result = in_precision(full, precision, spread(own, CALIBRATION_FRAMES), engines[0])
    if half_weights:
        result = with_half_weights(result)

    judge = check.same_function if precision == "fp32" else check.good_enough
    verdicts, opened = {}, {}
    for name in engines:
        try:
            opened[name] = result.open(name, device)
            verdicts[name] = judge(opened[name])
        except InputError as error:
            verdicts[name] = Verdict(False, str(error), {})
    lines = {name: f"on {name}, {verdict.text}" for name, verdict in verdicts.items()}
    passed = {name: {"data": kind, **v.figures} for name, v in verdicts.items() if v.passed}
    if not passed:
        raise InputError(f"{precision} is refused: {'; '.join(lines.values())}")
    for name, line in lines.items():
        report(f"{'Passed' if name in passed else 'Refused'}: {line}")
    if precision != "fp32":
        reduced, timed = {name: opened[name] for name in passed}, spread(frames, _TIMED_FRAMES)
        for name, speed in compare_speed(reduced, full, timed, device).items():
            passed[name]["speed"] = {**speed._asdict(), "hardware": hardware_of(device)}
            report(f"Speed: on {name}, {speed.in_words(precision)}")
        if not records:
            report("Its accuracy was not measured; give --data-root before you fly it")
    result = replace(result, checks=passed)
    with atomic_write(out) as file:
        file.write(result.to_bytes())
    return result
