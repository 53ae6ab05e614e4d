"""A model, a run and a batch that are small enough for every test."""

import json
import subprocess
import sys

TINY = {
    "train_dataloader.batch_size": 4,
    "train_dataloader.num_workers": 0,
    "val_dataloader.batch_size": 2,
    "val_dataloader.num_workers": 0,
    "test_dataloader.num_workers": 0,
    "train_cfg.max_epochs": 2,
    "train_cfg.val_interval": 1,
    "optim_wrapper.precision": "fp32",
}


def tiny_config(root, **options):
    from maritime_detr.checkpoints.config import load_config

    return load_config("demo_synthetic", root, (96, 128), TINY | options)


def tiny_arguments(root, **options):
    pairs = [f"{key}={value}" for key, value in (TINY | options).items()]
    return ["--data-root", str(root), "--input-size", "96", "128", "--cfg-options", *pairs]


def build_model(name, **options):
    from mmdet.registry import MODELS

    from maritime_detr.checkpoints.config import load_config

    return MODELS.build(load_config(name, options=options).model)


def make_samples(counts, size_hw, num_classes=5):
    """Data samples with that many random boxes each."""
    import torch
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData

    size = torch.tensor(size_hw[::-1])
    shapes = dict.fromkeys(["img_shape", "ori_shape", "pad_shape", "batch_input_shape"], size_hw)
    samples = []
    for count in counts:
        corner, sides = torch.rand(count, 2) * 0.7, 0.03 + torch.rand(count, 2) * 0.25
        objects = InstanceData(
            bboxes=torch.cat([corner * size, (corner + sides) * size], 1),
            labels=torch.randint(num_classes, (count,)),
        )
        metainfo = {**shapes, "scale_factor": (1.0, 1.0)}
        samples.append(DetDataSample(metainfo=metainfo, gt_instances=objects))
    return samples


def make_record(key, path, size_hw, rows):
    from maritime_detr.labels.records import Entry, make_records

    return make_records([Entry(key, path, size_hw, rows)], [])[0]


def randomise(model):
    """Redraws every weight and batch statistic, so that no path is silent or left at zero."""
    import torch

    for name, value in model.state_dict().items():
        if not value.is_floating_point() or name.startswith("data_preprocessor"):
            continue
        if value.dim() > 1:
            value.copy_(torch.randn_like(value) / value[0].numel() ** 0.5)
        elif name.endswith(("weight", "running_var")):
            value.copy_(0.75 + 0.5 * torch.rand_like(value))
        else:
            value.copy_(0.1 * torch.randn_like(value))
    return model


def enliven(detector):
    """Randomises, with batch statistics near the true ones, so that the signal survives."""
    import torch

    norms = [m for m in randomise(detector).modules() if isinstance(m, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 0.9
    with torch.no_grad():
        for _ in range(3):
            detector.train()(torch.rand(2, 3, 192, 192))
    for norm in norms:
        norm.momentum = 0.1
        norm.running_var *= 1 + 0.2 * torch.rand_like(norm.running_var)
    return detector.eval()


def edit_json(path, change):
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))


def run_python(*arguments, **options):
    """Runs a fresh interpreter, and returns its output if it succeeds."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-3000:]
    return done.stdout


def run(*arguments):
    """Runs a command in this process, and returns its exit status."""
    from maritime_detr.cli import main

    return main([str(each) for each in arguments])


def write_stock_config(folder):
    """Writes MMDetection's RetinaNet, narrowed, on its own data set class and metric."""
    (folder / "stock.py").write_text("""
_base_ = "mmdet::retinanet/retinanet_r18_fpn_1x_coco.py"
model = dict(
    backbone=dict(init_cfg=None, base_channels=8, frozen_stages=-1, norm_eval=False),
    neck=dict(in_channels=[8, 16, 32, 64], out_channels=8),
    bbox_head=dict(num_classes=2, in_channels=8, feat_channels=8, stacked_convs=1),
    test_cfg=dict(score_thr=0, nms_pre=20))
def loader(split, pipeline):
    next(step for step in pipeline if step["type"] == "Resize")["scale"] = (128, 96)
    return dict(num_workers=0, dataset=dict(
        ann_file=f"annotations/instances_{split}.json", data_prefix=dict(img=f"images/{split}"),
        metainfo=dict(classes=("swimmer", "boat")), pipeline=pipeline))
train_dataloader = loader("train", _base_.train_pipeline)
val_dataloader = loader("val", _base_.test_pipeline)
val_evaluator = dict(ann_file="data/coco/annotations/instances_val.json")
""")
    return folder / "stock.py"
