"""The loss on matched predictions."""

import torch
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps
from mmdet.utils import ConfigType
from torch import Tensor, nn

from .targets import Matches, Predictions, Targets, corners


class SetCriterion(nn.Module):
    """A class loss on every query and two box losses on the matched ones, over all outputs."""

    def __init__(self, loss_cls: ConfigType, loss_bbox: ConfigType, loss_iou: ConfigType) -> None:
        super().__init__()
        self.loss_cls = MODELS.build(loss_cls)
        self.loss_bbox = MODELS.build(loss_bbox)
        self.loss_iou = MODELS.build(loss_iou)

    def forward(
        self,
        predictions: Predictions,
        targets: Targets,
        matches: Matches,
        normaliser: float | Tensor,
    ) -> dict[str, Tensor]:
        queries = matches.output, matches.image, matches.query
        objects = matches.image, matches.target
        boxes, wanted = predictions.boxes[queries], targets.boxes[objects]
        xyxy, wanted_xyxy = corners(boxes), corners(wanted)

        iou = bbox_overlaps(xyxy.detach(), wanted_xyxy, is_aligned=True)
        cells = (*queries, targets.labels[objects])
        quality = torch.zeros_like(predictions.logits).index_put_(cells, iou)
        positive = torch.zeros_like(quality, dtype=torch.bool)
        positive.index_put_(cells, positive.new_ones(()))
        return {
            "loss_cls": self.loss_cls(
                predictions.logits, quality, avg_factor=normaliser, positive=positive
            ),
            "loss_bbox": self.loss_bbox(boxes, wanted, avg_factor=normaliser),
            "loss_iou": self.loss_iou(xyxy, wanted_xyxy, avg_factor=normaliser),
        }
