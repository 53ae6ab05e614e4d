"""Runs an exported network on ONNX Runtime or OpenVINO.

Both report their use to their makers from the moment that they are imported, unless stopped first.
Import them only through this module.
"""

import importlib
import os
import platform
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError, first_line

Network = Callable[[np.ndarray], Sequence[np.ndarray]]
"""Takes (B, H, W, 3) uint8 RGB, and gives the graph's outputs."""

ENGINES = ("openvino", "onnxruntime")

_MOST_SHAPES = 16


def engines_for(device: str | None) -> list[str]:
    """Returns the engines that can use a device of this name."""
    kind = (device or "cpu").lower().partition(":")[0]
    return list(ENGINES) if kind == "cpu" else ["onnxruntime" if kind == "cuda" else "openvino"]


def hardware_of(device: str | None) -> str:
    """Names the kind of hardware that a timing holds for, such as "x86_64 cpu"."""
    return f"{platform.machine()} {device or 'cpu'}".lower()


def import_engine(module: str) -> Any:
    """Imports an engine or one of its submodules, with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"{error.name} is not installed; run pip install {error.name}") from error


def _core_limit() -> int:
    """Returns how many cores this process may use, or 0 if it may use them all.

    ONNX Runtime would start a thread for each of the machine's, and they would wait for each other.
    """
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return allowed if allowed < (os.cpu_count() or 0) else 0


def _on_onnxruntime(graph: bytes | Path, device: str, precision: str, fixed: bool) -> Network:
    ort = import_engine("onnxruntime")
    ort.disable_telemetry_events()  # on Windows the variable is not enough
    kind, _, number = device.partition(":")
    provider = f"{kind.upper()}ExecutionProvider"
    if provider not in ort.get_available_providers():
        raise InputError(f"this build of onnxruntime cannot use the device {device}")
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = _core_limit()
    options.enable_mem_pattern = False  # it takes a second arena, and is no faster
    # Threads that go on spinning between frames take the cores from decoding and drawing.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # It would round the weights that an INT8 export keeps in fp32, such as depthwise ones.
    options.add_session_config_entry(
        "optimization.disable_specified_optimizers", "WeightBiasQuantization"
    )
    if fixed:
        options.add_free_dimension_override_by_name("batch", 1)
    else:  # a search's many short calls gain nothing from spinning
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    settings = {"device_id": number} if number else {}
    session = ort.InferenceSession(graph, options, [(provider, settings)])
    if provider not in session.get_providers():  # it falls back to the CPU by itself
        raise InputError(f"onnxruntime could not start {device}; check its driver and libraries")
    session.disable_fallback()
    return lambda rgb: session.run(None, {"images": rgb})


def _sort_across(model: Any) -> None:
    """Moves sorts off the last axis, where OpenVINO cannot sort many rows at once."""
    ops = import_engine("openvino.opset15")
    for node in model.get_ops():
        if node.get_type_name() == "TopK" and node.get_input_partial_shape(0).rank == 3:
            rows, count = node.input_values()
            swap = np.array([0, 2, 1])
            across = ops.topk(
                ops.transpose(rows, swap), count, 1, node.get_attributes()["mode"], "value", "i64"
            )
            for old, new in zip(node.outputs(), across.outputs(), strict=True):
                old.replace(ops.transpose(new, swap).output(0))


def _fuse_bags(model: Any) -> None:
    """Joins each gather of rows with their weighted sum, so that the rows are never stored."""
    ops = import_engine("openvino.opset15")
    for node in model.get_ops():
        if node.get_type_name() == "MatMul" and "sampled_values" in node.get_friendly_name():
            weights, rows = node.input_values()
            if rows.get_node().get_type_name() == "Gather":
                table, index, _ = rows.get_node().input_values()
                sums = ops.embedding_bag_packed(table, index, ops.squeeze(weights, 1))
                node.output(0).replace(ops.unsqueeze(sums, 1).output(0))


@cache
def _openvino_core() -> Any:
    """Returns the process's one core, so that its plugins are loaded once and never unloaded."""
    return import_engine("openvino").Core()


def _on_openvino(graph: bytes | Path, device: str, precision: str, fixed: bool) -> Network:
    if device.lower().startswith("npu"):
        raise InputError("an NPU cannot run this model: it has no fp32, which the boxes need")
    core, lock = _openvino_core(), threading.Lock()
    # Left alone, it would choose a precision of its own for every layer.
    hint = "dynamic" if precision in ("bf16", "fp16") else "f32"
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": hint}

    @lru_cache(_MOST_SHAPES)
    def request(shape: tuple[int, ...] | None) -> Any:
        model = core.read_model(graph)
        if shape:
            model.reshape(shape)
            _fuse_bags(model)
        _sort_across(model)
        compiled = core.compile_model(model, device.upper().replace(":", "."), settings)
        return compiled.create_infer_request()

    def run(rgb: np.ndarray) -> Sequence[np.ndarray]:
        with lock:
            return request(rgb.shape if fixed else None).infer(rgb, share_inputs=True).to_tuple()

    return run


def _one_by_one(network: Network, rgb: np.ndarray) -> Sequence[np.ndarray]:
    return [np.concatenate(rows) for rows in zip(*map(network, rgb[:, None]), strict=True)]


def load_network(
    graph: bytes | Path,
    engine: str,
    device: str,
    precision: str,
    fixed: bool,
    size_hw: Sequence[int],
) -> Network:
    """Compiles an ONNX graph, and tries it on a blank image of `size_hw`.

    Args:
        fixed: Compiles it for one image at a time and for each size anew, which runs faster.
    """
    load = {"openvino": _on_openvino, "onnxruntime": _on_onnxruntime}[engine]
    try:
        network = load(graph, device, precision, fixed)
        network(np.zeros((1, *size_hw, 3), np.uint8))
    except InputError:
        raise
    except Exception as error:  # each engine has its own kinds, with no common base
        cause = str(error).strip().splitlines()[-1] if engine == "openvino" else first_line(error)
        raise InputError(f"{engine} cannot run this model on {device}: {cause[:200]}") from error
    return partial(_one_by_one, network) if fixed else network
