"""The stand-ins against their definitions, on each device at hand."""

import pytest
import torch
from mmcv import ops
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss, sigmoid_focal_loss
from torch.testing import assert_close


def test_nms(device):
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 0, 11, 10], [6, 0, 16, 10], [1, 0, 11, 10]])
    scores, classes = torch.tensor([0.5, 0.9, 0.7, 0.6]), torch.tensor([0, 0, 0, 1])
    arguments = (tensor.to(device) for tensor in (boxes, scores, classes))
    _, kept = ops.batched_nms(*arguments, dict(type="nms", iou_threshold=0.5))
    assert kept.tolist() == [1, 2, 3]


def test_roi_align_reads_a_ramp_at_the_bin_centres(device):
    ramp = torch.arange(16.0, device=device).expand(1, 1, 16, 16).requires_grad_()
    rois = torch.tensor([[0.0, 4, 4, 20, 12]], device=device)
    pooled = ops.RoIAlign((1, 2), spatial_scale=0.5)(ramp.contiguous(), rois)
    assert pooled.flatten().tolist() == pytest.approx([3.5, 7.5]) and pooled.requires_grad


def test_focal_loss(device):
    logits, labels = torch.randn(9, 3, device=device), torch.randint(4, (9,), device=device)
    one_hot = torch.nn.functional.one_hot(labels, 4)[:, :3]
    assert_close(sigmoid_focal_loss(logits, labels), py_sigmoid_focal_loss(logits, one_hot))


def test_deformable_attention_is_the_same_on_each_device(device):
    layer = ops.MultiScaleDeformableAttention(16, 2, 1, 2, dropout=0, batch_first=True)
    inputs = dict(
        query=torch.randn(1, 3, 16),
        value=torch.randn(1, 20, 16),
        reference_points=torch.rand(1, 3, 1, 2),
        spatial_shapes=torch.tensor([[4, 5]]),
        level_start_index=torch.tensor([0]),
    )
    expected = layer(**inputs)
    assert_close(layer.to(device)(**{k: v.to(device) for k, v in inputs.items()}).cpu(), expected)


def test_any_other_operator_is_named():
    with pytest.raises(NotImplementedError, match="box_iou_rotated needs compiled mmcv"):
        ops.box_iou_rotated(torch.ones(1, 5), torch.ones(1, 5))
