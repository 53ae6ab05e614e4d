"""Hungarian matching of every output and image of a batch at once."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.structures.bbox import bbox_overlaps
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from .targets import Matches, Predictions, Targets, corners

_WORST_COST = 1e6


@dataclass(frozen=True)
class HungarianMatcher:
    """Pairs queries with objects at the least sum of a focal, an L1 and a GIoU cost."""

    cls_weight: float = 2.0
    l1_weight: float = 5.0
    giou_weight: float = 2.0
    alpha: float = 0.25
    gamma: float = 2.0

    def cost(self, predictions: Predictions, targets: Targets) -> Tensor:
        """(L, B, M, Q): what it costs for each query to answer each object."""
        logits, boxes = predictions
        p = logits.sigmoid()
        as_object = self.alpha * (1 - p) ** self.gamma * F.softplus(-logits)
        as_background = (1 - self.alpha) * p**self.gamma * F.softplus(logits)
        labels = targets.labels.clamp(max=logits.shape[-1] - 1)[None, :, :, None]
        focal = (as_object - as_background).transpose(2, 3).take_along_dim(labels, 2)
        wanted = targets.boxes.expand(len(boxes), -1, -1, -1)
        l1 = (wanted[:, :, :, None] - boxes[:, :, None]).abs().sum(-1)
        giou = bbox_overlaps(corners(wanted), corners(boxes), mode="giou")
        return self.cls_weight * focal + self.l1_weight * l1 - self.giou_weight * giou

    @torch.no_grad()
    def __call__(self, predictions: Predictions, targets: Targets) -> Matches:
        # A diverged step must still get a loss, so that the optimiser can see it and skip it.
        cost = self.cost(predictions, targets).nan_to_num(_WORST_COST, _WORST_COST, _WORST_COST)
        rows = []
        for output, images in enumerate(cost.cpu().numpy()):  # the only wait for the device
            for image, count in enumerate(targets.counts):
                target, query = linear_sum_assignment(images[image, :count])
                rows.append(np.stack(np.broadcast_arrays(output, image, query, target)))
        return Matches(*torch.from_numpy(np.concatenate(rows, 1)).to(cost.device))
