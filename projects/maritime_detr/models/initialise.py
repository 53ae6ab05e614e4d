"""An initialisation under which a deep backbone starts as a shallow one."""

import torch
from mmdet.models.backbones.resnet import BasicBlock
from torch import nn

from ..registry import WEIGHT_INITIALIZERS
from .backbones.starnet import StarBlock


@WEIGHT_INITIALIZERS.register_module(name=["NearIdentityInit", "NearIdentity"])
class NearIdentityInit:
    def __init__(self, branch=0.3, centre=0.3, spread=0.25, gate=0.0, resnet=1.0, scale=1.0):
        self.__dict__.update(locals())

    @torch.no_grad()
    def __call__(self, model: nn.Module) -> None:
        for block in model.modules():
            if isinstance(block, StarBlock):
                for conv in block.dwconv.conv, block.dwconv2.conv:
                    conv.weight.mul_(self.spread)[..., 3, 3] += self.centre
                block.g.bn.weight.fill_(self.branch)
                block.f1.conv.bias += self.gate
                for conv in block.f1.conv, block.f2.conv, block.g.conv:
                    conv.weight.mul_(self.scale)
            if isinstance(block, BasicBlock):
                block.norm2.weight.fill_(self.resnet)
