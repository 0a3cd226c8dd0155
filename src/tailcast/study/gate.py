"""The gate: is any model significantly worse than the reference on the chosen scores?

A permutation test cannot give a p-value below 1 / resamples, so with many rows none could pass a
correction for their number. Each row is therefore judged by its paired interval, widened by
Bonferroni's rule, which holds however the rows depend on each other.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tailcast.arguments import several
from tailcast.errors import InputError
from tailcast.study.estimation.inference import FEWEST_CASES
from tailcast.study.results import Results

_LEVEL = 0.025  # One-sided, so a lone row fails just when its 95% interval says so.
_ROUNDING = 1e-6  # Of the score. Members in another order or precision differ by less.
_CELL = ["group", "variable", "region", "lead_hours", "event"]


def failures(results: Results, metrics: Sequence[str]) -> list[str]:
    """A sentence for each model and score that is worse than the reference, or was not compared.

    The list is empty if the gate passes. Equally good models fail in at most about 5% of studies,
    for any number of scores, variables, regions and leads.
    """
    if results.receipt["kind"] != "verify":
        raise InputError(f"The gate takes the results of verify, not {results.receipt['kind']}.")
    known, sentences, tested = results.receipt["metrics"], [], []
    for given in dict.fromkeys(several(metrics)):
        name = given if given in known else given.strip().lower().replace("-", "_")
        if name not in known:
            sentences.append(f"{name} could not be compared: it is not among the study's metrics.")
            continue
        require_direction(name, known[name]["better"])
        if not (rivals := _rivals(results)):
            sentences.append(f"{name} could not be compared: there is only one model.")
        for group, model, reference in rivals:
            rows = _rows(results, name, group, model, reference)
            sentences += _uncompared(rows, name, model, reference)
            tested.append(rows[rows.distance.notna()])
    sentences += _unscored(results)
    return [*_worse(pd.concat(tested, ignore_index=True)), *sentences] if tested else sentences


def require_direction(name: str, better: str | float | None) -> None:
    if better is None:
        raise InputError(f"No value of {name} is better than another. Gate on another score.")


def _unscored(results: Results) -> list[str]:
    """Variables that the truth and the models have, but that could not be paired."""
    rows = results.coverage.fillna({"model": "", "variable": ""})
    rows = rows[(rows.status == "left out") & (rows.model == "") & (rows.variable != "")]
    rows = rows[~rows.variable.isin(results.scores.variable)].drop_duplicates("variable")
    return [f"{row.variable} could not be compared: {row.reason}" for row in rows.itertuples()]


def _rivals(results: Results) -> list[tuple[str, str, str]]:
    """(group, model, reference), for each model but the reference."""
    settings, found = results.receipt["settings"], []
    for group, models in (
        settings["groups"] or {"": results.receipt["inputs"]["forecasts"]}
    ).items():
        reference = settings["reference"] if settings["reference"] in models else next(iter(models))
        found += [(group, model, reference) for model in models if model != reference]
    return found


def _rows(results: Results, metric: str, group: str, model: str, reference: str) -> pd.DataFrame:
    """Every cell in which either has the score. `distance` is how many half-widths of its interval
    the model lies on the worse side; NaN where there is no interval."""

    def of(table: pd.DataFrame, whose: str) -> pd.DataFrame:
        table = table if "group" in table else table.assign(group="")
        rows = table[(table.metric == metric) & (table.model == whose) & (table.group == group)]
        half = np.maximum(rows.high - rows.value, rows.value - rows.low)
        return rows[[*_CELL, "value", "n"]].assign(half=half)

    about, ours = results.receipt["metrics"][metric], of(results.scores, model)
    theirs = ours.assign(value=0.0, half=0.0) if about.get("relative") else None
    rows = ours.merge(
        of(results.scores, reference) if theirs is None else theirs,
        "outer",
        _CELL,
        suffixes=("", "_reference"),
    ).merge(of(results.differences, model), "left", _CELL, suffixes=("", "_gap"))
    # Without a paired interval, as for tail fits, no correlation could make it wider than this.
    paired, widest = rows.n_gap.notna(), rows.half + rows.half_reference
    gap = rows.value - rows.value_reference
    gap = gap.mask(gap.abs() < _ROUNDING * rows.value_reference.abs(), 0)
    distance = _in_halves(gap, rows.half_gap.where(paired, widest))
    if isinstance(better := about["better"], str):
        distance *= 1 if better == "lower" else -1
    else:
        # |a| > |b| just when a - b and a + b have one sign, and var(a + b) follows from the rest.
        variance = 2 * rows.half**2 + 2 * rows.half_reference**2 - rows.half_gap**2
        total = rows.value + rows.value_reference - 2 * better
        beside = _in_halves(total, np.sqrt(variance.clip(lower=0)).where(paired, widest))
        distance = np.sign(gap * total) * np.minimum(distance.abs(), beside.abs())
    return rows.assign(distance=distance, metric=metric, model=model, reference=reference)


def _in_halves(value: pd.Series, half: pd.Series) -> pd.Series:
    return (value / half).mask((value == 0) & (half == 0), 0)


def _uncompared(rows: pd.DataFrame, metric: str, model: str, reference: str) -> list[str]:
    """Each variable needs a test, and so does each event that the reference has an interval for."""
    tested = rows[rows.distance.notna()]
    lacking = [name for name in rows.variable.unique() if name not in set(tested.variable)]
    done = set(zip(tested.variable, tested.event, strict=True))
    events = rows[rows.half_reference.notna() & ~rows.variable.isin(lacking)]
    wanted = dict.fromkeys(zip(events.variable, events.event, strict=True))
    lacking += [" ".join(key) for key in wanted if key not in done]
    if len(tested) and not lacking:
        return []
    where = f" for {', '.join(lacking)}" if lacking else ""
    return [
        f"{model} could not be compared with {reference} on {metric}{where}: one of them lacks "
        "the score, or the sample is too short for an interval. See coverage.csv."
    ]


def _worse(rows: pd.DataFrame) -> Iterator[str]:
    from scipy.special import stdtrit

    # The few overall rows share half of the allowance, so that detail does not blunt them.
    overall = (rows.region == "all") & rows.lead_hours.isna()
    level = _LEVEL / (overall.nunique() * overall.map(overall.value_counts()))
    # An interval rests on at least so many blocks, and the fewest have the heaviest tails.
    degrees = np.minimum(rows.n, rows.n_reference).clip(2, FEWEST_CASES) - 1
    worse = rows.distance > stdtrit(degrees, level) / stdtrit(degrees, _LEVEL)
    rows = rows.assign(worse=worse, overall=overall)
    for (_, model, metric), own in rows.groupby(["group", "model", "metric"], sort=False):
        if count := own.worse.sum():
            worst = own[own.worse].sort_values(["overall", "distance"]).iloc[-1]
            yield (
                f"{model} is worse than {worst.reference} on {metric} in {count:,} of {len(own):,} "
                f"comparisons, such as {_place(worst)}: {worst.value:.4g} against "
                f"{worst.value_reference:.4g}."
            )


def _place(row: Any) -> str:
    parts = (
        row.variable,
        row.event,
        "" if row.region == "all" else f"in {row.region}",
        "" if np.isnan(row.lead_hours) else f"at {row.lead_hours:g} h",
    )
    return " ".join(filter(None, parts))
