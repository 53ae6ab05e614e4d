"""A batch's labelled objects as padded tensors, and the predictions that are compared with them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_xyxy_to_cxcywh
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

UNASSIGNED = -1
"""In an assignment, which holds each query's index into its image's objects: no object."""


class Predictions(NamedTuple):
    """`logits` (L, B, Q, classes) and `boxes` (L, B, Q, 4) of L outputs."""

    logits: Tensor
    boxes: Tensor


class Targets(NamedTuple):
    """`labels` (B, M) and `boxes` (B, M, 4), of which image b fills the first `counts[b]`.

    Padding has a zero box and the label `num_classes`.
    """

    labels: Tensor
    boxes: Tensor
    counts: Tensor

    @classmethod
    def from_samples(
        cls, samples: Sequence[DetDataSample], num_classes: int, slots: int = 1
    ) -> "Targets":
        """Pads to at least `slots` objects, and scales boxes to fractions of the batch's size."""
        objects = [sample.gt_instances for sample in samples]
        labels = pad_sequence([torch.as_tensor(each.labels) for each in objects], True, num_classes)
        boxes = pad_sequence([torch.as_tensor(each.bboxes).float() for each in objects], True)
        missing = max(0, slots - labels.shape[1])
        labels = F.pad(labels, (0, missing), value=num_classes)
        boxes = F.pad(boxes, (0, 0, 0, missing))
        height, width = samples[0].batch_input_shape
        size = torch.tensor([width, height] * 2).to(boxes.device, non_blocking=True)
        return cls(labels, bbox_xyxy_to_cxcywh(boxes) / size, (labels < num_classes).sum(1))
