"""A scout that learns from its detector."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from maritime_detr import Detector
from maritime_detr.checkpoints.config import load_config
from maritime_detr.checkpoints.format import read_checkpoint
from maritime_detr.checkpoints.view import compare_views
from maritime_detr.training import distil
from tests.tiny import run

STORED = Path(__file__).parents[1] / "stored/format_1"


def test_the_loss_raises_the_best_cell_at_a_detection_and_lowers_those_far_from_any():
    logits = torch.zeros(1, 1, 4, 4)
    logits[0, 0, 0, 1] = 1
    xyxy = torch.tensor([[[12.0, 2, 20, 10], [50, 50, 60, 60]]])  # the second is too faint
    loss = distil.distillation_loss(logits.requires_grad_(), xyxy, torch.tensor([[0.35, 0.1]]), 16)
    expected = 4 * 0.5 * np.log1p(np.exp(-1)) + 0.5 * np.log1p(np.exp(1)) + 14 * np.log(2)
    assert loss.item() == pytest.approx(expected)
    loss.backward()
    assert logits.grad[0, 0].sign().tolist() == [[0, -1, 1, 1]] + [[1] * 4] * 3


def test_boxes_are_mirrored_with_their_crops():
    for _ in range(8):
        rgb = torch.zeros(1, 32, 32, 3)
        rgb[0, 2:5, 10:18] = 1
        rgb, xyxy, _ = distil._flipped(distil.Lessons(rgb, torch.tensor([[[10, 2, 18, 5]]]), None))
        x1, y1, x2, y2 = xyxy[0, 0].tolist()
        assert rgb[0, y1:y2, x1:x2].sum() == 72


def test_the_command_teaches_a_scout_and_leaves_the_detector_as_it_was(
    scenes, tmp_path, monkeypatch, capsys
):
    turns = iter([12, 60])
    monkeypatch.setattr(distil, "_progress", lambda _: np.linspace(0, 1, next(turns), False))
    source, out = STORED / "windows.pth", tmp_path / "new.pth"
    command = "scout", "fullres_nano_custom", source, "--data-root", scenes, "--out", out
    plain = "--cfg-options", "train_dataloader.dataset.stage=None"
    assert run(*command, *plain) == 0 and "96 crops, in 60 steps" in capsys.readouterr().out
    assert run(*command) == 1 and "exists" in capsys.readouterr().err
    before, after = (read_checkpoint(path)["state_dict"] for path in (source, out))
    own = [key for key in before if not key.startswith(("scout.", "calibration"))]
    assert all(torch.equal(before[key], after[key]) for key in own)

    compare_views(cfg := load_config("fullres_nano_custom"), read_checkpoint(out), follow=False)
    assert cfg.model.search.distilled  # so `test` searches as `predict` does

    detector = Detector(out, search="full")
    search, scene = detector._pipeline._search, cv2.imread(str(STORED / "scene.jpg"))
    heat, found = search.scout(search.resize(scene)), detector(scene, 0.5)
    columns, rows = ((found.xyxy[:, :2] + found.xyxy[:, 2:]) / 64 * search.rule(scene.shape)).T
    assert search.distilled and len(found)
    assert np.median(heat[rows.astype(int), columns.astype(int)]) > 3 * np.median(heat)


def test_a_model_without_a_search_is_refused(scenes, tmp_path, capsys):
    arguments = STORED / "whole.pth", "--data-root", scenes, "--out", tmp_path / "a.pth"
    assert run("scout", "fullres_nano_custom", *arguments) == 1
    assert "for the full-resolution models" in capsys.readouterr().err
