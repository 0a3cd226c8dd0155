"""Every score of a ledger, with its interval, and the paired differences between models."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations
from operator import call

import numpy as np

from tailcast.scores.metric import Measure, Metric, Sums
from tailcast.scores.stored_names import assign_statistic_names
from tailcast.study.climate.series import Mapper
from tailcast.study.estimation.inference import (
    Design,
    design,
    evaluate,
    interval,
    p_value,
    swapped,
    weighted,
)
from tailcast.study.ledger import Ledger

RESAMPLED_AT_ONCE = 2**20  # Values, so that they stay in cache.
# These are compared between every two models, and the others only with the reference.
HEAD_TO_HEAD = ("crps", "rmse", "mae", "twcrps", "brier", "record_skill")

_ByModel = dict[str, dict[str, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Estimate:
    """One metric of one model, or its difference from `reference`, at many leads and regions."""

    metric: Measure
    scope: str
    model: str
    reference: str | None
    lead_hours: np.ndarray  # For each cell; NaN for all leads together.
    regions: np.ndarray  # For each cell, as an index.
    value: np.ndarray  # (cell) or (cell, bin), like the rest.
    low: np.ndarray
    high: np.ndarray
    count: np.ndarray
    p_value: np.ndarray | None = None

    def __post_init__(self) -> None:
        # The value is row 0 of the resamples, and a view would keep them all in memory.
        object.__setattr__(self, "value", np.array(self.value))


@dataclass(frozen=True, eq=False)
class _Cells:
    sums: _ByModel  # Each is (case, cell, ...).
    lead_hours: np.ndarray
    regions: np.ndarray


def estimate(
    ledger: Ledger, metrics: Sequence[Metric], resamples: int, each: Mapper = map
) -> list[Estimate]:
    names = assign_statistic_names(metrics)
    families = defaultdict(list)
    for metric in metrics:
        per = "event" if metric.per == "record" else metric.per
        scopes = [label for label, kind in ledger.scopes.items() if kind == per]
        for scope in scopes if per in ("event", "tail") else [""]:
            families[scope, names[metric.statistic]].append(metric)

    def batches() -> Iterator[Callable[[], list[Estimate]]]:
        for (scope, statistic), family in families.items():
            sums = {m: own for m in ledger.members if (own := ledger.select(m, scope, statistic))}
            for cells in _alike(ledger, sums, resamples) if sums else ():
                yield partial(_of_cells, ledger, scope, family, cells, resamples)

    return [found for batch in each(call, batches()) for found in batch]


def shared_leads(ledger: Ledger) -> np.ndarray:
    """The leads that scores over all leads cover: those that every model has."""
    return np.all(list(ledger.offered.values()), axis=0)


def _alike(ledger: Ledger, sums: _ByModel, resamples: int) -> Iterator[_Cells]:
    """Cells whose data lie in the same cases, for the same models, so that they share draws."""
    hours, regions = ledger.lead_hours, len(ledger.regions)
    if np.isfinite(hours[0]):
        hours, shared = np.append(hours, np.nan), shared_leads(ledger)
        sums = {
            model: {name: _with_pooled(a, shared) for name, a in own.items()}
            for model, own in sums.items()
        }
    sums = {
        m: {n: a.reshape(len(a), -1, *a.shape[3:]) for n, a in own.items()}
        for m, own in sums.items()
    }

    filled = np.array([own["count"] > 0 for own in sums.values()])
    width = max(a[0, 0].size for own in sums.values() for a in own.values())
    step = max(1, RESAMPLED_AT_ONCE // resamples // max(width, 8))
    patterns = defaultdict(list)
    for cell, pattern in enumerate(np.vstack([filled.any(axis=1), filled.any(axis=0)]).T):
        patterns[pattern.tobytes()].append(cell)
    for alike in patterns.values():
        cases = np.flatnonzero(filled[:, :, alike[0]].any(axis=0))
        models = [model for model, own in zip(sums, filled, strict=True) if own[:, alike[0]].any()]
        for first in range(0, len(alike) if models else 0, step):
            cells = np.array(alike[first : first + step])
            part = {m: {n: a[cases[:, None], cells] for n, a in sums[m].items()} for m in models}
            yield _Cells(part, hours[cells // regions], cells % regions)


def _with_pooled(sums: np.ndarray, leads: np.ndarray) -> np.ndarray:
    return np.concatenate([sums, sums[:, leads].sum(axis=1, keepdims=True)], axis=1)


def _of_cells(
    ledger: Ledger, scope: str, metrics: list[Metric], cells: _Cells, resamples: int
) -> list[Estimate]:
    sums, where, found = cells.sums, (cells.lead_hours, cells.regions), []
    cases = len(next(iter(sums.values()))["count"])
    plan = design(cases, cases * ledger.case_length, resamples)
    totals = {model: weighted(own, plan.draws[:1]) for model, own in sums.items()}
    drawn = {model: weighted(own, plan.draws) for model, own in sums.items()}
    mixed = cache(lambda first, second: swapped(sums[first], sums[second], plan.swaps))

    for metric in metrics:
        models = [m for m in sums if metric.suits(ledger.forms[m])]
        scores = {m: evaluate(metric, (drawn if metric.intervals else totals)[m]) for m in models}
        counts = {m: (metric.count or _count)(totals[m])[0] for m in models}
        if metric.relative:
            scores, models = _as_skill(scores, ledger.reference), []
        for model, own in scores.items():
            ends = interval(own, _factors(plan, counts[model], own), metric.bounds)
            found.append(Estimate(metric, scope, model, None, *where, own[0], *ends, counts[model]))
        for pair in combinations(models if metric.axis is None else (), 2):
            if ledger.reference not in pair and metric.name not in HEAD_TO_HEAD:
                continue
            model, other = pair[::-1] if pair[0] == ledger.reference else pair
            with np.errstate(invalid="ignore"):
                gaps = scores[model] - scores[other]
                p = np.full(gaps.shape[1:], np.nan)
                if metric.intervals and (both := mixed(*pair)):
                    p = p_value(evaluate(metric, both[0]) - evaluate(metric, both[1]))
            ends = interval(gaps, _factors(plan, np.minimum(counts[model], counts[other]), gaps))
            p = np.where(np.isnan(ends[0]), np.nan, p)
            found.append(
                Estimate(metric, scope, model, other, *where, gaps[0], *ends, counts[model], p)
            )
    return found


def _factors(plan: Design, counts: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return plan.factors(counts).reshape(counts.shape + (1,) * (scores.ndim - 1 - counts.ndim))


def _as_skill(scores: dict[str, np.ndarray], reference: str | None) -> dict[str, np.ndarray]:
    if reference not in scores:
        return {}
    with np.errstate(divide="ignore", invalid="ignore"):
        return {m: 1 - own / scores[reference] for m, own in scores.items() if m != reference}


def _count(sums: Sums) -> np.ndarray:
    return sums["count"]
