"""The varifocal loss as RT-DETR uses it, and its successor in DEIM."""

from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models.losses import weight_reduce_loss
from torch import Tensor, nn

from ...registry import MODELS


@MODELS.register_module()
class VarifocalLoss(nn.Module):
    """Cross-entropy against IoU scores, weighted by the score, or by alpha * p^gamma at zero.

    It differs from MMDetection's in two ways. No gradient flows through the weight, and a match
    whose IoU is zero can be marked as `positive`, so that it is not pushed down as background.
    """

    def __init__(
        self,
        alpha: float = 0.75,
        gamma: float = 2.0,
        reduction: str = "mean",
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.alpha = alpha
        self.gamma = gamma
        self.reduction = reduction
        self.loss_weight = loss_weight

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | Tensor | None = None,
        reduction_override: str | None = None,
        positive: Tensor | None = None,
    ) -> Tensor:
        """Returns the loss of logits `pred` against IoUs `target`, both (..., classes)."""
        background = self.alpha * pred.detach().sigmoid() ** self.gamma
        positive = target > 0 if positive is None else positive
        target, foreground = self._positives(target)
        focus = torch.where(positive, foreground, background)
        loss = F.binary_cross_entropy_with_logits(pred, target, focus, reduction="none")
        reduction = reduction_override or self.reduction
        return self.loss_weight * weight_reduce_loss(loss, weight, reduction, avg_factor)

    def _positives(self, iou: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the target and the weight of a match."""
        return iou, iou


@MODELS.register_module()
class MatchabilityLoss(VarifocalLoss):
    """DEIM's matchability-aware loss (Huang et al., 2024, equation 4).

    A match is drawn to IoU^gamma with full weight, so that poor matches teach too.
    """

    def __init__(self, alpha: float = 1.0, gamma: float = 1.5, **kwargs: Any) -> None:
        super().__init__(alpha, gamma, **kwargs)

    def _positives(self, iou: Tensor) -> tuple[Tensor, Tensor]:
        return iou**self.gamma, torch.ones_like(iou)
