"""Hungarian matching of every output and image of a batch at once."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from ..losses.overlap import overlaps
from .geometry import l1_terms
from .targets import UNASSIGNED, Predictions, Targets

_WORST_COST = 1e6


@dataclass(frozen=True)
class HungarianMatcher:
    """Pairs queries with objects at the least sum of a focal, an L1 and a GIoU cost."""

    cls_weight: float = 2.0
    l1_weight: float = 5.0
    giou_weight: float = 2.0
    alpha: float = 0.25
    gamma: float = 2.0
    relative_l1: bool = False

    @torch.no_grad()
    def cost(self, predictions: Predictions, targets: Targets) -> Tensor:
        """Returns the (L, B, M, Q) cost of matching each object with each query."""
        logits, boxes = predictions
        p = logits.sigmoid()
        as_object = self.alpha * (1 - p) ** self.gamma * F.softplus(-logits)
        as_background = (1 - self.alpha) * p**self.gamma * F.softplus(logits)
        labels = targets.labels.clamp(max=logits.shape[-1] - 1)[None, :, :, None]
        focal = (as_object - as_background).transpose(2, 3).take_along_dim(labels, 2)
        wanted, boxes = targets.boxes[:, :, None], boxes[:, :, None]
        l1 = torch.sub(*l1_terms(boxes, wanted, self.relative_l1)).abs().sum(-1)
        _, giou = overlaps(bbox_cxcywh_to_xyxy(wanted), bbox_cxcywh_to_xyxy(boxes))
        cost = self.cls_weight * focal + self.l1_weight * l1 - self.giou_weight * giou
        # A diverged step must still get a loss, so that the optimiser can see it and skip it.
        return cost.nan_to_num(_WORST_COST, _WORST_COST, _WORST_COST)

    @staticmethod
    def solve(cost: Tensor, targets: Targets) -> Tensor:
        """Returns the cheapest (L, B, Q) assignment. No other part of the loss runs on the CPU."""
        counts = targets.counts.tolist()
        matrices = cost[:, :, : max(counts)].cpu().numpy()
        assignment = np.full((*cost.shape[:2], cost.shape[3]), UNASSIGNED, np.int64)
        for output, image in np.ndindex(*cost.shape[:2]):
            objects, queries = linear_sum_assignment(matrices[output, image, : counts[image]])
            assignment[output, image, queries] = objects
        return torch.from_numpy(assignment).to(cost.device)
