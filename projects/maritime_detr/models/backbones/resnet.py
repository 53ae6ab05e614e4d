"""RT-DETR's ResNet-d."""

from typing import Any

import torch
from mmcv.cnn import build_norm_layer, fuse_conv_bn
from mmdet.models.backbones import ResNetV1d
from mmdet.utils import OptMultiConfig
from torch import nn

from ...registry import MODELS
from .imagenet import State, load_pretrained


@MODELS.register_module()
class ResNetD(ResNetV1d):
    """MMDetection's ResNetV1d, with a convolution on the first stage's shortcut too.

    It takes the same arguments. Its defaults suit training from scratch: batch statistics are
    updated, and convolutions keep PyTorch's initialisation.
    """

    def __init__(
        self,
        depth: int = 18,
        norm_eval: bool = False,
        init_cfg: OptMultiConfig = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(depth=depth, norm_eval=norm_eval, init_cfg=init_cfg or [], **kwargs)
        # Max-pooling commutes with ReLU, and leaves it a quarter of the work.
        self.maxpool: nn.Module = nn.Sequential(self.maxpool, self.stem[-1])
        del self.stem[-1]
        first = self.layer1[0]
        if first.downsample is None:
            width = first.conv1.in_channels
            first.downsample = nn.Sequential(
                nn.Identity(),  # the other stages pool here
                nn.Conv2d(width, width, 1, bias=False),
                build_norm_layer(self.norm_cfg, width)[1],
            )
        for name in self.res_layers[max(self.out_indices) + 1 :]:
            delattr(self, name)  # these would reach no output
            self.res_layers.remove(name)
        self._freeze_stages()

    def init_weights(self) -> None:
        """Loads `Pretrained` weights whole or not at all."""
        if not load_pretrained(self):
            super().init_weights()

    def classifier_names(self, state: State) -> State:
        """Renames timm's ResNet-d, and starts the shortcut that it lacks as the identity."""
        stem = {"conv1": "stem", "bn1": "stem.7"} if "conv1.0.weight" in state else {}
        width = self.stem[-2].out_channels
        identity = {"1.weight": torch.eye(width)[..., None, None]}
        identity |= nn.BatchNorm2d(width).state_dict(prefix="2.")
        renamed = {f"layer1.0.downsample.{name}": value for name, value in identity.items()}
        for name, value in state.items():
            first, _, rest = name.partition(".")
            renamed[f"{stem.get(first, first)}.{rest}"] = value
        return renamed

    def fold(self) -> None:
        """Merges each batch norm into the convolution before it."""
        fuse_conv_bn(self)
