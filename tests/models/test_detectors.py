import copy
import zlib

import pytest
import torch
from torch.testing import assert_close

from maritime_detr.models.fold import streamline
from tests.tiny import build_model, enliven, make_samples

PARAMETERS = {
    "rtdetr_r18_seadronessee": 20_088_164,
    "mso_detr_starnet_s1_seadronessee": 6_454_260,
    "sr_detr_r18_seadronessee": 21_045_348,
}


@pytest.fixture(scope="module", params=PARAMETERS)
def model(request):
    torch.manual_seed(0)
    model = build_model(request.param)
    assert sum(p.numel() for p in model.parameters()) == PARAMETERS[request.param]
    return enliven(model).double().eval()


@torch.no_grad()
def test_any_size_runs_and_leaves_nothing_cached(model):
    image = torch.rand(1, 3, 64, 160).double()
    first = model(image)
    for size in (160, 64), (97, 131), (9, 17), (1, 1):
        logits, boxes = model(torch.rand(1, 3, *size).double())
        assert logits.isfinite().all() and ((boxes >= 0) & (boxes <= 1)).all()
    assert_close(model(image), first, rtol=0, atol=0)


@torch.no_grad()
def test_an_image_gives_the_same_boxes_alone_and_in_a_batch(model):
    images = torch.rand(3, 3, 96, 128).double()
    assert_close([out[1:2] for out in model(images)], list(model(images[1:2])))


@torch.no_grad()
def test_folding_changes_no_output(model):
    folded, image = copy.deepcopy(model), torch.rand(1, 3, 97, 131).double()
    streamline(folded)
    assert not any(isinstance(m, torch.nn.BatchNorm2d) for m in folded.bbox_head.modules())
    assert_close(folded(image), model(image))


def test_weights_keep_the_names_of_checkpoint_format_1(model):
    """A change here would lock users out of their checkpoints, unless it brings a migration."""
    layout = sorted((name, tuple(value.shape)) for name, value in model.state_dict().items())
    assert zlib.crc32(repr(layout).encode()) in (807303980, 3091756502, 3389924849)


def test_every_parameter_gets_a_gradient(model):
    model = copy.deepcopy(model).float().train()
    losses = model(torch.rand(2, 3, 70, 90), make_samples((3, 0), (70, 90)), mode="loss")
    sum(losses.values()).backward()
    assert [n for n, p in model.named_parameters() if p.grad is None or not p.grad.any()] == []
