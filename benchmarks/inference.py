"""Our models against the peer, through the same engine at the same precision, at batch 1.

python -m benchmarks.inference SEADRONESSEE --overfit DIR --nano CHECKPOINT
python -m benchmarks.inference SEADRONESSEE --models MSO-DETR --settings "openvino fp32"

Ours is timed as users call it, from a decoded frame to its detections, and the peer only to its raw
outputs. The frame is 640x640, but for nano 4K. `benchmarks.overfit` writes DIR. Without it, the
papers' models have random weights and no accuracy. Nano needs its checkpoint.
"""

import argparse
import multiprocessing
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from maritime_detr import Detector
from maritime_detr.core.images import read_image
from maritime_detr.core.memory import reuse_freed_memory
from maritime_detr.core.resize import stretch
from maritime_detr.core.tables import as_markdown
from maritime_detr.inference.engines import ENGINES, import_engine
from maritime_detr.inference.export_file import Export
from maritime_detr.labels.layouts import read_for_classes, read_split
from maritime_detr.scoring.fidelity import Accuracy, accuracy

from .harness import race

SETTINGS = [
    *("torch fp32", "torch bf16", "openvino fp32", "openvino bf16", "openvino int8"),
    *("onnxruntime fp32", "onnxruntime int8"),
]
NAMES = {"rtdetr_r18": "RT-DETR-R18", "mso_detr_starnet_s1": "MSO-DETR", "sr_detr_r18": "SR-DETR"}
SIZE_HW, UHD = (640, 640), (2160, 3840)
_FRAMES = 9


def frames_4k(root: Path) -> list[Path]:
    """Returns the data set's first few 4K frames."""
    images = [image for split in ("train", "val") for image in read_split(root, split).images]
    return [image.path for image in images if image.size_hw == UHD][:_FRAMES]


def _apart(job: Callable[..., Any], *arguments: object) -> Any:
    """Runs a job in its own process, since this one's memory counts towards its children's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def _write_random_checkpoint(config: str, root: Path, path: Path) -> None:
    """Takes the batch statistics from a real frame, so that the maps do not fade to constants."""
    import torch
    from mmdet.registry import MODELS

    from maritime_detr.checkpoints.config import load_config
    from maritime_detr.checkpoints.format import write_checkpoint
    from maritime_detr.checkpoints.portable import as_plain_data

    torch.manual_seed(0)
    cfg = load_config(f"{config}_seadronessee")
    model = MODELS.build(cfg.model)
    pixels = torch.from_numpy(_peer_input(root)).permute(0, 3, 1, 2) / 255
    torch.optim.swa_utils.update_bn([pixels], model)
    meta = {
        "dataset_meta": {"classes": [str(label) for label in range(model.bbox_head.num_classes)]},
        "maritime_detr": {"name": config, "config": cfg.to_dict()},
    }
    write_checkpoint({"meta": as_plain_data(meta), "state_dict": model.state_dict()}, path)


def _write_exports(
    checkpoint: Path | None, root: Path, stem: Path, settings: list[list[str]]
) -> None:
    """Exports a checkpoint or the peer unchecked, so that a refused precision gets its row too."""
    from maritime_detr.checkpoints.torch_detector import TorchDetector
    from maritime_detr.checkpoints.torch_pipeline import networks_of
    from maritime_detr.export.export import CALIBRATION_FRAMES, spread, traced
    from maritime_detr.export.precision import in_precision

    from .peer import peer_in, traced_peer

    if checkpoint:
        detector = TorchDetector(checkpoint, "cpu")
        export = traced(detector.card, networks_of(detector))
        frames = spread([im.path for im in read_split(root, "train").images], CALIBRATION_FRAMES)
    else:
        export = traced_peer(rgb := _peer_input(root))
    for engine, precision in settings:
        if checkpoint:
            lowered = in_precision(export, precision, frames, engine)
        else:
            lowered = peer_in(export, precision, rgb, engine)
        lowered = replace(lowered, checks={name: {} for name in ENGINES})
        Path(f"{stem}.{engine}.{precision}.onnx").write_bytes(lowered.to_bytes())


def _peer_input(root: Path) -> Any:
    return stretch(read_image(frames_4k(root)[0]), SIZE_HW)[None]


def _load_peer(stem: Path, engine: str, precision: str, root: Path) -> Callable[[], object]:
    if engine == "torch":
        import torch

        from .peer import PeerNetwork

        network = PeerNetwork()
        half = torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16")
        run = torch.inference_mode()(half(network.forward))
        return partial(run, torch.from_numpy(_peer_input(root)))
    export = Export.read(f"{stem}.{engine}.{precision}.onnx")
    if precision == "bf16":  # the engine's own way to lower a whole graph
        core, hint = import_engine("openvino").Core(), {"INFERENCE_PRECISION_HINT": "bf16"}
        return partial(
            core.compile_model(core.read_model(export.graph), "CPU", hint), _peer_input(root)
        )
    return partial(export.network(engine), _peer_input(root))


def _peer(*arguments: Any) -> Callable[[], object]:
    call = _load_peer(*arguments)
    reuse_freed_memory()
    return call


def _detector(
    checkpoint: Path, stem: Path, engine: str, precision: str, search: str | None
) -> Detector:
    model = checkpoint if engine == "torch" else f"{stem}.{engine}.{precision}.onnx"
    return Detector(model, device="cpu", precision=precision, engine=engine, search=search)


def _ours(make: Callable[[], Detector], root: Path) -> Callable[[], object]:
    detect = make()
    reuse_freed_memory()
    frames = cycle(map(read_image, frames_4k(root)) if detect.search else _peer_input(root))
    return lambda: detect(next(frames))


def _accuracy(make: Callable[[], Detector], root: Path) -> Accuracy:
    detect = make()
    images = read_for_classes(root, "val", detect.class_names).images
    return accuracy([(image, detect(image.path, 0)) for image in images], len(detect.class_names))


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_root", type=Path)
    parser.add_argument("--overfit", type=Path, metavar="DIR")
    parser.add_argument("--nano", type=Path, metavar="CHECKPOINT")
    parser.add_argument("--models", nargs="*", choices=NAMES.values(), default=NAMES.values())
    parser.add_argument(
        "--settings", nargs="+", choices=SETTINGS, default=SETTINGS, metavar="'ENGINE PRECISION'"
    )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--calls", type=int, default=_FRAMES, help="in each round")
    return parser.parse_args()


class _Model(NamedTuple):
    checkpoint: Path
    scored_on: Path | None
    search: str | None = None


def _chosen_models(args: argparse.Namespace, scratch: str) -> dict[str, _Model]:
    models = {}
    for config, name in NAMES.items():
        if name in args.models and args.overfit:
            models[name] = _Model(args.overfit / config / "last.pth", args.overfit / "frames")
        elif name in args.models:
            models[name] = _Model(Path(scratch, f"{config}.pth"), None)
            _apart(_write_random_checkpoint, config, args.data_root, models[name].checkpoint)
    if args.nano:
        models["Nano, sparse"] = _Model(args.nano, args.data_root, "sparse")
    return models


def main() -> None:
    args = _arguments()
    settings = [each.split() for each in args.settings]
    header = "Engine", "Precision", "Model", "Median (ms)", "Quartiles", "Speed", "Memory (MB)"
    rows: list[list[object]] = [[*header, "mAP50", "Small recall"]]

    with tempfile.TemporaryDirectory() as scratch:
        models = _chosen_models(args, scratch)
        if exported := [setting for setting in settings if setting[0] != "torch"]:
            _apart(_write_exports, None, args.data_root, Path(scratch, "Peer"), exported)
            for name, (checkpoint, root, _) in models.items():
                stem = Path(scratch, name)
                _apart(_write_exports, checkpoint, root or args.data_root, stem, exported)
        for setting in settings:
            makers = {
                name: partial(_detector, checkpoint, Path(scratch, name), *setting, search)
                for name, (checkpoint, _, search) in models.items()
            }
            contenders = {"Peer": partial(_peer, Path(scratch, "Peer"), *setting, args.data_root)}
            contenders |= {name: partial(_ours, m, args.data_root) for name, m in makers.items()}
            timings = race(contenders, args.rounds, args.calls)
            for name, (median, (low, high), peak) in timings.items():
                speed = timings["Peer"].median_ms / median
                rows.append([*setting, name, f"{median:.0f}", f"{low:.0f} to {high:.0f}"])
                rows[-1] += [f"{speed:.2f}x", f"{peak:.0f}"]
                root = name in models and models[name].scored_on
                scores = _apart(_accuracy, makers[name], root) if root else ()
                rows[-1] += [f"{100 * score:.1f}" for score in scores[:2]] or [None, None]
                print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    print(as_markdown(rows))


if __name__ == "__main__":
    main()
