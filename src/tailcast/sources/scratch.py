"""Working memory that each thread reuses from one read to the next."""

import math
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np


class _Thread(threading.local):
    def __init__(self) -> None:
        self.scratches: weakref.WeakSet[Scratch] = weakref.WeakSet()
        self.task: object = None


_THREAD = _Thread()


def turn_to(task: object) -> None:
    """If this thread was at another task, give up the working memory of the fields it read then."""
    if _THREAD.task is not task:
        for scratch in _THREAD.scratches:
            scratch.buffers, scratch.holds = {}, {}
        _THREAD.scratches, _THREAD.task = weakref.WeakSet(), task


class Scratch(threading.local):
    """One field's working memory in each thread. Fresh memory is slow to fault in."""

    def __init__(self) -> None:
        self.buffers: dict[str, np.ndarray] = {}
        self.holds: dict[str, Any] = {}  # What a buffer was last filled with.

    def __reduce__(self) -> tuple:
        return Scratch, ()  # A copy, as dask makes, starts empty.

    def empty(self, purpose: str, shape: Sequence[int], dtype: Any) -> np.ndarray:
        self.holds.pop(purpose, None)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if purpose not in self.buffers or self.buffers[purpose].size < size:
            self.buffers[purpose] = np.empty(size + size // 16, np.uint8)
            _THREAD.scratches.add(self)
        return self.buffers[purpose][:size].view(dtype).reshape(shape)
