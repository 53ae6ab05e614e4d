"""A model from its calibration into the package, and then by its name through every command."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import pytest
import torch
from mmdet.registry import MODELS

from maritime_detr import Detector, InputError
from maritime_detr.checkpoints.format import read_checkpoint, stored_card, write_checkpoint
from maritime_detr.checkpoints.torch_detector import TorchDetector
from maritime_detr.checkpoints.weights import load_weights
from maritime_detr.core import model_files
from maritime_detr.detector import read_card
from maritime_detr.export import export as exporting
from maritime_detr.export.ship import ship
from maritime_detr.inference.export_file import Export
from tests.tiny import run

STORED = Path(__file__).with_name("stored") / "format_1"


@pytest.fixture(scope="module")
def hazy(tmp_path_factory):
    """A scene whose objects score from 0.6 to 0.8."""
    image, path = cv2.imread(str(STORED / "scene.jpg")), tmp_path_factory.mktemp("hazy") / "a.png"
    cv2.imwrite(str(path), (image / 2 + image.mean((0, 1)) / 2).astype("B"))
    return path


@pytest.fixture(scope="module")
def calibrated(scenes, tmp_path_factory):
    """Its negatives are full of swimmers, which must raise its threshold."""
    folder, checkpoint = (
        tmp_path_factory.mktemp("calibrated"),
        read_checkpoint(STORED / "windows.pth"),
    )
    card = replace(stored_card(checkpoint), imagery="colour", licence="CC0")
    write_checkpoint(checkpoint, path := folder / "a.pth", card)
    (folder / "land").mkdir()
    for name in "abc":
        shutil.copy(STORED / "scene.jpg", folder / f"land/{name}.jpg")
    data = "--data-root", scenes, "--split", "test", "--negatives", folder / "land"
    assert run("calibrate", path, *data, "--false-alarms", 0.7, "--out", path) == 0
    return path


@pytest.fixture(scope="module")
def weights(calibrated, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model_files, "WEIGHTS", tmp_path_factory.mktemp("weights"))
        graphs = Export.read(STORED / "windows.onnx")  # spares the test the tracing
        patch.setattr(exporting, "traced", lambda card, _: replace(graphs, card=card))
        ship(calibrated, "sea")
        yield model_files.WEIGHTS


def test_the_calibrated_threshold_is_every_commands_default(
    calibrated, weights, hazy, tmp_path, capsys
):
    card = read_card("sea")
    assert (card.name, card.frames, card.false_alarms) == ("sea", 6, 0.7)
    assert 0.25 < card.score_thr == read_card(calibrated).score_thr
    every = Detector(calibrated, 0.25)(hazy)
    wanted = every.above(card.score_thr)
    assert 0 < len(wanted) < len(every)
    for detector in (
        Detector("sea"),
        Detector("sea", engine="openvino"),
        Detector("sea", engine="torch"),
    ):
        assert detector(hazy).scores == pytest.approx(wanted.scores, abs=5e-3)
    assert run("predict", "sea", hazy, "--out", tmp_path / "found") == 0
    assert f"at a score of {card.score_thr} or more" in capsys.readouterr().out
    assert len(json.loads((tmp_path / "found/detections.json").read_text())) == len(wanted)
    assert run("survey", "sea", hazy, "--out", tmp_path / "survey") == 0
    assert len((tmp_path / "survey/sightings.csv").read_text().splitlines()) == len(wanted) + 1
    assert run("card", "sea") == 0
    assert f"Threshold   {card.score_thr}, with" in capsys.readouterr().out


def test_the_shipped_files_are_small_and_start_a_training(calibrated, weights):
    for suffix in "pth", "onnx":
        own, full = weights / f"sea.{suffix}", STORED / f"windows.{suffix}"
        assert own.stat().st_size < 0.9 * full.stat().st_size
    model = MODELS.build(TorchDetector(calibrated).config.model)
    load_weights(model, "sea")
    for name, value in read_checkpoint(calibrated)["state_dict"].items():
        torch.testing.assert_close(model.state_dict()[name], value, rtol=1e-3, atol=1e-6)


def test_a_file_of_that_name_wins_and_a_folder_does_not(weights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sea").mkdir()
    shutil.copy(STORED / "whole.onnx", "thermal")
    assert Detector("sea").path == str(weights / "sea.onnx") and Detector("thermal").card.size_hw
    Path("thermal").unlink()
    with pytest.raises(InputError, match="thermal is missing"):
        Detector("thermal")


def test_a_model_without_a_licence_is_not_shipped():
    with pytest.raises(InputError, match="states no imagery or licence"):
        ship(STORED / "windows.pth", "sea")
