"""Prices, curves, quotes and weather as people hold them: read rightly, or refused."""

import numpy as np
import pandas as pd
import pytest
from desks import cases
from desks.cases import score, trades

from tailcast import InputError, backtest
from tailcast.desks.wind.curves import load_curve


def wind(forecast, truth, **settings):
    return backtest("wind-power", {"a": forecast}, truth, **settings)


def degree_days(forecast, truth, **settings):
    return backtest("degree-days", {"a": forecast}, truth, **settings)


def fahrenheit(celsius):
    return (celsius * 1.8 + 32).assign_attrs(units="degF")


@pytest.mark.parametrize("quartered_hours", [30, 150])
def test_prices_may_change_from_hours_to_quarters(quartered_hours):
    forecast, truth = cases.farm(days=7)
    hours = pd.DatetimeIndex(truth.time[:192])
    quarters = pd.date_range(hours[-quartered_hours], periods=4 * quartered_hours, freq="15min")
    times = hours[:-quartered_hours].append(quarters)
    spot = pd.Series(np.random.default_rng(0).normal(40, 30, times.size), times)
    holes = [hours[28], quarters[42]]
    prices = spot.drop(holes).rename("spot").rename_axis("time").reset_index()
    settled = trades(wind(forecast, truth, prices=prices), "mean").set_index("time")
    expected = spot.resample("h").mean().drop([hole.floor("h") for hole in holes]).iloc[24:]
    assert settled.spot_price.to_dict() == pytest.approx(expected.to_dict())


def test_volumes_beside_prices_are_not_prices():
    forecast, truth = cases.farm(days=4)
    prices = cases.prices(truth)[["time", "spot"]].assign(imbalance_mwh=5, up_volume=1)
    assert wind(forecast, truth, prices=prices).receipt["desk"]["settlement"] == "fixed"
    results = wind(forecast, truth, prices=prices.assign(imbalance_eur_mwh=7))
    assert set(trades(results, "mean").imbalance_price) == {7}


def test_swapped_regulation_prices_are_refused():
    forecast, truth = cases.farm(days=4)
    prices = cases.prices(truth).rename(columns={"up": "down", "down": "up"})
    with pytest.raises(InputError, match="swapped"):
        wind(forecast, truth, prices=prices)


@pytest.mark.parametrize("code", [-500, np.inf, 50])
def test_an_impossible_output_is_refused(code):
    forecast, truth = cases.farm(days=4)
    spoilt = [own.where(own < 0.7, code) for own in (forecast, truth)]
    for sources in ((spoilt[0], truth), (forecast, spoilt[1])):
        with pytest.raises(InputError, match=f"output of {code}, where full output is 1"):
            wind(*sources)


def test_a_missing_value_code_in_the_output_is_refused():
    forecast, truth = cases.farm(days=4)
    with pytest.raises(InputError, match="#missing=-999"):
        wind(forecast, truth.where(truth < 0.7, -999))


def test_periods_may_not_overlap():
    with pytest.raises(InputError, match="would overlap"):
        wind(*cases.farm(days=4), period="2h")


def test_curves_as_data_sheets_give_them():
    sheet = pd.DataFrame({"speed": [30, 25, 25, 13, 3], "kW": [0, 0, 2000, 2000, 0]})
    curve = load_curve(sheet.assign(power_coefficient=0.4))
    np.testing.assert_allclose(curve(np.array([2, 8, 25, 25.1])), [0, 0.5, 1, 0])
    with pytest.raises(InputError, match="still runs at 90 m/s"):
        load_curve(sheet.assign(speed=sheet.speed * 3.6))


@pytest.mark.parametrize("members", [2, 3])
def test_a_few_members_stand_in_during_the_warm_up(members):
    results = degree_days(*cases.city(days=40, members=members))
    raw, calibrated = (
        trades(results, s).query("time < '2021-01-20'") for s in ("mean", "calibrated")
    )
    assert len(raw) and calibrated.warm_up.all()
    np.testing.assert_allclose(calibrated.value, raw.value)


def test_celsius_is_not_taken_for_the_truth_s_fahrenheit():
    forecast, truth = cases.city(days=40)
    with pytest.raises(InputError, match="implausible"):
        degree_days(forecast.drop_attrs(), fahrenheit(truth))
    with pytest.raises(InputError, match="implausible"):
        degree_days(forecast, fahrenheit(truth.sel(time="2021")), history=truth.drop_attrs())


def test_the_index_may_be_in_other_degrees_than_the_truth():
    forecast, truth = cases.city(days=40)
    with pytest.raises(InputError, match="--degrees"):
        degree_days(forecast, truth, base=65)
    asked = degree_days(forecast, truth, degrees="F")
    stated = degree_days(forecast, fahrenheit(truth))
    assert asked.receipt["desk"]["base"] == 65
    pd.testing.assert_frame_equal(asked.tables["indices"], stated.tables["indices"])


def test_one_code_for_missing_among_the_temperatures_is_refused():
    forecast, truth = cases.city(days=40)
    truth[-1300] = -999
    with pytest.raises(InputError, match="-999"):
        degree_days(forecast, truth)


def test_quotes_as_a_spreadsheet_saves_them():
    forecast, truth = cases.city(days=45)
    quotes = pd.DataFrame({"time": ["2021-02-10"], "contract": "2021-02", "bid": 99, "ask": 100})
    untidy = quotes.assign(contract="Feb-21", bid_size=3, last=1, settle=2)
    profits = [
        score(degree_days(forecast, truth, quotes=own), "profit", "mean")
        for own in (quotes, untidy)
    ]
    assert profits[0] == profits[1] > 0
    with pytest.raises(InputError, match="has a strike, but no 'type'"):
        degree_days(forecast, truth, quotes=quotes.assign(strike=400))
