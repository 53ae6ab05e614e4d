"""MMDetection's own scripts on our configs, and ours with its options."""

import json
import pickle
import re
from pathlib import Path

import pytest

from maritime_detr import Detector
from tests.tiny import run, run_python, tiny_arguments, write_stock_config

CHECKOUT = Path(__file__).parents[2]


def on(root):
    loaders = (f"{split}_dataloader" for split in ("train", "val", "test"))
    return "--cfg-options", *(f"{loader}.dataset.data_root={root}" for loader in loaders)


def test_our_train_script_and_mmdetections_test_script(scenes, tmp_path):
    options = {"train_cfg.max_epochs": 1, "train_dataloader.dataset.indices": 4}
    training = "demo_synthetic", "--work-dir", tmp_path, *tiny_arguments(scenes, **options)
    run_python(CHECKOUT / "tools/train.py", *training)
    given = tmp_path / "demo_synthetic.py", tmp_path / "best.pth", "--out", tmp_path / "x.pkl"
    run_python("-m", "maritime_detr", "mmdet", "test", *given, "--show-dir", "drawn")
    assert len(list(tmp_path.glob("*/drawn/*.jpg"))) == 7
    detector = Detector(tmp_path / "best.pth", 0, "cpu")
    samples = pickle.loads((tmp_path / "x.pkl").read_bytes())
    best = [detector(sample["img_path"]).scores[0] for sample in samples]
    theirs = [sample["pred_instances"]["scores"][0].item() for sample in samples]
    assert len(theirs) == 7 and theirs == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("config", ["demo_synthetic", "fullres_nano_custom"])
def test_mmdetections_counter_is_near_ours(config, scenes, capsys):
    assert run("flops", config, "--shape", 192, 256, "--json") == 0
    (ours,) = json.loads(capsys.readouterr().out)
    assert run("mmdet", "get_flops", config, "--num-images", 1, *on(scenes)) == 0
    macs = float(re.search(r"Flops: ([\d.]+)G", capsys.readouterr().out)[1])
    assert 2 * macs == pytest.approx(ours["true_gflops"], rel=0.1)


@pytest.mark.parametrize("config", ["demo_synthetic", "fullres_nano_custom"])
def test_browse_dataset_draws_the_training_images(config, scenes, tmp_path):
    given = (
        "--not-show",
        "--output-dir",
        tmp_path,
        *on(scenes),
        "train_dataloader.dataset.indices=3",
    )
    assert run("mmdet", "browse_dataset.py", config, *given) == 0
    assert len(list(tmp_path.glob("synthetic_*.jpg"))) == 3


def test_flops_takes_mmdetections_spellings(scenes, tmp_path, capsys):
    def gflops(*arguments):
        assert run("flops", "--json", *arguments) == 0
        return json.loads(re.search(r"^\[$.*", capsys.readouterr().out, re.S | re.M)[0])[0][
            "gflops"
        ]

    stock = "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py"
    assert gflops(stock, "--shape", 128) == gflops("--shape", 128, 128, stock)
    assert gflops(stock, "--shape", 256) == pytest.approx(4 * gflops(stock, "--shape", 128), 0.01)
    own = write_stock_config(tmp_path)
    assert gflops(own, "--num-images", 3, "--data-root", scenes) == gflops(own, "--shape", 96, 128)


def test_an_unknown_tool_gets_one_line(capsys):
    assert run("mmdet", "no_such_tool") == 1
    assert "has no tool named no_such_tool" in capsys.readouterr().err
