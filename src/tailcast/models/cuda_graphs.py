"""Replay a function's CUDA kernels without running its Python code again.

A step of a small network is thousands of kernels that each take less time than their launch, so
without this a GPU mostly waits for the host. Capturing has not been run on a GPU, so it requires
the environment variable TAILCAST_CUDA_GRAPHS=1.
"""

import os
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

Argument = Tensor | int | None


class GraphedFunction:
    """`function`, captured as one CUDA graph for each signature of its arguments.

    The signature is each tensor's shape and every other argument's value. Tensor arguments may be
    on any device. `function` must write its results in place, to tensors that outlive it, and must
    neither read a tensor's values on the host nor copy any from there. Without graphs it is just
    called, with its tensor arguments on `device`.
    """

    def __init__(self, function: Callable[..., None], device: torch.device) -> None:
        self._function, self._device = function, device
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Argument]]] = {}
        self._is_enabled = device.type == "cuda" and os.environ.get("TAILCAST_CUDA_GRAPHS") == "1"
        if self._is_enabled:
            # Graphs never run at the same time, so they share the memory of their temporaries.
            self._pool, self._stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream(device)

    def __call__(self, *arguments: Argument) -> None:
        if not self._is_enabled:
            return self._function(*self._move_to_device(arguments, copy=False))
        signature = tuple(each.shape if isinstance(each, Tensor) else each for each in arguments)
        if signature not in self._graphs:
            self._graphs[signature] = self._run_and_capture(arguments)
            return None
        graph, buffers = self._graphs[signature]
        for buffer, argument in zip(buffers, arguments, strict=True):
            if isinstance(buffer, Tensor) and isinstance(argument, Tensor):
                buffer.copy_(argument, non_blocking=True)
        return graph.replay()

    def _move_to_device(self, arguments: Sequence[Argument], *, copy: bool) -> list[Argument]:
        return [
            each.to(self._device, non_blocking=True, copy=copy)
            if isinstance(each, Tensor)
            else each
            for each in arguments
        ]

    def _run_and_capture(
        self, arguments: Sequence[Argument]
    ) -> tuple[torch.cuda.CUDAGraph, list[Argument]]:
        """The first call does the work and initialises the libraries; the capture runs nothing."""
        buffers = self._move_to_device(arguments, copy=True)
        torch.cuda.synchronize(self._device)
        with torch.cuda.stream(self._stream):
            self._function(*buffers)
        graph = torch.cuda.CUDAGraph()
        # NCCL's watchdog thread may call CUDA during the capture.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            self._function(*buffers)
        return graph, buffers
