"""compare, gather, explain, benchmark and evaluate."""

import csv
import json
import shutil
import statistics

import numpy as np
import pytest
import torch

from maritime_detr.core.images import read_image
from maritime_detr.experiments.explain import Explainer
from tests.cli.test_commands import run
from tests.tiny import randomise, tiny_arguments


def table(folder):
    return list(csv.DictReader((folder / "results.csv").read_text().splitlines()))


def test_compare_trains_scores_and_does_not_repeat_itself(scenes, tmp_path, capsys):
    command = "compare", "demo_synthetic", "--out", tmp_path, "--splits", "test"
    assert run(*command, *tiny_arguments(scenes)) == 0
    assert [(row["Split"], row["Images"]) for row in table(tmp_path)] == [
        ("val", "7"),
        ("test", "3"),
    ]
    assert float(table(tmp_path)[0]["FPS"]) > 0
    work_dir = tmp_path / "demo_synthetic/seed_0"
    assert (work_dir / "plots_test/pr_curve.png").is_file()
    before = sorted(work_dir.iterdir())
    assert run(*command, "--no-fps", *tiny_arguments(scenes)) == 0
    assert sorted(work_dir.iterdir()) == before
    assert run(*command, "--max-minutes", 3, *tiny_arguments(scenes)) == 1
    assert "other settings" in capsys.readouterr().err


def test_gather_averages_seeds_but_not_other_settings_or_unfinished_runs(trained, scenes, tmp_path):
    def copy(name, score, change=lambda stored: None):
        (tmp_path / name).mkdir()
        (tmp_path / name / "finished").touch()
        for file in "best.pth", "last.pth":
            checkpoint = torch.load(trained / file)
            checkpoint["meta"].get("metrics", {})["paper/mAP50"] = score
            checkpoint["meta"]["maritime_detr"]["config"]["randomness"]["seed"] = name
            change(checkpoint["meta"]["maritime_detr"])
            torch.save(checkpoint, tmp_path / name / file)

    for name, score in ("a", 0.1), ("b", 0.2), ("c", 0.6):
        copy(name, score)
    copy("d", 0.9, lambda stored: stored["config"]["optim_wrapper"]["optimizer"].update(lr=1))
    copy(
        "e",
        0.9,
    )
    (tmp_path / "e/finished").unlink()
    other_size = *tiny_arguments(scenes), "--input-size", 64, 64  # so not this run's score
    assert (
        run(
            "test",
            "demo_synthetic",
            tmp_path / "a/best.pth",
            "--work-dir",
            tmp_path / "a",
            *other_size,
        )
        == 0
    )
    with pytest.warns(UserWarning, match="has not finished"):
        assert run("gather", tmp_path, "--out", tmp_path, "--no-fps") == 0
    seeds, other = table(tmp_path)
    assert (seeds["Seeds"], other["Seeds"], other["mAP50 std"]) == ("3", "1", "")
    assert float(seeds["mAP50"]) == pytest.approx(30)
    assert float(seeds["mAP50 std"]) == pytest.approx(statistics.stdev([10, 20, 60]))
    assert "30.0 ± 26.5" in (tmp_path / "results.md").read_text()


def plus_plus(g, a):
    g, a = g.double(), a.double()
    alpha = g**2 / (2 * g**2 + a.sum((2, 3), True) * g**3)
    return (alpha.nan_to_num() * g.relu()).sum((2, 3), True)


@pytest.mark.parametrize(
    ("method", "weigh"),
    [
        ("gradcam", lambda g, _: g.mean((2, 3), True)),
        ("layercam", lambda g, _: g.relu()),
        ("gradcam++", plus_plus),
    ],
)
def test_heat_maps_follow_their_definitions(method, weigh, trained, scenes):
    image = read_image(scenes / "images/val/synthetic_0000.jpg")
    explain = Explainer(trained / "last.pth", 0, method=method, device="cpu")
    model = randomise(explain.detector.model)
    pixels = explain.detector.pipeline({"img": image})["inputs"].flip(0)[None] / 255
    maps = model.neck(model.backbone(pixels))
    gradients = torch.autograd.grad(model.bbox_head(maps)[0].amax(-1).sum(), maps)
    cams = [(weigh(g, a) * a).sum(1, True).relu() for g, a in zip(gradients, maps, strict=True)]
    heat = sum(torch.nn.functional.interpolate(cam, (96, 128), mode="bilinear") for cam in cams)
    assert np.allclose(explain(image).heat, (heat / heat.max())[0, 0].detach(), atol=1e-3)


@pytest.mark.parametrize(("command", "panels"), [("predict", 2), ("explain", 3)])
def test_several_models_side_by_side(command, panels, trained, scenes, tmp_path):
    models = str(trained / "best.pth"), shutil.copy(trained / "last.pth", tmp_path)
    image = scenes / "images/val/synthetic_0000.jpg"
    assert run(command, *models, image, "--out", tmp_path / "out", "--score-thr", 0) == 0
    assert read_image(tmp_path / "out" / image.name).shape[1] // 256 == panels
    rows = json.loads((tmp_path / "out/detections.json").read_text())
    assert {row["model"] for row in rows} == set(models)


@pytest.mark.parametrize("task", ["inference", "train", "dataloader", "dataset"])
def test_benchmarks_give_a_rate(task, scenes, capsys):
    data = tiny_arguments(scenes) if task.startswith("data") else []
    assert run("benchmark", "demo_synthetic", "--task", task, "--max-iter", 3, *data) == 0
    assert float(capsys.readouterr().out.split(f"{task}: ")[1].split()[0]) > 0


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ({"annotations": []}, "not a list"),
        ([{"image_id": 99, "category_id": 1, "bbox": [0, 0, 1, 1], "score": 1}], "labels lack: 99"),
        ([{"image_id": 0, "category_id": 0, "bbox": [0, 0, 1, 1], "score": 1}], "category 0"),
        ([{"image_id": 0, "category_id": 1, "bbox": [0, 0, 1, 1]}], "'score'"),
        ([{"image_id": 0, "category_id": 1, "bbox": [0, 0, 1, 1], "score": 80}], "not 0 to 1"),
    ],
)
def test_evaluate_names_what_is_wrong_with_a_results_file(results, cause, scenes, tmp_path, capsys):
    (tmp_path / "r.json").write_text(json.dumps(results))
    assert run("evaluate", scenes, tmp_path / "r.json") == 1
    assert cause in capsys.readouterr().err


def test_no_detections_score_zero(scenes, tmp_path, capsys):
    (tmp_path / "r.json").write_text("[]")
    assert run("evaluate", scenes, tmp_path / "r.json", "--json", "--plots", tmp_path) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["coco"]["mAP"] == scores["paper"]["mAP"] == scores["rescue"][0]["recall"] == 0
