"""Both desks, which have no peer."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import tailcast
from benchmarks.cases.tables import kept_table
from benchmarks.harness.bench import OUT, Bench, Case, Rival
from benchmarks.inputs.farms import wind_farm
from benchmarks.inputs.tables import Table
from benchmarks.peers import floors, others


def wind(bench: Bench, days: int) -> None:
    days = bench.size(days, 30)
    folder = bench.keep(wind_farm, days, 50)
    forecast, truth, prices = (folder / name for name in ("forecast.nc", "truth.nc", "prices.csv"))
    options = [f"--truth={truth}", f"--prices={prices}", "--capacity=100", "-o", OUT]
    settings, expected = {"prices": prices, "capacity": 100}, others.two_bids(str(folder))

    def check(results: Any) -> None:
        costs = results.scores.query("metric == 'imbalance_cost'").value[:2]
        # The desk has no past prices from which to choose its quantile on the first day.
        np.testing.assert_allclose(costs, expected, rtol=max(1e-3, 1 / days))

    bench.race(
        "backtest wind-power",
        f"{48 * days:,} half-hours, 50 members",
        python=lambda: tailcast.backtest("wind-power", {"ens": forecast}, truth, **settings),
        command=["backtest", "wind-power", f"ens={forecast}", *options],
        floor=Rival("two raw bids in NumPy", partial(others.two_bids, str(folder))),
        answer=check,
        before=prices.touch,
    )


def degree_days(bench: Bench, days: int) -> None:
    spec = Table(1, bench.size(days, 1200), bench.size(10, 2), 10)
    path, touch = kept_table(bench, spec)
    forecast, truth = (f"{path}#{columns},variable=t2m,units=degC" for columns in ("m*", "obs"))
    table = floors.data_frame(path)
    daily = table.obs.groupby(table.init_time + pd.to_timedelta(table.lead_h, "h")).first()
    expected = (18 - daily).clip(lower=0).resample("MS").sum()

    def check(results: Any) -> None:
        np.testing.assert_allclose(results.tables["indices"].hdd[1:-1], expected[1:-1], atol=0.01)

    bench.race(
        "backtest degree-days",
        f"CSV: {spec}",
        python=lambda: tailcast.backtest("degree-days", {"ens": forecast}, truth),
        command=["backtest", "degree-days", f"ens={forecast}", "--truth", truth, "-o", OUT],
        floor=Rival("reading with pandas", partial(floors.read_table, path)),
        answer=check,
        before=touch,
    )


CASES = {
    "wind-small": Case(partial(wind, days=90), "a wind farm for 90 days"),
    "wind": Case(partial(wind, days=3653), "a wind farm for ten years"),
    "degree-days": Case(partial(degree_days, days=1826), "a city for five years"),
    "century": Case(partial(degree_days, days=36_525), "a city for a century", untuned=True),
}
