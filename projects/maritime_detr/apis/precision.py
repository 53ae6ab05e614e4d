"""Lowers the precision of an ONNX graph's reduced nodes, and leaves the exact ones in fp32."""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

from ..core.images import ImageLike, as_bgr
from ..runtime.engines import EXACT, REDUCED, import_engine
from ..runtime.export_file import Export
from ..runtime.pipeline import Pipeline


def _to_fp16(graph: bytes) -> bytes:
    """With casts in the graph, so that every engine draws the line in the same place."""
    model = onnx.load_from_string(graph)
    exact = [node.name for node in model.graph.node if node.name.startswith(EXACT)]
    tools = import_engine("onnxruntime.transformers.onnx_model").OnnxModel(model)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the float32 number")  # weights too small for fp16
        tools.convert_float_to_float16(False, keep_io_types=True, node_block_list=exact)
    tools.topological_sort()
    return tools.model.SerializeToString()


def _bears_int8(node: onnx.NodeProto) -> bool:
    """A depthwise convolution's channels differ too much in range to share one scale."""
    groups = next((attribute.i for attribute in node.attribute if attribute.name == "group"), 1)
    return node.name.startswith(REDUCED) and node.op_type == "Conv" and groups == 1


def to_int8(graph: bytes, inputs: Iterable[np.ndarray]) -> bytes:
    """Quantises convolutions, with each tensor's range taken from these inputs."""
    quantization, model = import_engine("onnxruntime.quantization"), onnx.load_from_string(graph)
    feeds = ({"images": rgb} for rgb in inputs)
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            quantization.quantize_static(
                model,
                out := Path(scratch, "int8.onnx"),
                SimpleNamespace(get_next=lambda: next(feeds, None)),
                op_types_to_quantize=["Conv"],
                nodes_to_quantize=[node.name for node in model.graph.node if _bears_int8(node)],
                per_channel=True,
                activation_type=quantization.QuantType.QUInt8,
            )
            return out.read_bytes()
    finally:
        logging.disable(logging.NOTSET)


def _network_inputs(export: Export, frames: Sequence[ImageLike]) -> Iterator[np.ndarray]:
    """What the detector's network is given for these frames."""
    network, scout = export.networks("onnxruntime")
    seen: list[np.ndarray] = []

    def watched(rgb: np.ndarray) -> Sequence[np.ndarray]:
        seen.append(rgb)
        return network(rgb)

    pipeline = Pipeline(export.description, watched, scout)
    for frame in frames:
        pipeline([as_bgr(frame)], 1.0)
        yield from seen
        seen.clear()


def in_precision(export: Export, precision: str, frames: Sequence[ImageLike] = ()) -> Export:
    """An fp32 export in another precision. For bf16 the graph stays, and the engine lowers it.

    Args:
        frames: To calibrate INT8 on.
    """
    graph = export.graph
    if precision == "fp16":
        graph = _to_fp16(graph)
    if precision == "int8":
        graph = to_int8(graph, _network_inputs(export, frames))
    return replace(export, precision=precision, graph=graph)
