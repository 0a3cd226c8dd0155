"""Scores, whole-storm bootstrap intervals and paired tests, from the ledger alone."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from tailcast.cyclones.ledger import Sums
from tailcast.cyclones.metrics import METRICS, Metric
from tailcast.study.estimation.inference import Design, design_of, p_value
from tailcast.study.estimation.tabulate import DIFFERENCE_COLUMNS, SCORE_COLUMNS

SEED = 4712
RESAMPLES = 2000
FEWEST_STORMS = 5
_MOST_UNDEFINED = 0.025  # Of the resamples. More, and the score rests on too few storms.
_SIZES = ["storms", "issues"]


def score_ledger(ledger: Sequence[Sums], reference: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores, and each model's differences from `reference`."""
    # By the number of storms, so that each set of draws is made once.
    parts = sorted(
        (np.count_nonzero(terms), block, lead)
        for block, sums in enumerate(ledger)
        for lead, terms in enumerate(sums.terms)
    )
    # The products are too small to share between threads.
    with np.errstate(divide="ignore", invalid="ignore"), threadpool_limits(1, "blas"):
        rows = {(b, lead): list(_rows(ledger[b], lead, reference)) for n, b, lead in parts if n}
    table = pd.DataFrame(
        [row for key in sorted(rows) for row in rows[key]], columns=DIFFERENCE_COLUMNS + _SIZES
    )
    paired = table.reference.notna()
    scores, differences = table.loc[~paired, SCORE_COLUMNS + _SIZES], table[paired]
    return scores.reset_index(drop=True), differences.reset_index(drop=True)


def storm_scores(sums: Sums) -> pd.DataFrame:
    """Each storm's own scores over all leads, a column for each metric."""
    used = sums.terms[-1] > 0
    means = sums.totals[-1, used] / sums.terms[-1, used, None, None]
    index = pd.MultiIndex.from_product(
        [[sums.variable], sums.storms[used], sums.models], names=["variable", "storm", "model"]
    )
    sizes = {"issues": sums.issues, "pairs": sums.pairs}
    with np.errstate(divide="ignore", invalid="ignore"):
        return pd.DataFrame(
            {name: size[-1, used].repeat(sums.models.size) for name, size in sizes.items()}
            | {metric.name: _score(metric, sums, means).ravel() for metric in _metrics(sums)},
            index,
        )


def _metrics(sums: Sums) -> list[Metric]:
    return [metric for metric in METRICS if set(metric.needs) <= set(sums.statistics)]


def _score(metric: Metric, sums: Sums, means: np.ndarray) -> np.ndarray:
    names = sums.statistics.tolist()
    return metric.score(*(means[..., names.index(name)] for name in metric.needs))


def _rows(sums: Sums, lead: int, reference: str) -> Iterator[dict[str, Any]]:
    used = sums.terms[lead] > 0
    totals, weights = sums.totals[lead, used], sums.terms[lead, used].astype(float)
    if not sums.pooled:
        totals, weights = totals / weights[:, None, None], np.ones_like(weights)
    design = _design(weights.size)
    means = np.tensordot(design.draws, totals, 1) / (design.draws @ weights)[:, None, None]
    models = sums.models.tolist()
    base = models.index(reference) if reference in models and models[1:] else None
    if base is not None:
        # What each model's means gain, and the reference's lose, when storms change hands.
        moved = np.tensordot(design.swaps, totals[:, [base]] - totals, 1) / weights.sum()
    shared = {
        "variable": sums.variable,
        "region": "all",
        "lead_hours": sums.lead_hours[lead],
        "event": sums.event,
        "n": sums.pairs[lead].sum(),
        "storms": weights.size,
        "issues": sums.issues[lead].sum(),
    }
    for metric in _metrics(sums):
        scores = _score(metric, sums, totals.sum(axis=0)[None] if metric.count else means)
        about = shared | {"metric": metric.name, "units": metric.units.format(units=sums.units)}
        for number, model in enumerate(models):
            yield about | {"model": model} | _estimate(scores[:, number], sums)
            if base is None or number == base or metric.count:
                continue
            ours = _score(metric, sums, means[0, number] + moved[:, number])
            theirs = _score(metric, sums, means[0, base] - moved[:, number])
            test = {
                "model": model,
                "reference": reference,
                "p_value": float(p_value(ours - theirs)),
            }
            yield about | test | _estimate(scores[:, number] - scores[:, base], sums)


def _estimate(scores: np.ndarray, sums: Sums) -> dict[str, float]:
    """From the sample's score followed by its resamples'."""
    value = scores[0] if np.isfinite(scores[0]) else np.nan
    defined = np.sort(scores[1:][np.isfinite(scores[1:])])
    low = high = np.nan
    # That no storm in the sample had a hit, say, does not make a hit impossible.
    if defined.size >= (1 - _MOST_UNDEFINED) * RESAMPLES and not (
        sums.event and defined[0] == defined[-1]
    ):
        low, high = np.interp(
            np.array([0.025, 0.975]) * (defined.size - 1), np.arange(defined.size), defined
        )
    return {"value": value, "low": low, "high": high}


@lru_cache(maxsize=1)
def _design(storms: int) -> Design:
    if storms < FEWEST_STORMS:
        return Design(np.ones((1, storms)), np.zeros((1, storms)), 0)
    rng = np.random.default_rng(SEED)
    return design_of(rng.integers(storms, size=(RESAMPLES, storms)), np.arange(storms), rng)
