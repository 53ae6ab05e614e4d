"""Turns a trained model into an equal one with fewer operations, for inference only."""

import torch
from mmcv.cnn import ConvModule
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


@torch.no_grad()
def fold(module: nn.Module) -> None:
    """Merges batch norms into convolutions and calls each part's own `fold`, in place."""
    module.training = False
    for child in module.children():
        fold(child)
    if (
        isinstance(module, ConvModule)
        and isinstance(module.norm, nn.BatchNorm2d | nn.SyncBatchNorm)
        and module.order[:2] == ("conv", "norm")
        and isinstance(module.conv, nn.Conv2d | nn.ConvTranspose2d)
    ):
        module.conv = fuse_conv_bn_eval(module.conv, module.norm, module.transposed)
        delattr(module, module.norm_name)
        module.norm_name, module.with_norm = None, False
    if callable(own_fold := getattr(module, "fold", None)):
        own_fold()


@torch.no_grad()
def streamline(model: nn.Module) -> None:
    """Folds, then lets each of our parts rewrite itself by algebra, in place.

    A subclass from elsewhere may be wired otherwise, and keeps its own wiring.
    """
    fold(model)
    for module in list(model.modules()):
        own = getattr(module, "streamline", None)
        if callable(own) and type(module).__module__.startswith(__package__):
            own()
