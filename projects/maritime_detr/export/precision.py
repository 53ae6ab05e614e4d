"""Lowers the precision of an ONNX graph's reduced nodes, and leaves the exact ones in fp32."""

import logging
import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass
from onnxscript import version_converter

from ..core.images import ImageLike, as_bgr
from ..inference.engines import import_engine
from ..inference.export_file import Export
from ..inference.pipeline import Pipeline

_FP32 = ir.DataType.FLOAT
_LEAST_HALVED = 2048  # numbers in a weight; smaller ones save little, and include the biases
_REDUCED = ("half/", "int8/")  # a node's name starts with the precision that it bears
_BETWEEN = ("Relu", "Clip", "Sigmoid", "Mul", "Concat", "MaxPool")  # a SiLU is Sigmoid and Mul
_HALVES = {"fp16": ir.DataType.FLOAT16, "bf16": ir.DataType.BFLOAT16}


def _to_half(proto: onnx.ModelProto, half: ir.DataType) -> bytes:
    """Converts the reduced nodes. The casts are in the graph, so that all engines keep to them."""
    model: Any = ir.from_proto(proto)
    graph = model.graph
    floats = {v for node in graph for v in (*node.inputs, *node.outputs) if v and v.dtype == _FP32}
    lowered: set[ir.Value] = set()
    casts: dict[ir.Value, ir.Value] = {}
    for node in list(graph):
        reduced = node.name.startswith(_REDUCED) and floats.issuperset(node.inputs[:1])
        for index, value in enumerate(node.inputs):
            wanted = reduced and not (node.op_type == "Resize" and index)  # its scales stay fp32
            if value not in floats or wanted == (value in lowered):
                continue
            if value not in casts:
                dtype, name = half if wanted else _FP32, f"{value.name}_cast"
                if value.is_initializer():
                    tensor = ir.tensor(value.const_value.numpy().astype(half.numpy()), name=name)
                    casts[value] = ir.Value(name=name, const_value=tensor)
                    graph.register_initializer(casts[value])
                else:
                    cast = ir.node("Cast", [value], {"to": int(dtype)}, name=f"exact/{name}")
                    graph.insert_before(node, cast)
                    casts[value] = cast.outputs[0]
                    casts[value].name = name
            node.replace_input_with(index, casts[value])
        for value in floats.intersection(node.outputs) if reduced else ():
            value.dtype = half
            lowered.add(value)
    RemoveUnusedNodesPass()(model)
    if half == ir.DataType.BFLOAT16:  # a convolution takes it from this version on
        version_converter.convert_version(model, 22)
    return ir.to_proto(model).SerializeToString()


def with_half_weights(export: Export) -> Export:
    """Stores the graph's matrices and filters in fp16. An engine widens them as it loads."""
    model = export.model()
    graph, casts = model.graph, []
    for weight in graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and math.prod(weight.dims) >= _LEAST_HALVED:
            name, values = weight.name, onnx.numpy_helper.to_array(weight)
            weight.CopyFrom(onnx.numpy_helper.from_array(values.astype("f2"), f"{name}_half"))
            cast = "Cast", [weight.name], [name], f"exact/{weight.name}"
            casts.append(onnx.helper.make_node(*cast, to=onnx.TensorProto.FLOAT))
    nodes = [*casts, *graph.node]
    del graph.node[:]
    graph.node.extend(nodes)
    return replace(export, graph=model.SerializeToString())


def _bears_int8(node: onnx.NodeProto) -> bool:
    """Leaves out depthwise convolutions, whose channels differ too much to share one scale."""
    groups = next((attribute.i for attribute in node.attribute if attribute.name == "group"), 1)
    return node.name.startswith("int8/") and groups == 1


def to_int8(model: onnx.ModelProto, inputs: Iterable[np.ndarray], engine: str) -> bytes:
    """Quantises convolutions, with each tensor's range taken from these inputs.

    OpenVINO needs only their inputs rounded, and fuses what follows. ONNX Runtime computes in fp32
    unless their outputs are rounded too, so there the steps between them also stay in 8 bits.
    """
    between, unrounded = (_BETWEEN, []) if engine == "onnxruntime" else ((), ["Conv"])
    kinds = ["Conv", *between]
    nodes = [node.name for node in model.graph.node if node.op_type in kinds and _bears_int8(node)]
    quantization = import_engine("onnxruntime.quantization")
    feeds = ({"images": rgb} for rgb in inputs)
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            quantization.quantize_static(
                model,
                out := Path(scratch, "int8.onnx"),
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                op_types_to_quantize=kinds,
                nodes_to_quantize=nodes,
                per_channel=True,
                # 7-bit weights: without VNNI, an x86 CPU adds pairs of products in 16 bits.
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                extra_options={"OpTypesToExcludeOutputQuantization": unrounded},
            )
            return out.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def _network_inputs(export: Export, frames: Sequence[ImageLike]) -> Iterator[np.ndarray]:
    """Yields the arrays that the detector's network is given for these frames."""
    network, scout = export.network("onnxruntime"), export.scout_network("onnxruntime")
    seen: list[np.ndarray] = []

    def watched(rgb: np.ndarray) -> Sequence[np.ndarray]:
        seen.append(rgb)
        return network(rgb)

    pipeline = Pipeline(export.card, watched, scout)
    for frame in frames:
        pipeline([as_bgr(frame)], 1.0)
        yield from seen
        seen.clear()


def in_precision(
    export: Export, precision: str, frames: Sequence[ImageLike], engine: str
) -> Export:
    """Converts an fp32 export to another precision.

    Args:
        frames: To calibrate INT8 on.
        engine: To lay INT8 out for.
    """
    graph = export.graph
    if precision in _HALVES:
        graph = _to_half(export.model(), _HALVES[precision])
    if precision == "int8":
        graph = to_int8(export.model(), _network_inputs(export, frames), engine)
    return replace(export, precision=precision, graph=graph)
