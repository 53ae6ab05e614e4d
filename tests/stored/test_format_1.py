"""Checkpoints, exports and surveys of format 1 open, and give the results that they always gave."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from maritime_detr import Detector, InputError
from maritime_detr.checkpoints import format as checkpoint
from maritime_detr.checkpoints.config import load_config
from maritime_detr.cli import main
from maritime_detr.experiments import gather
from maritime_detr.survey import read_survey
from tests.flights import table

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
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 3)
    assert Detector(STORED / "windows.pth").class_names == ("swimmer", "boat")
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="upgrade maritime-detr"):
        Detector(STORED / "windows.pth")


def test_compare_and_gather_know_a_run_of_that_release_for_the_same_settings():
    """Its config lacks the hooks, steps and defaults that have been added since."""
    then = checkpoint.description(checkpoint.read_checkpoint(STORED / "whole.pth"))["config"]
    now = copy.deepcopy(then)
    now["default_hooks"] = load_config("demo_synthetic").default_hooks.to_dict()
    now["auto_scale_lr"] = {"enable": False, "base_batch_size": 8}
    now["val_dataloader"]["dataset"]["pipeline"].insert(2, {"type": "LoadAnnotations"})
    del then["model"]["bbox_head"]["relative_l1"]
    assert gather._settings(now) == gather._settings(then)
    now["auto_scale_lr"]["enable"] = True
    assert gather._settings(now) != gather._settings(then)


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


def test_the_survey_opens_whole_with_todays_fields():
    stored = read_survey(STORED / "survey")
    rows = table(STORED / "survey/contacts.csv")
    assert stored.format_version == 1 and len(stored.contacts) == len(rows) == 6
    for contact, row in zip(stored.contacts, rows, strict=True):
        for name in "id", "label", "confidence", "latitude", "longitude", "error_m", "source":
            assert str(contact[name]) == row[name]
        assert contact["position_time"] == "2027-01-02T10:00:00" and contact["seen_s"] is None
        assert "confirmed" not in str(contact) and contact["group"] == contact["id"]
    assert list(stored.sightings()) == table(STORED / "survey/sightings.csv") != []


@pytest.mark.parametrize("resume", [[], ["--resume"]])
def test_the_survey_is_never_written_over(resume, tmp_path, capsys):
    out = shutil.copytree(STORED / "survey", tmp_path / "survey")
    command = "survey", STORED / "windows.onnx", STORED / "scene.jpg", "--out", out, *resume
    assert main([*map(str, command)]) == 1 and "holds a survey" in capsys.readouterr().err
    assert all((out / p.name).read_bytes() == p.read_bytes() for p in (STORED / "survey").iterdir())


def test_the_survey_of_a_real_model_opens(real):
    (contact,) = read_survey(real("../stored") / "survey_v1").contacts
    assert (contact["latitude"], contact["longitude"], contact["error_m"]) == (
        54.0002993,
        6.9997436,
        7.5,
    )
