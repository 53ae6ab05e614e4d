import pytest
import torch
from mmdet.models.losses import GIoULoss
from mmdet.models.losses import QualityFocalLoss as StockQualityFocalLoss
from torch.testing import assert_close
from torchvision.ops import box_iou, generalized_box_iou

from maritime_detr.models import FocalerGIoULoss, QualityFocalLoss


def random_pairs(count=200):
    target = torch.rand(count, 4).double() * 30 + 4
    target[:, 2:] += target[:, :2]
    pred = target + torch.randn(count, 4) * torch.logspace(-2, 0, count)[:, None].double()
    pred[::9] += 50  # some do not overlap
    return pred.requires_grad_(), target


@pytest.mark.parametrize(("d", "u"), [(0, 0.95), (0.3, 0.7)])
def test_focaler_giou_and_its_gradient_follow_the_formula(d, u):
    pred, target = random_pairs()
    iou, giou = box_iou(pred, target).diag(), generalized_box_iou(pred, target).diag()
    focaler = torch.where(iou < d, 0, torch.where(iou > u, 1, (iou - d) / (u - d)))
    expected = 1 - giou + iou - focaler
    loss = FocalerGIoULoss(d, u, reduction="none")(pred, target)
    assert_close(loss, expected)
    assert_close(*(torch.autograd.grad(each.sum(), pred) for each in (loss, expected)))


@pytest.mark.parametrize("weight_shape", [(200,), (200, 4)])
def test_focaler_giou_over_the_whole_range_is_mmdetections_giou(weight_shape):
    arguments = *random_pairs(), torch.rand(weight_shape).double()
    expected = GIoULoss(loss_weight=2)(*arguments, avg_factor=7)
    assert_close(FocalerGIoULoss(0, 1, loss_weight=2)(*arguments, avg_factor=7), expected)


@pytest.mark.parametrize("count", [0, 3])
def test_focaler_giou_without_positives_is_a_connected_zero(count):
    pred = torch.zeros(count, 4, requires_grad=True)
    loss = FocalerGIoULoss()(pred, torch.zeros(count, 4), torch.zeros(count, 4))
    loss.backward()
    assert loss == 0 and torch.equal(pred.grad, torch.zeros(count, 4))


def test_focaler_giou_of_large_half_precision_boxes_does_not_overflow():
    pred, target = torch.tensor([[[0.0, 0, 512, 512]], [[0, 0, 1024, 512]]]).half()
    assert FocalerGIoULoss()(pred, target).item() == pytest.approx(1 - 0.5 / 0.95)


def test_quality_focal_loss_is_mmdetections():
    logits, target = torch.randn(50, 3), torch.rand(50, 3).round(decimals=0) * torch.rand(50, 3)
    expected = StockQualityFocalLoss(loss_weight=4)(logits, target, avg_factor=7)
    assert_close(QualityFocalLoss(loss_weight=4)(logits, target, avg_factor=7), expected)


def test_focaler_giou_refuses_an_empty_range():
    with pytest.raises(ValueError, match="d < u"):
        FocalerGIoULoss(d=0.5, u=0.5)
