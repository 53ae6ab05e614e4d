"""Replays a network's inference from CUDA graphs, one for each shape of input."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

_MOST_SHAPES = 64  # later ones run as plain code
_WARM_UP = 2


class Replayed:
    """At batch 1 a GPU waits for Python to launch each kernel. A graph launches them together."""

    def __init__(self, network: Callable[[Tensor], Sequence[Tensor]], device: torch.device) -> None:
        self.network, self.device = network, device
        self._graphs: dict[
            tuple[int, ...], tuple[torch.cuda.CUDAGraph, Tensor, Sequence[Tensor]]
        ] = {}
        # One graph runs at a time, and its outputs are copied at once, so all can share memory.
        self._lock, self._pool = threading.Lock(), torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)

    def _record(self, pixels: Tensor) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            for _ in range(_WARM_UP):
                self.network(pixels)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            outputs = self.network(pixels)
        self._graphs[tuple(pixels.shape)] = graph, pixels, outputs

    @torch.no_grad()
    def __call__(self, rgb: np.ndarray) -> list[np.ndarray]:
        given = torch.from_numpy(rgb)
        with self._lock, torch.cuda.device(self.device):
            if rgb.shape not in self._graphs and len(self._graphs) < _MOST_SHAPES:
                self._record(given.to(self.device))
            if rgb.shape in self._graphs:
                graph, pixels, outputs = self._graphs[rgb.shape]
                pixels.copy_(given)
                graph.replay()
            else:
                outputs = self.network(given.to(self.device))
            return [output.cpu().numpy() for output in outputs]
