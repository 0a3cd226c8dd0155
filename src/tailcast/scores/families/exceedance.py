"""Scores of one event: a value strictly beyond a threshold."""

from functools import partial

import numpy as np

from tailcast.scores.metric import POSITIVE, Metric, Sums, mean_of
from tailcast.scores.pair import Pair, Threshold
from tailcast.scores.stored_names import store_as


@store_as("tail_crps")
def tail_crps(pair: Pair, threshold: Threshold) -> dict[str, np.ndarray]:
    return {"crps": pair.total(pair.crps(threshold.limit, threshold.sign)[0 if pair.fair else 1])}


def brier_terms(pair: Pair, beyond: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """(p - o)^2, less p (1 - p) / (M - 1) if fair: as one product, it is never negative."""
    if pair.size == 1:
        return np.square(beyond - observed)
    wrong = np.abs(pair.count * observed - beyond)
    if not pair.fair:
        return np.square(wrong / pair.count)
    others = np.maximum(pair.count - 1, 1)  # One member scores 0 or 1.
    return wrong * (wrong - (pair.count - others)) / (pair.count * others)


@store_as("occurrence")
def occurrence(pair: Pair, threshold: Threshold) -> dict[str, np.ndarray]:
    beyond = pair.beyond(threshold.limit, threshold.sign)[0]
    observed = threshold.passed_by(pair.truth)
    return {
        "observed": pair.total(observed),
        "probability": pair.total(beyond / pair.count),
        "brier": pair.total(brier_terms(pair, beyond, observed)),
    }


def brier_skill(sums: Sums, rate: float | None = None) -> np.ndarray:
    """Against always quoting `rate`; by default, that at which the event came in the sample."""
    came = sums["observed"] / sums["weight"]
    reference = came * (1 - came) + (0 if rate is None else (rate - came) ** 2)
    return 1 - sums["brier"] / sums["weight"] / np.where(reference > 1e-15, reference, np.nan)


_metric = partial(Metric, units="1", bounds=POSITIVE, per="event", also=("gaussian",))

METRICS = (
    _metric("twcrps", tail_crps, mean_of("crps"), units="{units}", title="Threshold-weighted CRPS"),
    _metric("brier", occurrence, mean_of("brier"), title="Brier score"),
    _metric(
        "brier_skill",
        occurrence,
        brier_skill,
        better="higher",
        bounds=(-np.inf, 1),
        title="Brier skill",
    ),
    _metric(
        "occurrence_ratio",
        occurrence,
        lambda s: s["observed"] / s["probability"],
        better=1,
        title="Occurrence ratio",
    ),
    _metric(
        "base_rate",
        occurrence,
        mean_of("observed"),
        better=None,
        bounds=(0, 1),
        title="Observed rate",
    ),
)
