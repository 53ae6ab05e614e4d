"""The loss on assigned predictions."""

import torch
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from mmdet.utils import ConfigType
from torch import Tensor, nn

from ..losses.overlap import overlaps
from .targets import UNASSIGNED, Predictions, Targets

# IoU does not depend on scale, but MMDetection's losses floor areas at 1e-6, which in fractions
# of a 4K frame is 8 square pixels.
_SAFE_SCALE = 1024.0


class SetCriterion(nn.Module):
    """A class loss on every query and two box losses on the assigned ones, over all outputs.

    Unassigned queries are masked rather than left out, so that no shape depends on the labels.
    """

    def __init__(self, loss_cls: ConfigType, loss_bbox: ConfigType, loss_iou: ConfigType) -> None:
        super().__init__()
        self.loss_cls = MODELS.build(loss_cls)
        self.loss_bbox = MODELS.build(loss_bbox)
        self.loss_iou = MODELS.build(loss_iou)

    def forward(
        self,
        predictions: Predictions,
        targets: Targets,
        assignment: Tensor,
        normaliser: Tensor,
        counted: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """`assignment` is (L, B, Q). `counted` (Q,) can take queries out of the class loss."""
        logits, boxes = predictions
        assigned, index = (assignment != UNASSIGNED).view(-1, 1), assignment.clamp(min=0)
        labels = targets.labels[None].take_along_dim(index, 2).view(-1, 1)
        wanted = targets.boxes[None].take_along_dim(index[..., None], 2).view(-1, 4)
        boxes = boxes.reshape(-1, 4)
        xyxy, wanted_xyxy = (bbox_cxcywh_to_xyxy(each * _SAFE_SCALE) for each in (boxes, wanted))

        positive = assigned & (labels == torch.arange(logits.shape[-1], device=logits.device))
        quality = overlaps(xyxy.detach(), wanted_xyxy)[0][:, None] * positive
        weight = None if counted is None else counted[:, None]
        quality, positive = quality.view(logits.shape), positive.view(logits.shape)
        losses = {
            "loss_cls": self.loss_cls(logits, quality, weight, None, "none", positive),
            "loss_bbox": self.loss_bbox(boxes, wanted, reduction_override="none") * assigned,
            "loss_iou": self.loss_iou(xyxy, wanted_xyxy, reduction_override="none")
            * assigned[:, 0],
        }
        return {name: loss.sum() / normaliser for name, loss in losses.items()}
