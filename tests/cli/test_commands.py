import io
import json
import shutil
from pathlib import Path

import pytest
from pycocotools.coco import COCO

from maritime_detr import cli
from maritime_detr.checkpoints.format import read_checkpoint
from maritime_detr.core.images import read_image
from tests.tiny import edit_json, run, run_python, tiny_arguments

CHECKOUT = Path(__file__).parents[2]


def test_train_resume_test_and_predict_on_real_frames(real, tmp_path):
    root, config = real("seadronessee"), CHECKOUT / "configs/sr_detr_r18_seadronessee.py"
    data = "--data-root", root, "--input-size", 96, 96
    training = config, *data, "--work-dir", tmp_path, "--cfg-options"
    run_python(CHECKOUT / "tools/train.py", *training, "train_cfg.max_epochs=1")
    assert run("train", *training, "train_cfg.max_epochs=2", "--resume") == 0
    last = (tmp_path / "last_checkpoint").read_text()
    assert read_checkpoint(last)["meta"]["iter"] == 2 * 29

    results = tmp_path / "results.json"
    assert "swimmer" in run_python(
        CHECKOUT / "tools/test.py", config, last, *data, "--out", results
    )
    found = COCO(root / "annotations/instances_val.json").loadRes(str(results))
    assert len(found.anns) == 37 * 300
    assert {each["category_id"] for each in found.anns.values()} <= {1, 2, 3, 4, 5}

    frame = root / "images/val/12048.jpg"
    assert run("predict", last, frame, "--out", tmp_path / "out", "--score-thr", 0) == 0
    rows = json.loads((tmp_path / "out/detections.json").read_text())
    assert rows[0].keys() == {"source", "frame", "label", "score", "xyxy"}
    assert 1920 < max(row["xyxy"][2] for row in rows) <= 3840
    assert read_image(tmp_path / "out/12048.jpg").shape == (2160, 3840, 3)


def test_flops_are_the_specifications():
    expected = {
        "rtdetr_r18_seadronessee": (19_878_180, 56.96, 58.03),
        "mso_detr_starnet_s1_seadronessee": (6_448_948, 30.47, 30.67),
        "sr_detr_r18_seadronessee": (21_030_884, 87.80, 81.87),
    }
    output = run_python(CHECKOUT / "tools/analysis_tools/get_flops.py", *expected, "--json")
    for row, (params, *gflops) in zip(json.loads(output), expected.values(), strict=True):
        assert row["params"] == params
        assert [row["gflops"], row["true_gflops"]] == pytest.approx(gflops, rel=1e-3)


def test_a_split_without_boxes_gives_a_submission_with_the_original_ids(
    trained, scenes, tmp_path, capsys
):
    root = shutil.copytree(scenes, tmp_path / "data")
    categories = [{"id": 90, "name": "swimmer"}, {"id": 5, "name": "boat"}]

    def withhold(data):
        data.update(categories=categories)
        del data["annotations"]

    edit_json(root / "annotations/instances_test.json", withhold)
    command = "test", "demo_synthetic", trained / "last.pth", "--split", "test"
    assert run(*command, *tiny_arguments(root)) == 1 and "--out" in capsys.readouterr().err
    assert run(*command, "--out", tmp_path / "a.json", *tiny_arguments(root)) == 0
    assert run(*command, "--out", tmp_path / "b.json", *tiny_arguments(scenes)) == 0
    renamed, plain = (json.loads((tmp_path / name).read_text()) for name in ("a.json", "b.json"))
    assert len(renamed) == 90
    assert [r["category_id"] for r in renamed] == [{1: 90, 2: 5}[r["category_id"]] for r in plain]


def test_predict_skips_a_bad_file_and_keeps_namesakes_apart(trained, scenes, tmp_path, capsys):
    images = sorted((scenes / "images/val").iterdir())
    for image, name in zip(images, ["a/x.jpg", "a/x.PNG", "a/deep/x.jpg", "b/x.jpg"], strict=False):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(image, tmp_path / name)
    (tmp_path / "a/cut.jpg").write_bytes(images[0].read_bytes()[:300])
    out = tmp_path / "a/out"
    for _ in range(2):  # the second run must not take the first one's drawings as inputs
        sources = tmp_path / "a", tmp_path / "b"
        assert run("predict", trained / "best.pth", *sources, "--out", out, "--score-thr", 0) == 1
    assert "cut.jpg" in capsys.readouterr().err
    assert len({row["source"] for row in json.loads((out / "detections.json").read_text())}) == 4
    assert len({path.read_bytes() for path in out.rglob("*.jpg")}) == 4


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path, monkeypatch):
    box = {"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 20]}
    image = {"id": 1, "file_name": "a.jpg", "width": 99, "height": 99}
    labels = {"images": [image], "annotations": [box], "categories": [{"id": 1, "name": "båt"}]}
    (tmp_path / "a.json").write_text(json.dumps(labels))
    (tmp_path / "b.json").write_text(json.dumps([box | {"score": 1}]))
    out = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    monkeypatch.setattr("sys.stdout", out)
    assert run("evaluate", tmp_path / "a.json", tmp_path / "b.json") == 0
    assert rb"b\xe5t" in out.buffer.getvalue()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train sr_detr_r18_seadronesee", "did you mean sr_detr_r18_seadronessee"),
        ("train sr_detr_r18_seadronessee", "no data set at data/seadronessee; point --data-root"),
        ("train sr_detr_r18_seadronessee --data-root .", "has no train labels"),
        (
            "train sr_detr_r18_seadronessee --data-root {scenes}",
            "buoy; to train on its own, use a <model>_custom",
        ),
        ("train demo_synthetic --cfg-options epochs=3", "no setting epochs"),
        (
            "test demo_synthetic {best} --out {scenes}/annotations/instances_val.json",
            "not a results list",
        ),
        ("predict {best} {scenes}/images/val --out {scenes}/images/test", "would be overwritten"),
        ("compare demo_synthetic --data-root {scenes}/images --out out", "has no train labels"),
        ("train demo_synthetic --cfg-options lr", "KEY=VALUE"),
        ("train demo_synthetic --data-root {scenes} --cfg-options model.neck.type=Nope", "Nope"),
        ("train demo_synthetic --data-root {scenes} --cfg-options model.neck.wide=3", "wide"),
        ("train demo_synthetic --data-root {scenes} --load-from none.pth", "no checkpoint at"),
        ("test demo_synthetic none.pth", "no checkpoint at none.pth"),
        ("test rtdetr_r18_seadronessee {best} --data-root {scenes}", "does not fit"),
        ("flops _base_/runtime", "defines no model"),
        ("flops {best}", "is not a config"),
        ("predict {best} none.jpg --out out", "no image, video or folder at none.jpg"),
        ("predict {best} {scenes}/images/val --out {scenes}/images/val", "holds the input"),
        ("predict {best} {scenes}/images/val --out out --device gpu", "cannot use the device"),
    ],
)
def test_a_mistake_gets_one_line(command, cause, trained, scenes, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run(*command.format(scenes=scenes, best=trained / "best.pth").split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and cause in line


@pytest.mark.slow
def test_the_demo_learns(tmp_path, capsys):
    assert run("demo", "--out", tmp_path) == 0
    printed = capsys.readouterr().out
    assert float(printed.split("not seen: mAP50 ")[1][:5]) >= 0.8
    assert printed.endswith(f"maritime-detr review {tmp_path / 'search'}\n")
    assert (tmp_path / "search/findings.json").exists()
    assert len(list((tmp_path / "pictures").iterdir())) == 12


def test_a_command_that_needs_torch_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(cli, "find_spec", lambda _: None)
    assert "pip install ." in cli._cause(ModuleNotFoundError(name="mmengine"))
