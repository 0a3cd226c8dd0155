"""One table of forecast probability against outcome, and its reliability and ROC.

The bins are fixed, so models with any number of members have sums that can be exchanged.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tailcast.compiling import Indices, SumsOut, Values, Weights, inline, kernel
from tailcast.scores.metric import Metric, Sums, combined
from tailcast.scores.pair import Pair, Threshold
from tailcast.scores.stored_names import store_as

# A bin holds the probabilities above the edge before it, up to its own. In thousandths.
_EDGES = np.array([0, 1, 2, 5, 10, 20, 40, 50, 60, 80, *range(100, 1001, 50)])
_RELIABILITY_EDGES = np.array([0, 20, 50, 100, 200, 300, 500, 700, 900, 1000])
_FINE, _COARSE = _EDGES.size, _RELIABILITY_EDGES.size
_FINE_BIN = np.searchsorted(_EDGES, np.arange(1001)).astype(np.int32)
_COARSE_BIN = np.searchsorted(_RELIABILITY_EDGES, np.arange(1001)).astype(np.int32)
_MERGE = (_COARSE_BIN[_EDGES, None] == np.arange(_COARSE)).astype(float)
_COLUMNS = {
    "quiet": slice(_FINE),
    "events": slice(_FINE, 2 * _FINE),
    "probability": slice(2 * _FINE, -2 * _COARSE),
    "calibrated_quiet": slice(-2 * _COARSE, -_COARSE),
    "calibrated_events": slice(-_COARSE, None),
}

EDGES = _EDGES / 1000
TRIGGERS = EDGES[:-1]  # The probabilities above which one can choose to act.
RELIABILITY_EDGES = tuple((_RELIABILITY_EDGES / 1000).tolist())


@inline
def _thousandths(members: Any, size: Any) -> Any:
    rounded: Any = np.int32(np.ceil(1000 * members / size))
    return np.uint32(min(max(rounded, 0), 1000))


@kernel
def _add_cases(
    beyond: Values, counts: Values, outcome: Values, weights: Weights, runs: Indices, out: SumsOut
) -> None:
    for run in range(0, runs.size, 3):
        sums, calm = out[runs[run + 2]], 0.0
        for point in range(np.uint32(runs[run]), np.uint32(runs[run + 1])):
            weight, passed = weights[point], np.float64(beyond[point]) + outcome[point]
            if not passed > 0:  # Where the event is rare, nearly every case.
                calm += weight
                continue
            members, size = np.float64(beyond[point]), np.float64(counts[point])
            own = _thousandths(members, size)
            sums[np.uint32((outcome[point] > 0) * _FINE + _FINE_BIN[own])] += weight
            sums[np.uint32(2 * _FINE + _COARSE_BIN[own])] += weight * members / size
            # In a calibrated ensemble, the truth is as likely to be any one of the size + 1 values.
            share = passed / (size + 1)
            as_quiet = _COARSE_BIN[_thousandths(passed, size)]
            as_event = _COARSE_BIN[_thousandths(passed - 1, size)]
            sums[np.uint32(2 * _FINE + _COARSE + as_quiet)] += weight * (1 - share)
            sums[np.uint32(2 * _FINE + 2 * _COARSE + as_event)] += weight * share
        sums[0] += calm
        sums[2 * _FINE + _COARSE] += calm


@store_as("outcomes")
def outcomes(pair: Pair, threshold: Threshold) -> dict[str, np.ndarray]:
    """The weight of events and of quiet cases in each bin of probability."""
    beyond, sample = pair.beyond(threshold.limit, threshold.sign)[0], pair.sample
    rows = beyond, pair.count, threshold.passed_by(pair.truth)
    out = np.zeros((sample.size, 2 * _FINE + 3 * _COARSE))
    _add_cases(
        *(np.ascontiguousarray(row, pair.dtype) for row in rows), sample.weights, sample.runs, out
    )
    sums = {name: out[:, columns] for name, columns in _COLUMNS.items()}
    if not pair.fair:  # A stated probability has no sampling noise, so its ideal is the diagonal.
        sums["calibrated_events"] = sums["probability"]
        sums["calibrated_quiet"] = _per_bin(sums) - sums["probability"]
    return sums


def above(weights: np.ndarray, triggers: Any) -> np.ndarray:
    """The weight of the bins above each trigger. A trigger of -1 takes them all."""
    return combined(weights, np.greater.outer(EDGES, triggers).astype(float))


def _area(sums: Sums) -> np.ndarray:
    """The chance that an event lies in a higher bin than a quiet case, a tie counting half."""
    events, quiet = sums["events"], sums["quiet"]
    outranked = combined(quiet, np.sign(EDGES - EDGES[:, None]) / 2 + 0.5)
    wins = np.einsum("...i,...i", events, outranked)
    return wins / (above(events, -1) * above(quiet, -1))


def table_metric(
    name: str, title: str, score: Callable[[Sums], np.ndarray], **options: Any
) -> Metric:
    return Metric(
        name, outcomes, score, title=title, units="1", per="event", also=("gaussian",), **options
    )


def _rate(name: str) -> Callable[[Sums], np.ndarray]:
    return lambda sums: above(sums[name], TRIGGERS) / above(sums[name], [-1])


def _per_bin(sums: Sums) -> np.ndarray:
    return combined(sums["events"], _MERGE) + combined(sums["quiet"], _MERGE)


_SHARE: dict[str, Any] = {"better": None, "bounds": (0, 1)}
_ROC = _SHARE | {"axis": "trigger_probability", "ticks": tuple(TRIGGERS.tolist())}
_BINS = _SHARE | {"axis": "probability_bin", "ticks": RELIABILITY_EDGES}

METRICS = (
    table_metric("roc_area", "Area under the ROC curve", _area, better="higher", bounds=(0, 1)),
    table_metric("roc_hit_rate", "Hit rate", _rate("events"), **_ROC),
    table_metric(
        "roc_false_alarm_rate", "False alarm rate", _rate("quiet"), intervals=False, **_ROC
    ),
    table_metric(
        "reliability",
        "Observed frequency",
        lambda s: combined(s["events"], _MERGE) / _per_bin(s),
        **_BINS,
    ),
    table_metric(
        "reliability_probability",
        "Mean forecast probability",
        lambda s: s["probability"] / _per_bin(s),
        intervals=False,
        **_BINS,
    ),
    table_metric(
        "reliability_share",
        "Share of forecasts",
        lambda s: _per_bin(s) / s["weight"][..., None],
        intervals=False,
        **_BINS,
    ),
    table_metric(
        "reliability_if_calibrated",
        "Observed frequency of a calibrated ensemble of this size",
        lambda s: s["calibrated_events"] / (s["calibrated_events"] + s["calibrated_quiet"]),
        ensemble_only=True,
        intervals=False,
        **_BINS,
    ),
)
