"""Runs an exported network on ONNX Runtime or OpenVINO.

Both report their use to their makers from the moment that they are imported, unless stopped first.
Import them only through this module.
"""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.errors import InputError, first_line

Network = Callable[[np.ndarray], Sequence[np.ndarray]]
"""Takes (B, H, W, 3) uint8 RGB, and gives the graph's outputs."""

ENGINES = ("openvino", "onnxruntime")
"""The faster one first."""

REDUCED, EXACT = "reduced/", "exact/"
"""Each node's name starts with one of these: whether it may run in less than fp32."""


def import_engine(module: str) -> Any:
    """An engine or one of its submodules, with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"{error.name} is not installed; run pip install {error.name}") from error


def _on_onnxruntime(graph: bytes, device: str, precision: str, fixed: bool) -> Network:
    ort = import_engine("onnxruntime")
    kind, _, number = device.partition(":")
    provider = f"{kind.upper()}ExecutionProvider"
    if provider not in ort.get_available_providers():
        raise InputError(f"this build of onnxruntime cannot use the device {device}")
    options = ort.SessionOptions()
    options.log_severity_level = 3
    # Threads that go on spinning between frames take the cores from decoding and drawing.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    settings = {"device_id": number} if number else {}
    session = ort.InferenceSession(graph, options, [(provider, settings)])
    return lambda rgb: session.run(None, {"images": rgb})


def _keep_exact(model: Any) -> None:
    """Exempts the exact nodes from OpenVINO's own lowering of the precision."""
    exact: dict[str, bool] = {}
    for node in reversed(model.get_ordered_ops()):
        name = node.get_friendly_name()
        if name.startswith((REDUCED, EXACT)):
            exact[node.name] = name.startswith(EXACT)
        else:  # one of several that a node of ours became
            readers = (
                each.get_node() for out in node.outputs() for each in out.get_target_inputs()
            )
            exact[node.name] = all(exact.get(reader.name, True) for reader in readers)
        if exact[node.name]:
            node.get_rt_info()["precise_0"] = ""


def _on_openvino(graph: bytes, device: str, precision: str, fixed: bool) -> Network:
    core, device = import_engine("openvino").Core(), device.upper().replace(":", ".")
    model = core.read_model(graph)
    if fixed:  # shapes that are known when compiling run faster
        model.reshape([1, *list(model.input().partial_shape)[1:]])
    # Left alone, it would choose bf16 or fp16 for an fp32 file.
    native = precision.upper() in core.get_property(device, "OPTIMIZATION_CAPABILITIES")
    computed = {"bf16": "bf16", "fp16": "f16"}.get(precision, "f32") if native else "f32"
    if computed != "f32":
        _keep_exact(model)
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": computed}
    compiled = core.compile_model(model, device, settings)
    request, lock = compiled.create_infer_request(), threading.Lock()

    def run(rgb: np.ndarray) -> Sequence[np.ndarray]:
        batches = rgb[:, None] if fixed else [rgb]
        with lock:
            results = [request.infer(each, share_inputs=True).to_tuple() for each in batches]
        return [np.concatenate(output) for output in zip(*results, strict=True)]

    return run


def load_network(graph: bytes, engine: str, device: str, precision: str, fixed: bool) -> Network:
    """Compiles an ONNX graph.

    Args:
        fixed: Whether its input has one height and width.
    """
    load = {"openvino": _on_openvino, "onnxruntime": _on_onnxruntime}[engine]
    try:
        return load(graph, device, precision, fixed)
    except InputError:
        raise
    except Exception as error:  # each engine has its own kinds, with no common base
        cause = str(error).strip().splitlines()[-1] if engine == "openvino" else first_line(error)
        raise InputError(f"{engine} cannot run this model on {device}: {cause[:200]}") from error
