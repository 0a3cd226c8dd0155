"""A desk's scores, intervals and paired differences, from its ledger alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Literal

import numpy as np
import pandas as pd

from tailcast.desks.book import SUM_PREFIX
from tailcast.scores.metric import Sums
from tailcast.study.estimation.inference import (
    FEWEST_CASES,
    design,
    interval,
    p_value,
    swapped,
    weighted,
)
from tailcast.study.estimation.tabulate import DIFFERENCE_COLUMNS, SCORE_COLUMNS

WITHOUT_FORECAST = ("climatology", "perfect")  # The same for every model.


@dataclass(frozen=True)
class Score:
    title: str
    better: Literal["lower", "higher"] | None
    of: Callable[[Sums], np.ndarray]
    units: str = "{}"  # {} stands for the currency.
    needs: str = "loss"
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def __call__(self, sums: Sums) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.of(sums)
        return np.where(np.isfinite(values), values + 0.0, np.nan)


def _gain(sums: Sums) -> np.ndarray:
    return sums["climatology"] - sums["loss"]


_SHARED = {
    "profit": Score("Profit", "higher", lambda s: s["income"] - s["loss"], needs="income"),
    "gain": Score("Profit over climatology", "higher", _gain),
    "gain_share": Score(
        "Share of the perfect gain",
        "higher",
        lambda s: _gain(s) / (s["climatology"] - s["perfect"]),
        "1",
    ),
    "expected_shortfall": Score(
        "Mean loss in the worst 5%", "lower", lambda s: s["shortfall"] / s["periods"]
    ),
    "worst_loss_share": Score(
        "Share of losses in the worst 1%",
        None,
        lambda s: s["worst"] / s["lost"],
        "1",
        bounds=(0, 1),
    ),
    "extreme_loss_share": Score(
        "Share of losses in the most extreme 1%",
        None,
        lambda s: s["extreme"] / s["lost"],
        "1",
        bounds=(0, 1),
    ),
    "drawdown": Score("Largest drawdown", "lower", lambda s: s["drawdown"]),
}
# The first of each is the one that strategies and models are ranked by.
SCORES = {
    "wind-power": {
        "imbalance_cost": Score("Imbalance cost", "lower", lambda s: s["loss"] / s["count"]),
        "cost_per_mwh": Score("Cost per MWh", "lower", lambda s: s["loss"] / s["volume"], "{}/MWh"),
        **_SHARED,
    },
    "degree-days": _SHARED,
}
_TABLES = {
    "scores": SCORE_COLUMNS,
    "differences": DIFFERENCE_COLUMNS,
    "head_to_head": DIFFERENCE_COLUMNS,
    "strategy_differences": DIFFERENCE_COLUMNS,
}


def score_tables(
    ledgers: Sequence[Mapping[str, np.ndarray]], *, reference: str, resamples: int
) -> dict[str, pd.DataFrame]:
    """Work out a backtest's scores from its ledger alone.

    Args:
        ledgers: The `ledger` of the results.
        reference: The model that `differences` are taken from.
        resamples: How many the bootstrap draws.

    Returns:
        The tables `scores`, `differences`, `head_to_head` and `strategy_differences`.
    """
    columns: dict[str, dict[str, list]] = {table: defaultdict(list) for table in _TABLES}
    for ledger in ledgers:
        for table, rows in _rows(ledger, reference, resamples):
            for name in _TABLES[table]:
                columns[table][name] += np.broadcast_to(rows[name], rows["n"].shape).tolist()
    tables = {
        table: pd.DataFrame(columns[table], columns=names) for table, names in _TABLES.items()
    }
    return {name: table[table.n > 0].reset_index(drop=True) for name, table in tables.items()}


def _rows(
    ledger: Mapping[str, np.ndarray], reference: str, resamples: int
) -> Iterator[tuple[str, dict[str, Any]]]:
    sums = {
        key.removeprefix(SUM_PREFIX): values
        for key, values in ledger.items()
        if key.startswith(SUM_PREFIX)
    }
    models, strategies = ledger["models"].tolist(), ledger["strategies"].tolist()
    own = {
        (model, strategy): {name: values[:, m, s] for name, values in sums.items()}
        for (m, model), (s, strategy) in product(enumerate(models), enumerate(strategies))
    }
    count = sums["count"][:, 0, 0]
    plan = design(len(count), ledger["days"].size, resamples)
    enough = np.where((count > 0).sum(axis=0) >= FEWEST_CASES, 1, np.nan)
    drawn = {key: weighted(values, plan.draws) for key, values in own.items()}
    pairs = [
        (table, ours, theirs, swapped(own[ours], own[theirs], plan.swaps))
        for table, ours, theirs in _pairs(models, strategies, reference)
    ]
    for metric, score in SCORES[str(ledger["desk"])].items():
        if score.needs not in sums:
            continue
        # A drawdown depends on the order of events, which resampling destroys.
        values = {
            key: own[key][metric].max(axis=0)[None] if metric == "drawdown" else score(drawn[key])
            for key in own
        }
        currency = str(ledger["currency"])
        common = {
            "variable": ledger["variable"],
            "region": ledger["regions"],
            "lead_hours": ledger["lead_hours"],
            "metric": metric,
            "n": count.sum(axis=0).astype(int),
            "units": score.units.format(currency) if currency or score.units == "1" else "",
        }

        def row(key: tuple[str, str], draws: np.ndarray, *bounds: Any) -> dict[str, Any]:
            low, high = (end * enough for end in interval(draws, plan.factor, *bounds))
            return {"model": key[0], "event": key[1], "value": draws[0], "low": low, "high": high}

        for key, draws in values.items():
            yield "scores", common | row(key, draws, score.bounds)
        for table, ours, theirs, mixed in pairs if score.better and metric != "drawdown" else ():
            assert mixed
            gap = row(ours, values[ours] - values[theirs])
            p = np.where(np.isnan(gap["low"]), np.nan, p_value(score(mixed[0]) - score(mixed[1])))
            other = theirs[table == "strategy_differences"]
            yield table, common | gap | {"reference": other, "p_value": p}


def _pairs(
    models: list[str], strategies: list[str], reference: str
) -> Iterator[tuple[str, tuple[str, str], tuple[str, str]]]:
    ordered = sorted(models, key=lambda model: model != reference)
    for (other, model), strategy in product(combinations(ordered, 2), strategies):
        if strategy not in WITHOUT_FORECAST:
            table = "differences" if other == reference else "head_to_head"
            yield table, (model, strategy), (other, strategy)
    ordered = sorted(strategies, key=lambda strategy: strategy != "climatology")
    for model, (other, strategy) in product(models, combinations(ordered, 2)):
        yield "strategy_differences", (model, strategy), (model, other)
