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


def test_deformable_attention_reads_a_ramp_at_its_points(device):
    layer = ops.MultiScaleDeformableAttention(2, 1, 1, 2, dropout=0, batch_first=True)
    with torch.no_grad():
        for linear in layer.value_proj, layer.output_proj:
            linear.weight.copy_(torch.eye(2))
        layer.sampling_offsets.bias.copy_(torch.tensor([1.0, 0, 0, -1]))  # in pixels
        layer.attention_weights.bias.copy_(torch.tensor([3.0, 1]).log())
    rows, columns = torch.meshgrid(torch.arange(6.0), torch.arange(8.0), indexing="ij")
    inputs = dict(
        query=torch.zeros(1, 1, 2),
        value=torch.stack([columns, rows], -1).view(1, 48, 2),
        reference_points=torch.tensor([3.5 / 8, 2.5 / 6]).view(1, 1, 1, 2),
        spatial_shapes=torch.tensor([[6, 8]]),
        level_start_index=torch.tensor([0]),
    )
    read = layer.to(device)(**{key: value.to(device) for key, value in inputs.items()})
    assert read.flatten().tolist() == pytest.approx([3 + 0.75, 2 - 0.25])


def test_any_other_operator_is_named():
    with pytest.raises(NotImplementedError, match="box_iou_rotated needs compiled mmcv"):
        ops.box_iou_rotated(torch.ones(1, 5), torch.ones(1, 5))
