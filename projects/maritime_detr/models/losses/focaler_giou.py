"""Focaler-GIoU (Zhang and Zhang, Focaler-IoU; SR-DETR, section 3.4)."""

import torch
from mmdet.models.losses import weight_reduce_loss
from torch import Tensor, nn

from ...registry import MODELS
from .overlap import overlaps


def focaler_giou_loss(pred: Tensor, target: Tensor, d: float = 0.0, u: float = 0.95) -> Tensor:
    """The GIoU loss with its IoU term stretched from the range [d, u] to [0, 1].

    Args:
        pred: (N, 4) corners, in any unit.
        target: (N, 4) corners, in any unit.

    Returns:
        (N,) losses, computed in at least fp32.
    """
    dtype = torch.promote_types(pred.dtype, torch.float32)
    iou, giou = overlaps(pred.to(dtype), target.to(dtype))
    return 1 - giou + iou - ((iou - d) / (u - d)).clamp(0, 1)


@MODELS.register_module()
class FocalerGIoULoss(nn.Module):
    """`focaler_giou_loss`, as a replacement for MMDetection's `GIoULoss`."""

    def __init__(
        self, d: float = 0.0, u: float = 0.95, reduction: str = "mean", loss_weight: float = 1.0
    ) -> None:
        super().__init__()
        if not 0 <= d < u <= 1:
            raise ValueError(f"Focaler-GIoU needs 0 <= d < u <= 1, not d={d} and u={u}")
        self.d = d
        self.u = u
        self.reduction = reduction
        self.loss_weight = loss_weight

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | Tensor | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        """Returns the reduced loss of (N, 4) corners. `weight` is (N,) or (N, 4)."""
        loss = focaler_giou_loss(pred, target, self.d, self.u)
        if weight is not None and weight.dim() > 1:
            weight = weight.mean(-1)
        reduction = reduction_override or self.reduction
        if not len(loss) and reduction == "mean":
            return loss.sum()
        return self.loss_weight * weight_reduce_loss(loss, weight, reduction, avg_factor)


@MODELS.register_module()
class GIoULoss(FocalerGIoULoss):
    """The plain GIoU loss. Unlike MMDetection's, it can be recorded in a CUDA graph."""

    def __init__(self, reduction: str = "mean", loss_weight: float = 1.0) -> None:
        super().__init__(0.0, 1.0, reduction, loss_weight)
