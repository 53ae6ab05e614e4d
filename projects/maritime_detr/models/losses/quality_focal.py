"""The quality focal loss (Li et al., "Generalized Focal Loss") against soft targets."""

import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import MODELS


@MODELS.register_module()
class QualityFocalLoss(nn.Module):
    """Cross-entropy weighted by |target - p|^beta.

    It gives the same values as MMDetection's, without synchronising with the device.
    """

    def __init__(self, beta: float = 2.0, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.beta = beta
        self.loss_weight = loss_weight

    def forward(self, pred: Tensor, target: Tensor, avg_factor: float | Tensor) -> Tensor:
        """Returns the loss summed over the logits in `pred`, divided by `avg_factor`."""
        entropy = F.binary_cross_entropy_with_logits(pred, target, reduction="none")
        focus = (target - pred.sigmoid()).abs() ** self.beta
        return self.loss_weight * (entropy * focus).sum() / avg_factor
