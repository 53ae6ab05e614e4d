"""Inference in torch against the peer as shipped, from 8-bit pixels on the host to boxes there.

It needs no data: the weights and the 640x640 image are random. On a CPU it has the fp32 rows only.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from mmengine.registry import MODELS

from maritime_detr.checkpoints.config import load_config
from maritime_detr.checkpoints.torch_detector import for_inference
from maritime_detr.checkpoints.torch_pipeline import runnable
from maritime_detr.models.networks import FrameNetwork

from .harness import print_table, race
from .inference import NAMES
from .peer import PeerNetwork

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
RGB = np.random.default_rng(0).integers(256, size=(1, 640, 640, 3), dtype=np.uint8)


def peer() -> Callable[[], object]:
    """In fp32 and its own memory layout."""
    network = torch.inference_mode()(PeerNetwork(torch.contiguous_format).to(DEVICE).forward)
    return lambda: [output.cpu() for output in network(torch.from_numpy(RGB).to(DEVICE))]


def ours(config: str, dtype: torch.dtype, cuda_graphs: bool) -> Callable[[], object]:
    """The network as `Detector` runs it."""
    model = MODELS.build({**load_config(f"{config}_seadronessee").model, "_scope_": "mmdet"})
    network = FrameNetwork(for_inference(model, DEVICE, channels_last=True))
    return partial(runnable(network, DEVICE, dtype, cuda_graphs), RGB)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=7)
    settings = {"fp32": (torch.float32, False)}
    if DEVICE.type == "cuda":
        settings |= {"fp16": (torch.float16, False), "fp16, CUDA graphs": (torch.float16, True)}
    contenders = {"peer as shipped, fp32": peer} | {
        f"{name}, {label}": partial(ours, config, *setting)
        for config, name in NAMES.items()
        for label, setting in settings.items()
    }
    calls = 20 if DEVICE.type == "cuda" else 1
    print_table("One image", race(contenders, parser.parse_args().rounds, calls))


if __name__ == "__main__":
    main()
