"""Vector-wind RMSE: the squared errors of u and v are added before the root is taken."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tailcast.scores.families.average import VECTOR_RMSE, errors
from tailcast.scores.stored_names import get_stored_name
from tailcast.study.estimation.estimates import Estimate, estimate
from tailcast.study.ledger import Ledger

_U, _V, _SPEED = "u_component_of_wind", "v_component_of_wind", "wind_speed"


def vector_wind(ledgers: Sequence[Ledger], resamples: int) -> list[tuple[Ledger, list[Estimate]]]:
    """Filed under the wind's speed, wherever both components were scored on the same sample."""
    found = []
    for u in ledgers:
        wanted = u.group, u.variable.replace(_U, _V), u.regions, u.units
        for v in ledgers:
            if (
                _U in u.variable
                and (v.group, v.variable, v.regions, v.units) == wanted
                and (both := _added(u, v))
            ):
                found.append((both, estimate(both, [VECTOR_RMSE], resamples)))
    return found


def _added(u: Ledger, v: Ledger) -> Ledger | None:
    if not (
        np.array_equal(u.starts, v.starts)
        and np.array_equal(u.lead_hours, v.lead_hours, equal_nan=True)
    ):
        return None
    sums = {}
    for model in u.members:
        east, north = (ledger.select(model, "", get_stored_name(errors)) for ledger in (u, v))
        if east and north and np.array_equal(east["count"], north["count"]):
            own = east | {"squared": east["squared"] + north["squared"]}
            sums[model] = {
                ("", get_stored_name(errors), name): values for name, values in own.items()
            }
    return replace(u, variable=u.variable.replace(_U, _SPEED), sums=sums) if sums else None
