"""The optimiser step: mixed precision on any device, and a guard against divergence."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.logging import print_log
from mmengine.optim import OptimWrapper as StockOptimWrapper
from torch import Tensor, nn

from ..checkpoints.hardware import autocast, choose_dtype
from ..core.errors import InputError
from ..registry import OPTIM_WRAPPERS


def merge_param_groups(optimizer: torch.optim.Optimizer) -> None:
    """Joins groups with equal settings.

    MMEngine makes one group for each parameter, and a fused optimiser fuses only within a group.
    """
    merged: dict[str, dict[str, Any]] = {}
    for group in optimizer.param_groups:
        settings = repr(sorted(item for item in group.items() if item[0] != "params"))
        merged.setdefault(settings, {**group, "params": []})["params"] += group["params"]
    optimizer.param_groups[:] = merged.values()


@OPTIM_WRAPPERS.register_module()
class OptimWrapper(StockOptimWrapper):
    """Skips a step whose gradients are not finite, and undoes its batch statistics.

    Args:
        precision: See `hardware.choose_dtype`. fp16 also scales the loss.
        max_skips: Training stops after this many skipped steps in a row. Loss scaling may need
            16 of them to find its level.
    """

    def __init__(
        self,
        optimizer: torch.optim.Optimizer,
        precision: str = "auto",
        max_skips: int = 20,
        **kwargs: Any,
    ) -> None:
        merge_param_groups(optimizer)
        super().__init__(optimizer, **kwargs)
        self._parameters = [p for group in optimizer.param_groups for p in group["params"]]
        self.device = self._parameters[0].device
        self.dtype = choose_dtype(precision, self.device)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self.max_skips = max_skips
        self._skips = 0
        self._buffers: list[Tensor] = []
        self._good_buffers: list[Tensor] = []

    def watch(self, model: nn.Module) -> None:
        """Notes the batch statistics to guard. It must come before the first forward pass."""
        if not self._buffers:
            self._buffers = [b for b in model.buffers() if b.is_floating_point() and b.numel()]
            self._good_buffers = [buffer.clone() for buffer in self._buffers]

    def update_with(self, parameters: Sequence[Tensor], gradients: Sequence[Tensor]) -> None:
        """`update_params`, for gradients of the scaled loss that are already computed."""
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
        self._inner_count += 1
        self.step()
        self.zero_grad()

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        self.watch(model)
        with super().optim_context(model), autocast(self.device, self.dtype):
            yield

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        # MMEngine's distributed wrapper may call this inside `optim_context`.
        with torch.autocast(self.device.type, enabled=False):
            super().backward(self.scaler.scale(loss), **kwargs)

    def step(self, **kwargs: Any) -> None:
        self.scaler.unscale_(self.optimizer)
        clips_norm = bool(self.clip_grad_kwargs) and self.grad_name == "grad_norm"
        clipping = self.clip_grad_kwargs if clips_norm else {"max_norm": math.inf}
        norm = nn.utils.clip_grad_norm_(self._parameters, **clipping)
        extent = torch.stack(torch._foreach_norm(self._buffers or [norm])).sum()
        grad_norm, buffer_norm = torch.stack([norm, extent]).tolist()  # one wait for the device

        # Gradients are the same in every process, so all skip together. Statistics are not.
        if math.isfinite(grad_norm):
            if self.clip_grad_kwargs and not clips_norm:
                self._clip_grad()
            self.message_hub.update_scalar("train/grad_norm", grad_norm)
            self.optimizer.step(**kwargs)
            self._skips = 0
        else:
            self._skip()
        if self._buffers and math.isfinite(grad_norm + buffer_norm):
            torch._foreach_copy_(self._good_buffers, self._buffers)
        elif self._buffers:
            torch._foreach_copy_(self._buffers, self._good_buffers)
        self.scaler.update()

    def _skip(self) -> None:
        self._skips += 1
        if self._skips >= self.max_skips:
            raise InputError(
                f"training diverged: {self._skips} steps in a row had gradients that are not "
                "finite; lower the learning rate or use --precision fp32"
            )
        message = f"Step {self._inner_count} is skipped: its gradients are not finite."
        print_log(message, "current", logging.WARNING)

    def state_dict(self) -> dict[str, Any]:
        return {**super().state_dict(), "loss_scaler": self.scaler.state_dict()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if scaler := state_dict.pop("loss_scaler", None):
            self.scaler.load_state_dict(scaler)
        super().load_state_dict(state_dict)
