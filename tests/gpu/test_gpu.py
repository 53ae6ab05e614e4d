"""The same results on a GPU as on a CPU, and training in each precision."""

import copy

import numpy as np
import pytest
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from torch.testing import assert_close

from maritime_detr import Detector
from maritime_detr.checkpoints.config import load_config
from maritime_detr.checkpoints.hardware import choose_dtype
from maritime_detr.checkpoints.torch_detector import for_inference
from maritime_detr.checkpoints.torch_pipeline import runnable
from maritime_detr.core.images import read_image
from maritime_detr.experiments.training_step import training_step
from maritime_detr.models.networks import FrameNetwork, WindowNetwork
from maritime_detr.training.cuda_graphs import GraphedTrainStep
from maritime_detr.training.optim import OptimWrapper
from maritime_detr.training.train import train
from tests.tiny import build_model, enliven, make_samples, tiny_config

pytestmark = pytest.mark.gpu
MODELS = ["rtdetr_r18", "mso_detr_starnet_s1", "sr_detr_r18", "fast_mso_detr_starnet_s1"]
FULLRES = ["fullres_nano", "fullres_mso_detr"]


@pytest.mark.parametrize("name", MODELS + FULLRES)
def test_losses_and_gradients_equal_the_cpus(name, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    model = build_model(f"{name}_seadronessee", **{"model.bbox_head.denoising": None})
    images, samples = torch.rand(2, 3, 160, 192), make_samples((5, 0), (160, 192))
    results = []
    for device in "cpu", "cuda":
        moved = copy.deepcopy(model).to(device)
        losses = moved(images.to(device), [s.to(device) for s in samples], mode="loss")
        sum(losses.values()).backward()
        gradient = torch.cat([p.grad.flatten() for p in moved.parameters()])
        results.append((torch.stack(list(losses.values())).cpu(), gradient.cpu().double()))
    assert_close(results[0][0], results[1][0], rtol=5e-3, atol=0)
    assert torch.cosine_similarity(results[0][1], results[1][1], 0) > 0.99


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("name", MODELS + FULLRES)
def test_half_precision_learns_a_batch_with_a_sub_pixel_box(name, precision):
    cfg = load_config(f"{name}_seadronessee")
    boxes = [torch.tensor([[0.3, 0.4, 0.1, 0.1], [0.7, 0.2, 1e-4, 1e-4]]), torch.zeros(0, 4)]
    step = training_step(cfg, torch.randint(256, (2, 3, 160, 192)), boxes, precision)
    losses = [step()["loss"].item() for _ in range(150)]
    assert np.isfinite(losses).all() and np.mean(losses[-5:]) < 0.9 * np.mean(losses[:5])


@pytest.mark.parametrize("name", MODELS + FULLRES)
def test_cuda_graphs_give_the_same_steps_as_plain_code(name, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    noiseless = {"_delete_": True, "label_noise": 0, "box_noise": 0}
    plain = build_model(f"{name}_seadronessee", **{"model.bbox_head.denoising": noiseless}).cuda()
    graphed = copy.deepcopy(plain)
    wrapper = OptimWrapper(torch.optim.SGD(graphed.parameters(), lr=0), precision="fp32")
    step = GraphedTrainStep(graphed, wrapper)
    for counts in (5, 0), (120, 3), (0, 0), (2, 9):  # two shapes, and back to the first
        images = list(torch.randint(256, (2, 3, 160, 192)))
        batch = {"inputs": images, "data_samples": make_samples(counts, (160, 192))}
        total, _ = plain.parse_losses(plain(**plain.data_preprocessor(batch, True), mode="loss"))
        expected = torch.autograd.grad(total, list(plain.parameters()))
        assert step(batch)["loss"].item() == pytest.approx(total.item(), rel=2e-3)
        flat = (
            torch.cat([g.flatten() for g in each]).double() for each in (step.gradients, expected)
        )
        assert torch.cosine_similarity(*flat, 0) > 0.99
    assert len(step._steps) == 2
    assert_close(list(graphed.buffers()), list(plain.buffers()), atol=1e-3, rtol=1e-3)


@HOOKS.register_module()
class Silence(Hook):
    """After the second step, freezes the backbone and switches a loss off."""

    def before_train_iter(self, runner, **_):
        if runner.iter == 2:
            runner.model.backbone.requires_grad_(False)
            runner.model.bbox_head.criterion.loss_iou.loss_weight = 0
            runner.frozen = runner.model.backbone.stem[0].weight.clone()


def test_cuda_graphs_follow_a_hook_that_changes_the_model(scenes, tmp_path):
    runner = train(tiny_config(scenes, custom_hooks=[dict(type="Silence")]), tmp_path)
    losses, _ = runner.message_hub.get_scalar("train/loss_iou").data
    assert isinstance(runner.train_loop._step, GraphedTrainStep) and runner.train_loop._step._steps
    assert (losses > 0).tolist() == [True] * 2 + [False] * 4
    assert torch.equal(runner.frozen, runner.model.backbone.stem[0].weight)


def test_a_loss_that_cannot_be_recorded_trains_without_graphs(scenes, tmp_path, capsys):
    cfg = tiny_config(scenes, **{"model.bbox_head.loss_iou.type": "mmdet.GIoULoss"})
    assert train(cfg, tmp_path).iter == 6
    assert "without CUDA graphs" in capsys.readouterr().out


@pytest.mark.parametrize(
    "name",
    [
        "retinanet_starnet_steff",
        "faster_rcnn_cpafpn_focaler",
        "rtmdet_cpafpn_dhaifi",
        "dino_starnet_steff_eaa",
    ],
)
def test_hosts_train_and_detect_without_compiled_mmcv(name, scenes, tmp_path):
    options = {"train_cfg.max_epochs": 1, "train_dataloader.num_workers": 0}
    train(load_config(name, scenes, (256, 256), options, own_classes=True), tmp_path)
    found = Detector(tmp_path / "last.pth", 0, "cuda")(scenes / "images/val/synthetic_0000.jpg")
    assert found.class_names == ("swimmer", "boat") and np.isfinite(found.xyxy).all()


def test_a_checkpoint_from_a_gpu_resumes_and_detects_as_on_a_cpu(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    train(tiny_config(scenes), tmp_path, precision="fp16")
    cfg = tiny_config(scenes, **{"train_cfg.max_epochs": 9, "train_dataloader.num_workers": 2})
    assert train(cfg, tmp_path, resume=True, precision="bf16").iter == 27
    image = scenes / "images/val/synthetic_0000.jpg"
    cpu, gpu = (Detector(tmp_path / "last.pth", 0, device)(image) for device in ("cpu", "cuda"))
    assert_close(gpu.scores, cpu.scores, atol=1e-4, rtol=0)
    assert_close(gpu.xyxy[0], cpu.xyxy[0], atol=0.1, rtol=0)


def test_a_search_on_a_gpu_finds_what_a_cpu_finds(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    options = {"train_cfg.max_epochs": 80, "train_cfg.val_interval": 80}
    train(load_config("fullres_nano_custom", scenes, options=options), tmp_path)
    scene = read_image(scenes / "images/train/synthetic_0000.jpg")
    frame = np.tile(scene, (7, 7, 1))
    cpu, gpu = (Detector(tmp_path / "best.pth", 0.4, device)(frame) for device in ("cpu", "cuda"))
    assert len(cpu) >= 49 and len(gpu) == pytest.approx(len(cpu), abs=1)
    assert np.quantile(np.abs(gpu.xyxy[:, None] - cpu.xyxy).max(2).min(1), 0.98) < 0.1


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("name", MODELS + FULLRES)
def test_cuda_graphs_detect_what_plain_code_does(name, precision):
    device = torch.device("cuda")
    model = for_inference(enliven(build_model(f"{name}_seadronessee")), device, True)
    network = (WindowNetwork if name in FULLRES else FrameNetwork)(model)
    dtype = choose_dtype(precision, device)
    plain, replayed = (runnable(network, device, dtype, graphs) for graphs in (False, True))
    for shape in (1, 160, 192), (3, 96, 96), (1, 160, 192):
        rgb = np.random.randint(256, size=(*shape, 3), dtype=np.uint8)
        for again, once in zip(replayed(rgb), plain(rgb), strict=True):
            assert np.abs(again - once).max() < 1e-3
