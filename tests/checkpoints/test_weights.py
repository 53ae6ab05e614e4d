"""Imported weights, and through them our RT-DETR-R18 against that of `transformers`."""

import copy

import pytest
import timm
import torch
from safetensors.torch import save_file
from torch.testing import assert_close
from torchvision.ops import box_convert

from benchmarks.peer import build_peer
from maritime_detr import InputError
from maritime_detr.checkpoints import huggingface
from maritime_detr.checkpoints.weights import load_weights
from maritime_detr.training.train import train
from tests.tiny import build_model, enliven, make_samples, randomise, tiny_config

RTDETR = "rtdetr_r18_seadronessee"


@pytest.fixture(scope="module")
def peer(tmp_path_factory):
    torch.manual_seed(0)
    model, folder = enliven(build_peer()), tmp_path_factory.mktemp("rtdetr")
    model.save_pretrained(folder)
    return model, folder


@torch.no_grad()
def test_outputs_equal_the_peers(peer):
    reference, folder = peer
    model, images = build_model(RTDETR).eval(), torch.rand(2, 3, 640, 640)
    load_weights(model, folder)
    # In fp32, how a CPU and its threads order their sums moves a few logits by 2e-4.
    model, images = model.double(), images.double()
    expected = copy.deepcopy(reference).double().eval()(images)
    logits, boxes = model(images)
    assert logits.std(1).min() > 0.01 and boxes.std(1).min() > 0.01  # the network is alive
    # Queries whose selection scores all but tie may come in either order.
    twin = torch.cdist(boxes, expected.pred_boxes, p=1).argmin(2, keepdim=True)
    assert [len(each.unique()) for each in twin] == [300, 300]
    assert_close(logits, expected.logits.take_along_dim(twin, 1), atol=1e-4, rtol=0)
    assert_close(boxes, expected.pred_boxes.take_along_dim(twin, 1), atol=1e-4, rtol=0)


@torch.no_grad()
def test_losses_without_denoising_equal_the_peers(peer):
    reference, folder = peer
    model = build_model(RTDETR).eval()
    load_weights(model, folder)
    model.bbox_head.denoising = None
    images, samples = torch.rand(3, 3, 320, 320), make_samples((6, 0, 2), (320, 320))
    labels = [
        {"class_labels": o.labels, "boxes": box_convert(o.bboxes / 320, "xyxy", "cxcywh")}
        for o in (sample.gt_instances for sample in samples)
    ]
    expected = reference.eval()(images, labels=labels).loss_dict  # it denoises only in training
    losses = model(images, samples, mode="loss")
    for ours, theirs in {"loss_cls": "vfl", "loss_bbox": "bbox", "loss_iou": "giou"}.items():
        outputs = [value for name, value in expected.items() if theirs in name]
        assert len(outputs) == 4
        assert_close(losses[ours], sum(outputs), atol=1e-4, rtol=1e-5)


def test_names_in_memory_and_on_disk_and_the_hub_give_the_same_weights(peer, tmp_path, monkeypatch):
    reference, folder = peer
    torch.save(reference.state_dict(), tmp_path / "pytorch_model.bin")
    files = {"some/rtdetr": folder}
    monkeypatch.setattr(huggingface, "hf_hub_download", lambda name, file: files[name] / file)
    first, second = build_model(RTDETR), build_model(RTDETR)
    load_weights(first, tmp_path)
    load_weights(second, "some/rtdetr")
    assert_close(first.state_dict(), second.state_dict())


def test_other_classes_reset_only_the_class_layers(peer):
    model = build_model(RTDETR, **{"model.bbox_head.num_classes": 2})
    before = {name: value.clone() for name, value in model.named_parameters()}
    report = load_weights(model, peer[1])
    fresh = [name for name, value in model.named_parameters() if torch.equal(value, before[name])]
    assert len(fresh) == 9 and all("class_" in name and name in report for name in fresh)


def test_weights_that_do_not_fit_are_an_error_that_names_what_does(peer):
    model = build_model("sr_detr_r18_seadronessee")
    with pytest.raises(InputError, match=r"does not fit .* --load-parts backbone bbox_head$"):
        load_weights(model, peer[1])
    load_weights(model, peer[1], ["backbone", "bbox_head"])
    assert_close(model.backbone.stem[0].weight, next(peer[0].model.backbone.parameters()))


def test_timms_starnet_starts_the_backbone(tmp_path):
    reference = randomise(timm.create_model("starnet_s1")).eval()
    save_file(reference.state_dict(), tmp_path / "model.safetensors")
    model, image = build_model("mso_detr_starnet_s1_seadronessee").eval(), torch.rand(1, 3, 64, 64)
    load_weights(model, tmp_path)
    assert_close(reference.norm(model.backbone(image)[-1]), reference.forward_features(image))
    with pytest.raises(InputError, match="do not fill the backbone"):
        load_weights(build_model(RTDETR), tmp_path)


@pytest.mark.parametrize("by", ["load_from", "init_cfg"])
def test_timms_resnet_d_fills_the_whole_backbone_and_a_plain_one_is_refused(by, tmp_path):
    def started(name):
        reference, file = randomise(timm.create_model(name)).eval(), tmp_path / f"{name}.pth"
        torch.save(reference.state_dict(), file)
        start = {"type": "Pretrained", "checkpoint": str(file)} if by == "init_cfg" else None
        model = build_model("fast_rtdetr_r18_custom", **{"model.backbone.init_cfg": start})
        model.init_weights()
        if by == "load_from":
            load_weights(model, file)
        return reference, model.eval()

    (reference, model), image = started("resnet18d"), torch.rand(1, 3, 64, 64)
    assert_close(model.backbone(image)[-1], reference.forward_features(image), atol=1e-3, rtol=1e-3)
    with pytest.raises(InputError, match=r"plain ResNet's, and ResNetD takes timm/resnet18d"):
        started("resnet18")


def test_a_timm_backbone_takes_its_classifiers_weights(tmp_path):
    reference = randomise(timm.create_model("fasternet_t0")).eval()
    save_file(reference.state_dict(), tmp_path / "model.safetensors")
    model, image = build_model("fasternet").eval(), torch.rand(1, 3, 64, 64)
    load_weights(model, tmp_path)
    assert_close(model.backbone(image)[-1], reference.forward_features(image))


def test_class_layers_follow_their_classes_and_are_reset_for_others(trained):
    model = build_model("demo_synthetic")
    assert "reset" not in load_weights(model, trained / "best.pth", classes=("swimmer", "boat"))
    before = copy.deepcopy(model.state_dict())
    load_weights(model, trained / "best.pth", classes=("boat", "swimmer"))
    layers = {name: value for name, value in model.state_dict().items() if ".class_" in name}
    assert len(layers) == 7
    for name, value in layers.items():
        assert value[:2].equal(before[name][[1, 0]])
    assert "class_head" in load_weights(model, trained / "best.pth", classes=("car", "bus"))


def test_training_starts_from_a_checkpoints_averaged_weights(trained, scenes, tmp_path):
    options = {"load_from": str(trained / "last.pth"), "optim_wrapper.optimizer.lr": 0.0}
    train(tiny_config(scenes, **options), tmp_path)
    start, end = (torch.load(folder / "last.pth")["state_dict"] for folder in (trained, tmp_path))
    assert_close(end["backbone.stem.0.weight"], start["backbone.stem.0.weight"])
