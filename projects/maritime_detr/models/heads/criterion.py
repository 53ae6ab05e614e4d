"""The loss on assigned predictions."""

import torch
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from mmdet.utils import ConfigType
from torch import Tensor, nn

from ..losses.overlap import overlaps
from .geometry import l1_terms
from .targets import UNASSIGNED, Predictions, Targets

# IoU does not depend on scale, but MMDetection's losses floor areas at 1e-6, which in fractions
# of a 4K frame is 8 square pixels.
_SAFE_SCALE = 1024.0


def _corners(boxes: Tensor) -> Tensor:
    return bbox_cxcywh_to_xyxy(boxes * _SAFE_SCALE)


class SetCriterion(nn.Module):
    """A class loss on every query and two box losses on the assigned ones, over all outputs.

    Unassigned queries are masked rather than left out, so that no shape depends on the labels.
    """

    def __init__(
        self,
        loss_cls: ConfigType,
        loss_bbox: ConfigType,
        loss_iou: ConfigType,
        relative_l1: bool = False,
    ) -> None:
        super().__init__()
        self.relative_l1 = relative_l1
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
        """Returns the class, L1 and IoU losses, each divided by `normaliser`.

        `assignment` is (L, B, Q). Queries that are False in `counted` (Q,) get no class loss.
        """
        logits, boxes = predictions
        logits = targets.without_unlabelled(logits, (assignment != UNASSIGNED)[..., None])
        assigned, index = (assignment != UNASSIGNED).view(-1, 1), assignment.clamp(min=0)
        labels = targets.labels[None].take_along_dim(index, 2).view(-1, 1)
        wanted = targets.boxes[None].take_along_dim(index[..., None], 2).view(-1, 4)
        boxes = boxes.reshape(-1, 4)

        positive = assigned & (labels == torch.arange(logits.shape[-1], device=logits.device))
        quality = overlaps(_corners(boxes.detach()), _corners(wanted))[0][:, None] * positive
        weight = None if counted is None else counted[:, None]
        quality, positive = quality.view(logits.shape), positive.view(logits.shape)
        loss_cls = self.loss_cls(logits, quality, weight, None, "none", positive)
        losses = {"loss_cls": loss_cls.sum(), **self.box_losses(boxes, wanted, assigned)}
        return {name: loss / normaliser for name, loss in losses.items()}

    def box_losses(self, boxes: Tensor, wanted: Tensor, weights: Tensor) -> dict[str, Tensor]:
        """Returns the L1 and IoU losses of (N, 4) boxes, each summed with (N, 1) `weights`."""
        l1 = self.loss_bbox(*l1_terms(boxes, wanted, self.relative_l1), reduction_override="none")
        iou = self.loss_iou(_corners(boxes), _corners(wanted), reduction_override="none")
        return {"loss_bbox": (l1 * weights).sum(), "loss_iou": (iou * weights[:, 0]).sum()}
