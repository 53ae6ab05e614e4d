import copy

import pytest
import torch
from torch.testing import assert_close

from maritime_detr.training.muon import Muon, orthogonalise


@pytest.mark.parametrize("shape", [(24, 60), (60, 24)])
def test_it_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    matrices = torch.randn(3, *shape) * torch.logspace(0, -1, shape[1])
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    values = left.mT @ orthogonalise(matrices) @ right.mT
    diagonal = values.diagonal(dim1=1, dim2=2)
    assert diagonal.min() > 0.6 and diagonal.max() < 1.25
    assert (values - diagonal.diag_embed()).abs().max() < 0.1


def test_a_matrix_of_low_rank_stays_finite_also_under_tf32(device, request):
    settings = torch.backends.cuda.matmul
    before, settings.fp32_precision = settings.fp32_precision, "tf32"
    request.addfinalizer(lambda: setattr(settings, "fp32_precision", before))
    matrices = torch.randn(2, 128, 1) @ torch.randn(2, 1, 1152)
    matrices[1] = 0
    values = torch.linalg.svdvals(orthogonalise(matrices.to(device)))
    assert 0.6 < values[0, 0] < 1.25 and values[0, 1] < 0.01 and not values[1].any()


@pytest.mark.parametrize("shape", [(64, 200), (200, 64)])
def test_strips_step_as_matrices_of_their_own(shape):
    whole, axis = torch.zeros(shape, requires_grad=True), shape.index(64)
    whole.grad = torch.randn(shape)
    strips = [each.detach().clone().requires_grad_() for each in whole.chunk(2, axis)]
    for strip, gradient in zip(strips, whole.grad.chunk(2, axis), strict=True):
        strip.grad = gradient.clone()
    Muon([whole], block=32, lr=1).step()
    Muon(strips, lr=1).step()
    assert_close(whole, torch.cat(strips, axis), atol=1e-3, rtol=0)


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
def test_steps_equal_pytorchs_muon_and_adamw_also_after_loading():
    kernel = torch.randn(32, 16, 3, 3).to(memory_format=torch.channels_last)
    ours = [each.requires_grad_() for each in (kernel, torch.randn(5, 32))]
    theirs = [each.detach().flatten(1).clone().requires_grad_() for each in ours]
    start, shared = theirs[0].detach().clone(), dict(lr=0.01, weight_decay=0.1)
    references = [
        torch.optim.Muon(theirs[:1], adjust_lr_fn="match_rms_adamw", **shared),
        torch.optim.AdamW(theirs[1:], **shared),
    ]
    optimiser = Muon(ours, **shared)
    for _ in range(4):
        for own, other in zip(ours, theirs, strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.flatten(1).clone()
        for each in optimiser, *references:
            each.step()
        state, optimiser = copy.deepcopy(optimiser.state_dict()), Muon(ours, **shared)
        optimiser.load_state_dict(state)
    assert_close(ours[1], theirs[1])
    assert (ours[0].flatten(1) - theirs[0]).norm() < 0.03 * (theirs[0] - start).norm()
