"""Contrastive denoising: extra training queries made by disturbing the labels (from DINO)."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_xyxy_to_cxcywh
from torch import Tensor, nn

from .targets import UNASSIGNED, Targets


class NoisyQueries(NamedTuple):
    """D denoising queries: `groups` runs of M positives and then M negatives, and the unused rest.

    M is the batch's largest number of objects. D does not depend on it, so shapes stay fixed.

    Attributes:
        visible: The (D + Q, D + Q) attention mask, with the Q ordinary queries placed last.
        assignment: (B, D): the object that each positive query was made from.
        used: (D,) whether the query is in one of the groups.
    """

    content: Tensor
    boxes: Tensor
    visible: Tensor
    assignment: Tensor
    used: Tensor
    groups: Tensor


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

    def set_num_classes(self, count: int) -> None:
        """Resizes the embedding in place, with fresh weights."""
        embed = self.class_embed
        embed.weight.data = embed.weight.new_empty(count + 1, embed.embedding_dim)
        self.num_classes, embed.padding_idx, embed.num_embeddings = count, count, count + 1
        embed.reset_parameters()

    def forward(self, targets: Targets, num_queries: int) -> NoisyQueries:
        device = targets.labels.device
        most = targets.counts.max().clamp(min=1)
        groups = (self.num_positives // most).clamp(min=1)
        index = torch.arange(2 * max(self.num_positives, targets.labels.shape[1]), device=device)
        source, is_negative, group = index % most, (index // most) % 2, index // (2 * most)
        labels, boxes = targets.labels[:, source], targets.boxes[:, source]
        used = group < groups
        positive = used & (is_negative == 0) & (labels < self.num_classes)

        redraw = torch.rand(labels.shape, device=device) < self.label_noise
        redraw &= labels < self.num_classes
        labels = torch.where(redraw, torch.randint_like(labels, self.num_classes), labels)

        sign = torch.randint_like(boxes, 2) * 2 - 1
        reach = boxes[..., 2:].repeat(1, 1, 2) * (self.box_noise / 2)
        moved = (
            bbox_cxcywh_to_xyxy(boxes)
            + sign * (torch.rand_like(boxes) + is_negative[:, None]) * reach
        )
        boxes = bbox_xyxy_to_cxcywh(moved.clamp(0, 1))

        group = F.pad(group, (0, num_queries), value=-1)  # everything sees the ordinary queries
        visible = (group[:, None] == group) | (group < 0)
        assignment = torch.where(positive, source, UNASSIGNED)
        return NoisyQueries(self.class_embed(labels), boxes, visible, assignment, used, groups)
