"""Bias by rarity: the mean error, filed by the percentile that a value reached.

Selecting on the observation makes any imperfect forecast look low in the upper tail, and selecting
on the forecast makes it look high. So both come with the bias that the same ensemble would show if
it were calibrated, and only the gap to that says that a model falls short.
"""

from functools import partial

import numpy as np

from tailcast.scores.metric import Metric, Sums
from tailcast.scores.pair import Bands, Pair
from tailcast.scores.stored_names import store_as

EDGES = (90, 92, 94, 96, 98, 99, 99.5)  # Percentiles of the upper tail; the lower mirrors them.


def bin_labels(tail: str) -> list[str]:
    """For "upper", "lower", "regional-upper" or "regional-lower"."""
    prefix = "regional-" if tail.startswith("regional-") else ""
    spans = zip(EDGES, (*EDGES[1:], 100), strict=True)
    if tail.endswith("lower"):
        return [f"{prefix}P{100 - high:g}-{100 - low:g}" for low, high in spans]
    return [f"{prefix}P{low:g}-{high:g}" for low, high in spans]


@store_as("rarity")
def rarity(pair: Pair, bands: Bands) -> dict[str, np.ndarray]:
    """By bin: the error, weight and count, filed by the truth, by the forecast and by member."""
    sums = pair.beyond_edges(bands)
    sums[:, :-1] -= sums[:, 1:].copy()
    return {"observed": sums[..., :3], "forecast": sums[..., 3:6], "member": sums[..., 6:]}


def _bias(sums: Sums, filed_by: str) -> np.ndarray:
    weight = sums[filed_by][..., 1]
    return sums[filed_by][..., 0] / np.where(weight > 0, weight, np.nan)


_metric = partial(
    Metric,
    statistic=rarity,
    better=None,
    per="tail",
    bins=bin_labels,
    count=lambda s: s["observed"][..., 2],
)

METRICS = (
    _metric(
        "bias_by_observed",
        score=lambda s: _bias(s, "observed"),
        also=("gaussian",),
        title="Bias by observed rarity",
    ),
    _metric(
        "bias_by_forecast",
        score=lambda s: _bias(s, "forecast"),
        count=lambda s: s["forecast"][..., 2],
        also=("gaussian",),
        title="Bias by forecast rarity",
    ),
    _metric(
        "bias_if_calibrated",
        score=lambda s: _bias(s, "member"),
        ensemble_only=True,
        title="Bias if calibrated",
    ),
    _metric(
        "bias_gap",
        score=lambda s: _bias(s, "observed") - _bias(s, "member"),
        better=0,
        ensemble_only=True,
        title="Bias beyond a calibrated ensemble's",
    ),
)
