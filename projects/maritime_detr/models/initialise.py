"""An initialisation under which StarNet starts as a shallow network."""

import torch
from torch import nn

from ..registry import WEIGHT_INITIALIZERS
from .backbones.starnet import StarBlock

_CENTRE, _SPREAD, _BRANCH = 0.3, 0.25, 0.3


@WEIGHT_INITIALIZERS.register_module(name=["NearIdentityInit", "NearIdentity"])
class NearIdentityInit:
    """Makes each star block's 7x7 filters mostly their centre, and its branch weak.

    Random filters smear a small object over 13x13 positions in every block, and at full strength
    the blocks' products compound. Other layers are left as they are.
    """

    @torch.no_grad()
    def __call__(self, model: nn.Module) -> None:
        for block in model.modules():
            if isinstance(block, StarBlock):
                for name in "dwconv", "dwconv2":
                    block.get_parameter(f"{name}.conv.weight").mul_(_SPREAD)[..., 3, 3] += _CENTRE
                block.get_parameter("g.bn.weight").fill_(_BRANCH)
