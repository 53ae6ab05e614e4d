"""Trains a backbone alone to mark the proxy's objects, which shows how fast it learns.

python -m benchmarks.backbones work_dirs/proxy/tiles
"""

import argparse
from itertools import islice
from pathlib import Path

import torch
import torch.nn.functional as F
from mmengine.runner import Runner, set_random_seed
from torch import Tensor, nn

from maritime_detr.checkpoints.hardware import to_channels_last
from maritime_detr.core.memory import reuse_freed_memory
from maritime_detr.models import NearIdentityInit, QualityFocalLoss, ResNetD, StarNet
from maritime_detr.models.heads.dense import dense_targets
from maritime_detr.models.heads.targets import Targets
from maritime_detr.training import Muon

from .proxy import Run, configure
from .tiles import CLASSES, SIDE

_STEPS, _WARM_UP, _WIDTH = 400, 30, 64


class Marker(nn.Module):
    """A backbone, and the least that turns its strides 8 and 16 into scores."""

    def __init__(self, backbone: nn.Module, widths: tuple[int, int]) -> None:
        super().__init__()
        self.backbone = backbone
        self.sides = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, _WIDTH, 1), nn.BatchNorm2d(_WIDTH)) for width in widths
        )
        self.out = nn.Conv2d(_WIDTH, len(CLASSES), 1)
        nn.init.constant_(self.out.bias, -4.6)

    def forward(self, batch: dict) -> Tensor:
        """Returns the loss for each object."""
        images = torch.stack(batch["inputs"]).to(memory_format=torch.channels_last) / 255
        fine, coarse = (f(x) for f, x in zip(self.sides, self.backbone(images), strict=True))
        logits = self.out((fine + F.interpolate(coarse, scale_factor=2)).relu()).movedim(1, -1)
        for sample in batch["data_samples"]:
            sample.set_metainfo({"batch_input_shape": (SIDE, SIDE)})
            sample.gt_instances.bboxes = getattr(b := sample.gt_instances.bboxes, "tensor", b)
        targets = Targets.from_samples(batch["data_samples"], len(CLASSES))
        wanted = dense_targets(targets, [logits], len(CLASSES)).scores
        return QualityFocalLoss()(logits.flatten(1, 2), wanted, targets.counts.sum().clamp(min=1))


def _small_weights(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.trunc_normal_(module.weight, std=0.02)


def val_loss(tiles: Path, name: str, start: str, muon: bool, rate: float, seed: int) -> float:
    set_random_seed(seed)
    cfg = configure(Run("rtdetr_r18_hituav", "paper"), tiles, seed)
    if name == "resnet":
        model = Marker(ResNetD(out_indices=(1, 2)), (128, 256))
    else:
        model = Marker(StarNet(out_indices=(1, 2)), (48, 96))
    eval(start)(model.backbone)
    to_channels_last(model)
    rest = [*model.sides.parameters(), *model.out.parameters()]
    groups = [dict(params=model.backbone.parameters(), lr=rate), dict(params=rest, lr=1e-3)]
    optimiser = (Muon if muon else torch.optim.AdamW)(groups, fused=True, **({"block":128} if muon else {}))
    shape = lambda step: min((step + 1) / _WARM_UP, 1 - step / _STEPS if muon else 1)  # noqa: E731
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, shape)
    for batch in islice(Runner.build_dataloader(cfg.train_dataloader, seed), _STEPS):
        model(batch).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    with torch.no_grad():
        losses = [*map(model.eval(), Runner.build_dataloader(cfg.val_dataloader))]
    return torch.stack(losses).mean().item()
