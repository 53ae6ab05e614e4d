"""What can be checked of the recorded step without a GPU. tests/gpu has the rest."""

import copy

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from maritime_detr.models.heads.matcher import HungarianMatcher
from maritime_detr.training import cuda_graphs
from maritime_detr.training.optim import OptimWrapper
from tests.tiny import build_model, make_samples

WAITS = ("local_scalar", "nonzero", "lift_fresh", "masked_select", "unique")


class NoWaiting(TorchDispatchMode):
    """Fails on the operators that would read from a GPU, or copy to it."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert not any(word in str(function) for word in WAITS), function
        return function(*args, **kwargs or {})


def rehearse(step, stream, pool):
    """Stands in for recording. The step then runs its parts as plain code."""
    with NoWaiting():
        step.forward()
        step.assignment = torch.zeros_like(step.cost[:, :, 0], dtype=torch.long)
        step.backward()


@pytest.fixture
def one_thread():
    """On some CPUs, threads round the two graphs differently, which grows in the gradients."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.usefixtures("one_thread")
@pytest.mark.parametrize(
    "name",
    [
        "demo_synthetic",
        "rtdetr_r18_custom",
        "fast_mso_detr_starnet_s1_custom",
        "fullres_nano_custom",
    ],
)
def test_the_recorded_parts_never_wait_and_give_the_plain_gradients(name, monkeypatch):
    monkeypatch.setattr(torch.cuda, "Stream", lambda: None)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
    monkeypatch.setattr(cuda_graphs._Step, "record", rehearse)
    noiseless = {"_delete_": True, "label_noise": 0, "box_noise": 0}
    plain = build_model(name, **{"model.bbox_head.denoising": noiseless})
    model = copy.deepcopy(plain)
    wrapper = OptimWrapper(torch.optim.SGD(model.parameters(), lr=0), precision="fp32")
    step = cuda_graphs.GraphedTrainStep(model, wrapper)
    for counts in (5, 0), (120, 3), (2, 9):
        images = list(torch.randint(256, (2, 3, 96, 128)))
        batch = {"inputs": images, "data_samples": make_samples(counts, (96, 128), 2)}
        total, _ = plain.parse_losses(plain(**plain.data_preprocessor(batch, True), mode="loss"))
        assert_close(step(batch)["loss"], total)
        expected = torch.autograd.grad(total, list(plain.parameters()))
        assert_close(step.gradients, list(expected), atol=1e-3, rtol=1e-3)
    assert len(step._steps) == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.backbone.requires_grad_(False),
        lambda model: model.neck.eval(),
        lambda model: setattr(model.bbox_head.criterion.loss_iou, "loss_weight", 0),
        lambda model: setattr(model.bbox_head, "matcher", HungarianMatcher(cls_weight=9)),
    ],
)
def test_a_changed_model_is_recorded_anew(change, monkeypatch):
    recorded = []
    monkeypatch.setattr(torch.cuda, "Stream", lambda: None)
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
    monkeypatch.setattr(cuda_graphs._Step, "record", lambda *a: recorded.append(rehearse(*a)))
    model = build_model("demo_synthetic")
    wrapper = OptimWrapper(torch.optim.SGD(model.parameters(), lr=0.01), precision="fp32")
    step = cuda_graphs.GraphedTrainStep(model, wrapper)
    for action in lambda model: None, lambda model: None, change:
        action(model)
        images = list(torch.randint(256, (2, 3, 64, 64)))
        step({"inputs": images, "data_samples": make_samples((1, 2), (64, 64), 2)})
    assert len(recorded) == 2
