import numpy as np
import pandas as pd
import pytest
import xarray as xr
from desks import cases
from desks.cases import score, trades
from scipy.stats import norm

from tailcast import InputError, backtest, load_results
from tailcast.desks import score_tables
from tailcast.desks.wind.curves import load_curve


def run(forecast, truth, **settings):
    return backtest("wind-power", {"a": forecast}, truth, **settings)


def table(size=48, step="h", **columns):
    return pd.DataFrame({"time": pd.date_range("2021-01-01", periods=size, freq=step), **columns})


def test_the_gate_takes_the_newest_published_run():
    forecast, truth = cases.farm()
    settled = trades(run(forecast, truth), "quantile").iloc[:-48]
    eve = settled.time.dt.floor("D") - pd.Timedelta("1D")
    assert (settled.decided == eve + pd.Timedelta("12h")).all()
    assert (settled.forecast_start == eve).all()
    picks = {"init": xr.DataArray(eve.values), "lead": xr.DataArray((settled.time - eve).values)}
    np.testing.assert_allclose(settled.bid, np.quantile(forecast.sel(picks)[..., 0], 1 / 3, axis=1))

    slow = trades(run(forecast, truth, publication_delay="13h"), "mean").iloc[:-48]
    assert (slow.decided - slow.forecast_start == pd.Timedelta("24h")).all()


def test_a_blank_run_gives_way_to_the_one_before_and_a_blank_member_is_left_out():
    forecast, truth = cases.farm()
    forecast.loc["2021-03-15 00:00"] = np.nan
    forecast[:, :, 0] = np.nan
    settled = trades(run(forecast, truth), "quantile").set_index("time")
    row = settled.loc["2021-03-16 05:00"]
    assert row.forecast_start == pd.Timestamp("2021-03-14 12:00")
    members = forecast.sel(init=row.forecast_start, lead="41h")
    assert row.bid == pytest.approx(np.nanquantile(members, 1 / 3))


def test_scores_follow_from_the_trades():
    forecast, truth = cases.farm()
    results = run(forecast, truth, prices=cases.prices(truth), capacity=50)
    own, baseline = trades(results, "quantile"), trades(results, "climatology")
    short, over = (own.bid - own.actual).clip(lower=0), (own.actual - own.bid).clip(lower=0)
    revenue = own.spot_price * own.bid - own.up_price * short + own.down_price * over
    cost = own.spot_price * own.actual - revenue
    running = np.append(0, (baseline.cost - cost).cumsum())

    def top(share, by):
        weights = np.clip(share * len(cost) - np.arange(len(cost)), 0, 1)
        return weights @ cost[by.sort_values(ascending=False).index]

    expected = {
        "imbalance_cost": cost.mean(),
        "cost_per_mwh": cost.sum() / own.actual.sum(),
        "profit": revenue.sum(),
        "gain": running[-1],
        "gain_share": 1 - cost.sum() / baseline.cost.sum(),
        "expected_shortfall": top(0.05, cost) / (0.05 * len(cost)),
        "worst_loss_share": top(0.01, cost) / cost.sum(),
        "extreme_loss_share": top(0.01, own.actual) / cost.sum(),
        "drawdown": (np.maximum.accumulate(running) - running).max(),
    }
    assert {name: score(results, name, "quantile") for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(own.actual, 50 * truth.sel(time=own.time.values)[:, 0])
    last = results.arrays_of("wind_power").cumulative_profit.sel(strategy="quantile")[0, -1]
    assert last == pytest.approx(revenue.sum())


def test_two_prices_set_the_quantile_from_past_costs():
    forecast, truth = cases.farm()
    prices = cases.prices(truth).assign(up=lambda t: t.spot + 9, down=lambda t: t.spot - 3)
    bids = [
        trades(run(forecast, truth, prices=prices, quantile=q), "quantile") for q in (None, 0.25)
    ]
    np.testing.assert_allclose(bids[0].bid, bids[1].bid)


def test_the_quantile_bid_reaches_the_newsvendor_optimum():
    rng = np.random.default_rng(0)
    centre = rng.uniform(40, 60, 20_000)
    rows = table(centre.size, obs=centre + 5 * rng.standard_normal(centre.size), mean=centre, sd=5)
    results = backtest("wind-power", rows)
    best = 3 * 5 * norm.pdf(norm.ppf(1 / 3))
    assert score(results, "imbalance_cost", "quantile") == pytest.approx(best, rel=0.015)
    assert score(results, "imbalance_cost", "calibrated") == pytest.approx(best, rel=0.02)
    assert score(results, "imbalance_cost", "mean") == pytest.approx(15 * norm.pdf(0), rel=0.015)


def test_a_few_quantiles_are_interpolated():
    results = backtest("wind-power", table(obs=5.0, p10=1.0, p50=5.0, p90=9.0))
    assert trades(results, "quantile").bid[0] == pytest.approx(10 / 3)


def test_models_share_one_sample_and_the_ledger_gives_the_tables_again(tmp_path):
    forecast, truth = cases.farm()
    truth[200:205] = np.nan
    worse = (forecast + 0.2).clip(0, 1).isel(init=slice(10, None))
    results = backtest("wind-power", {"a": forecast, "b": worse}, truth, output=tmp_path / "run")
    assert results.scores.n.nunique() == 1
    assert results.coverage.set_index("reason").pairs["The truth is missing."] == 5
    gap = results.differences.query("metric == 'imbalance_cost' and event == 'mean'").iloc[0]
    costs = [score(results, "imbalance_cost", "mean", model=model) for model in "ab"]
    assert gap.value == pytest.approx(costs[1] - costs[0])
    assert (gap.model, gap.reference) == ("b", "a") and gap.low > 0 and gap.p_value < 0.01
    again = score_tables(load_results(tmp_path / "run").ledger, reference="a", resamples=1000)
    pd.testing.assert_frame_equal(again["scores"], results.scores)


def test_warm_up_bids_the_raw_mean_and_is_counted():
    results = run(*cases.farm(), lead="24h")
    mean, own = trades(results, "mean"), trades(results, "calibrated")
    assert 20 <= own.warm_up.sum() < 25
    assert (own.bid == mean.bid)[own.warm_up].all() and (own.bid != mean.bid)[~own.warm_up].any()
    notes = results.coverage.set_index("reason").pairs
    assert notes["Warm-up: the calibrated bid was the raw mean of 'a'."] == own.warm_up.sum()


@pytest.mark.parametrize(("farm_step", "expected"), [("30min", [10, 10, 20]), ("2h", [15, 35, 55])])
def test_prices_cover_the_periods_they_span(farm_step, expected):
    rows = table(step=farm_step, **{"obs (MWh)": 3.0, "fc (MWh)": 2.0})
    results = backtest("wind-power", rows, prices=table(spot=10.0 * np.arange(1, 49)))
    assert trades(results, "mean").spot_price[:3].tolist() == expected


def test_power_becomes_energy_over_its_period():
    rows = table(step="30min", **{"obs (MW)": 10.0, "fc (kW)": 8000.0})
    first = trades(backtest("wind-power", rows, prices=table(spot=-20.0)), "mean").iloc[0]
    assert (first.actual, first.bid, first.revenue) == pytest.approx((5, 4, -101))


def test_each_member_goes_through_the_curve_at_hub_height():
    rows = table(obs=7.0, m1=6.0, m2=12.0, m3=20.0)
    results = backtest("wind-power", rows, variable="10m_wind_speed", hub_height=80, shear=1 / 6)
    lift = 8 ** (1 / 6)  # The members become 8.5, 17 and 28 m/s: rising, full and stopped.
    first = trades(results, "mean").iloc[0]
    assert first.bid == pytest.approx((((6 * lift) ** 3 - 27) / (12**3 - 27) + 1) / 3, abs=1e-4)
    assert first.wind == pytest.approx(7 * lift)


@pytest.mark.slow
def test_a_portfolio_nets_its_sites(tmp_path):
    (tmp_path / "line.csv").write_text("Wind Speed [m/s],Power [kW]\n0,0\n10,500\n25,500\n")
    sites = pd.DataFrame(
        {"site": ["a", "b"], "lat": [50, 50.5], "lon": [0, 0.5], "capacity_mw": [10, 30]}
    ).assign(curve=str(tmp_path / "line.csv"))
    axes = {"time": table().time.values, "lat": [50.0, 51], "lon": [0.0, 1]}
    truth = xr.DataArray(np.full((48, 2, 2), 5.0), axes, name="ws100", attrs={"units": "m/s"})
    forecast = truth.copy(data=truth.values + np.array([[3, -1], [-1, -5]]))
    apart, one = (run(forecast, truth, site_table=sites, portfolio=p) for p in (False, True))
    assert score(apart, "imbalance_cost", "mean", region="station:a") == pytest.approx(2 * 3)
    assert score(apart, "imbalance_cost", "mean", region="station:b") == pytest.approx(3)
    assert score(one, "imbalance_cost", "mean") == pytest.approx(0, abs=1e-9)
    assert trades(one, "mean").actual[0] == pytest.approx(20)


def test_curves_stop_at_cut_out(tmp_path):
    path = tmp_path / "curve.csv"
    path.write_text("speed,power\n3,0\n13,2000\n25,2000\n30,0\n")
    wind = np.array([2, 8, 25, 25.1, np.nan])
    np.testing.assert_allclose(load_curve(str(path))(wind), [0, 0.5, 1, 0, np.nan])
    np.testing.assert_allclose(load_curve(str(path), 28)(wind), [0, 0.5, 1, 1, np.nan])
    path.write_text("speed,power\n3,0\n13,2000\n")
    with pytest.raises(InputError, match="Give --cut-out"):
        load_curve(str(path))


def test_a_site_s_name_stays_text_in_a_spreadsheet(tmp_path, command):
    table(site="=1+1", obs=0.5, fc=0.4).to_csv(tmp_path / "farm.csv", index=False)
    results = command("wind-power", tmp_path / "farm.csv")
    assert ",'=1+1," in (tmp_path / "run/trades.csv").read_text()
    assert set(results.tables["trades"].site) == {"=1+1"}


def hourly_farm(first="2024-01-01", hours=480):
    output = 50 + 40 * np.sin(np.arange(hours))
    times = pd.date_range(first, periods=hours, freq="h")
    return pd.DataFrame({"time": times, "obs (MW)": output, "fc (MW)": output + 1})


def test_a_meter_s_file_must_say_its_zone_in_a_market_that_is_not_utc(tmp_path):
    hourly_farm().to_csv(path := tmp_path / "farm.csv", index=False)
    with pytest.raises(InputError, match="could be UTC or the market's"):
        backtest("wind-power", {"a": f"{path}#fc"}, f"{path}#obs", timezone="Europe/Berlin")


def test_the_hour_that_clocks_repeat_suggests_a_zone():
    farm = hourly_farm("2021-10-25")
    local = farm.time.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin").dt.tz_localize(None)
    with pytest.raises(InputError, match="clocks may have gone back"):
        backtest("wind-power", farm.assign(time=local))


def test_a_capacity_in_kilowatts_is_refused():
    with pytest.raises(InputError, match="never reaches 1% of full output"):
        backtest("wind-power", hourly_farm(), capacity=100_000)


def test_bids_for_only_some_hours_of_the_day_are_pointed_out():
    farm = hourly_farm()
    results = backtest("wind-power", {"a": farm[["time", "fc (MW)"]][::24]}, farm.iloc[:, :2])
    assert "Only 1 of the truth's 24 hours" in " ".join(results.receipt["findings"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"settlement": "two-price"}, "needs prices"),
        ({"prices": table(spot=1.0, up=2.0)}, "no down price"),
        ({"prices": table(spot=1.0)}, "check their time zone"),
        ({"prices": table(spot=1.0), "timezone": "Europe/Berlin"}, "could be UTC or the market's"),
        ({"prices": pd.concat([table(spot=1.0)] * 2)}, "both price"),
        ({"timezone": "Berlin"}, "not a time zone"),
        ({"gate_closure": "noon"}, "not a time of day"),
        ({"lead": "90h"}, "no lead of 90 h"),
        ({"lead": "24h", "gate_closure": "9:00"}, "replaces"),
        ({"publication_delay": "5d"}, "published before the gate closed"),
        ({"sites": "elsewhere"}, "is not in"),
        ({"short_cost": -1}, "greater than 0"),
        ({"curve": "generic"}, "hold power"),
        ({"start": "2030"}, "No period lies between"),
        ({"tick": 5}, "not a setting"),
    ],
)
def test_bad_input_is_named(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        run(*cases.farm(days=3), output=tmp_path / "run", **settings)
    assert not list(tmp_path.iterdir())


def test_other_weather_is_refused(tmp_path, command, capsys):
    table(t2m_obs=280.0, t2m=281.0).to_csv(tmp_path / "air.csv", index=False)
    assert command("wind-power", tmp_path / "air.csv") == 2
    assert "neither a wind speed nor power" in capsys.readouterr().err
