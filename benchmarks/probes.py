"""Measurements on a trained model that tell apart the reasons why it may score badly."""

import torch
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_overlaps
from mmengine.runner import Runner
from torch import nn

from maritime_detr.core.boxes import xywh_to_xyxy

_SPIKE, _NEAR_IOU = 10, 0.3


@torch.no_grad()
def score(runner: Runner, model: nn.Module) -> dict[str, float]:
    """Returns COCO's AP and AP50 on val, in percent."""
    evaluator, loader = runner.val_evaluator, runner.val_dataloader
    for batch in loader:
        evaluator.process(model.val_step(batch), batch)
    metrics = evaluator.evaluate(len(loader.dataset))
    return {"AP": 100 * metrics["coco/bbox_mAP"], "AP50": 100 * metrics["coco/bbox_mAP_50"]}


@torch.no_grad()
def probe(runner: Runner, model: nn.Module) -> dict[str, float]:
    """Returns three figures on val, in percent, and leaves the model without batch statistics.

    "spiking" is the share of images whose deepest map is ten times as large as the median one's,
    "proposed" the share of objects that a query starts on, and "batch AP" the AP when each batch
    is normalised by its own statistics.
    """
    extents, proposed, proposals = [], [], []
    hooks = [
        model.backbone.register_forward_hook(
            lambda _, __, maps: extents.append(maps[-1].flatten(1).norm(dim=1))
        ),
        model.bbox_head.selection.register_forward_hook(
            lambda _, __, chosen: proposals.append(chosen.boxes.cpu())
        ),
    ]
    for batch in runner.val_dataloader:
        model.val_step(batch)
        for boxes, sample in zip(proposals.pop(), batch["data_samples"], strict=True):
            record = sample.record
            xyxy = torch.tensor(xywh_to_xyxy(record.xywh[~record.crowd]), dtype=torch.float32)
            starts = bbox_cxcywh_to_xyxy(boxes) * torch.tensor(record.size_hw[::-1] * 2)
            proposed += (bbox_overlaps(xyxy, starts).amax(1) >= _NEAR_IOU).tolist()
    for hook in hooks:
        hook.remove()
    extent = torch.cat(extents)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.running_mean = module.running_var = None
    return {
        "spiking": 100 * (extent > _SPIKE * extent.median()).float().mean().item(),
        "proposed": 100 * sum(proposed) / len(proposed),
        "batch AP": score(runner, model)["AP"],
    }
