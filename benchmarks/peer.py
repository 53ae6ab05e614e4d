"""The peer: RT-DETR-R18 in `transformers`."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from transformers import RTDetrConfig, RTDetrForObjectDetection, RTDetrResNetConfig

from maritime_detr.export.precision import to_int8
from maritime_detr.inference.card import ModelCard
from maritime_detr.inference.export_file import Export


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


class PeerNetwork(nn.Module):
    """From 8-bit pixels to logits and boxes. Unlike ours, it is spared decoding them."""

    def __init__(self, layout: torch.memory_format = torch.channels_last) -> None:
        torch.manual_seed(0)
        super().__init__()
        self.model, self.layout = build_peer().to(memory_format=layout), layout
        self.eval()

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        pixels = rgb.permute(0, 3, 1, 2).float().div_(255).contiguous(memory_format=self.layout)
        found = self.model(pixel_values=pixels)
        return found.logits, found.pred_boxes


def traced_peer(rgb: np.ndarray) -> Export:
    """Returns the peer in fp32, with the fixed shapes at which it is fastest."""
    example = (torch.from_numpy(rgb),)
    program = torch.onnx.export(PeerNetwork(), example, input_names=["images"], verbose=False)
    nodes = (model := program.model_proto).graph.node
    last = max(number for number, node in enumerate(nodes) if node.op_type == "Conv")
    for node in nodes[: last + 1]:  # INT8 then covers all its convolutions
        node.name = f"int8/{node.name}"
    return Export(ModelCard("peer", (), size_hw=rgb.shape[1:3]), "fp32", model.SerializeToString())


def peer_in(peer: Export, precision: str, rgb: np.ndarray, engine: str) -> Export:
    """Quantises the peer for INT8. For bf16 it stays as it is, and the engine lowers all of it."""
    graph = to_int8(peer.model(), [rgb], engine) if precision == "int8" else peer.graph
    return replace(peer, precision=precision, graph=graph)
