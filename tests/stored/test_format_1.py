"""Checkpoints, exports and surveys of format 1 open, and give the results that they always gave."""

import json
from pathlib import Path

import numpy as np
import pytest

from maritime_detr import Detector, InputError
from maritime_detr.checkpoints import format as checkpoint
from maritime_detr.cli import main

STORED = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("model", ["windows", "whole"])
@pytest.mark.parametrize(
    ("suffix", "engine"), [("pth", None), ("onnx", "openvino"), ("onnx", "onnxruntime")]
)
def test_a_model_finds_what_it_found(model, suffix, engine):
    found = Detector(STORED / f"{model}.{suffix}", engine=engine)(STORED / "scene.jpg")
    then = json.loads((STORED / "detections.json").read_text())[model]
    assert found.names == then["names"] != []
    assert found.scores == pytest.approx(then["scores"], abs=2e-3)
    assert found.xyxy == pytest.approx(np.array(then["xyxy"]), abs=0.1)


def test_a_later_release_opens_the_checkpoint_and_an_earlier_one_asks_to_be_upgraded(monkeypatch):
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 2)
    assert Detector(STORED / "windows.pth").class_names == ("swimmer", "boat")
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="upgrade maritime-detr"):
        Detector(STORED / "windows.pth")


def places(folder):
    features = json.loads((folder / "contacts.geojson").read_text())["features"]
    return np.array(sorted(feature["geometry"]["coordinates"] for feature in features))


def test_the_surveys_photo_gives_the_positions_that_it_gave(tmp_path):
    command = "survey", STORED / "windows.onnx", STORED / "scene.jpg", "--out", tmp_path
    assert main([*map(str, command)]) == 0
    assert places(tmp_path) == pytest.approx(places(STORED / "survey"), abs=5e-7)


@pytest.mark.parametrize("name", ["checkpoint_v1.pth", "export_v1.onnx"])
def test_the_models_that_were_trained_on_real_data(name, real, tmp_path):
    stored, photo = real("../stored"), real("../cases") / "zero_gimbal_control.jpg"
    found = Detector(stored / name)(photo)
    assert found.names == ["swimmer"] and found.scores[0] == pytest.approx(0.776, abs=2e-3)
    assert found.xyxy[0] == pytest.approx([397.3, 409.5, 429.3, 440.3], abs=0.1)
    assert main(["survey", str(stored / name), str(photo), "--out", str(tmp_path)]) == 0
    assert places(tmp_path) == pytest.approx(places(stored / "survey_v1"), abs=5e-7)
