"""The head that all our detectors share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmdet.registry import MODELS as MMDET_MODELS
from mmdet.structures import SampleList
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from mmdet.utils import ConfigType, OptConfigType, OptMultiConfig, reduce_mean
from mmengine.model import BaseModule, ModuleList
from mmengine.structures import InstanceData
from torch import Tensor, nn

from ...registry import MODELS
from ..layers.conv import BN, CBS
from .criterion import SetCriterion
from .decoder import Decoder, DecoderLayer
from .denoising import Denoising, NoisyQueries
from .dense import DenseTargets, dense_targets
from .geometry import GEOMETRIES
from .matcher import HungarianMatcher
from .predictors import Predictor
from .selection import (
    DenseBoxSelection,
    DenseSelection,
    DistinctSelection,
    Proposals,
    QuerySelection,
)
from .targets import Predictions, Targets

_VARIFOCAL = {"type": "maritime_detr.VarifocalLoss"}
_L1 = {"type": "mmdet.L1Loss", "loss_weight": 5.0}
_GIOU = {"type": "maritime_detr.GIoULoss", "loss_weight": 2.0}
_DENOISING = {"num_positives": 100}


class TrainingOutputs(NamedTuple):
    """What the losses need.

    Attributes:
        ordinary: The proposals, unless their boxes are supervised densely, and every decoder
            layer, for the ordinary queries.
        denoised: Every decoder layer, for the `noisy` queries if there are any.
        dense: The predictions of every encoder position and their targets, if they are supervised.
    """

    ordinary: Predictions
    denoised: Predictions
    noisy: NoisyQueries | None
    dense: tuple[Proposals, DenseTargets] | None


@MODELS.register_module()
class RTDETRHead(BaseModule):
    """Query selection, the decoder and their losses, for a `SingleStageDetector`.

    Args:
        in_channels: The widths of the neck's maps, fine to coarse.
        geometry: "frame", RT-DETR's own, or "local", with which nothing depends on the input's
            size; see `geometry.py`.
        anchor_size: The first boxes' side on the finest level: a fraction of the input, or with
            the local geometry a number of that level's cells.
        cells_per_query: Limits a small input to one query for this many positions.
        distinct_queries: Skips positions that repeat a higher-scoring neighbour's box. It needs the
            local geometry and `dense_box_weight`.
        decoder: Arguments of `Decoder`, such as `num_layers`.
        denoising: Arguments of `Denoising`, or None to train without it.
        classes_from_checkpoint: Loading weights resizes the class layers to theirs. It lets
            MMDetection's own APIs open a config that does not know its classes.
        loss_cls: A loss with the signature of our `VarifocalLoss`.
        loss_dense: A loss on every encoder position's logits against soft targets, or None. The
            papers have none; it shortens small models' training a great deal.
        dense_box_weight: Above zero, the positions around each object learn its box too, in place
            of the proposals' one-to-one loss. It needs `loss_dense`.
        relative_l1: Measures the L1 loss and cost in units of the labelled box, not of the input.
            By default only the local geometry does.
        train_cfg: `matcher` holds arguments of `HungarianMatcher`.
        test_cfg: `max_per_img` detections are kept. They are the best pairs of a query and a
            class, as benchmarks expect, or with `multi_label=False` each query's best class.
    """

    def __init__(
        self,
        num_classes: int,
        in_channels: Sequence[int] = (256, 256, 256),
        embed_dims: int = 256,
        num_queries: int = 300,
        anchor_size: float = 0.05,
        decoder: OptConfigType = None,
        denoising: OptConfigType = _DENOISING,
        loss_cls: ConfigType = _VARIFOCAL,
        loss_bbox: ConfigType = _L1,
        loss_iou: ConfigType = _GIOU,
        loss_dense: OptConfigType = None,
        classes_from_checkpoint: bool = False,
        norm_cfg: OptConfigType = BN,
        train_cfg: OptConfigType = None,
        test_cfg: OptConfigType = None,
        init_cfg: OptMultiConfig = None,
        geometry: str = "frame",
        cells_per_query: int = 1,
        distinct_queries: bool = False,
        dense_box_weight: float = 0.0,
        relative_l1: bool | None = None,
    ) -> None:
        super().__init__(init_cfg)
        if min(num_queries, cells_per_query, (test_cfg or {}).get("max_per_img", 1)) < 1:
            raise ValueError("num_queries, cells_per_query and max_per_img are 1 or more")
        if geometry not in GEOMETRIES:
            raise ValueError(f"geometry is {' or '.join(GEOMETRIES)}, not {geometry!r}")
        if dense_box_weight and loss_dense is None:
            raise ValueError("dense_box_weight needs loss_dense")
        if distinct_queries and not (dense_box_weight and geometry == "local"):
            raise ValueError("distinct_queries needs dense_box_weight and geometry='local'")
        self.geometry, self.dense_box_weight = GEOMETRIES[geometry], dense_box_weight
        self.num_classes = num_classes
        self.classes_from_checkpoint = classes_from_checkpoint
        self.num_queries = num_queries
        self.test_cfg = {"max_per_img": num_queries, "multi_label": True, **(test_cfg or {})}
        self.projs = ModuleList(
            CBS(channels, embed_dims, norm_cfg=norm_cfg, act_cfg=None) for channels in in_channels
        )
        sizes = embed_dims, num_classes, num_queries, anchor_size, self.geometry, cells_per_query
        self.selection: QuerySelection
        if dense_box_weight > 0:
            self.selection = (DistinctSelection if distinct_queries else DenseBoxSelection)(*sizes)
        else:
            self.selection = (QuerySelection if loss_dense is None else DenseSelection)(*sizes)
        self.decoder = Decoder(
            embed_dims, num_classes, len(in_channels), geometry=self.geometry, **(decoder or {})
        )
        self.denoising = (
            None if denoising is None else Denoising(num_classes, embed_dims, **denoising)
        )
        relative_l1 = geometry == "local" if relative_l1 is None else relative_l1
        self.matcher = HungarianMatcher(
            **(train_cfg or {}).get("matcher", {}), relative_l1=relative_l1
        )
        self.criterion = SetCriterion(loss_cls, loss_bbox, loss_iou, relative_l1)
        self.loss_dense = None if loss_dense is None else MMDET_MODELS.build(loss_dense)

    def set_num_classes(self, count: int) -> None:
        """Resizes the class layers to `count` classes, with fresh weights."""
        self.num_classes = count
        for module in self.modules():
            if isinstance(module, Predictor | Denoising):
                module.set_num_classes(count)

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        bias = state.get(f"{prefix}selection.predictor.class_head.bias")
        if self.classes_from_checkpoint and bias is not None and len(bias) != self.num_classes:
            self.set_num_classes(len(bias))
        super()._load_from_state_dict(state, prefix, *args)

    def streamline(self) -> None:
        """Folds the input projections into the query selection and the cross-attention."""
        projections: list[Any] = [getattr(projection, "affine", None) for projection in self.projs]
        if all(projections):
            self.selection.absorb(projections)
            for layer in self.decoder.layers:
                assert isinstance(layer, DecoderLayer)
                layer.cross_attn.absorb(projections)
            self.projs = ModuleList(nn.Identity() for _ in projections)

    def _project(self, maps: Sequence[Tensor]) -> list[Tensor]:
        """Projects each level, and returns it as (B, H, W, C). Channels-last needs no copy."""
        if len(maps) != len(self.projs):
            raise ValueError(
                f"RTDETRHead has {len(self.projs)} in_channels, but the neck gives {len(maps)} maps"
            )
        return [
            f(x).permute(0, 2, 3, 1).contiguous() for f, x in zip(self.projs, maps, strict=True)
        ]

    def forward(self, maps: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """Returns the last layer's logits (B, Q, classes) and centre-size boxes (B, Q, 4)."""
        memory = self._project(maps)
        proposals = self.selection(memory, maps)
        last = self.decoder(proposals.content, proposals.boxes, memory)
        return last.logits[0], last.boxes[0]

    def loss(self, maps: Sequence[Tensor], batch_data_samples: SampleList) -> dict[str, Tensor]:
        """Returns each kind of loss, summed over the proposals and every decoder layer."""
        targets = Targets.from_samples(batch_data_samples, self.num_classes)
        return self.loss_on_targets(maps, targets)

    def loss_on_targets(self, maps: Sequence[Tensor], targets: Targets) -> dict[str, Tensor]:
        """Returns the same as `loss`, for labels that are already padded."""
        outputs = self.training_pass(maps, targets)
        with torch.autocast(maps[0].device.type, enabled=False):
            assignment = self.matcher.solve(self.matcher.cost(outputs.ordinary, targets), targets)
            return self.losses(outputs, targets, assignment)

    def training_pass(self, maps: Sequence[Tensor], targets: Targets) -> TrainingOutputs:
        """Runs the part of `loss` before the matching.

        Like `losses`, it never synchronises with the device, so a CUDA graph can record it.
        """
        memory = self._project(maps)
        proposals = self.selection(memory)
        content, boxes, visible = proposals.content, proposals.boxes.detach(), None
        if not self.dense_box_weight:
            content = content.detach()  # as RT-DETR does
        count, noisy, dense = boxes.shape[1], None, None
        if self.denoising is not None:
            noisy = self.denoising(targets, count)
            content = torch.cat([noisy.content, content], 1)
            boxes, visible = torch.cat([noisy.boxes, boxes], 1), noisy.visible
        if self.loss_dense is not None:
            levels = self.geometry.proposing(memory)
            dense = proposals, dense_targets(targets, levels, self.num_classes)
        logits, boxes = self.decoder(content, boxes, memory, visible, every_layer=True)
        ordinary = Predictions(logits[:, :, -count:], boxes[:, :, -count:])
        if not self.dense_box_weight:
            ordinary = Predictions(
                torch.cat([proposals.logits[None], ordinary.logits]),
                torch.cat([proposals.boxes[None], ordinary.boxes]),
            )
        denoised = Predictions(logits[:, :, :-count], boxes[:, :, :-count])
        return TrainingOutputs(ordinary, denoised, noisy, dense)

    def losses(
        self, outputs: TrainingOutputs, targets: Targets, assignment: Tensor
    ) -> dict[str, Tensor]:
        """Returns the losses for a given assignment: the part of `loss` after the matching."""
        # Averaged over processes, as the gradients are.
        objects = reduce_mean(targets.counts.sum().float()).clamp(min=1)
        losses = self.criterion(outputs.ordinary, targets, assignment, objects)
        if noisy := outputs.noisy:
            fixed = noisy.assignment.repeat(len(outputs.denoised.logits), 1, 1)
            dn = self.criterion(
                outputs.denoised, targets, fixed, objects * noisy.groups, noisy.used
            )
            losses |= {f"dn_{name}": loss for name, loss in dn.items()}
        if self.loss_dense is not None and outputs.dense:
            found, wanted = outputs.dense
            on_object = wanted.scores.amax(2, keepdim=True) > 0.01
            logits = targets.without_unlabelled(found.dense_logits, on_object)
            pair = logits.flatten(0, 1), wanted.scores.flatten(0, 1)
            losses["loss_dense"] = self.loss_dense(*pair, avg_factor=objects)
            if found.dense_boxes is not None:
                pair = found.dense_boxes.flatten(0, 1), wanted.boxes.flatten(0, 1)
                total = sum(self.criterion.box_losses(*pair, wanted.weights.view(-1, 1)).values())
                losses["loss_dense_boxes"] = self.dense_box_weight * total / objects
        return losses

    def rank(self, logits: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the best detections' corners (B, K, 4) as fractions, scores and labels."""
        if self.test_cfg["multi_label"]:
            scores = logits.flatten(1)
            scores, best = scores.topk(min(self.test_cfg["max_per_img"], scores.shape[1]))
            queries, labels = best // self.num_classes, best % self.num_classes
        else:
            scores, labels = logits.max(-1)
            scores, queries = scores.topk(min(self.test_cfg["max_per_img"], scores.shape[1]))
            labels = labels.gather(1, queries)
        xyxy = bbox_cxcywh_to_xyxy(boxes.gather(1, queries[..., None].expand(-1, -1, 4)))
        return xyxy, scores.sigmoid(), labels

    def predict(
        self, maps: Sequence[Tensor], batch_data_samples: SampleList, rescale: bool = False
    ) -> list[InstanceData]:
        """Returns detections in pixels of the input or, with `rescale`, of the original image."""
        results = []
        ranked = self.rank(*self(maps))
        for sample, xyxy, scores, labels in zip(batch_data_samples, *ranked, strict=True):
            xyxy = xyxy * xyxy.new_tensor(sample.batch_input_shape[::-1] * 2)
            if rescale:
                xyxy = xyxy / xyxy.new_tensor(tuple(sample.scale_factor) * 2)
            height, width = (sample.ori_shape if rescale else sample.img_shape)[:2]
            xyxy = xyxy.clamp(min=0).minimum(xyxy.new_tensor([width, height] * 2))
            results.append(InstanceData(bboxes=xyxy, scores=scores, labels=labels))
        return results
