"""Gather the outcomes of a study's comparisons into one set of results."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import pandas as pd
import xarray as xr

from tailcast.errors import InputError
from tailcast.pairing import Entry
from tailcast.scores.families.average import VECTOR_RMSE
from tailcast.study.estimation.accounting import coverage_table
from tailcast.study.estimation.estimates import Estimate
from tailcast.study.estimation.tabulate import curves, score_tables
from tailcast.study.estimation.vector_wind import vector_wind
from tailcast.study.ledger import Ledger
from tailcast.study.plan.planning import Plan
from tailcast.study.results import Results, suffixed
from tailcast.study.settings import Study
from tailcast.study.storing.receipt import describe_study
from tailcast.study.work.comparing import Compared


def gather(plan: Plan, done: list[Compared], located: dict[str, Any]) -> Results:
    """`located` is from `locate_inputs`."""
    if (failure := done[0].failure) and all(compared.failure for compared in done):
        raise failure
    study, entries = plan.study, list(plan.entries)
    arrays, extra_tables = [], defaultdict(list)
    for compared in done:
        labels = {"variable": compared.ledger.variable, "group": compared.ledger.group}
        outcome = compared.outcome
        entries += [
            replace(e, variable=labels["variable"], group=labels["group"]) for e in outcome.entries
        ]
        arrays.append(suffixed(outcome.arrays, **labels))
        for name, table in outcome.tables.items():
            extra_tables[name].append(table.assign(**{k: v for k, v in labels.items() if v}))

    estimates = [(compared.ledger, compared.outcome.estimates) for compared in done]
    estimates += [part for compared in done for part in compared.sliced]
    stored = [ledger for ledger, _ in estimates]
    if VECTOR_RMSE in study.metrics:
        estimates += _vector_wind(study, stored, entries)
    if not any(found for _, found in estimates) and not any(arrays) and not extra_tables:
        reasons = [entry.reason for entry in entries if entry.status == "not available"]
        raise InputError(f"None of the chosen metrics can be computed. {' '.join(reasons[:2])}")
    tables = score_tables(estimates, study.metrics)
    tables |= {name: pd.concat(parts, ignore_index=True) for name, parts in extra_tables.items()}
    ledgers = [compared.ledger for compared in done]
    work = {"blocks": sum(c.blocks for c in done), "reused": sum(c.reused for c in done)}
    receipt = describe_study(study, plan.comparisons, ledgers, located)
    for about, compared in zip(receipt["comparisons"], done, strict=True):
        about["scored_starts"] = compared.starts
    return Results(
        scores=tables.pop("scores"),
        differences=tables.pop("differences"),
        coverage=coverage_table(entries),
        arrays=xr.merge([curves(estimates), *arrays], join="exact", compat="override"),
        tables=tables,
        ledger=[dict(ledger.arrays()) for ledger in stored],
        receipt=receipt | {"work": work},
    )


def _vector_wind(
    study: Study, ledgers: list[Ledger], entries: list[Entry]
) -> list[tuple[Ledger, list[Estimate]]]:
    found = vector_wind(ledgers, study.resamples)
    made = {(ledger.group, ledger.variable) for ledger, _ in found}
    reason = "vector_rmse needs both components of the wind, scored on the same sample."
    entries += [
        Entry("not available", reason, ledger.variable, group=ledger.group)
        for ledger in ledgers
        if ("wind_speed" in ledger.variable or len(study.metrics) == 1)
        and (ledger.group, ledger.variable) not in made
    ]
    return found
