"""Trains a backbone alone to mark the proxy's objects, which shows how fast it learns.

python -m benchmarks.backbones work_dirs/proxy/tiles
"""

import argparse
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import torch
import torch.nn.functional as F
from mmengine.config import Config
from mmengine.runner import Runner, set_random_seed
from torch import Tensor, nn

from maritime_detr.checkpoints.hardware import to_channels_last
from maritime_detr.core.memory import reuse_freed_memory
from maritime_detr.models import NearIdentityInit, QualityFocalLoss, ResNetD, StarNet
from maritime_detr.models.heads.dense import dense_targets
from maritime_detr.models.heads.targets import Targets
from maritime_detr.models.initialise import reset_convolutions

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


def _starnet(start: Callable[[nn.Module], object] = lambda _: None) -> Marker:
    start(backbone := StarNet(out_indices=(1, 2)))
    return Marker(backbone, (48, 96))


# Each model, and its backbone's learning rate under AdamW.
VARIANTS = {
    "resnet": (lambda: Marker(ResNetD(out_indices=(1, 2)), (128, 256)), 1e-4),
    "starnet_pytorch": (lambda: _starnet(reset_convolutions), 1e-4),
    "starnet_pytorch_tenfold_rate": (lambda: _starnet(reset_convolutions), 1e-3),
    "starnet": (_starnet, 1e-4),
    "starnet_near_identity": (lambda: _starnet(NearIdentityInit()), 1e-4),
}


def _val_losses(model: Marker, rate: float, cfg: Config) -> list[float]:
    """Trains, and returns the mean loss on val by the stored statistics and by each batch's own."""
    to_channels_last(model)
    rest = [*model.sides.parameters(), *model.out.parameters()]
    groups = [dict(params=model.backbone.parameters(), lr=rate), dict(params=rest, lr=1e-3)]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1 / _WARM_UP, total_iters=_WARM_UP)
    for batch in islice(Runner.build_dataloader(cfg.train_dataloader, 0), _STEPS):
        model(batch).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    val = Runner.build_dataloader(cfg.val_dataloader)
    with torch.no_grad():
        return [torch.stack([*map(model.train(own), val)]).mean().item() for own in (False, True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tiles", type=Path, help="as benchmarks.proxy leaves them")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=[*VARIANTS])
    args = parser.parse_args()
    reuse_freed_memory()
    cfg = configure(Run("rtdetr_r18_hituav", "paper"), args.tiles, 0)
    for name in args.variants:
        set_random_seed(0)
        build, rate = VARIANTS[name]
        stored, own = _val_losses(build(), rate, cfg)
        print(f"{name}: {stored:.2f} by stored statistics, {own:.2f} by the batch's", flush=True)


if __name__ == "__main__":
    main()
