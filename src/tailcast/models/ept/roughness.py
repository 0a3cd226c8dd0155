"""Keep the grid-scale detail of a fed-back state within what the training data had.

A pointwise loss barely sees that scale in a smooth field such as pressure, so nothing stops the
network from amplifying it at every step. Physical models use hyperdiffusion for the same reason.
"""

from torch import Tensor

from tailcast.models.tensors import extended


def detail(maps: Tensor, periodic: bool) -> tuple[Tensor, Tensor]:
    """The finest scales of (..., lat, lon), and each map's root mean square of them."""
    fine = maps.nan_to_num()
    for _ in range(2):  # Twice, so that larger scales hardly leak in.
        fine = fine - _blurred(_blurred(fine, -1, periodic), -2, False)
    return fine, fine.square().mean((-2, -1), keepdim=True).sqrt()


def excess(maps: Tensor, most: Tensor, periodic: bool) -> Tensor:
    """What to take from `maps` to leave their detail no stronger than `most`."""
    fine, strength = detail(maps, periodic)
    return fine * (1 - most / strength.clamp(min=1e-30)).clamp(min=0)


def _blurred(maps: Tensor, axis: int, wraps: bool) -> Tensor:
    size, padded = maps.shape[axis], extended(maps, axis, 1, 1, wraps=wraps)
    return (padded.narrow(axis, 0, size) + padded.narrow(axis, 2, size) + 2 * maps) / 4
