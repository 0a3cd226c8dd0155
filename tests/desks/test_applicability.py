import pandas as pd
import pytest
from desks import cases

from tailcast import InputError, backtest

DAYS = pd.date_range("2024-01-01", periods=10)
POWER = pd.DataFrame({"time": DAYS, "obs_mw": 4.0, "forecast_mw": 5.0})


def make_wind_table(variable):
    return pd.DataFrame({"time": DAYS, "variable": variable, "units": "m/s", "obs": 8, "fc": 9})


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        *[(POWER, {name: 0.3}) for name in ("shear", "penalty")],
        *[(POWER, {name: 25}) for name in ("hub_height", "wind_height", "cut_out")],
        (POWER, {"publication_delay": "3h"}),
        (make_wind_table("10m_wind_speed"), {"wind_height": 80}),
        (make_wind_table("wind_speed"), {"shear": 0.2}),
    ],
    ids=lambda value: next(iter(value)),
)
def test_an_unusable_wind_setting_is_an_error(table, settings):
    flag = next(iter(settings)).replace("_", "-")
    with pytest.raises(InputError, match=f"--{flag} cannot apply"):
        backtest("wind-power", table, **settings)


def test_a_redundant_setting_changes_nothing():
    table = make_wind_table("10m_wind_speed")
    expected = backtest("wind-power", table, lead="24h").scores
    actual = backtest("wind-power", table, lead="24h", wind_height=10, hub_height=100).scores
    pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.parametrize("settings", [{"gate_closure": "09:00"}, {"index": "cdd"}, {"cap": 50}])
def test_a_setting_that_the_quotes_replace_is_an_error(settings):
    forecast, truth = cases.city(days=45)
    quote = {"time": ["2021-02-10 12:00"], "contract": "2021-02", "index": "hdd", "price": 400}
    flag = next(iter(settings)).replace("_", "-")
    with pytest.raises(InputError, match=f"--{flag} cannot apply"):
        backtest("degree-days", {"a": forecast}, truth, quotes=pd.DataFrame(quote), **settings)
