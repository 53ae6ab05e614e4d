"""A batch's objects as padded tensors, and the records that pair them with predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_xyxy_to_cxcywh
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

# IoU does not depend on scale, but MMDetection floors areas at 1e-6: 8 square pixels of a 4K frame.
_SAFE_SCALE = 1024.0


def corners(boxes: Tensor) -> Tensor:
    """Centre-size boxes as corners, at a scale where IoU is exact for the smallest objects."""
    return bbox_cxcywh_to_xyxy(boxes * _SAFE_SCALE)


class Predictions(NamedTuple):
    """`logits` (L, B, Q, classes) and `boxes` (L, B, Q, 4) of L outputs."""

    logits: Tensor
    boxes: Tensor


class Matches(NamedTuple):
    """Indices, each (K,): in this `output` and `image`, this `query` answers this `target`."""

    output: Tensor
    image: Tensor
    query: Tensor
    target: Tensor


class Targets(NamedTuple):
    """`labels` (B, M) and `boxes` (B, M, 4), of which image b fills the first `counts[b]`.

    Padding has a zero box and the label `num_classes`. M is at least 1.
    """

    labels: Tensor
    boxes: Tensor
    counts: list[int]

    @classmethod
    def from_samples(
        cls, samples: Sequence[DetDataSample], input_hw: Sequence[int], num_classes: int
    ) -> "Targets":
        """Pads the samples' objects, and scales their boxes to fractions of the batch's size."""
        objects = [sample.gt_instances for sample in samples]
        labels, boxes = [o.labels for o in objects], [o.bboxes.float() for o in objects]
        # One more image, holding one object and cut off again, keeps M above zero.
        padded_labels = pad_sequence([*labels, labels[0].new_zeros(1)], True, num_classes)[:-1]
        padded_boxes = pad_sequence([*boxes, boxes[0].new_zeros(1, 4)], True)[:-1]
        size = torch.tensor([input_hw[1], input_hw[0]] * 2).to(boxes[0].device, non_blocking=True)
        counts = [len(image_labels) for image_labels in labels]
        return cls(padded_labels, bbox_xyxy_to_cxcywh(padded_boxes) / size, counts)
