"""Replays the training step from CUDA graphs.

At the papers' batch size a GPU waits for Python to launch several thousand small kernels. A graph
launches them all at once. There are two for each shape of batch, because the matching between
them runs on the host: the network with the matching cost, then the loss with the backward pass.
"""

import logging
import warnings
from collections.abc import Callable
from itertools import chain
from typing import Any

import torch
from mmdet.models.detectors import SingleStageDetector
from mmengine.hooks import Hook
from mmengine.logging import print_log
from mmengine.runner import Runner
from torch import Tensor, nn

from ..checkpoints.hardware import autocast
from ..core.errors import first_line
from ..models import RTDETRHead, SearchDetector
from ..models.heads.targets import Targets
from .optim import OptimWrapper

_LEAST_SLOTS = 100  # objects in an image; more crowded batches get graphs with twice the room
_MOST_RECORDINGS = 16
_HARMLESS_HOOKS = ("mmengine.hooks.", "maritime_detr.training.", "mmdet.engine.hooks.visual")
_PLAIN = (bool, int, float, str, type(None))


def choose_step(runner: Runner) -> Callable[[Any], dict[str, Tensor]]:
    """Returns what takes one optimiser step on a batch, and gives the losses.

    Graphs serve our head in one process on a GPU, without gradient accumulation or `compile`.
    """
    model, wrapper = runner.model, runner.optim_wrapper
    if (
        runner.cfg.get("cuda_graphs")
        and not runner.cfg.get("compile")
        and type(model) in (SingleStageDetector, SearchDetector)
        and type(model.bbox_head) is RTDETRHead
        and isinstance(wrapper, OptimWrapper)
        and wrapper.device.type == "cuda"
        and wrapper._accumulative_counts == 1
    ):
        return GraphedTrainStep(model, wrapper, lambda: not all(map(_is_harmless, runner.hooks)))
    return lambda batch: model.train_step(batch, optim_wrapper=wrapper)


def _is_harmless(hook: Hook) -> bool:
    """Whether a hook is known to leave the model as the first step finds it."""
    return type(hook).__module__.startswith(_HARMLESS_HOOKS)


def _settings(model: nn.Module) -> list[Any]:
    """Returns what a graph fixes for good: each part's attributes, and its tensors' places."""
    found: list[Any] = []
    for module in model.modules():
        public = (value for name, value in vars(module).items() if name[0] != "_")
        found += [type(module), *(v if isinstance(v, _PLAIN) else _outline(v) for v in public)]
        for tensor in chain(module._parameters.values(), module._buffers.values()):
            found.append(None if tensor is None else (tensor.data_ptr(), tensor.requires_grad))
    return found


def _outline(value: Any) -> Any:
    """Returns a container's entries, one level deep, and the identity of anything else."""
    if isinstance(value, dict | list | tuple):
        entries = value.values() if isinstance(value, dict) else value
        return [each if isinstance(each, _PLAIN) else id(each) for each in entries]
    return id(value)


class _Step:
    """The step for one shape of batch. It reads and writes only the tensors that it holds."""

    def __init__(self, owner: "GraphedTrainStep", images: Tensor, targets: Targets) -> None:
        self.model, self.wrapper = owner.model, owner.wrapper
        self.parameters, self.gradients = owner.parameters, owner.gradients
        self.images = images.clone()
        self.targets = Targets(*(each.to(images.device, copy=True) for each in targets))
        self.replays: list[Callable[[], None]] = [self.forward, self.backward]
        self.assignment: Tensor

    def forward(self) -> None:
        head = self.model.bbox_head
        with autocast(self.images.device, self.wrapper.dtype, cache=False):  # a replay must recast
            self.outputs = head.training_pass(self.model.extract_feat(self.images), self.targets)
        self.cost = head.matcher.cost(self.outputs.ordinary, self.targets)

    def backward(self) -> None:
        losses = self.model.bbox_head.losses(self.outputs, self.targets, self.assignment)
        del self.outputs
        if scout := getattr(self.model, "scout", None):
            with autocast(self.images.device, self.wrapper.dtype, cache=False):
                losses |= scout.loss(self.images, self.targets)
        total, logged = self.model.parse_losses(losses)
        gradients = torch.autograd.grad(self.wrapper.scaler.scale(total), self.parameters)
        torch._foreach_copy_(self.gradients, gradients)
        self.names, self.values = list(logged), torch.stack(list(logged.values())).detach()

    def record(self, stream: torch.cuda.Stream, pool: Any) -> None:
        """Raises RuntimeError, with nothing harmed, if some part waits for the device."""
        statistics = [buffer.clone() for buffer in self.model.buffers()]
        stream.wait_stream(torch.cuda.current_stream())
        try:
            with torch.cuda.stream(stream), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Synchronization debug mode")
                for mode in "default", "error":  # the first run sets up kernels, and may wait
                    torch.cuda.set_sync_debug_mode(mode)
                    self.forward()
                    self.assignment = torch.zeros_like(self.cost[:, :, 0], dtype=torch.long)
                    self.backward()
        finally:
            torch.cuda.set_sync_debug_mode("default")
            torch.cuda.synchronize()
            vars(self).pop("outputs", None)  # a failed pass would tie the weights to this stream
            for buffer, before in zip(self.model.buffers(), statistics, strict=True):
                buffer.copy_(before)
        for index, part in enumerate(self.replays):
            graph = torch.cuda.CUDAGraph()
            # The loader's thread goes on pinning memory meanwhile.
            with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                part()
            self.replays[index] = graph.replay

    def __call__(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        for own, given in zip((self.images, *self.targets), (images, *targets), strict=True):
            own.copy_(given)
        self.replays[0]()
        self.assignment.copy_(self.model.bbox_head.matcher.solve(self.cost, self.targets))
        self.replays[1]()
        self.wrapper.update_with(self.parameters, self.gradients)
        return dict(zip(self.names, self.values.cpu(), strict=True))


class GraphedTrainStep:
    """Stands in for `model.train_step`, and falls back to it for what cannot be recorded.

    Args:
        may_change: Says whether something may have changed the model. If so it is looked over,
            which takes milliseconds, and recorded anew if need be.
    """

    def __init__(
        self,
        model: SingleStageDetector,
        wrapper: OptimWrapper,
        may_change: Callable[[], bool] = lambda: True,
    ) -> None:
        self.model, self.wrapper, self._may_change = model, wrapper, may_change
        self._recordings_left = _MOST_RECORDINGS
        self._settings: list[Any] | None = None
        self._stream = torch.cuda.Stream()

    def _follow_model(self) -> None:
        if (settings := _settings(self.model)) != self._settings:
            self._settings = settings
            self.parameters = [p for p in self.model.parameters() if p.requires_grad]
            self.gradients = [torch.empty_like(p) for p in self.parameters]
            self._steps: dict[tuple[int, ...], _Step] = {}
            # One step runs at a time, so the graphs of all shapes can share their memory.
            self._pool = torch.cuda.graph_pool_handle()

    def __call__(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        self.wrapper.watch(self.model)
        if self._settings is None or self._may_change():
            self._follow_model()
        data = self.model.data_preprocessor(batch, True)
        images, samples = data["inputs"], data["data_samples"]
        slots = _LEAST_SLOTS
        while slots < max(len(sample.gt_instances) for sample in samples):
            slots *= 2
        targets = Targets.from_samples(samples, self.model.bbox_head.num_classes, slots)
        shape = (*images.shape, slots)
        if shape not in self._steps and self._recordings_left:
            self._record(shape, _Step(self, images, targets))
        if shape in self._steps:
            return self._steps[shape](images, targets)
        with self.wrapper.optim_context(self.model):
            total, logged = self.model.parse_losses(self.model.loss(images, samples))
        self.wrapper.update_params(total)
        return logged

    def _record(self, shape: tuple[int, ...], step: _Step) -> None:
        try:
            step.record(self._stream, self._pool)
        except torch.cuda.OutOfMemoryError:
            raise
        except RuntimeError as error:
            message = f"This model trains without CUDA graphs: {first_line(error)}"
            print_log(message, "current", logging.WARNING)
            self._recordings_left = 0
        else:
            self._steps[shape] = step
            self._recordings_left -= 1
