"""Tail calibration (Allen, Koh, Segers and Ziegel, 2024): given an event, was its size foreseen?

The published excess PIT of an ensemble, r / k, piles up at 1 even when the ensemble is perfect.
The rank form spreads each event over its rank among the k members beyond the threshold, which is
exactly uniform whenever the observation and the members are exchangeable.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tailcast.compiling import Indices, Rows, SumsOut, Weights, kernel
from tailcast.scores.metric import POSITIVE, Metric, Sums, combined
from tailcast.scores.pair import Pair, Threshold
from tailcast.scores.stated import Gaussian
from tailcast.scores.stored_names import store_as

_STEPS = 20
LEVELS = np.arange(_STEPS + 1) / _STEPS
_UP_TO = np.triu(np.ones((LEVELS.size, LEVELS.size)))  # On many short rows, faster than cumsum.


@kernel
def _add_events(pits: Rows, cells: Indices, weights: Weights, out: SumsOut) -> None:
    """Both forms of the excess PIT, as the weight in (previous level, level], then five totals."""
    for event in range(cells.size):
        sums, weight = out[cells[event]], weights[event]
        start, stop, published = pits[0, event], pits[1, event], pits[2, event]
        if not (0 <= start <= stop <= _STEPS and 0 <= published <= _STEPS):
            continue  # Only infinite values come here, and nothing checks the indices below.
        if start == stop:
            sums[int(np.ceil(stop))] += weight
        else:
            density = weight / (stop - start)
            for step in range(int(start), int(np.ceil(stop))):
                sums[step + 1] += density * (min(stop, step + 1.0) - max(start, step + 0.0))
        sums[_STEPS + 1 + int(np.ceil(published))] += weight
        sums[-5] += weight * (start + stop) / (2 * _STEPS)
        sums[-4] += weight if published == _STEPS else 0.0
        sums[-3] += weight * pits[3, event]
        sums[-2] += weight
        sums[-1] += 1


def _excess_pits(pair: Pair, sign: int, events: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """Rows: the rank form's start and stop, the published form, all in steps; and unreached."""
    reached = beyond > 0
    if isinstance(pair, Gaussian):  # Its "members beyond" are a probability, so the PIT is exact.
        pit = np.where(reached, 1 - pair.beyond(pair.truth, sign)[0, events] / beyond, 1)
        return np.array([*[_STEPS * pit.clip(0, 1)] * 3, ~reached])
    below, equal = pair.position[:, events]
    passed = beyond - np.maximum(pair.count[events] - below - equal if sign > 0 else below, 0)
    # Between quantiles lie equal shares of probability, but only half a share at either end.
    trim = 0.0 if pair.fair else 0.5 * reached
    ranks = beyond + 1 - 2 * trim
    ends = np.clip([passed - equal - trim, passed + 1 - trim], 0, ranks)
    published = np.where(reached, _STEPS * passed / beyond, _STEPS)
    return np.array([*(_STEPS * ends / ranks), published, ~reached])


@store_as("excess_ranks")
def excess_ranks(pair: Pair, threshold: Threshold) -> dict[str, np.ndarray]:
    beyond, sample = pair.beyond(threshold.limit, threshold.sign)[0], pair.sample
    events = np.flatnonzero(threshold.passed_by(pair.truth))
    events = events[sample.cells[events] >= 0]
    pits = _excess_pits(pair, threshold.sign, events, beyond[events].astype(float))
    out = np.zeros((sample.size, 2 * LEVELS.size + 5))
    _add_events(pits, sample.cells[events].astype(np.int32), sample.weights[events], out)
    totals = ("pit", "unsurpassed", "unreached", "observed", "events")
    return dict(zip(totals, out[:, -5:].T, strict=True)) | {
        "ranked": out[:, : LEVELS.size],
        "published": out[:, LEVELS.size : -5],
        "probability": pair.total(beyond / pair.count),
    }


def _curve(form: str, per: str) -> Callable[[Sums], np.ndarray]:
    return lambda sums: combined(sums[form], _UP_TO) / sums[per][..., None]


def _distance(form: str) -> Callable[[Sums], np.ndarray]:
    return lambda sums: np.abs(_curve(form, "observed")(sums) - LEVELS).max(axis=-1)


def _published_distance(sums: Sums) -> np.ndarray:
    """The curve jumps at 1, so its largest gap is often just before the last level."""
    return np.maximum(_distance("published")(sums), sums["unsurpassed"] / sums["observed"])


def _metric(name: str, title: str, score: Callable[[Sums], np.ndarray], **options: Any) -> Metric:
    options.setdefault("also", ("gaussian",))
    return Metric(
        name,
        excess_ranks,
        score,
        title=title,
        units="1",
        per="event",
        ensemble_only=True,
        count=lambda sums: sums["events"],
        **options,
    )


def _curves(form: str, suffix: str, note: str) -> tuple[Metric, Metric]:
    along = {"axis": "pit_level", "ticks": tuple(LEVELS.tolist()), "better": None}
    severity, both = _curve(form, "observed"), _curve(form, "probability")
    return (
        _metric(f"severity{suffix}", f"Severity curve{note}", severity, bounds=(0, 1), **along),
        _metric(f"combined{suffix}", f"Combined curve{note}", both, bounds=POSITIVE, **along),
    )


METRICS = (
    # Noise only ever adds to a largest gap, so a bootstrap interval around one would exclude 0 for
    # a perfect forecast. The signed score carries the interval instead.
    _metric("severity_distance", "Severity distance", _distance("ranked"), intervals=False),
    _metric(
        "severity_bias",
        "Severity bias",
        lambda s: 0.5 - s["pit"] / s["observed"],
        better=0,
        bounds=(-0.5, 0.5),
    ),
    _metric(
        "severity_distance_published",
        "Severity distance, as published",
        _published_distance,
        intervals=False,
    ),
    _metric(
        "unreached_share",
        "Share of events that no member reached",
        lambda s: s["unreached"] / s["observed"],
        bounds=(0, 1),
        also=(),
    ),
    *_curves("ranked", "_curve", ""),
    *_curves("published", "_curve_published", ", as published"),
)
