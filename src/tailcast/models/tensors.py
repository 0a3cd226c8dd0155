"""What both kinds of network do with tensors of maps, (..., channel, lat, lon)."""

from collections.abc import Sequence

import torch
from torch import Tensor


def by_channel(values: Sequence[float], device: torch.device) -> Tensor:
    """One number for each channel, shaped to broadcast over maps."""
    return torch.tensor(values, dtype=torch.float32, device=device)[:, None, None]


def extended(maps: Tensor, axis: int, before: int, after: int, *, wraps: bool = False) -> Tensor:
    """With more cells at each end of `axis`. They wrap around the globe, or repeat the last one."""
    size = maps.shape[axis]
    places = torch.arange(-before, size + after, device=maps.device)
    return maps.index_select(axis, places % size if wraps else places.clamp(0, size - 1))


def fair_crps(errors: Tensor) -> Tensor:
    """From one or two members' errors, on the first axis. For one it is the absolute error."""
    return errors.abs().mean(0) - (errors[0] - errors[-1]).abs() / 2
