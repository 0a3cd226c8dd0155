"""Scores that measure a forecast against the climate: anomalies, rain categories and records."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from tailcast.scores.families.exceedance import brier_skill, brier_terms
from tailcast.scores.metric import POSITIVE, Metric, Sums, mean_of
from tailcast.scores.pair import Pair, Threshold
from tailcast.scores.stored_names import store_as

# How far a record was beaten, in standard deviations of that point's history for that month.
RECORD_SIZES = (0, 0.1, 0.25, 0.5, 1)


@store_as("anomalies")
def anomalies(pair: Pair, normal: np.ndarray) -> dict[str, np.ndarray]:
    observed = pair.truth - normal[0]
    forecast = observed + pair.error
    return {
        "product": pair.total(forecast * observed),
        "forecast": pair.total(forecast * forecast),
        "observed": pair.total(observed * observed),
    }


@store_as("seeps")
def seeps(pair: Pair, rain: np.ndarray) -> dict[str, np.ndarray]:
    """Rodwell et al. (2010), averaged over members. Light rain is twice as common as heavy."""
    dry, dry_limit, heavy_limit = rain
    heavy = (1 - dry) / 3
    wet_share = pair.beyond(dry_limit, 1)[0] / pair.count
    heavy_share = pair.beyond(heavy_limit, 1)[0] / pair.count
    # The published 3 x 3 matrix is the sum of one penalty at each of the two category edges.
    at_dry = np.where(pair.truth > dry_limit, (1 - wet_share) / (1 - dry), wet_share / dry)
    at_heavy = np.where(
        pair.truth > heavy_limit, (1 - heavy_share) / heavy, heavy_share / (1 - heavy)
    )
    return {"penalty": pair.total((at_dry + at_heavy) / 2)}


@store_as("record_calls")
def record_calls(pair: Pair, record: Threshold) -> dict[str, np.ndarray]:
    """A forecast calls a record when at least half its members beat it."""
    beyond = pair.beyond(record.limit, record.sign)[0]
    broken, called = record.passed_by(pair.truth), 2 * beyond >= pair.count
    return {
        "broken": pair.total(broken),
        "called": pair.total(called),
        "hit": pair.total(broken & called),
        "brier": pair.total(brier_terms(pair, beyond, broken)),
    }


@store_as("record_errors")
def record_errors(pair: Pair, record: Threshold) -> dict[str, np.ndarray]:
    assert record.scale is not None
    margin = (pair.truth - record.limit) * record.sign
    bins = (margin > np.outer(RECORD_SIZES, record.scale)).sum(axis=0, dtype=np.int8) - 1
    return {
        "error": pair.binned(pair.error, bins, len(RECORD_SIZES)),
        "squared": pair.binned(np.square(pair.error), bins, len(RECORD_SIZES))[..., 0],
    }


def record_skill(sums: Sums, rate: float | None = None) -> np.ndarray:
    return brier_skill({**sums, "observed": sums["broken"]}, rate)


def with_record_rate(metric: Metric, rate: float | None) -> Metric:
    if rate is None or metric.score is not record_skill:
        return metric
    return replace(metric, score=partial(record_skill, rate=rate))


def _size_labels(event: str) -> list[str]:
    spans = [f"{low:g}-{high:g}" for low, high in pairwise(RECORD_SIZES)]
    return [f"{event} by {span} sd" for span in (*spans, f"over {RECORD_SIZES[-1]}")]


_of_calls = partial(
    Metric, statistic=record_calls, units="1", better="higher", per="record", also=("gaussian",)
)
_by_size = partial(
    Metric,
    statistic=record_errors,
    per="record",
    bins=_size_labels,
    count=lambda s: s["error"][..., 2],
    also=("gaussian",),
)

METRICS = (
    Metric(
        "acc",
        anomalies,
        lambda s: s["product"] / np.sqrt(s["forecast"] * s["observed"]),
        units="1",
        better="higher",
        bounds=(-1, 1),
        per="normal",
        title="Anomaly correlation",
        also=("gaussian",),
    ),
    Metric(
        "seeps",
        seeps,
        mean_of("penalty"),
        units="1",
        bounds=POSITIVE,
        per="rain",
        default=False,
        title="SEEPS",
    ),
    _of_calls("record_skill", score=record_skill, bounds=(-np.inf, 1), title="Record skill"),
    _of_calls(
        "record_precision",
        score=lambda s: s["hit"] / s["called"],
        bounds=(0, 1),
        title="Called records that fell",
    ),
    _of_calls(
        "record_recall",
        score=lambda s: s["hit"] / s["broken"],
        bounds=(0, 1),
        title="Records that were called",
    ),
    _by_size(
        "record_bias",
        score=lambda s: s["error"][..., 0] / s["error"][..., 1],
        better=0,
        title="Bias by size of record",
    ),
    _by_size(
        "record_rmse",
        score=lambda s: np.sqrt(s["squared"] / s["error"][..., 1]),
        bounds=POSITIVE,
        title="RMSE by size of record",
    ),
)
