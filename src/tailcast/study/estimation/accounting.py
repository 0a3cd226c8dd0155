"""The account of the sample: what was scored, what was left out, and why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tailcast.errors import InputError
from tailcast.pairing import Entry, Pairing
from tailcast.scores.metric import Measure, Metric
from tailcast.study.estimation.estimates import Estimate, shared_leads
from tailcast.study.estimation.inference import FEWEST_CASES
from tailcast.study.ledger import Ledger, by_run
from tailcast.study.plan.forms import DESCRIPTIONS
from tailcast.study.work.parts import Gap

_STATUSES = ("scored", "left out", "not available", "note")
_SCORED = "The truth and every model have a value."
_GAPS = {
    "truth": Entry("left out", "The truth is missing.", code="truth_missing"),
    "forecast": Entry(
        "left out", "{} has no value, so no model is scored there.", code="forecast_missing"
    ),
    "all": Entry("left out", "No model has a value.", code="forecast_missing"),
    "members": Entry(
        "note", "Some members of {} are missing; the rest are scored.", code="members_missing"
    ),
    "threshold": Entry(
        "left out", "From {} only: the history gives no threshold there.", code="threshold_missing"
    ),
}
_CLIMATES = {
    "normal": "From acc only: the history lacks that point, month or hour.",
    "rain": "From seeps only: that point and month has under 20 values, or is not 10-85% dry.",
}
_TREATMENTS = {
    "even quantiles": "its CRPS and Brier scores are empirical; the fair ones would flatter it",
    "few quantiles": "its MAE is that of the median",
    "gaussian": "it is scored as a normal distribution",
}


def account(
    pairing: Pairing,
    ledger: Ledger,
    metrics: Sequence[Measure],
    pairs: np.ndarray,
    gaps: Counter[Gap],
) -> list[Entry]:
    """`pairs` is how many were scored at each (start, lead)."""
    hours = [None if np.isnan(lead) else float(lead) for lead in ledger.lead_hours]
    entries = [
        Entry(
            "scored", _SCORED, lead_hours=lead, starts=int(starts), pairs=int(total), code="scored"
        )
        for lead, starts, total in zip(hours, (pairs > 0).sum(0), pairs.sum(0), strict=True)
        if total
    ]
    for (what, whom, lead), number in sorted(gaps.items()):
        if number:
            entries.append(replace(_gap(what, whom), lead_hours=hours[lead], pairs=number))
    cases = by_run(pairs, np.arange(len(pairs)) // ledger.case_length)
    few = f"No interval: there are fewer than {FEWEST_CASES} separate starts to resample."
    entries += [
        Entry("not available", few, lead_hours=lead, code="no_interval")
        for lead, number in zip(hours, np.count_nonzero(cases, axis=0), strict=True)
        if 0 < number < FEWEST_CASES
    ]
    entries += _about_forms(ledger, metrics)
    if not (shared := shared_leads(ledger)).all():
        leads = ", ".join(f"{lead:g} h" for lead in ledger.lead_hours[shared]) or "none"
        reason = f"Scores over all leads cover those that every model has: {leads}."
        entries.append(Entry("note", reason))
    if simulated := [f.origin for f in (pairing.truth, *pairing.forecasts.values()) if f.simulated]:
        reason = f"Simulated data, not real weather: {', '.join(dict.fromkeys(simulated))}."
        entries.append(Entry("note", reason, code="simulated"))
    return entries + pairing.found_while_reading()


def _gap(what: str, whom: str) -> Entry:
    entry = _GAPS[what]
    if what == "threshold":
        return replace(entry, reason=_CLIMATES.get(whom) or entry.reason.format(whom))
    return replace(entry, reason=entry.reason.format(whom), model=whom)


def _about_forms(ledger: Ledger, metrics: Sequence[Measure]) -> Iterator[Entry]:
    for model, form in ledger.forms.items():
        if lacking := [metric.name for metric in metrics if not metric.suits(form)]:
            reason = f"{model} {DESCRIPTIONS[form]}, so it has no {', '.join(lacking)}."
            yield Entry("not available", reason, model=model)
        if form in _TREATMENTS:
            yield Entry("note", f"{model} {DESCRIPTIONS[form]}: {_TREATMENTS[form]}.", model=model)


def unestimated(
    ledger: Ledger, metrics: Sequence[Metric], found: Sequence[Estimate]
) -> list[Entry]:
    """Why a score or its interval is absent, where that shows only once it has been tried."""
    entries = _unmapped(ledger, metrics, found)
    made = {estimate.metric.name for estimate in found}
    if idle := [m.name for m in metrics if m.relative and m.name not in made]:
        reason = f"No {', '.join(idle)}: skill needs the reference and another model."
        entries.append(Entry("not available", reason))
    thin = (np.isfinite(e.value) & np.isnan(e.low) for e in found if e.metric.intervals)
    if ledger.starts.size >= FEWEST_CASES and any(mask.any() for mask in thin):
        reason = "A score that rests on only a few events or periods has no interval."
        entries.append(Entry("note", reason, code="no_interval"))
    return entries


def _unmapped(ledger: Ledger, metrics: Sequence[Metric], found: Sequence[Estimate]) -> list[Entry]:
    """The regions in which a score of whole maps could not be made."""
    entries = []
    for metric in metrics:
        if metric.spatial and any(map(metric.suits, ledger.forms.values())):
            made = {region for e in found if e.metric is metric for region in e.regions}
            if lacking := [name for at, name in enumerate(ledger.regions) if at not in made]:
                reason = f"No {metric.name} in {', '.join(lacking)}, for want of a suitable grid."
                entries.append(Entry("not available", reason))
    return entries


def nothing_scored(pairing: Pairing, gaps: Counter[Gap]) -> InputError:
    causes: Counter[str] = Counter()
    for (what, whom, _), number in gaps.items():
        whose = next(iter(pairing.forecasts)) if what == "all" else whom
        causes[pairing.forecasts.get(whose, pairing.truth).origin] += number
    culprit = causes.most_common(1)[0][0] if causes else pairing.truth.origin
    return InputError(
        f"No value of {pairing.truth.variable} is present in the truth and every model at once; "
        f"{culprit} lacks the most. Check that it holds data, or leave it out."
    )


def coverage_table(entries: Sequence[Entry]) -> pd.DataFrame:
    rows = sorted(dict.fromkeys(entries), key=lambda entry: _STATUSES.index(entry.status))
    columns = {
        "variable": pd.Series([row.variable for row in rows], dtype=str),
        "lead_hours": pd.Series([row.lead_hours for row in rows], dtype=float),
        "model": pd.Series([row.model for row in rows], dtype=str),
        "status": pd.Series([row.status for row in rows], dtype=str),
        "starts": pd.Series([row.starts for row in rows], dtype="Int64"),
        "pairs": pd.Series([row.pairs for row in rows], dtype="Int64"),
        "reason": pd.Series([row.reason for row in rows], dtype=str),
        "code": pd.Series([row.code for row in rows], dtype=str),
    }
    if any(row.group for row in rows):
        columns["group"] = pd.Series([row.group for row in rows], dtype=str)
    return pd.DataFrame(columns)
