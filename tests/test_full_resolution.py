"""A short run of the nano model, then every interface to its search."""

import json
import shutil

import cv2
import numpy as np
import pytest
import torch

from maritime_detr import Detector, InputError, config_path
from maritime_detr.checkpoints.config import load_config
from maritime_detr.checkpoints.format import read_checkpoint
from maritime_detr.core.scale import ScaleRule
from maritime_detr.datasets.synthetic import write_scenes
from maritime_detr.experiments.explain import Explainer
from maritime_detr.inference.search import Calibration
from maritime_detr.labels.layouts import read_split
from maritime_detr.training.test import test as score
from maritime_detr.training.train import train
from tests.tiny import run

SHORT = {
    "train_cfg.max_epochs": 7,
    "train_dataloader.batch_size": 2,
    "train_dataloader.num_workers": 0,
    "train_dataloader.dataset.crop.size": 96,
    "val_dataloader.num_workers": 0,
    "test_dataloader.num_workers": 0,
}


def stored(path, name):
    return read_checkpoint(path)["state_dict"][name].tolist()


@pytest.fixture(scope="module")
def sea(tmp_path_factory):
    root = tmp_path_factory.mktemp("sea")
    write_scenes(root, {"train": 80, "val": 10}, size_hw=(300, 420))
    return root


@pytest.fixture(scope="module")
def best(sea, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nano")
    train(load_config("fullres_nano_custom", sea, options=SHORT), folder)
    return folder / "best.pth"


@pytest.fixture(scope="module")
def frame(sea):
    return max(read_split(sea, "val").images, key=lambda image: len(image.labels))


def test_it_learns_from_crops_and_finds_objects_in_whole_frames_by_either_search(sea, best):
    scores = [
        score(load_config("fullres_nano_custom", sea, options=SHORT, search=mode), best)
        for mode in ("full", "sparse")
    ]
    validated = read_checkpoint(best)["meta"]["metrics"]["coco/bbox_mAP_50"]
    assert validated > 0.7
    assert scores[0]["coco/bbox_mAP_50"] == pytest.approx(validated, abs=0.01)
    assert scores[1]["coco/bbox_mAP_50"] == pytest.approx(validated, abs=0.05)


def test_both_checkpoints_carry_the_rule_and_a_calibration(best):
    for path in best, best.with_name("last.pth"):
        assert ScaleRule(*stored(path, "scale_rule")).least_side == pytest.approx(
            (300 * 420) ** 0.5
        )
        calibration = Calibration(*stored(path, "calibration"))
        assert 0 < calibration.threshold < 0.5 and 10 < calibration.objects < 100
    assert Detector(best).search.startswith("full")  # too few objects to trust it


def test_every_interface_gives_the_same_boxes(best, frame, tmp_path):
    from mmdet.apis import inference_detector, init_detector

    large = tmp_path / "large.png"
    cv2.imwrite(str(large), np.tile(cv2.imread(str(frame.path)), (2, 6, 1)))  # several windows
    found = Detector(best, score_thr=0.4, device="cpu")(large)
    shifts = [(x, y) for x in range(0, 2520, 420) for y in (0, 300)]
    centres = np.concatenate([frame.xywh[:, :2] + frame.xywh[:, 2:] / 2 + each for each in shifts])
    inside = (found.xyxy[:, None, :2] < centres) & (found.xyxy[:, None, 2:] > centres)
    assert inside.all(2).any(0).mean() > 0.8

    assert (
        run(
            "predict", best, large, "--out", tmp_path / "out", "--score-thr", 0.4, "--device", "cpu"
        )
        == 0
    )
    rows = json.loads((tmp_path / "out/detections.json").read_text())
    np.testing.assert_allclose([row["xyxy"] for row in rows], found.xyxy, atol=0.01)

    model = init_detector(config_path("fullres_nano_custom"), str(best), device="cpu")
    assert model.search.crop == 96
    theirs = inference_detector(model, str(large)).pred_instances
    distances = torch.cdist(torch.from_numpy(found.xyxy), theirs.bboxes[theirs.scores > 0.39], p=1)
    assert distances.amin(1).max() < 0.1


def test_scale_undoes_an_enlarged_frame(best, frame):
    image = cv2.imread(str(frame.path))
    plain = Detector(best, scale=1)(image)
    large = Detector(best, scale=0.5)(image.repeat(2, 0).repeat(2, 1))
    np.testing.assert_allclose(large.xyxy, 2 * plain.xyxy, atol=0.01)


@pytest.mark.parametrize("size_hw", [(1, 1), (17, 3000), (2500, 33)])
def test_odd_frames_run(best, size_hw):
    for mode in "full", "sparse":
        found = Detector(best, 0, search=mode)(np.full((*size_hw, 3), 90, np.uint8))
        assert (found.xyxy >= 0).all() and (found.xyxy <= size_hw[::-1] * 2).all()


def test_the_heat_map_lies_on_the_objects(best, frame):
    found, heat = Explainer(best, 0.25)(cv2.imread(str(frame.path)))
    y, x = np.divide(np.unravel_index(heat.argmax(), heat.shape), heat.shape) * frame.size_hw
    assert ((found.xyxy[:, :2] - 8 <= (x, y)) & (found.xyxy[:, 2:] + 8 >= (x, y))).all(1).any()


def test_calibrating_anew_changes_only_the_calibration(best, sea, tmp_path, capsys):
    out = tmp_path / "tuned.pth"
    assert run("calibrate", best, "--data-root", sea, "--split", "val", "--out", out) == 0
    assert "On 10 frames" in capsys.readouterr().out
    before, after = (read_checkpoint(path)["state_dict"] for path in (best, out))
    assert [name for name in before if not before[name].equal(after[name])] == ["calibration"]
    assert run("calibrate", best, "--data-root", sea, "--split", "val", "--out", out) == 1


def test_further_training_drops_the_calibration_and_stores_a_given_scale(best, sea, tmp_path):
    options = SHORT | {
        "train_cfg.max_epochs": 1,
        "train_dataloader.batch_size": 20,
        "train_dataloader.dataset.crops_per_frame": 1,
        "train_dataloader.dataset.held_out": 0,
        "load_from": str(best),
        "custom_hooks": [{"type": "maritime_detr.EMAHook"}],
    }
    train(load_config("fullres_nano_custom", sea, options=options, scale=0.75), tmp_path)
    assert ScaleRule(*stored(tmp_path / "best.pth", "scale_rule"))((2160, 3840)) == 0.75
    with pytest.raises(InputError, match="not calibrated"):
        Detector(tmp_path / "best.pth", search="sparse")

    longer = load_config("fullres_nano_custom", sea, options=options | {"train_cfg.max_epochs": 2})
    assert train(longer, tmp_path, resume=True).train_dataloader.dataset.rule((999, 999)) == 0.75
    assert Detector(tmp_path / "last.pth").search == "full search, with a working scale of 0.75"


@pytest.mark.parametrize("task", ["inference", "train", "dataset"])
def test_benchmarks_give_a_rate(task, sea, capsys):
    data = ["--data-root", sea] if task == "dataset" else []
    assert run("benchmark", "fullres_nano_custom", "--task", task, "--max-iter", 2, *data) == 0
    assert float(capsys.readouterr().out.split(f"{task}: ")[1].split()[0]) > 0


def test_a_finished_run_resumes(best, sea, tmp_path):
    folder = shutil.copytree(best.parent, tmp_path / "run")
    longer = load_config("fullres_nano_custom", sea, options=SHORT | {"train_cfg.max_epochs": 8})
    steps = read_checkpoint(best)["meta"]["iter"]
    assert train(longer, folder, resume=True).iter == steps * 8 // 7


def test_the_papers_models_refuse_the_search_options(trained):
    with pytest.raises(InputError, match="full-resolution"):
        Detector(trained / "best.pth", search="full")


def test_an_export_searches_as_its_checkpoint_does(sea, best, frame, tmp_path):
    assert run("export", best, "--out", tmp_path / "a.onnx", "--data-root", sea) == 0
    mosaic = np.tile(cv2.imread(str(frame.path)), (2, 3, 1))
    for engine, search in ("openvino", "sparse"), ("onnxruntime", "full"):
        own = Detector(tmp_path / "a.onnx", 0.1, search=search, engine=engine)
        reference = Detector(best, 0.1, "cpu", search=search)
        found, wanted = own(mosaic), reference(mosaic)
        assert own.search == reference.search and len(wanted) >= 6
        assert found.scores == pytest.approx(wanted.scores, abs=1e-3)
        assert np.abs(found.xyxy[:, None] - wanted.xyxy).max(2).min(1).max() < 0.1
