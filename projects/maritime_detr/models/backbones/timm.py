"""The lightweight backbones of MSO-DETR's Table 1, and any other that timm has."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmdet.utils import OptMultiConfig
from mmengine.model import BaseModule
from torch import Tensor, nn

from ...registry import MODELS
from .freezing import apply_freezing
from .imagenet import State, load_pretrained


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """A timm model's feature maps. `out_channels` gives their widths.

    Args:
        out_indices: Which of timm's feature maps to return; negative ones count from the coarsest.
        unstrided: Convolutions, by name, whose stride becomes 1.
        frozen_stages: Freezes timm's top-level parts up to its n-th feature map; -1 freezes none.
        norm_eval: Keeps the batch statistics fixed while training.
        pretrained: Downloads timm's weights.
        normalise: Takes RGB from 0 to 1, and normalises it as those weights expect.
        options: Further arguments of `timm.create_model`.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        model_name: str,
        out_indices: Sequence[int] = (-3, -2, -1),
        unstrided: Sequence[str] = (),
        frozen_stages: int = -1,
        norm_eval: bool = False,
        pretrained: bool = False,
        options: Mapping[str, Any] | None = None,
        init_cfg: OptMultiConfig = None,
        normalise: bool = False,
    ) -> None:
        import timm  # seconds that other models need not spend

        super().__init__(init_cfg)
        if not timm.is_model(model_name):
            raise ValueError(f"timm has no model named {model_name}")
        net: Any = timm.create_model(
            model_name, pretrained, features_only=True, out_indices=out_indices, **(options or {})
        )
        for name in unstrided:
            net.get_submodule(name).stride = (1, 1)
        self.net, self.normalise = net, normalise
        for name in "mean", "std":
            values = torch.tensor(net.pretrained_cfg[name])[:, None, None]
            self.register_buffer(name, values, persistent=False)
        self.out_channels = tuple(net.feature_info.channels())
        self.frozen_stages, self.norm_eval = frozen_stages, norm_eval
        self.train()

    def init_weights(self) -> None:
        """Keeps timm's initialisation or weights, unless there is an `init_cfg`."""
        if self.init_cfg and not load_pretrained(self):
            super().init_weights()

    def classifier_names(self, state: State) -> State:
        """Renames the weights of timm's whole model, some of whose lists it flattens here."""
        own = self.net.state_dict()
        return {f"net.{n if n in own else n.replace('.', '_', 1)}": v for n, v in state.items()}

    def _frozen_parts(self) -> list[nn.Module]:
        if self.frozen_stages < 0:
            return []
        last = self.net.feature_info.info[max(0, self.frozen_stages - 1)]["module"]
        modules = dict(self.net.named_modules())
        end = modules[last if last in modules else last.replace(".", "_", 1)]
        order = list(modules.values())
        before = order[: order.index(end)]
        return [end, *(module for module in before if end not in set(module.modules()))]

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.net((x - self.mean) / self.std if self.normalise else x))

    def train(self, mode: bool = True) -> "TimmBackbone":
        super().train(mode)
        apply_freezing(self, self._frozen_parts(), self.norm_eval)
        return self
