"""Change all that is not yet known at some moment: no decision made by then may change."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from desks import cases

from tailcast import Source, backtest

HOUR = np.timedelta64(1, "h")


def scrambled(array, unknown, rng, low, high):
    return array.where(~unknown, array.copy(data=rng.uniform(low, high, array.shape)))


def assert_same_until(moment, when, columns, *runs):
    tables = [run.tables["trades"].query("strategy != 'perfect'") for run in runs]
    early = [table.loc[table[when] <= moment, columns].reset_index(drop=True) for table in tables]
    assert len(early[0]) > 5
    pd.testing.assert_frame_equal(*early, check_exact=True)
    assert not tables[0][columns].equals(tables[1][columns])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("lead", [None, "30h"])
@pytest.mark.parametrize("settlement", ["fixed", "two-price", "single-price"])
def test_wind_bids(seed, lead, settlement):
    rng = np.random.default_rng(seed)
    forecast, truth = cases.farm(seed, days=30)
    prices = cases.prices(truth, seed)
    settings = {"lead": lead, "settlement": settlement, "timezone": "Europe/Berlin"}

    def run():
        table = prices.assign(time=prices.time.dt.tz_localize("UTC"))
        return backtest("wind-power", {"a": forecast}, truth, prices=table, **settings)

    before = run()
    moment = rng.choice(before.tables["trades"].decided.unique()[-12:-2])
    published, reported = (0 * HOUR, 0 * HOUR) if lead else (7 * HOUR, HOUR)
    forecast = scrambled(forecast, forecast.init + published > moment, rng, 0, 1)
    truth = scrambled(truth, truth.time + reported > moment, rng, 0, 1)
    late = prices.time + reported > moment
    prices.loc[late, ["up", "imbalance"]] += 500
    prices.loc[late & (rng.random(len(prices)) < 0.5), "down"] -= 70
    columns = ["strategy", "time", "bid", "warm_up", "forecast_start"]
    assert_same_until(moment, "decided", columns, before, run())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("lead", [None, "36h"])
@pytest.mark.parametrize("quoted", [False, True])
def test_degree_day_positions(seed, lead, quoted):
    rng = np.random.default_rng(seed)
    forecast, truth = cases.city(seed, years=12)
    times = pd.date_range("2021-01-01 15:00", periods=120)
    prices = rng.normal(400, 150, times.size)
    quotes = pd.DataFrame({"time": times, "contract": times.strftime("%Y-%m"), "price": prices})

    def run():
        given = quotes.copy() if quoted else None
        return backtest("degree-days", {"a": forecast}, truth, lead=lead, quotes=given, cost=0)

    before = run()
    moments = cases.trades(before, "calibrated").time.unique()
    moment = rng.choice(moments[moments.size // 2 : -2])
    forecast = scrambled(forecast, forecast.init + (0 if lead else 7) * HOUR > moment, rng, -9, 25)
    truth = scrambled(truth, truth.time >= moment.astype("datetime64[D]"), rng, -9, 25)
    quotes.loc[quotes.time > moment, "price"] += 200
    columns = ["strategy", "time", "contract", "strike", "cap", "value", "price", "position"]
    assert_same_until(moment, "time", columns, before, run())


@pytest.mark.parametrize("lead", [None, "48h"])
def test_a_day_s_energy_is_not_known_until_the_day_is_over(lead):
    rng = np.random.default_rng(0)
    days = pd.date_range("2021-01-01", periods=60)
    energy = 90 + 20 * cases.weather(rng, days.size)
    guess = energy + rng.normal(0, 9, days.size)
    forecast = pd.DataFrame({"init_time": days - 48 * HOUR, "valid_time": days, "forecast": guess})

    def run(energy):
        truth = pd.DataFrame({"time": days, "energy_mwh": energy})
        return backtest("wind-power", {"a": forecast}, truth, lead=lead)

    changed = run(energy + 30 * (days >= days[40]))
    assert_same_until(days[41] - HOUR, "decided", ["strategy", "bid"], run(energy), changed)


def declare_support(data, statistic, window):
    return Source(data, overrides={"statistic": statistic, "window": window})


@pytest.mark.parametrize("lead", [None, "30h"])
@pytest.mark.parametrize("window_hours", [1, 6])
def test_wind_bids_use_no_mean_before_its_interval_ends(lead, window_hours):
    rng, window = np.random.default_rng(0), window_hours * HOUR
    forecast, truth = cases.farm(days=30)
    truth = truth[::window_hours]

    def run():
        forecasts = {"a": declare_support(forecast, "mean", "1h")}
        observed = declare_support(truth, "mean", f"{window_hours}h")
        return backtest("wind-power", forecasts, observed, lead=lead)

    before = run()
    trades = cases.trades(before, "mean")
    period_ends = trades.time.to_numpy() + window
    assert trades.actual.to_numpy() == pytest.approx(truth.sel(time=period_ends).values.ravel())
    moment = rng.choice(trades.decided.unique()[-12:-6])
    truth = scrambled(truth, truth.time > moment, rng, 0, 1)
    assert_same_until(moment, "decided", ["strategy", "time", "bid"], before, run())


@pytest.mark.parametrize("lead", [None, "48h"])
@pytest.mark.parametrize("end_hour", [0, 6])
def test_degree_day_positions_use_no_daily_mean_before_its_interval_ends(lead, end_hour):
    rng = np.random.default_rng(end_hour)
    forecast, truth = cases.city(years=12)
    truth = truth[end_hour // 6 :: 4]

    def run():
        observed = declare_support(truth, "mean", "24h")
        return backtest("degree-days", {"a": forecast}, observed, lead=lead, cost=0)

    before = run()
    indices = before.tables["indices"]
    january = truth.sel(time=slice("2021-01-02", "2021-02-01"))
    assert np.isclose(indices.select_dtypes("number"), float((18 - january).clip(0).sum())).any()
    moments = cases.trades(before, "calibrated").time.unique()
    moment = rng.choice(moments[moments.size // 2 : -2])
    truth = scrambled(truth, truth.time > moment, rng, -9, 25)
    columns = ["strategy", "time", "contract", "strike", "value", "price", "position"]
    assert_same_until(moment, "time", columns, before, run())


def test_six_hourly_extremes_give_the_extremes_of_the_day():
    forecast, truth = cases.city(years=12)
    extremes = xr.Dataset({"tmax": truth + 1, "tmin": truth - 3}).assign_coords(
        time=truth.time + 6 * HOUR
    )
    for array in extremes.values():
        array.attrs["units"] = "degC"
    sources = truth - 1, Source(extremes, overrides={"window": "6h"})
    sources[0].attrs["units"] = "degC"
    expected, actual = (
        backtest("degree-days", {"a": forecast}, s).tables["indices"] for s in sources
    )
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("lead", [None, "30h"])
@pytest.mark.parametrize(("column", "offset_hours"), [("interval_start", 0), ("interval_end", 1)])
def test_a_meter_gives_the_same_trades_whichever_edge_labels_it(column, offset_hours, lead):
    forecast, truth = cases.farm(days=12)
    power = {"station": "farm", "power (MW)": truth.values.ravel()}
    meters = (
        pd.DataFrame({"time": truth.time.values, **power}),
        pd.DataFrame({column: truth.time.values + offset_hours * HOUR, **power}),
    )
    settings = {"lead": lead, "capacity": 1, "period": "1h", "prices": cases.prices(truth)}
    expected, actual = (backtest("wind-power", {"a": forecast}, m, **settings) for m in meters)
    pd.testing.assert_frame_equal(actual.tables["trades"], expected.tables["trades"])
