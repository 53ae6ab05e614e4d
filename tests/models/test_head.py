"""The batched matcher and loss against versions that take one image and one layer at a time."""

import pytest
import torch
import torch.nn.functional as F
from mmdet.models.task_modules import HungarianAssigner
from mmengine.structures import InstanceData
from torch.testing import assert_close
from torchvision.ops import box_convert, box_iou, generalized_box_iou

from maritime_detr.models import RTDETRHead
from maritime_detr.models.heads.denoising import Denoising
from maritime_detr.models.heads.matcher import HungarianMatcher
from maritime_detr.models.heads.targets import Predictions, Targets
from maritime_detr.models.losses.overlap import overlaps
from tests.tiny import make_samples, randomise

SIZE = (96, 160)
SCALE = torch.tensor([160.0, 96, 160, 96])


def xyxy(boxes):
    return box_convert(boxes, "cxcywh", "xyxy")


def plain_match(logits, boxes, sample):
    """(query, object) pairs from MMDetection's assigner."""
    assigner = HungarianAssigner(
        [
            dict(type="mmdet.FocalLossCost", weight=2.0),
            dict(type="mmdet.BBoxL1Cost", weight=5.0, box_format="xywh"),
            dict(type="mmdet.IoUCost", weight=2.0, iou_mode="giou"),
        ]
    )
    found = InstanceData(scores=logits.detach(), bboxes=xyxy(boxes.detach()) * SCALE)
    assigned = assigner.assign(found, sample.gt_instances, sample.metainfo).gt_inds
    return [(query, int(index) - 1) for query, index in enumerate(assigned) if index > 0]


def plain_loss(logits, boxes, sample, pairs):
    score = torch.zeros_like(logits)
    weight = 0.75 * logits.detach().sigmoid() ** 2
    total = 0
    for query, index in pairs:
        label, wanted = sample.gt_instances.labels[index], sample.gt_instances.bboxes[index] / SCALE
        box = xyxy(boxes[query])[None]
        score[query, label] = weight[query, label] = box_iou(box.detach(), wanted[None]).item()
        total += 5 * (boxes[query] - box_convert(wanted, "xyxy", "cxcywh")).abs().sum()
        total += 2 * (1 - generalized_box_iou(box, wanted[None]).sum())
    entropy = -score * F.logsigmoid(logits) - (1 - score) * F.logsigmoid(-logits)
    return total + (weight * entropy).sum()


def plain_head_loss(head, maps, samples, noisy):
    """RT-DETR's training pass as its authors wrote it, with boxes predicted at every position."""
    levels = [f(x).permute(0, 2, 3, 1) for f, x in zip(head.projs, maps, strict=True)]
    anchors = torch.tensor(
        [
            [(x + 0.5) / level.shape[2], (y + 0.5) / level.shape[1], 0.05 * 2**i, 0.05 * 2**i]
            for i, level in enumerate(levels)
            for y in range(level.shape[1])
            for x in range(level.shape[2])
        ]
    )
    features = head.selection.embed(torch.cat([level.flatten(1, 2) for level in levels], 1))
    logits = head.selection.predictor.class_head(features)
    boxes = (head.selection.predictor.box_head(features) + anchors.logit()).sigmoid()
    best = logits.amax(-1).topk(head.num_queries).indices[..., None]
    features, logits, boxes = (t.take_along_dim(best, 1) for t in (features, logits, boxes))
    outputs = [(logits, boxes)]

    x = torch.cat([noisy.content, features.detach()], 1)
    detached = previous = torch.cat([noisy.boxes, boxes.detach()], 1)
    for layer, predictor in zip(head.decoder.layers, head.decoder.predictors, strict=True):
        x = layer(x, head.decoder.position(detached), detached, levels, noisy.visible)
        delta = predictor.box_head(x)
        outputs.append((predictor.class_head(x), (delta + previous.logit(1e-5)).sigmoid()))
        previous = (delta + detached.logit(1e-5)).sigmoid()
        detached = previous.detach()

    counts = [len(sample.gt_instances) for sample in samples]
    total, split = 0, -head.num_queries
    for depth, (logits, boxes) in enumerate(outputs):
        for image, sample in enumerate(samples):
            own = logits[image, split:], boxes[image, split:], sample
            total += plain_loss(*own, plain_match(*own))
            if depth:
                starts = [2 * max(counts) * group for group in range(noisy.groups)]
                pairs = [(start + i, i) for start in starts for i in range(counts[image])]
                used = 2 * max(counts) * noisy.groups
                own = logits[image, :used], boxes[image, :used], sample
                total += plain_loss(*own, pairs) / noisy.groups
    return total / sum(counts)


def small_head(**settings):
    decoder = dict(num_heads=2, feedforward_channels=16)
    return RTDETRHead(5, (8, 8), 16, num_queries=12, decoder=decoder, **settings)


def small_maps(batch):
    return [torch.randn(batch, 8, *hw, requires_grad=True) for hw in [(6, 10), (3, 5)]]


@pytest.mark.parametrize("counts", [(3, 0, 7), (25, 1), (0, 0)])
def test_matcher_equals_mmdetections(counts):
    samples = make_samples(counts, SIZE)
    boxes = torch.rand(3, len(counts), 20, 4) * torch.tensor([1, 1, 0.3, 0.3])
    logits = torch.randn(3, len(counts), 20, 5)
    matcher, targets = HungarianMatcher(), Targets.from_samples(samples, 5)
    assignment = matcher.solve(matcher.cost(Predictions(logits, boxes), targets), targets)
    matches = [[*at, assignment[tuple(at)].item()] for at in (assignment >= 0).nonzero().tolist()]
    assert matches == [
        [output, image, *pair]
        for output in range(3)
        for image, sample in enumerate(samples)
        for pair in plain_match(logits[output, image], boxes[output, image], sample)
    ]


def test_loss_and_every_gradient_equal_the_plain_version():
    head = randomise(small_head(denoising=dict(num_positives=13)))
    maps, samples = small_maps(3), make_samples((3, 0, 5), SIZE)
    torch.manual_seed(1)
    loss = sum(head.loss(maps, samples).values())
    torch.manual_seed(1)
    noisy = head.denoising(Targets.from_samples(samples, 5), 12)
    expected = plain_head_loss(head, maps, samples, noisy)
    assert_close(loss, expected)
    gradients = (torch.autograd.grad(y, [*maps, *head.parameters()]) for y in (loss, expected))
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_an_empty_batch_has_the_same_losses_and_reaches_every_parameter():
    head = small_head(loss_dense=dict(type="maritime_detr.QualityFocalLoss"))
    losses = head.loss(small_maps(2), make_samples((0, 0), SIZE))
    assert losses.keys() == head.loss(small_maps(2), make_samples((1, 2), SIZE)).keys()
    sum(losses.values()).backward()
    assert losses["loss_cls"] > 0 and losses["loss_bbox"] == 0
    assert all(p.grad is not None and p.grad.isfinite().all() for p in head.parameters())


def test_degenerate_boxes_keep_gradients_finite_in_bf16():
    head, samples = small_head(), make_samples((3,), SIZE)
    samples[0].gt_instances.bboxes[:2] = torch.tensor([[5, 5, 5, 5], [0, 0, 0.01, 0.01]])
    with torch.autocast("cpu", torch.bfloat16):
        losses = head.loss(small_maps(1), samples)
        assert head(small_maps(1))[1].dtype == torch.float32
    sum(losses.values()).backward()
    assert all(p.grad.isfinite().all() for p in head.parameters())


def test_iou_is_exact_for_two_pixels_of_a_4k_frame():
    boxes = torch.tensor([[100.0, 100, 102, 102], [101, 100, 103, 102]]) / 3840
    assert overlaps(*boxes) == pytest.approx((1 / 3, 1 / 3), abs=1e-4)


def test_denoising_groups_noise_and_mask():
    targets = Targets(
        torch.tensor([[1, 2, 3], [4, 5, 5]]), torch.zeros(2, 3, 4), torch.tensor([3, 1])
    )
    targets.boxes[targets.labels < 5] = torch.tensor([0.5, 0.5, 0.2, 0.1])
    layer = Denoising(5, 4, num_positives=3000)
    noisy = layer(targets, 2)
    assert noisy.groups == 1000

    moves = (xyxy(noisy.boxes[0]) - xyxy(targets.boxes[0, 0])) / torch.tensor([0.1, 0.05] * 2)
    positive, negative = moves.view(1000, 2, 12).unbind(1)
    assert positive.abs().max() < 1.001 and negative.abs().min() > 0.999
    assert (positive.abs().mean(), negative.abs().mean()) == pytest.approx((0.5, 1.5), abs=0.02)
    assert moves.mean() == pytest.approx(0, abs=0.03)
    kept = (noisy.content[0] == layer.class_embed(targets.labels[0].repeat(2000))).all(1)
    assert kept.float().mean() == pytest.approx(1 - 0.25 * 4 / 5, abs=0.02)
    assert not noisy.content[1].view(-1, 3, 4)[:, 1:].any()  # padding stays padding

    visible = Denoising(5, 4, num_positives=6)(targets, 2).visible
    expected = torch.block_diag(torch.ones(6, 6), torch.ones(6, 6), torch.ones(2, 2))
    expected[:, -2:] = 1
    assert torch.equal(visible, expected.bool())


def test_a_query_that_scores_on_two_classes_is_one_object_only_for_operators():
    logits, boxes = torch.full((1, 2, 5), -9.0), torch.rand(1, 2, 4)
    logits[0, 0, 1], logits[0, 0, 3], logits[0, 1, 4] = 3, 2, 1
    for multi_label, labels in (True, [1, 3]), (False, [1, 4]):
        head = small_head(test_cfg=dict(max_per_img=2, multi_label=multi_label))
        assert head.rank(logits, boxes)[2].tolist() == [labels]


def test_predictions_return_to_the_original_frame(monkeypatch):
    head, (sample,) = small_head(test_cfg=dict(max_per_img=1)), make_samples((0,), SIZE)
    sample.set_metainfo(dict(ori_shape=(960, 320), scale_factor=(0.5, 0.1)))
    output = torch.zeros(1, 1, 5), torch.tensor([[[0.9, 0.25, 0.4, 0.1]]])
    monkeypatch.setattr(head, "forward", lambda maps: output)
    (found,) = head.predict([], [sample], rescale=True)
    assert_close(found.bboxes, torch.tensor([[224.0, 192, 320, 288]]))
