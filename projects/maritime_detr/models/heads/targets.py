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

_NO_LOSS_LOGIT = -20.0


class Predictions(NamedTuple):
    """`logits` (L, B, Q, classes) and `boxes` (L, B, Q, 4) of L outputs."""

    logits: Tensor
    boxes: Tensor


class Targets(NamedTuple):
    """`labels` (B, M) and `boxes` (B, M, 4), of which image b fills the first `counts[b]`.

    Padding has a zero box and the label `num_classes`. `unlabelled` (B, classes) marks the classes
    that an image may show without a box.
    """

    labels: Tensor
    boxes: Tensor
    counts: Tensor
    unlabelled: Tensor = torch.zeros(1, 1, dtype=torch.bool)

    def without_unlabelled(self, logits: Tensor, on_object: Tensor) -> Tensor:
        """Returns (..., B, N, classes) logits, of which those that cannot be judged cost nothing.

        They are those of an image's unlabelled classes, except where `on_object` (..., B, N, 1).
        """
        return logits.masked_fill(self.unlabelled[:, None] & ~on_object, _NO_LOSS_LOGIT)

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
        lacking = (sample.get("unlabelled", ()) for sample in samples)
        unlabelled = torch.tensor([[n in each for n in range(num_classes)] for each in lacking])
        return cls(
            labels,
            bbox_xyxy_to_cxcywh(boxes) / size,
            (labels < num_classes).sum(1),
            unlabelled.to(boxes.device, non_blocking=True),
        )
