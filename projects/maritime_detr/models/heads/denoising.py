"""Contrastive denoising: extra training queries made by disturbing the labels (from DINO)."""

from typing import NamedTuple

import numpy as np
import torch
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_xyxy_to_cxcywh
from torch import Tensor, nn

from .targets import Matches, Targets


class NoisyQueries(NamedTuple):
    """D denoising queries: `groups` runs of M positives and then M negatives.

    `visible` is the (D + Q, D + Q) attention mask with the Q ordinary queries placed last.
    """

    content: Tensor
    boxes: Tensor
    visible: Tensor
    groups: int

    def matches(self, targets: Targets, num_outputs: int) -> Matches:
        """Each positive answers the object that it was made from."""
        slots = targets.labels.shape[1]
        filled = np.arange(slots) < np.array(targets.counts)[:, None]
        everywhere = np.broadcast_to(filled, (num_outputs, self.groups, *filled.shape))
        output, group, image, target = everywhere.nonzero()
        rows = np.stack([output, image, 2 * slots * group + target, target])
        return Matches(*torch.from_numpy(rows).to(self.boxes.device, non_blocking=True))


class Denoising(nn.Module):
    """Makes the denoising queries.

    Args:
        num_positives: How many positives to aim for; there are as many negatives.
        label_noise: The probability that a label is drawn anew.
        box_noise: Each edge of a positive moves by up to this many half-sides of its box, and each
            edge of a negative by one to two times that.
    """

    def __init__(
        self,
        num_classes: int,
        embed_dims: int,
        num_positives: int = 100,
        label_noise: float = 0.25,
        box_noise: float = 1.0,
    ) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.num_positives = num_positives
        self.label_noise = label_noise
        self.box_noise = box_noise
        self.class_embed = nn.Embedding(num_classes + 1, embed_dims, padding_idx=num_classes)

    def forward(self, targets: Targets, num_queries: int) -> NoisyQueries:
        slots = targets.labels.shape[1]
        # An empty batch keeps one group of padding, so that every parameter has a gradient.
        groups = max(1, self.num_positives // slots) if any(targets.counts) else 1
        labels, boxes = targets.labels.repeat(1, 2 * groups), targets.boxes.repeat(1, 2 * groups, 1)
        device, count = labels.device, labels.shape[1]

        redraw = torch.rand(labels.shape, device=device) < self.label_noise
        redraw &= labels < self.num_classes
        labels = torch.where(redraw, torch.randint_like(labels, self.num_classes), labels)

        index = torch.arange(count + num_queries, device=device)
        is_negative = (index[:count, None] // slots) % 2
        sign = torch.randint_like(boxes, 2) * 2 - 1
        reach = boxes[..., 2:].repeat(1, 1, 2) * (self.box_noise / 2)
        moved = bbox_cxcywh_to_xyxy(boxes) + sign * (torch.rand_like(boxes) + is_negative) * reach
        boxes = bbox_xyxy_to_cxcywh(moved.clamp(0, 1))

        group = (index // (2 * slots)).clamp(max=groups)  # ordinary queries form the last group
        visible = (group[:, None] == group) | (group == groups)
        return NoisyQueries(self.class_embed(labels), boxes, visible, groups)
