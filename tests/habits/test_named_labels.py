"""`ann_file`, `data_prefix`, `filter_cfg` and the evaluator's options, as MMDetection has them."""

import json
import pickle
import shutil

import pytest
import torch
from mmdet.registry import DATASETS

from maritime_detr import InputError
from maritime_detr.checkpoints.config import config_errors, load_config
from maritime_detr.checkpoints.format import read_checkpoint, write_checkpoint
from maritime_detr.core.images import read_image
from maritime_detr.labels import coco
from maritime_detr.training.test import test as score
from maritime_detr.training.train import train
from tests.tiny import edit_json, run, tiny_arguments, tiny_config

DATA = "test_dataloader.dataset"


@pytest.fixture(scope="module")
def root(scenes, tmp_path_factory):
    """The scenes, with two.json for two val images and a folder in which those are black."""
    root = shutil.copytree(scenes, tmp_path_factory.mktemp("named") / "data")
    labels = json.loads((root / "annotations/instances_val.json").read_text())
    labels["images"] = labels["images"][2:4]
    kept = {image["id"] for image in labels["images"]}
    labels["annotations"] = [box for box in labels["annotations"] if box["image_id"] in kept]
    (root / "two.json").write_text(json.dumps(labels))
    shutil.copytree(root / "images/train", root / "others")
    return root


def scored(root, trained, folder, *arguments, **options):
    given = *arguments, "--work-dir", folder, *tiny_arguments(root, **options)
    assert run("test", "demo_synthetic", trained / "last.pth", *given) == 0
    (file,) = folder.glob("scores_*.json")
    return json.loads(file.read_text())


@pytest.mark.parametrize("split", [(), ("--split", "val"), ("--split", "test")])
def test_the_named_file_is_scored(split, root, trained, tmp_path):
    options = {f"{DATA}.ann_file": "two.json", f"{DATA}.data_prefix.img": "images/val"}
    scores = scored(root, trained, tmp_path, *split, **options)
    assert scores["images"] == 2 and scores["subject"]["ann_file"] == "two.json"


@pytest.mark.parametrize(
    ("options", "folder", "count"),
    [
        ({"ann_file": "two.json"}, "images/val", 2),
        ({"ann_file": "annotations/instances_train.json"}, "images/train", 12),
        ({"data_prefix": {"img": "others"}}, "others", 7),
    ],
)
def test_images_come_from_the_prefix_or_else_the_files_own_split(options, folder, count, root):
    dataset = DATASETS.build({**tiny_config(root).test_dataloader.dataset, **options})
    paths = [dataset.get_data_info(index)["record"].path for index in range(len(dataset))]
    assert len(paths) == count and {path.parent for path in paths} == {root / folder}


def test_training_takes_the_named_file(root, tmp_path):
    options = {"ann_file": str(root / "two.json"), "data_prefix": {"img": "images/val"}}
    cfg = tiny_config(root, **{"train_dataloader.batch_size": 1, "train_cfg.max_epochs": 1})
    cfg.train_dataloader.dataset.update(options)
    assert train(cfg, tmp_path).iter == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({f"{DATA}.ann_file": "none.json"}, "none.json does not exist"),
        ({f"{DATA}.data_prefix.img": "nowhere"}, "nowhere is not a folder"),
        ({f"{DATA}.data_prefix.seg": "masks"}, "data_prefix takes the form"),
        ({f"{DATA}.proposal_file": "p.pkl"}, "no use for proposal_file"),
        ({"test_evaluator.iou_thrs": 0.5}, "no option iou_thrs"),
        ({"test_evaluator.metric": "segm"}, "no option metric"),
        ({"test_evaluator.format_only": True}, "needs an outfile_prefix"),
        ({"test_pipeline.1.size_hw": 64}, "changing it does nothing"),
        ({"model.test_cfg.score_thr": 0.5}, "not score_thr"),
        ({"model.bbox_head.num_queries": 0}, "1 or more"),
    ],
)
def test_what_cannot_be_followed_is_refused(options, cause, root, trained, capsys):
    assert (
        run("test", "demo_synthetic", trained / "last.pth", *tiny_arguments(root, **options)) == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_vals_file_is_not_passed_off_as_the_test_split(root, trained):
    options = {f"{name}_dataloader.dataset.ann_file": "two.json" for name in ("val", "test")}
    with pytest.raises(InputError, match="tests on its val labels"):
        score(tiny_config(root, **options), trained / "last.pth", "test")


def test_filter_cfg_drops_empty_and_small_training_images(root, tmp_path):
    file = shutil.copy(root / "annotations/instances_train.json", tmp_path / "one.json")
    edit_json(file, lambda data: data.update(annotations=data["annotations"][:1]))
    settings = {**tiny_config(root).train_dataloader.dataset, "ann_file": file}
    sizes = [
        len(DATASETS.build({**settings, "filter_cfg": given, "serialize_data": False}))
        for given in (None, {"filter_empty_gt": True}, {"min_size": 193})
    ]
    assert sizes == [12, 1, 0]


def test_the_evaluators_file_is_the_truth(root, trained, tmp_path):
    """With the model's own best detections as the labels, it is perfect."""
    cfg, checkpoint = tiny_config(root), trained / "last.pth"
    cfg.test_evaluator.update(format_only=True, outfile_prefix=str(tmp_path / "found"))
    assert score(cfg, checkpoint) == {}
    found = json.loads((tmp_path / "found.bbox.json").read_text())
    best = [dict(max(found, key=lambda box: box["score"]), id=1)]
    file = shutil.copy(root / "annotations/instances_val.json", tmp_path / "truth.json")
    edit_json(file, lambda data: data.update(annotations=best))

    options = {"test_evaluator.ann_file": str(file), "test_evaluator.classwise": True}
    metrics = score(tiny_config(root, **options), checkpoint)
    name = ("swimmer", "boat")[best[0]["category_id"] - 1]
    assert metrics["coco/bbox_mAP"] == metrics[f"coco/{name}_precision"] == pytest.approx(1)
    with pytest.raises(InputError, match="does not list"):
        score(tiny_config(root, **{"test_evaluator.ann_file": str(root / "two.json")}), checkpoint)


def test_a_pickle_and_pictures_as_mmdetection_writes_them(root, trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = "--out", "x.pkl", "--show-dir", "drawn", *tiny_arguments(root)
    assert run("test", "demo_synthetic", trained / "last.pth", *given) == 0
    samples = pickle.loads((tmp_path / "x.pkl").read_bytes())
    assert [sample["pred_instances"]["bboxes"].shape for sample in samples] == [(30, 4)] * 7
    assert len(list((tmp_path / "drawn").iterdir())) == 7
    plain, drawn = (
        read_image(f / "synthetic_0000.jpg") for f in (root / "images/val", tmp_path / "drawn")
    )
    assert drawn.shape == (192, 512, 3) and abs(drawn[:, :256].astype(int) - plain).max() > 80


def test_a_shipped_config_is_scored_at_the_checkpoints_size(root, trained, tmp_path):
    def size(*arguments):
        given = trained / "last.pth", "--data-root", root, "--work-dir", tmp_path, *arguments
        assert run("test", "demo_synthetic", *given) == 0
        return json.loads((tmp_path / "scores_val.json").read_text())["subject"]["input_size"]

    assert size() == [96, 128] and size("--input-size", 192, 256) == [192, 256]


def test_another_window_than_the_checkpoints_is_named(root, capsys):
    options = {"model.search.window": 320, f"{DATA}.indices": 1}
    score(load_config("fullres_nano_custom", root, options=options), "sea")
    assert "trained with model.search.window 2048" in capsys.readouterr().out


def test_weights_that_are_not_finite_are_refused(root, trained, tmp_path):
    checkpoint = read_checkpoint(trained / "best.pth")
    checkpoint["state_dict"]["backbone.stem.0.weight"][0] = torch.nan
    write_checkpoint(checkpoint, tmp_path / "nan.pth")
    with pytest.raises(InputError, match=r"not finite, at backbone\.stem\.0\.weight"):
        score(tiny_config(root), tmp_path / "nan.pth")


def test_a_fault_of_our_label_reader_is_not_blamed_on_the_config(root, monkeypatch):
    monkeypatch.setattr(coco, "make_records", lambda *_: {}["ours"])
    with pytest.raises(KeyError, match="ours"), config_errors("config.py"):
        DATASETS.build(tiny_config(root).test_dataloader.dataset)
