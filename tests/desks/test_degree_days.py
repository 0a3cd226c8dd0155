from itertools import product

import numpy as np
import pandas as pd
import pytest
from desks import cases
from desks.cases import score, trades

from tailcast import InputError, backtest, calibrate
from tailcast.demo import simulate
from tailcast.demo.desks import run_desks
from tailcast.desks.degree_days.contracts import Index, past_years, seasonal_kind
from tailcast.desks.degree_days.daily import Observed
from tailcast.desks.degree_days.trading import _best_in_hindsight


def run(forecast, truth, **settings):
    return backtest("degree-days", {"a": forecast}, truth, **settings)


def heating(temperatures, axis=0):
    return np.maximum(18 - (temperatures.max(axis) + temperatures.min(axis)) / 2, 0)


def quotes(**columns):
    return pd.DataFrame({"time": ["2021-02-10 12:00"], "contract": "2021-02", **columns})


@pytest.mark.slow
def test_a_price_is_observed_days_then_members_then_past_years():
    forecast, truth = cases.city()
    series = truth.values[:, 0]
    daily = pd.Series(heating(series.reshape(-1, 4), 1), truth.time.values[::4])
    members = forecast.sel(init="2021-02-10").values[..., 0]
    days = [members[:3], *members[3:19].reshape(4, 4, -1)]  # 10 to 14 February.
    rest = [daily[f"{year}-02-15" : f"{year}-02-28"].sum() for year in range(2017, 2021)]
    outcomes = daily["2021-02-01":"2021-02-09"].sum() + np.add.outer(sum(map(heating, days)), rest)
    strike = round(outcomes.mean())
    offers = pd.concat(
        [
            quotes(bid=99, ask=100),
            quotes(bid=900, ask=901, type="call", strike=strike, cap=8),
            quotes(bid=0, ask=0, type="Put", strike=strike),
        ]
    )
    results = run(forecast, truth, quotes=offers, tick=5, cost=2, position_limit=3)
    made = trades(results, "mean").set_index("instrument")
    assert made.value.to_dict() == pytest.approx(
        {
            "future": outcomes.mean(),
            "call": np.clip(outcomes - strike, 0, 8).mean(),
            "put": np.maximum(strike - outcomes, 0).mean(),
        }
    )
    assert made.lots.to_dict() == {"future": 3, "call": -3, "put": 3}
    assert made.price["call"] == 900
    profit = score(results, "profit", "mean", variable="degree_day_futures")
    assert profit == pytest.approx(3 * 5 * (daily["2021-02"].sum() - 100 - 2))


def test_daily_marks_add_up_to_the_trades_and_nothing_beats_perfect():
    results = run(*cases.city(), position_limit=4)
    made = results.tables["trades"]
    assert made.position.abs().max() == 4
    for variable, rows in made.groupby(made.instrument.eq("future")):
        book = "degree_day_futures" if variable else "degree_day_options"
        profits = rows.groupby("strategy").profit.sum()
        assert profits.idxmax() == "perfect" and "climatology" not in profits
        for strategy, profit in profits.items():
            assert score(results, "profit", strategy, variable=book) == pytest.approx(profit)
    options = made[made.instrument != "future"]
    assert (options.payoff <= options.cap).all()


@pytest.mark.parametrize("seed", range(5))
def test_hindsight_matches_trying_every_path(seed):
    rng = np.random.default_rng(seed)
    mid, payoff = rng.normal(0, 2, 6), rng.normal()

    def profit(sides):
        lots = np.diff(sides, prepend=0)
        return sides[-1] * payoff - lots @ mid - 0.7 * np.abs(lots).sum()

    best = max(map(profit, product((-1, 0, 1), repeat=6)))
    assert profit(_best_in_hindsight(mid - 0.7, mid + 0.7, payoff)) == pytest.approx(best)


def test_past_years_are_moved_along_their_trend():
    days = np.arange("2000", "2021", dtype="datetime64[D]")
    observed = Observed(days, 0.1 * (days.astype("datetime64[Y]").astype(int) - 30))
    january = Index(np.datetime64("2021-01"), "hdd", 18)
    np.testing.assert_allclose(past_years(january, observed, days[-1]), np.full((21, 31), 2.1))


def test_a_trend_is_not_carried_over_decades_without_data():
    days = np.arange("1961", "1971", dtype="datetime64[D]")
    observed = Observed(days, 0.1 * (days.astype("datetime64[Y]").astype(int) + 9))
    january = Index(np.datetime64("2024-01"), "hdd", 18)
    np.testing.assert_allclose(past_years(january, observed, january.days[0]), 1.0)


def test_seasons_follow_the_hemisphere():
    months = np.arange("2021-01", "2022-01", dtype="datetime64[M]")
    assert "".join(seasonal_kind(month, 50)[0] for month in months) == "hhhhccccchhh"
    assert "".join(seasonal_kind(month, -35)[0] for month in months) == "ccchhhhhhhcc"


def test_a_missing_day_leaves_its_month_out():
    forecast, truth = cases.city()
    truth.loc["2021-02-20 12:00"] = np.nan
    results = run(forecast, truth)
    assert set(results.tables["trades"].contract) == {f"2021-0{month}" for month in "1345"}
    assert results.coverage.reason.str.contains("missing from the truth").any()
    february = results.tables["indices"].set_index("contract").loc["2021-02"]
    assert february.missing_days == 1 and np.isnan(february.hdd)


def test_kelvin_and_a_separate_history_change_nothing():
    forecast, truth = cases.city()
    kelvin = (truth + 273.15).assign_attrs(units="K")
    split = run(forecast, kelvin.loc["2021":], history=truth.loc[:"2020"])
    np.testing.assert_allclose(split.scores.value, run(forecast, truth).scores.value, atol=1e-6)


def test_days_are_the_station_s():
    forecast, truth = cases.city()
    found = run(forecast, truth, timezone="America/Chicago").tables["indices"].set_index("contract")
    days = truth.loc["2021-01-01 06:00":"2021-02-01 00:00"].values.reshape(31, 4)
    assert found.hdd["2021-01"] == pytest.approx(heating(days, 1).sum())


@pytest.mark.parametrize(
    ("offers", "message"),
    [
        (quotes(bid=2, ask=1), "bid above its ask"),
        (quotes(price=1, type="call"), "without a strike"),
        (quotes(price=1, type="swap"), "not one of future, call, put"),
        (quotes(price=1).assign(contract="G21"), "not a month"),
        (quotes(price=1, station="Oslo"), "are not farm"),
        (quotes(volume=1), "quotes need"),
        (quotes(price=1).assign(time="2021-06-01"), "No contract can be traded"),
    ],
)
def test_bad_quotes_are_named(offers, message):
    with pytest.raises(InputError, match=message):
        run(*cases.city(), quotes=offers)


def test_too_short_a_past_asks_for_history():
    with pytest.raises(InputError, match="--history"):
        run(*cases.city(years=1))


@pytest.mark.slow
def test_the_demo_has_both_desks():
    wind, degree_days = run_desks(simulate(starts=150, step_degrees=3, history_years=3))
    assert (wind.receipt["kind"], degree_days.receipt["kind"]) == ("wind-power", "degree-days")
    assert wind.receipt["simulated"] and degree_days.receipt["simulated"]
    assert 0.3 < score(wind, "gain_share", "quantile", model="calibrated") < 1


@pytest.mark.slow
def test_both_desks_read_what_calibrate_writes(tmp_path):
    for desk, (forecast, truth) in {
        "wind-power": cases.farm(),
        "degree-days": cases.city(),
    }.items():
        forecast, truth = (array.rename("value") for array in (forecast, truth))
        calibrate(forecast, truth=truth, output=tmp_path / f"{desk}.zarr")
        results = backtest(desk, {"a": tmp_path / f"{desk}.zarr"}, truth)
        assert results.scores.query("metric == 'gain_share' and event == 'mean'").value.min() > 0.4


def test_a_truth_that_could_be_a_desert_or_a_fahrenheit_winter_is_refused():
    forecast, truth = cases.city()
    winter = (truth * 45 / truth.quantile(0.95).item()).drop_attrs()
    with pytest.raises(InputError, match="#units=degC or #units=degF"):
        run(forecast, winter)


def test_past_years_are_the_latest_complete_ones_however_old():
    index = Index(np.datetime64("2021-01"), "hdd", 18)
    days = np.arange("1950-01-01", "1990-01-01", dtype="datetime64[D]")
    year = days.astype("datetime64[Y]").astype(int) + 1970
    years = past_years(index, Observed(days, 0.02 * (year - 1950)), index.days[0])
    np.testing.assert_allclose(years, np.full((30, 31), 0.02 * (1990 - 1950)))
