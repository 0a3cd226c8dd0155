"""What each precision means to torch."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def get_dtype(precision: str) -> torch.dtype:
    """Return the type of a matrix product's operands. TF32 is a way to multiply float32."""
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


@contextmanager
def set_matmul_precision(precision: str) -> Iterator[None]:
    """Within the block, CUDA multiplies float32 matrices in TF32 only if `precision` is "tf32"."""
    backend = torch.backends.cuda.matmul
    previous = backend.fp32_precision
    backend.fp32_precision = "tf32" if precision == "tf32" else "ieee"
    try:
        yield
    finally:
        backend.fp32_precision = previous


@contextmanager
def use_mixed_precision(device: torch.device, precision: str) -> Iterator[None]:
    """Within the block, a network with float32 weights multiplies in `precision`."""
    # A cached cast made without gradients would be reused where they are needed.
    autocast = torch.autocast(
        device.type, torch.bfloat16, enabled=precision == "bfloat16", cache_enabled=False
    )
    with set_matmul_precision(precision), autocast:
        yield
