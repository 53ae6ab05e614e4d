"""The head's settings for full resolution."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from maritime_detr.checkpoints.config import load_config
from maritime_detr.models import CCFF
from maritime_detr.models.heads.dense import dense_targets
from maritime_detr.models.heads.selection import repeats
from maritime_detr.models.heads.targets import Targets
from tests.tiny import build_model, make_samples, randomise


def head_on_blank_water():
    """A head for which a map of zeros is certainly empty, and a patch with something on it."""
    options = {"model.bbox_head.num_queries": 6, "model.bbox_head.distinct_queries": False}
    head = randomise(build_model("fullres_nano_custom", **options).bbox_head).eval()
    head.projs[0].norm.bias.data.zero_()
    head.projs[0].norm.running_mean.zero_()
    for layer in head.decoder.layers:
        layer.cross_attn.value_proj.bias.data.zero_()  # beyond the map reads as zero too
    return head, torch.randn(1, 64, 8, 8)


@torch.no_grad()
def test_an_object_gets_the_same_box_and_loss_wherever_it_is_in_whatever_window():
    head, patch = head_on_blank_water()
    results = []
    for left, right, top, bottom in (4, 4, 4, 4), (90, 30, 7, 50):
        level = F.pad(patch, (left, right, top, bottom))
        size = 8 * torch.tensor(level.shape[:1:-1])
        logits, boxes = head([level])
        origin = 8 * torch.tensor([left, top, 0, 0])
        (sample,) = make_samples([1], tuple(size.flip(0).tolist()))
        sample.gt_instances.labels[:] = 2
        sample.gt_instances.bboxes[0] = torch.tensor([20, 22, 34, 41]) + origin[:2].repeat(2)
        losses = head.loss([level], [sample])
        del losses["loss_dense"]  # it adds up the water too
        results.append((logits, boxes * size.repeat(2) - origin, losses))
    assert_close(*results, atol=2e-3, rtol=2e-3)


def test_repeats_against_a_plain_loop():
    scores = torch.rand(1, 5, 7)
    boxes = torch.cat([torch.rand(1, 5, 7, 2), 0.3 + torch.rand(1, 5, 7, 2)], -1)
    expected = torch.zeros(5, 7, dtype=torch.bool)
    for own, other in itertools.product(itertools.product(range(5), range(7)), repeat=2):
        a, b = boxes[0][own], boxes[0][other]
        adjacent = max(abs(own[0] - other[0]), abs(own[1] - other[1])) == 1
        same = ((a[:2] - b[:2]).abs() < 0.35 * a[2:].minimum(b[2:])).all()
        expected[own] |= bool(adjacent and same and scores[0][other] > scores[0][own])
    assert 5 < expected.sum() < 30
    assert repeats(scores.flatten(1), boxes.flatten(1, 2), (5, 7)).view(5, 7).equal(expected)


def test_dense_targets_give_the_tiniest_object_a_full_score_and_an_equal_say():
    tiny, large = [0.2, 0.3, 0.01, 0.01], [0.65, 0.65, 0.6, 0.3]  # the first is between four cells
    targets = Targets(
        torch.tensor([[0, 1, 2]]), torch.tensor([[tiny, large, [0] * 4]]), torch.tensor([2])
    )
    scores, boxes, weights = dense_targets(targets, [torch.empty(1, 10, 10, 1)], 2)
    scores = scores.view(10, 10, 2)
    assert_close(scores[2:4, 1:3, 0], torch.ones(2, 2))
    assert_close(scores[6, 6:9, 1], torch.tensor([0, -0.5, -2]).exp())  # a deviation of one cell
    assert_close(scores[6:8, 6, 1], torch.tensor([0, -2.0]).exp())
    for box in tiny, large:
        assert weights[(boxes == torch.tensor(box)).all(-1)].sum() == pytest.approx(1, abs=0.01)


def test_a_neck_with_fewer_outputs_gives_the_finest_of_the_same_maps():
    whole, short = CCFF([8, 16, 32], 16, encoder=None), CCFF([8, 16, 32], 16, 0, 2, encoder=None)
    assert not short.load_state_dict(whole.state_dict(), strict=False).missing_keys
    maps = [torch.randn(2, 8 * 2**i, 16 // 2**i, 16 // 2**i) for i in range(3)]
    assert_close(short(maps), whole(maps)[:2])


@pytest.mark.parametrize("paper", ["mso_detr_starnet_s1", "sr_detr_r18"])
@pytest.mark.parametrize("data", ["seadronessee", "hituav", "custom"])
def test_the_full_resolution_configs_keep_the_papers_parts_and_data(paper, data):
    theirs = load_config(f"{paper}_{data}")
    ours = load_config(f"fullres_{paper.split('_')[0]}_detr_{data}")
    assert (ours.model.backbone, ours.model.neck) == (theirs.model.backbone, theirs.model.neck)
    for key in "in_channels", "embed_dims", "decoder", "loss_iou":
        assert ours.model.bbox_head[key] == theirs.model.bbox_head[key]
    for key in "layout", "data_root", "metainfo":
        assert ours.val_dataloader.dataset.get(key) == theirs.val_dataloader.dataset.get(key)
