"""The peer: RT-DETR-R18 in `transformers`."""

from dataclasses import replace

import numpy as np
import onnx
import torch
from torch import Tensor
from transformers import RTDetrConfig, RTDetrForObjectDetection, RTDetrResNetConfig

from maritime_detr.apis.precision import to_int8
from maritime_detr.models.networks import Network
from maritime_detr.runtime.engines import EXACT, REDUCED
from maritime_detr.runtime.export_file import Export


def build_peer() -> RTDetrForObjectDetection:
    """With five classes, random weights and nothing frozen."""
    backbone = RTDetrResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], out_indices=[2, 3, 4]
    )
    config = RTDetrConfig(
        backbone_config=backbone,
        encoder_in_channels=[128, 256, 512],
        hidden_expansion=0.5,
        decoder_layers=3,
        freeze_backbone_batch_norms=False,
        num_labels=5,
    )
    return RTDetrForObjectDetection(config)


class PeerNetwork(Network):
    """From 8-bit pixels to logits and boxes. Unlike ours, it is spared decoding them."""

    outputs = ("logits", "boxes")

    def __init__(self, layout: torch.memory_format = torch.channels_last) -> None:
        torch.manual_seed(0)
        super().__init__(build_peer().eval().to(memory_format=layout))
        self.layout = layout

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        pixels = rgb.permute(0, 3, 1, 2).float().div_(255).contiguous(memory_format=self.layout)
        found = self.model(pixel_values=pixels)
        return found.logits, found.pred_boxes


def peer_in_precision(export: Export, precision: str, rgb: np.ndarray) -> Export:
    """At its fastest: unlike ours, it keeps no layer in fp32 for the sake of accuracy."""
    model = onnx.load_from_string(export.graph)
    for node in model.graph.node:
        node.name = node.name.replace(EXACT, REDUCED)
    graph = model.SerializeToString()
    return replace(
        export, precision=precision, graph=to_int8(graph, [rgb]) if precision == "int8" else graph
    )
