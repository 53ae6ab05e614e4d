"""The fast recipe's parts, and that it leaves the papers' models as they are."""

import numpy as np
import pytest
import torch
from mmdet.structures.bbox import HorizontalBoxes
from torch.testing import assert_close

from maritime_detr import InputError, config_path
from maritime_detr.checkpoints.config import load_config
from maritime_detr.core.paper_tables import PAPER_TABLES
from maritime_detr.datasets import PasteObjects
from maritime_detr.experiments.complexity import count
from maritime_detr.models import MatchabilityLoss, NearIdentityInit, StarNet
from maritime_detr.models.fold import streamline
from maritime_detr.models.heads.dense import object_heat
from maritime_detr.models.heads.targets import Targets
from tests.tiny import build_model, enliven, run, tiny_arguments

MODELS = ["rtdetr_r18", "mso_detr_starnet_s1", "sr_detr_r18"]


@pytest.mark.parametrize("name", MODELS)
def test_the_config_is_the_option_and_costs_what_the_papers_does(name):
    fast, paper = load_config(f"fast_{name}_hituav"), load_config(f"{name}_hituav")
    assert fast.to_dict() == load_config(f"{name}_hituav", recipe="fast").to_dict()
    assert [*count(fast, (96, 96)).values()][1:] == [*count(paper, (96, 96)).values()][1:]


@torch.no_grad()
def test_with_the_same_weights_it_runs_the_same_operations():
    paper, fast = (build_model(f"{kind}{MODELS[1]}_hituav") for kind in ("", "fast_"))
    fast.eval().load_state_dict(enliven(paper).state_dict())
    image, traces = torch.rand(1, 3, 96, 128), []
    for model in paper, fast:
        streamline(model)
        with torch.profiler.profile(record_shapes=True) as profile:
            outputs = model(image)
        traces.append((outputs, [(event.name, event.input_shapes) for event in profile.events()]))
    assert_close(traces[0][0], traces[1][0], rtol=0, atol=0)
    assert traces[0][1] == traces[1][1] and len(traces[0][1]) > 500


def test_every_table_of_the_papers_takes_it_and_full_resolution_does_not():
    for name in {n for key, table in PAPER_TABLES.items() if "_table" in key for n in table}:
        assert load_config(name, recipe="fast").optim_wrapper.optimizer.type == "maritime_detr.Muon"
    with pytest.raises(InputError, match="has its own"):
        load_config("fullres_nano_custom", recipe="fast")


def test_a_configs_own_hooks_stay(tmp_path):
    hooks = "custom_hooks = [*_base_.custom_hooks, dict(type='EmptyCacheHook')]"
    (tmp_path / "own.py").write_text(f"_base_ = [{config_path('rtdetr_r18_custom')!r}]\n{hooks}")
    average, own = load_config(tmp_path / "own.py", recipe="fast").custom_hooks
    assert (average.momentum, own.type) == (0.01, "EmptyCacheHook")


def test_compare_runs_under_it_and_keeps_the_tests_data_from_val(scenes, tmp_path):
    options = {"train_cfg.max_epochs": 1, "val_dataloader.dataset.indices": 1}
    options["test_dataloader.dataset.indices"] = 2
    given = "--recipe", "fast", "--out", tmp_path, "--no-fps", *tiny_arguments(scenes, **options)
    assert run("compare", "demo_synthetic", *given) == 0
    assert "maritime_detr.Muon" in next(tmp_path.glob("*/seed_0/*.py")).read_text()
    assert "demo_synthetic,val,1,1,3," in (tmp_path / "results.csv").read_text()


def test_the_matchability_loss_is_deims_formula():
    logits, iou = torch.tensor([0.3, -1.0, 2.0]), torch.tensor([0.4, 0.0, 0.0])
    p, q = logits.sigmoid().tolist(), 0.4**1.5
    wanted = [
        -q * np.log(p[0]) - (1 - q) * np.log(1 - p[0]),
        -np.log(1 - p[1]),  # a match that misses its object
        -(p[2] ** 1.5) * np.log(1 - p[2]),
    ]
    losses = MatchabilityLoss(reduction="none")(logits, iou, positive=torch.tensor([1, 1, 0]) > 0)
    assert losses.tolist() == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize(("side", "level"), [(3, 0), (14, 0), (20, 1), (40, 2), (120, 2)])
def test_an_object_is_taught_on_the_one_level_that_suits_it(side, level):
    levels = [torch.zeros(1, 160 // stride, 160 // stride, 1) for stride in (4, 8, 16)]
    box = torch.tensor([[[70, 90, side, side]]]) / 160
    heat = object_heat(Targets(torch.zeros(1, 1), box, torch.ones(1)), levels)[0, 0]
    peaks = [part.max().item() for part in heat.split([1600, 400, 100])]
    assert peaks == pytest.approx(np.eye(3)[level], abs=1e-6)


def test_a_star_block_starts_by_keeping_a_spot_in_its_place():
    def kept(net):
        block, spot = net.stages[0][1].eval(), torch.zeros(1, 24, 21, 21)
        spot[..., 10, 10] = 3
        change = ((block(spot) - spot) - block(0 * spot)).square().sum((0, 1))
        return change[10, 10] / change.sum()

    plain, started = StarNet(), StarNet()
    assert plain.stages[0][1].f1.conv.weight.std().item() == pytest.approx(0.02, rel=0.1)
    NearIdentityInit()(started)
    assert kept(plain) < 0.1 and kept(started) > 0.5


def scene(boxes, shades):
    image = np.zeros((96, 128, 3), np.uint8)
    for (left, top, right, bottom), shade in zip(boxes, shades, strict=True):
        image[top:bottom, left:right] = shade
    return {
        "img": image,
        "gt_bboxes": HorizontalBoxes(np.float32(boxes).reshape(-1, 4)),
        "gt_bboxes_labels": np.int64(shades),
        "gt_ignore_flags": np.zeros(len(boxes), bool),
    }


def test_pasted_objects_fill_their_boxes_and_cover_nothing():
    paste, counts = PasteObjects(most=12), []
    cut, touching = (0, 40, 9, 50), [(60, 60, 70, 70), (71, 60, 80, 70)]
    paste(scene([(20, 10, 30, 24), cut, *touching], [200, 50, 60, 70]))
    for _ in range(20):
        given = scene([(50, 40, 58, 46)], [100])
        out = paste(given)
        boxes, labels = out["gt_bboxes"].numpy().astype(int), out["gt_bboxes_labels"]
        assert (out["img"] == scene(boxes, labels)["img"]).all() and given["img"].max() == 100
        assert set(labels) <= {100, 200} and len(out["gt_ignore_flags"]) == len(boxes)
        counts.append(len(boxes))
    assert max(counts) > 6 and not paste(scene([], []))["img"].any()
