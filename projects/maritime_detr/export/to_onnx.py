"""Traces a network into an ONNX graph of standard operators."""

import logging
import re
import warnings

import onnx
import torch

from ..core.errors import InputError
from ..inference.windows import BLOCK
from ..models.networks import Network
from ..models.precision import Precision, precisions_of

OPSET = 18


def _name_nodes(model: onnx.ModelProto, precisions: dict[str, Precision]) -> None:
    """Names each node by its precision and module, and drops the tracer's notes of local paths."""
    graph = model.graph
    for number, node in enumerate(graph.node):
        notes = {note.key: note.value for note in node.metadata_props}
        scopes = re.findall(r"'model\.([^']+)'", notes.get("pkg.torch.onnx.name_scopes", ""))
        module = scopes[-1] if scopes else "detector"
        known = next((scope for scope in reversed(scopes) if scope in precisions), "")
        node.name = f"{precisions[known]}/{module}/{node.op_type}_{number}"
    for each in graph, *graph.node, *graph.input, *graph.output, *graph.value_info:
        del each.metadata_props[:]


def to_onnx(network: Network, size_hw: tuple[int, int] | None) -> onnx.ModelProto:
    """Traces a network for any batch size and, without `size_hw`, any sides in whole blocks."""
    free = {0: torch.export.Dim("batch")}
    if size_hw is None:
        free |= {1: BLOCK * torch.export.Dim("rows"), 2: BLOCK * torch.export.Dim("columns")}
    example = torch.zeros(2, *(size_hw or (5 * BLOCK, 7 * BLOCK)), 3, dtype=torch.uint8)
    for name in "torch.onnx", "torch.fx.experimental.symbolic_shapes", "onnxscript", "onnx_ir":
        logging.getLogger(name).setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            network,
            (example,),
            input_names=["images"],
            output_names=network.outputs,
            opset_version=OPSET,
            dynamo=True,
            dynamic_shapes=(free,),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    axes = model.graph.input[0].type.tensor_type.shape.dim
    if any(axes[axis].dim_value for axis in free):  # the tracer gives way without a word
        raise InputError("this model cannot be exported: some part of it fixes the input's size")
    _name_nodes(model, precisions_of(network.model))
    return model
