"""The three losses that train the same network."""

from torch import Tensor

from tailcast.models.ept.design import Loss
from tailcast.models.ept.roughness import detail
from tailcast.models.tensors import fair_crps

# The CRPS of single points cannot tell noise from weather, so members of a smooth field come out
# rough. That of their detail can. Four times this weight cost 5% in CRPS.
_DETAIL_WEIGHT = 2


def point_losses(errors: Tensor, loss: Loss, *, periodic: bool) -> Tensor:
    """(..., lat, lon) from the scaled errors of one or two members, on the first axis."""
    if loss == "mse":
        return errors.square().mean(0) / 2
    if loss == "mae":
        return errors.abs().mean(0)
    return fair_crps(errors) + _DETAIL_WEIGHT * fair_crps(detail(errors, periodic)[0])
