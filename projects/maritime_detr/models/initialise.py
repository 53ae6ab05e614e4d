"""An initialisation under which StarNet starts as a shallow network."""

import torch
from torch import nn

from ..registry import WEIGHT_INITIALIZERS
from .backbones.starnet import StarBlock, StarNet

_CENTRE, _SPREAD, _BRANCH = 0.3, 0.25, 0.3


def reset_convolutions(network: nn.Module) -> None:
    """Gives every convolution PyTorch's default weights."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.reset_parameters()


@WEIGHT_INITIALIZERS.register_module(name=["NearIdentityInit", "NearIdentity"])
class NearIdentityInit:
    """Makes each star block's 7x7 filters mostly their centre, and its branch weak.

    Random filters smear a small object over 13x13 positions in every block, and at full strength
    the blocks' products compound. StarNet's other kernels get PyTorch's default, whose size suits
    a high learning rate. Any other network is left as it is.
    """

    @torch.no_grad()
    def __call__(self, model: nn.Module) -> None:
        for module in model.modules():  # a network comes before its blocks
            if isinstance(module, StarNet):
                reset_convolutions(module)
            elif isinstance(module, StarBlock):
                for name in "dwconv", "dwconv2":
                    module.get_parameter(f"{name}.conv.weight").mul_(_SPREAD)[..., 3, 3] += _CENTRE
                module.get_parameter("g.bn.weight").fill_(_BRANCH)
