"""Exports, on both engines, against their checkpoints."""

import json
import os
import re
import shutil
import sys
from dataclasses import replace
from importlib import metadata
from itertools import cycle
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchmarks.simulated_files import write_video
from maritime_detr import Detections, Detector, InputError
from maritime_detr.core.boxes import xywh_to_xyxy
from maritime_detr.core.images import read_image
from maritime_detr.export import export as exporting
from maritime_detr.export import speed
from maritime_detr.export.check import Check
from maritime_detr.export.precision import in_precision, to_int8
from maritime_detr.export.to_onnx import to_onnx
from maritime_detr.inference.engines import ENGINES, import_engine, load_network
from maritime_detr.inference.export_file import Export
from maritime_detr.labels.layouts import read_split
from maritime_detr.models.fold import streamline
from maritime_detr.models.networks import WindowNetwork
from tests.tiny import build_model, enliven, make_record, run, run_python

REQUIREMENTS = Path(__file__).parents[1] / "requirements-onboard.txt"


@pytest.fixture(scope="module")
def exported(trained, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "tiny.onnx"
    assert run("export", trained / "last.pth", "--out", path) == 0
    return path


@pytest.fixture(scope="module")
def frames(scenes):
    return [image.path for image in read_split(scenes, "val").images]


@pytest.fixture
def traced_once(exported, monkeypatch):
    """Spares each further export of the same checkpoint the tracing."""
    monkeypatch.setattr(exporting, "traced", lambda *_: Export.read(exported))


@pytest.mark.parametrize("engine", ENGINES)
def test_it_detects_what_its_checkpoint_detects(engine, exported, trained, frames):
    own, reference = Detector(exported, 0, engine=engine), Detector(trained / "last.pth", 0, "cpu")
    assert own.engine == engine and own.class_names == ("swimmer", "boat")
    for found, wanted in zip(own(frames), reference(frames), strict=True):
        assert found.scores == pytest.approx(wanted.scores, abs=1e-4)
        assert np.abs(found.xyxy[:, None] - wanted.xyxy).max(2).min(1).max() < 0.02
        assert found.xyxy.dtype == wanted.xyxy.dtype and found.labels.dtype == wanted.labels.dtype


@pytest.mark.parametrize("engine", ENGINES)
def test_each_row_of_a_batch_equals_its_single_run(engine, exported):
    network = load_network(exported.read_bytes(), engine, "cpu", "fp32", False, (96, 128))
    rgb = np.random.randint(256, size=(3, 96, 128, 3), dtype=np.uint8)
    for row, scores in enumerate(network(rgb)[1]):
        assert scores == pytest.approx(network(rgb[row : row + 1])[1][0], abs=1e-5)


@pytest.mark.parametrize(("allowed", "threads"), [(3, 3), (8, 0)])
def test_onnxruntime_takes_no_more_threads_than_it_has_cores(
    allowed, threads, exported, monkeypatch
):
    ort = import_engine("onnxruntime")
    monkeypatch.setattr(ort, "InferenceSession", session := Mock(wraps=ort.InferenceSession))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(allowed), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    Detector(exported, engine="onnxruntime")
    assert session.call_args.args[1].intra_op_num_threads == threads


def test_a_device_that_is_not_really_used_is_refused(exported, monkeypatch):
    """ONNX Runtime's own answer to a GPU that does not start is to run on the CPU."""
    ort = import_engine("onnxruntime")
    providers, session = (
        [*ort.get_available_providers(), "CUDAExecutionProvider"],
        ort.InferenceSession,
    )
    monkeypatch.setattr(ort, "get_available_providers", lambda: providers)
    monkeypatch.setattr(ort, "InferenceSession", lambda graph, *_: session(graph))
    with pytest.raises(InputError, match="could not start cuda"):
        Detector(exported, device="cuda")
    with pytest.raises(InputError, match="NPU cannot run this model"):
        Detector(exported, device="npu")


def test_the_file_is_plain_onnx_that_describes_itself_and_names_no_local_path(exported):
    model = onnx.load(exported)
    onnx.checker.check_model(model, full_check=True)
    assert {node.domain for node in model.graph.node} == {""} and not model.functions
    assert [output.name for output in model.graph.output] == ["boxes", "scores", "labels"]
    stored = json.loads(model.metadata_props[0].value)
    assert stored["format_version"] == 2 and stored["size_hw"] == [96, 128]
    assert stored["checks"]["openvino"]["data"] == "synthetic"
    assert b".py" not in model.graph.node[9].SerializeToString()
    assert sys.prefix.encode() not in exported.read_bytes()


def test_mso_detrs_graph_takes_any_window():
    model = enliven(build_model("fullres_mso_detr_seadronessee"))
    windows = [np.random.randint(256, size=(*s, 3), dtype="B") for s in [(1, 32, 96), (2, 96, 64)]]
    wanted = [WindowNetwork(model).on_array(rgb) for rgb in windows]
    streamline(model)
    graph = to_onnx(WindowNetwork(model), None).SerializeToString()
    for engine in ENGINES:
        network = load_network(graph, engine, "cpu", "fp32", False, (32, 32))
        for rgb, (boxes, scores) in zip(windows, wanted, strict=True):
            # Queries of nearly equal scores may change places.
            own_boxes, own_scores = network(rgb)
            gaps = np.abs(own_boxes[:, :, None] - boxes[:, None]).max(3)
            assert gaps.min(2).max() < 0.05 and gaps.min(1).max() < 0.05
            paired = np.take_along_axis(scores, gaps.argmin(2)[..., None], 1)
            assert np.abs(own_scores - paired).max() < 1e-3


@pytest.mark.parametrize(
    ("precision", "engine", "stored_as"),
    [
        ("fp16", "onnxruntime", onnx.TensorProto.FLOAT16),
        ("fp16", "openvino", onnx.TensorProto.FLOAT16),
        ("bf16", "openvino", onnx.TensorProto.BFLOAT16),
        ("int8", "openvino", onnx.TensorProto.INT8),
        ("int8", "onnxruntime", onnx.TensorProto.INT8),
    ],
)
def test_a_reduced_precision_is_close_and_keeps_boxes_in_fp32(
    precision, engine, stored_as, exported, frames
):
    full = Export.read(exported)
    reduced = in_precision(full, precision, frames, engine)
    model = reduced.model()
    onnx.checker.check_model(model, full_check=True)
    assert stored_as in {weight.data_type for weight in model.graph.initializer}
    types = {w.name: w.data_type for w in model.graph.initializer}
    for node in model.graph.node:
        if re.search("predictor|LayerNorm|sampling_offsets", node.name):
            assert stored_as not in {types.get(name) for name in node.input}
    rgb = np.random.randint(80, 160, size=(1, 96, 128, 3), dtype=np.uint8)
    wanted, found = (each.network(engine)(rgb)[1] for each in (full, reduced))
    assert 0 < np.abs(found - wanted).mean() < 0.1 * wanted.mean()


@pytest.mark.parametrize("engine", ENGINES)
def test_int8_neither_overflows_nor_leaves_8_bits_between_convolutions(engine):
    """The largest pixels times the largest weights overflow a CPU without VNNI at 8 bits each."""
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]>
        two_layers (uint8[1, 8, 8, 3] images) => (float[1, 16, 8, 8] out) {
            pixels = Cast <to = 1> (images)
            planes = Transpose <perm = [0, 3, 1, 2]> (pixels)
            ["int8/first"] sums = Conv (planes, first)
            ["int8/sigmoid"] gate = Sigmoid (sums)
            ["int8/product"] silu = Mul (sums, gate)
            ["int8/second"] out = Conv (silu, second)
        }""")
    for name, width in ("first", 3), ("second", 16):
        means = np.full((16, width, 1, 1), 1 / width, "f")
        model.graph.initializer.append(onnx.numpy_helper.from_array(means, name))
    white = np.full((1, 8, 8, 3), 255, np.uint8)
    graph = to_int8(model, [white], engine)
    (out,) = load_network(graph, engine, "cpu", "int8", False, (8, 8))(white)
    assert out == pytest.approx(255, abs=2)
    nodes = onnx.load_from_string(graph).graph.node
    rounded = {node.input[0] for node in nodes if node.op_type == "QuantizeLinear"}
    assert ("gate" in rounded) == (engine == "onnxruntime")


def test_a_precision_that_loses_small_objects_is_refused_with_the_figures():
    xywh = np.array([[20.0 * i, 0, 10, 10] for i in range(50)] + [[0, 100, 90, 90]])
    record = make_record(1, Path("a.jpg"), (200, 1000), np.c_[xywh, np.zeros((51, 3))])

    def detector(weak):
        scores = np.r_[[0.15] * weak, [0.9] * (51 - weak)]  # mAP50 does not see the threshold
        order = np.argsort(-scores)
        found = Detections(xywh_to_xyxy(xywh)[order], scores[order], np.zeros(51, int), ("a",))
        return lambda *_: [found]

    check = Check(detector(0), [np.zeros((9, 9), np.uint8)], [record])
    assert check.good_enough(detector(0)).passed and check.same_function(detector(0)).passed
    passed, text, _ = check.good_enough(detector(1))
    assert not passed and "100.0 to 100.0" in text and "50 small objects from 100.0 to 98.0" in text
    unlabelled = Check(detector(0), check.frames)
    assert unlabelled.good_enough(detector(2)).passed
    assert not unlabelled.good_enough(detector(9)).passed
    assert not unlabelled.same_function(detector(9)).passed
    unsure = Check(detector(51), check.frames, [record])
    assert not unsure.good_enough(lambda *_: [detector(0)()[0][:0]]).passed


def test_a_refused_export_leaves_the_earlier_file(
    trained, exported, scenes, tmp_path, traced_once, monkeypatch, capsys
):
    def overflowing(export, *_):
        model = export.model()
        for weight in model.graph.initializer:
            if "predictors.1.class_head.bias" in weight.name:
                weight.raw_data = np.full(2, np.nan, "f").tobytes()
        return replace(export, graph=model.SerializeToString())

    out = shutil.copy(exported, tmp_path / "a.onnx")
    command = "export", trained / "last.pth", "--out", out, "--data-root", scenes, "--precision"
    assert run(*command, "fp16", "--engine", "onnxruntime") == 0
    assert "mAP50 goes from" in capsys.readouterr().out
    with pytest.raises(InputError, match="passed its check on onnxruntime only"):
        Detector(out, engine="openvino")
    before = out.read_bytes()
    monkeypatch.setattr(exporting, "in_precision", overflowing)
    assert run(*command, "fp16") == 1 and out.read_bytes() == before
    assert "fp16 is refused: on openvino, the model's numbers overflow" in capsys.readouterr().err


def test_a_reduced_precision_is_timed_and_the_faster_engine_becomes_the_default(
    trained, tmp_path, traced_once, monkeypatch, capsys
):
    cost_ms = {"openvino": {"fp32": 30, "fp16": 40}, "onnxruntime": {"fp32": 50, "fp16": 20}}
    clock, really_open = [0.0], Export.open

    def open_with_cost(export, engine, *arguments):
        detect, hiccups = really_open(export, engine, *arguments), cycle([900, 0, 0])

        def costly(*given):
            clock[0] += (cost_ms[engine][export.precision] + next(hiccups)) / 1e3
            return detect(*given)

        return costly

    out = tmp_path / "a.onnx"
    with monkeypatch.context() as patch:
        patch.setattr(Export, "open", open_with_cost)
        patch.setattr(speed, "perf_counter", lambda: clock[0])
        assert run("export", trained / "last.pth", "--out", out, "--precision", "fp16") == 0
    said = capsys.readouterr().out
    assert "on openvino, fp16 is not faster than fp32 here (40 ms a frame against 30)" in said
    assert "on onnxruntime, fp16 is 2.5 times as fast as fp32 here (20 ms" in said
    assert "not clearly faster" in speed.Speed(100, 119).in_words("int8")
    stored = Export.read(out)
    assert stored.checks["openvino"]["speed"].items() >= {"ms": 40, "fp32_ms": 30}.items()
    assert stored.choose_engine(None, None) == "onnxruntime"
    assert stored.choose_engine("openvino", None) == "openvino"
    monkeypatch.setattr("platform.machine", lambda: "another")
    assert stored.choose_engine(None, None) == "openvino"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("export {pth} --out a.onnx --precision int8", "give --data-root or --images"),
        ("export {pth} --out {pth}", "exists and is not an export"),
        ("export {pth} --out a.onnx --images none", "no image at none"),
        ("export {pth} --out a.onnx --search full", "for the full-resolution models"),
        ("export {onnx} --out a.onnx", "is an export already"),
        ("predict {pth} {image} --out o --engine openvino", "run maritime-detr export"),
        ("predict {pth} {image} --out o --device cpu --cuda-graphs", "need a GPU"),
        ("predict {onnx} {image} --out o --precision bf16", "is in fp32"),
        ("predict {onnx} {image} --out o --scale 2", "for the full-resolution models"),
        ("predict {onnx} {image} --out o --device moon", "cannot run this model on moon"),
        ("predict cut.onnx {image} --out o", "cut short"),
        ("predict none.onnx {image} --out o", "none.onnx"),
    ],
)
def test_a_mistake_gets_one_line(
    command, cause, trained, exported, frames, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("cut.onnx").write_bytes(exported.read_bytes()[:50_000])
    names = {"pth": trained / "last.pth", "onnx": exported, "image": frames[0]}
    assert run(*command.format(**names).split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and cause in line


def test_export_format_1_opens(tmp_path):
    """Written out by hand. A change that fails here would lock users out of their exports."""
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["": 18]>
        constant (uint8[batch, 32, 64, 3] images)
            => (float[1, 1, 4] boxes, float[1, 1] scores, int64[1, 1] labels) {
            boxes = Constant <value = float[1, 1, 4] {8, 4, 16, 8}> ()
            scores = Constant <value = float[1, 1] {0.125}> ()
            labels = Constant <value = int64[1, 1] {1}> ()
        }""")
    stored = '{"format_version": 1, "classes": ["a", "b"], "size_hw": [32, 64], "search": null, '
    stored += '"precision": "fp32", "checks": {"onnxruntime": {}}}'
    for name, text in ("1.bin", stored), ("2.onnx", stored.replace('n": 1', 'n": 9')):
        onnx.helper.set_model_props(model, {"maritime_detr": text})
        (tmp_path / name).write_bytes(model.SerializeToString())
    found = Detector(tmp_path / "1.bin", 0)(np.zeros((320, 128), np.uint8))
    assert found.names == ["b"] and found.xyxy.tolist() == [[16, 40, 32, 80]]
    with pytest.raises(InputError, match="upgrade"):
        Detector(tmp_path / "2.onnx")


def absent_on_board():
    """The modules here that neither the onboard requirements nor their own requirements bring."""
    lines = [line for line in REQUIREMENTS.read_text().splitlines() if not line.startswith("#")]
    wanted, brought = [Requirement(line) for line in lines], {"maritime-detr", "opencv-python"}
    while wanted:
        name = canonicalize_name(wanted.pop().name)
        if name not in brought and brought.add(name) is None and not name.startswith("opencv"):
            own = map(Requirement, metadata.requires(name) or [])
            wanted += [r for r in own if not r.marker or r.marker.evaluate({"extra": ""})]
    modules = metadata.packages_distributions().items()
    return [
        module for module, names in modules if brought.isdisjoint(map(canonicalize_name, names))
    ]


@pytest.mark.parametrize("engine", ENGINES)
def test_it_runs_on_the_onboard_requirements_alone_and_reports_to_nobody(
    engine, exported, trained, frames, tmp_path
):
    absent = [*absent_on_board(), *set(ENGINES) - {engine}]
    assert {"torch", "mmengine", "mmcv", "mmdet"} <= set(absent)
    code = f"""
import os, sys
sys.modules.update(dict.fromkeys(set({absent}) - sys.stdlib_module_names))
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(9))
from maritime_detr.cli import main
from maritime_detr.core import model_files
onnx, pth, image = sys.argv[1:]
model_files.WEIGHTS = model_files.Path("weights")
assert main(["card", "sea"]) == 0
assert main(["predict", "sea", image, "a.mp4", "--out", "out", "--score-thr", "0"]) == 0
assert main(["survey", onnx, "a.mp4", "--out", "survey"]) == 0
assert main(["predict", pth, image, "--out", "out"]) == main(["flops", "demo_synthetic"]) == 1
assert sys.modules["openvino_telemetry"] is None and os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    (home := tmp_path / "home").mkdir()
    (tmp_path / "weights").mkdir()
    shutil.copy(exported, tmp_path / "weights/sea.onnx")
    write_video(tmp_path / "a.mp4", [read_image(frames[0])], 25)
    arguments = "-c", code, exported, trained / "last.pth", frames[0]
    run_python(
        *arguments,
        cwd=tmp_path,
        env={"HOME": str(home), "PYTHONPATH": os.environ.get("PYTHONPATH", "")},
    )
    assert len(json.loads((tmp_path / "out/detections.json").read_text())) == 60
    assert list(home.iterdir()) == []  # either engine's telemetry would keep an identifier here
