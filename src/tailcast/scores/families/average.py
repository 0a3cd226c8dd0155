"""Scores over all weather: errors of the mean, CRPS, spread and ranks."""

from functools import partial

import numpy as np

from tailcast.compiling import Indices, SumsOut, Values, Weights, kernel
from tailcast.scores.compiled.lanes import WIDTH, absolute, across, full, load, where, widen
from tailcast.scores.metric import POSITIVE, Metric, Sums, mean_of
from tailcast.scores.pair import Pair
from tailcast.scores.stored_names import store_as


@kernel
def _add_errors(errors: Values, weights: Weights, runs: Indices, out: SumsOut) -> None:
    """Three of `summing.add_values` in one pass, since they are most of a single model's work."""
    for run in range(0, runs.size, 3):
        at, stop, sums = runs[run], runs[run + 1], out[runs[run + 2]]
        signed = unsigned = squared = full(weights, 0)
        while at + WIDTH <= stop:
            weight = load(weights, at)
            error = where(weight > 0, widen(load(errors, at)), 0)
            signed += weight * error
            unsigned += weight * absolute(error)
            squared += weight * error * error
            at += WIDTH
        sums[0] += across(signed)
        sums[1] += across(unsigned)
        sums[2] += across(squared)
        for point in range(at, stop):
            if weights[point] > 0:
                sums[0] += weights[point] * errors[point]
                sums[1] += weights[point] * abs(errors[point])
                sums[2] += weights[point] * errors[point] * errors[point]


@store_as("errors")
def errors(pair: Pair) -> dict[str, np.ndarray]:
    sums = np.zeros((pair.sample.size, 3))
    _add_errors(pair.error, pair.sample.weights, pair.sample.runs, sums)
    return dict(zip(("error", "absolute", "squared"), sums.T, strict=True))


@store_as("crps")
def crps(pair: Pair) -> dict[str, np.ndarray]:
    fair, empirical = pair.crps()
    return {
        "crps": pair.total(fair if pair.fair else empirical),
        "empirical": pair.total(empirical),
    }


@store_as("dispersion")
def dispersion(pair: Pair) -> dict[str, np.ndarray]:
    pair = pair.within(~np.isnan(pair.variance))
    squared = np.square(pair.error)
    return {
        "variance": pair.total(pair.variance),
        # What the squared error would be with endless members.
        "squared": pair.total(squared - pair.variance / pair.count if pair.fair else squared),
        "weight": pair.sample.weight,
        "count": pair.sample.count,
    }


@store_as("ranks")
def ranks(pair: Pair) -> dict[str, np.ndarray]:
    return {"ranks": pair.histogram(*pair.rank_span())}


def _rmse(sums: Sums) -> np.ndarray:
    return np.sqrt(sums["squared"] / sums["weight"])


_metric = partial(Metric, bounds=POSITIVE, also=("gaussian",))
_skill = partial(_metric, units="1", better="higher", bounds=(-np.inf, 1), relative=True)
_of_ensemble = partial(_metric, ensemble_only=True)

# Made from the sums of two variables, u and v, so never estimated from one alone.
VECTOR_RMSE = _metric("vector_rmse", errors, _rmse, title="Vector-wind RMSE")

METRICS = (
    _metric("crps", crps, mean_of("crps"), title="CRPS"),
    _metric("crps_empirical", crps, mean_of("empirical"), title="Empirical CRPS"),
    _skill("crps_skill", crps, mean_of("crps"), title="CRPS skill against the reference"),
    _metric("rmse", errors, _rmse, title="RMSE"),
    _skill("rmse_skill", errors, _rmse, title="RMSE skill against the reference"),
    VECTOR_RMSE,
    _metric("mae", errors, mean_of("absolute"), title="MAE", also=("gaussian", "few quantiles")),
    _metric("bias", errors, mean_of("error"), better=0, bounds=(-np.inf, np.inf), title="Bias"),
    _of_ensemble(
        "spread",
        dispersion,
        lambda s: np.sqrt(s["variance"] / s["weight"]),
        better=None,
        title="Spread",
    ),
    _of_ensemble(
        "spread_skill",
        dispersion,
        lambda s: np.sqrt(s["variance"] / s["squared"]),
        units="1",
        better=1,
        title="Spread-skill ratio",
    ),
    _of_ensemble(
        "rank_histogram",
        ranks,
        lambda s: s["ranks"] / s["weight"][..., None],
        units="1",
        better=None,
        title="Share of observations at each rank",
        axis="rank",
        intervals=False,
    ),
)
