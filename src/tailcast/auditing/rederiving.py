"""Work every stored score out again from what else the folder holds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from tailcast import cyclones, desks
from tailcast.auditing.ledgers import estimates_of, ledgers_of, metrics_of
from tailcast.auditing.maps import map_scores
from tailcast.auditing.outcome import Audit
from tailcast.auditing.tables import ROW, disagreements, joined
from tailcast.scores.metric import Metric
from tailcast.study.estimation.tabulate import curves, score_tables
from tailcast.study.results import Results

_ENDS = ("low", "high")


def rederive(results: Results, own: Sequence[Metric], found: Audit) -> None:
    receipt = results.receipt
    stored = {"scores": results.scores, "differences": results.differences} | results.tables
    if receipt["kind"] == "verify":
        return _study(results, stored, own, found)
    if receipt["kind"] == "cyclones":
        derived = dict(zip(("scores", "differences"), cyclones.rescore(results), strict=True))
    elif receipt["kind"] in ("wind-power", "degree-days"):
        settings = {key: receipt["settings"][key] for key in ("reference", "resamples")}
        derived = desks.score_tables(results.ledger, **settings)
    else:
        return found.sums_only.update(results.scores.metric)
    for name, table in derived.items():
        found.mismatches += disagreements(f"{name}.csv", joined(stored[name], table, ROW))
        found.rederived += len(stored[name])
    return None


def _study(
    results: Results, stored: dict[str, pd.DataFrame], own: Sequence[Metric], found: Audit
) -> None:
    metrics = metrics_of(results, own)
    resamples = results.receipt["settings"]["resamples"]
    estimates = estimates_of(ledgers_of(results, metrics), metrics, resamples)
    others = results.receipt["metrics"].keys() - {metric.name for metric in metrics}
    for name, derived in score_tables(estimates, metrics).items():
        table = stored[name]
        rows = joined(table[~table.metric.isin(others)], derived, ROW)
        if name == "scores":
            rows = _allow_wider_reach(rows, found)
            _from_maps(table[table.metric.isin(others)], results, found)
        else:
            found.rederived += int((rows.side != "right_only").sum())
            found.sums_only.update(table.metric[table.metric.isin(others)])
        found.mismatches += disagreements(f"{name}.csv", rows)
    _curves(results.arrays, curves(estimates), found)


def _allow_wider_reach(rows: pd.DataFrame, found: Audit) -> pd.DataFrame:
    """The interval of a reach is widened by each member's own sums, which are not stored."""
    slack = 1e-8 * (rows.high - rows.low)
    ends = rows.low_derived - rows.low, rows.high - rows.high_derived
    wider = (rows.metric == "reach") & (np.minimum(*ends) > -slack) & (np.maximum(*ends) > slack)
    found.value_only.update(rows.metric[wider])
    found.rederived += int((~wider & (rows.side != "right_only")).sum())
    return rows.assign(**{f"{e}_derived": rows[f"{e}_derived"].mask(wider, rows[e]) for e in _ENDS})


def _from_maps(table: pd.DataFrame, results: Results, found: Audit) -> None:
    if table.empty:
        return
    derived = map_scores(results)
    rows = joined(table, derived[derived.metric.isin(list(results.receipt["metrics"]))], ROW)
    found.sums_only.update(rows.metric[rows.side == "left_only"])
    found.value_only.update(rows.metric[rows.side == "both"])
    rows = rows[rows.side != "left_only"]
    slack = rows.slack.to_numpy(float)
    found.mismatches += disagreements("scores.csv", rows, source="results.nc", slack=slack)


def _curves(stored: xr.Dataset, derived: xr.Dataset, found: Audit) -> None:
    for name, array in derived.data_vars.items():
        found.curves += 1
        ours = stored[name].sel({dim: array[dim] for dim in array.dims}) if name in stored else None
        if ours is None or not np.allclose(ours, array, 1e-8, 1e-12, equal_nan=True):
            found.mismatches.append(f"results.nc: {name} is not what the ledger gives.")
