"""Units, currencies and intervals in the desks' input tables, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from desks import cases
from desks.cases import score, trades

from tailcast import InputError, backtest
from tailcast.desks.degree_days.quotes import read_quotes
from tailcast.desks.settings import DegreeDayDesk, WindDesk
from tailcast.desks.wind.curves import load_curve
from tailcast.desks.wind.farms import read_farms
from tailcast.desks.wind.prices import read_price_table
from tailcast.report.omissions import get_inferences
from tailcast.sources import open_fields

HOUR = pd.Timedelta("1h")
TIMES = pd.date_range("2024-03-13", periods=48, freq="h")
SPOT = np.random.default_rng(0).normal(60, 40, TIMES.size).round(2)


@pytest.fixture
def write_csv(tmp_path):
    def write(columns, suffix=""):
        path = tmp_path / f"table{len(list(tmp_path.iterdir()))}.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
        return f"{path}{suffix}"

    return write


@pytest.fixture
def read_prices(write_csv):
    def read(columns, suffix="", **settings):
        path = write_csv(columns, suffix)
        return read_price_table(WindDesk.model_construct(prices=path, **settings))

    return read


@pytest.mark.parametrize(
    ("header", "divisor", "currency"),
    [
        ("spot", 1, ""),
        ("SpotPriceEUR", 1, "EUR"),
        ("Day-ahead Price [EUR/MWh]", 1, "EUR"),
        ("price_eur_mwh", 1, "EUR"),
        ("PRICE ($/MWh)", 1, "$"),
        ("spot (EUR/kWh)", 1000, "EUR"),
        ("spot_nok_per_kwh", 1000, "NOK"),
        ("spot (ct/kWh)", 10, "EUR"),
        ("spot_ct_kwh", 10, "EUR"),
        ("Spot (p/kWh)", 10, "GBP"),
        ("spot (øre/kWh)", 10, "kr"),
        ("LBMP ($/MWHr)", 1, "$"),
        ("spot (per MWh)", 1, ""),
        ("Deutschland [€/MWh] Originalauflösungen", 1, "EUR"),
    ],
)
def test_prices_are_converted_to_currency_per_mwh(read_prices, header, divisor, currency):
    prices = read_prices({"time": TIMES, header: SPOT / divisor})
    np.testing.assert_allclose(prices.values["spot"], SPOT)
    assert prices.currency == currency
    assert any("Multiplied" in note for note in prices.notes) == (divisor != 1)


def test_price_units_from_a_column_or_the_override(read_prices):
    for prices in (
        read_prices({"time": TIMES, "spot": SPOT / 10, "unit": "ct/kWh"}),
        read_prices({"time": TIMES, "spot": SPOT / 1000}, "#units=EUR/kWh"),
    ):
        np.testing.assert_allclose(prices.values["spot"], SPOT)


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"spot_eur": 5, "up (DKK/MWh)": 6, "down (DKK/MWh)": 4}, {}, "currencies DKK, EUR"),
        ({"spot": 5, "Currency": ["EUR", "GBP"] * 24}, {}, "currencies EUR, GBP"),
        ({"spot (EUR/MWh)": 5}, {"currency": "GBP"}, "no exchange rate"),
        ({"spot (ct/kWh)": 5, "imbalance": 6}, {}, "'imbalance' states no units"),
        ({"spot_keur": 5, "imbalance_eur": 6}, {}, "'spot_keur' states no units"),
        ({"spot (ct)": 5}, {}, "not a currency per unit of energy"),
        ({"spot_per_kwh": 5}, {}, "not a currency per unit of energy"),
        ({"spot (EUR/MW)": 5}, {}, "not a currency per unit of energy"),
        ({"spot": 5, "rt_price": 6}, {}, r"#spot,rt_price, and for fixed costs"),
        ({"spot": 5, "reBAP (EUR/MWh)": 6}, {}, "'reBAP' has no role"),
        ({"spot_eur": 5, "spot_dkk": 37}, {}, "could each be the spot price"),
    ],
)
def test_ambiguous_prices_are_refused(read_prices, columns, settings, message):
    with pytest.raises(InputError, match=message):
        read_prices({"time": TIMES, **columns}, **settings)


def test_a_currency_symbol_agrees_with_its_code(read_prices):
    assert read_prices({"time": TIMES, "spot ($/MWh)": 5}, currency="AUD").currency == "AUD"


def test_the_summary_names_unused_price_columns(write_csv):
    forecast, truth = cases.farm(days=4)
    path = write_csv({"dtm": truth.time.values, "MIP": 55, "SS_Price": 90, "DA_Price": 60})
    results = backtest("wind-power", {"a": forecast}, truth, prices=path)
    assert results.receipt["desk"]["settlement"] == "single-price"
    assert set(trades(results, "mean").imbalance_price) == {90}
    assert "not used: MIP" in " ".join(get_inferences(results))


def format_times(times, zone="UTC", pattern="%Y-%m-%d %H:%M"):
    return times.tz_localize("UTC").tz_convert(zone).strftime(pattern)


def build_time_columns(spelling, starts, ends):
    dotted = [format_times(times, "Europe/Berlin", "%d.%m.%Y %H:%M") for times in (starts, ends)]
    return {
        "start": {"time": starts},
        "interval_start": {"interval_start": starts},
        "interval_end": {"interval_end": ends},
        "both": {"Interval Start": starts, "Interval End": ends},
        "zoned end": {"period_end (UTC-5)": ends - 5 * HOUR},
        "hours 1 to 24": {"date": starts.strftime("%Y-%m-%d"), "hour": starts.hour + 1},
        "hour ending": {"date": starts.strftime("%Y-%m-%d"), "Hour Ending": starts.hour + 1},
        "ENTSO-E": {"MTU (CET/CEST)": dotted[0] + " - " + dotted[1]},
        "PJM": {
            "datetime_beginning_utc": format_times(starts, "UTC", "%m/%d/%Y %I:%M:%S %p"),
            "datetime_beginning_ept": format_times(starts, "US/Eastern", "%m/%d/%Y %I:%M:%S %p"),
        },
    }[spelling]


SPELLINGS = ["start", "interval_start", "interval_end", "both", "zoned end", "ENTSO-E", "PJM"]


@pytest.mark.parametrize("spelling", [*SPELLINGS, "hours 1 to 24", "hour ending"])
def test_equivalent_spellings_give_the_same_profit(write_csv, spelling):
    rng = np.random.default_rng(len(spelling))
    output = rng.uniform(0, 9, TIMES.size).round(3)
    header, factor = [("power_kw", 1000), ("Output (MWh)", 1), ("POWER [GW]", 0.001)][
        rng.integers(3)
    ]
    time_columns = build_time_columns(spelling, TIMES, TIMES + HOUR)
    forecast = {"init_time": TIMES.floor("D") - 24 * HOUR, "valid_time": TIMES, "power (MW)": 2.0}
    results = backtest(
        "wind-power",
        {"a": write_csv(forecast)},
        write_csv({**time_columns, header: output * factor}),
        prices=write_csv({**time_columns, "spot (ct/kWh)": SPOT / 10}),
        resamples=200,
    )
    assert score(results, "profit", "perfect") == pytest.approx(output @ SPOT)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_intervals_may_change_from_hours_to_quarters(read_prices, spelling):
    edges = TIMES.append(pd.date_range(TIMES[-1] + HOUR, periods=61, freq="15min"))
    is_present = np.arange(edges.size - 1) != 10
    starts, ends = edges[:-1][is_present], edges[1:][is_present]
    prices = read_prices({**build_time_columns(spelling, starts, ends), "spot": 5.0})
    np.testing.assert_equal(prices.starts, starts.to_numpy("datetime64[s]"))
    np.testing.assert_equal(prices.lengths, (ends - starts).to_numpy("timedelta64[s]"))


def test_price_overrides_apply_or_are_refused(read_prices):
    prices = read_prices({"time": TIMES[::4], "spot": 5.0}, "#window=30min")
    assert set(prices.lengths) == {np.timedelta64(30, "m")}
    with pytest.raises(InputError, match="shift= applies only to forecasts"):
        read_prices({"time": TIMES, "spot": 5.0}, "#shift=1h")


def test_overlapping_price_intervals_are_refused(read_prices):
    with pytest.raises(InputError, match="overlap"):
        read_prices({"interval_start": TIMES, "interval_end": TIMES + 2 * HOUR, "spot": 5.0})


@pytest.mark.parametrize(
    ("header", "factor", "suffix"),
    [
        ("wind_speed_kt", 3600 / 1852, ""),
        ("Wind speed (knots)", 3600 / 1852, ""),
        ("WS_MPH", 3600 / 1609.344, ""),
        ("speed [km/h]", 3.6, ""),
        ("Wind Speed at hub height", 1, ""),
        ("speed", 3.6, "#units=km/h"),
    ],
)
def test_curve_speeds_are_converted(write_csv, header, factor, suffix):
    speeds = np.array([3, 13, 25])
    curve = load_curve(write_csv({header: speeds * factor, "Power [kW]": [0, 900, 900]}, suffix))
    np.testing.assert_allclose(curve.speeds, speeds)


@pytest.mark.parametrize("header", ["wind_speed_beaufort", "wind_speed (bft)", "speed (rpm)"])
def test_unknown_curve_units_are_refused(write_csv, header):
    with pytest.raises(InputError, match="units="):
        load_curve(write_csv({header: [3, 13, 25], "power": [0, 900, 900]}))


@pytest.mark.parametrize(("separator", "decimal"), [(",", "."), (";", ","), ("\t", ".")])
def test_turbine_types_in_any_locale(tmp_path, separator, decimal):
    text = "Curves\nturbine_type|3.5|12.5|25\nV80|0|1500.5|3001\nE82|0||2300.5\n"
    (path := tmp_path / "types.csv").write_text(text.replace(".", decimal).replace("|", separator))
    curve = load_curve(f"{path}#v80")
    np.testing.assert_allclose([curve.speeds, curve.shares], [[3.5, 12.5, 25], [0, 0.5, 1]])


def test_incomplete_curve_rows_are_reported(write_csv):
    curve = load_curve(write_csv({"speed": [3, 8, 13, 25], "power": [0, None, 900, 900]}))
    assert "1 incomplete row" in curve.notes[0]
    with pytest.raises(InputError, match="far below zero"):
        load_curve(write_csv({"speed": [3, 8, 13, 25], "power": [0, -999, 900, 900]}))


def test_a_rounded_conversion_does_not_truncate_the_curve(write_csv):
    path = write_csv({"wind_speed_kt": [5.83, 25.27, 38.87], "power": [0, 900, 900]})
    assert load_curve(path).cut_out == pytest.approx(20, abs=0.01)


def test_a_curve_for_another_height_is_refused(write_csv):
    path = write_csv({"wind_speed_10m": [3, 13, 25], "power": [0, 900, 900]})
    with pytest.raises(InputError, match="--hub-height 10"):
        read_farms(WindDesk.model_construct(curve=path), 1)
    assert read_farms(WindDesk.model_construct(curve=path, hub_height=10), 1).hub_heights == [10]


@pytest.mark.parametrize(
    "columns",
    [
        {"hub_height": 91.44, "capacity": 12.5},
        {"Hub height (ft)": 300, "Capacity (kW)": 12_500},
        {"HUBHEIGHT_FT": 300, "installed_capacity_gw": 0.0125, "capacity_factor": 0.3},
        {"hub_m": 91.44, "MW": 12.5},
    ],
)
def test_site_table_units_are_converted(write_csv, columns):
    farms = read_farms(
        WindDesk.model_construct(site_table=write_csv({"site": ["A"], **columns})), 1
    )
    np.testing.assert_allclose([farms.hub_heights, farms.capacities], [[91.44], [12.5]])


@pytest.mark.parametrize("header", ["capacity (MWh)", "capacity_kva", "hub_height_yards"])
def test_site_table_units_that_do_not_convert_are_refused(write_csv, header):
    with pytest.raises(InputError, match="is not a unit that converts"):
        read_farms(WindDesk.model_construct(site_table=write_csv({"site": ["A"], header: 5})), 1)


@pytest.mark.parametrize("header", ["price (USD)", "price_eur", "price (°F)"])
def test_quotes_that_are_not_index_points_are_refused(write_csv, header):
    forecast, truth = cases.city(days=45)
    columns = {"time": ["2021-02-10"], "contract": "2021-02", header: 100}
    with pytest.raises(InputError, match="units=points"):
        backtest("degree-days", {"a": forecast}, truth, quotes=write_csv(columns))
    quotes = write_csv(columns, "#units=points")
    assert set(
        trades(backtest("degree-days", {"a": forecast}, truth, quotes=quotes), "mean").price
    ) == {100}


@pytest.mark.parametrize(
    ("header", "columns", "divisor"),
    [
        ("price", {"uom": "EUR/kWh"}, 1000),
        ("price", {"price_unit": "EUR/kWh"}, 1000),
        ("price", {"Einheit": "ct/kWh"}, 10),
        ("price", {"currency": "ct/kWh"}, 10),
        ("price", {"currency": "EUR", "unit": "kWh"}, 1000),
        ("price (ct/kWh)", {"currency": "EUR"}, 10),
        ("price_eur", {"unit": "EUR/MWh"}, 1),
    ],
)
def test_price_units_outside_the_header_apply(read_prices, header, columns, divisor):
    prices = read_prices({"time": TIMES, header: SPOT / divisor, **columns})
    np.testing.assert_allclose(prices.values["spot"], SPOT)
    assert prices.currency == "EUR"


@pytest.mark.parametrize("title", ["Units: EUR/kWh", "# Day-ahead prices in EUR/kWh"])
@pytest.mark.parametrize("header", ["spot", "spot_eur"])
def test_price_units_above_the_header_apply(tmp_path, title, header):
    rows = pd.DataFrame({"time": TIMES, header: SPOT / 1000}).to_csv(index=False)
    (path := tmp_path / "prices.csv").write_text(f"{title}\n{rows}")
    prices = read_price_table(WindDesk.model_construct(prices=str(path)))
    np.testing.assert_allclose(prices.values["spot"], SPOT)


@pytest.mark.parametrize("first_hour", ["2024-03-29 23:00Z", "2024-10-25 22:00Z"])
@pytest.mark.parametrize("layout", ["both edges", "next offset", "own offset", "ordinal"])
def test_prices_keep_their_hours_across_a_clock_change(read_prices, first_hour, layout):
    starts = pd.date_range(first_hour, periods=72, freq="h").tz_convert("Europe/Berlin")
    local_starts, local_ends = starts.tz_localize(None), (starts + HOUR).tz_localize(None)
    ordinals = pd.Series(1, index=starts.date).groupby(level=0).cumsum().to_numpy()
    columns = {
        "both edges": {"Delivery Start (CET)": local_starts, "Delivery End (CET)": local_ends},
        "next offset": {"interval_end (CET)": local_ends},
        "own offset": {"interval_end (CET)": local_starts + HOUR},
        "ordinal": {"date": starts.date, "hour": ordinals},
    }[layout]
    suffix = "#timezone=Europe/Berlin" if layout == "ordinal" else ""
    prices = read_prices(columns | {"spot": np.arange(72.0)}, suffix)
    np.testing.assert_array_equal(prices.starts, starts.tz_convert(None))
    np.testing.assert_array_equal(prices.values["spot"], np.arange(72))
    assert (prices.lengths == HOUR).all()


@pytest.mark.parametrize("header", ["EndTime", "endtime", "IntervalEnd", "HourEnding", "HE"])
def test_an_end_without_a_separator_ends_its_interval(read_prices, header):
    np.testing.assert_array_equal(read_prices({header: TIMES + HOUR, "spot": SPOT}).starts, TIMES)


@pytest.mark.parametrize(
    "columns",
    [
        {"capacity": 5e4, "capacity_unit": "kW"},
        {"capacity": 5e4, "units": "kW"},
        {"capacity": 50, "units": 12},
        {"rated_capacity_mw": 50},
    ],
)
def test_a_site_table_declares_its_capacity_in_any_column(write_csv, columns):
    path = write_csv({"site": ["a"], "turbine_hub_height": 80, **columns})
    farms = read_farms(WindDesk.model_construct(site_table=path), 1)
    assert (farms.capacities[0], farms.hub_heights[0]) == (50, 80)


def test_a_power_column_is_not_replaced_by_the_default_capacity(write_csv):
    path = write_csv({"site": ["a"], "rated_power_kw": 5e4})
    with pytest.raises(InputError, match="'rated_power_kw' may be the capacity"):
        read_farms(WindDesk.model_construct(site_table=path), 1)
    assert read_farms(WindDesk.model_construct(site_table=path, capacity=9), 1).capacities[0] == 9


def test_a_curve_takes_units_from_a_column(write_csv):
    curve = load_curve(write_csv({"wind_speed": [18, 36, 90], "power": [0, 2, 2], "unit": "km/h"}))
    np.testing.assert_allclose(curve.speeds, [5, 10, 25])


def read_quote_keys(path, sites):
    quotes, _ = read_quotes(DegreeDayDesk.model_construct(quotes=path), sites, "degC", [])
    return {(site, index): listings[0].bid[0] for (site, _, index), listings in quotes.items()}


@pytest.mark.parametrize("ids", [["aB", "Ab"], ["07", "7"]])
def test_quotes_match_exact_station_ids_first(write_csv, ids):
    path = write_csv({"time": TIMES[:2], "contract": "2024-03", "station": ids, "price": [1, 2]})
    assert read_quote_keys(path, ids) == {(0, ""): 1, (1, ""): 2}


@pytest.mark.parametrize("columns", [{"product": "HDD", "price": 9}, {"price (HDD)": 9}])
def test_quotes_declare_their_index_in_any_column(write_csv, columns):
    path = write_csv({"time": TIMES[:1], "contract": "2024-05", **columns})
    assert read_quote_keys(path, [""]) == {(0, "hdd"): 9}


def test_quotes_in_a_column_of_money_units_are_refused(write_csv):
    path = write_csv({"time": TIMES[:1], "contract": "2024-05", "price": 180, "unit": "USD"})
    with pytest.raises(InputError, match="'price' is in USD"):
        read_quote_keys(path, [""])


def test_a_cumulative_meter_is_not_read_as_energy_per_period(write_csv):
    path = write_csv({"time": TIMES, "energy_kwh_cumulative": np.arange(48.0) ** 2})
    with pytest.raises(InputError, match="may give a running total"):
        open_fields(path, "truth")


def build_energy_table(minutes, *, has_leads):
    """Return a constant 60 MW as energy per step of `minutes`."""
    offsets = pd.to_timedelta(np.arange(0, 48 * 60, minutes), "min")
    times = {"init_time": TIMES[0]} if has_leads else {}
    return pd.DataFrame({**times, "valid_time": TIMES[0] + offsets, "energy_mwh": float(minutes)})


@pytest.mark.parametrize(("forecast_minutes", "meter_minutes"), [(15, 60), (60, 15)])
def test_energy_at_two_steps_is_refused_until_declared(write_csv, forecast_minutes, meter_minutes):
    forecast = write_csv(build_energy_table(forecast_minutes, has_leads=True))
    meter = write_csv(build_energy_table(meter_minutes, has_leads=False))
    with pytest.raises(InputError, match=f"gives energy every .*#window={forecast_minutes}min"):
        backtest("wind-power", {"a": forecast}, meter)
    results = backtest(
        "wind-power",
        {"a": f"{forecast}#window={forecast_minutes}min,shift={forecast_minutes}min"},
        f"{meter}#window={meter_minutes}min,shift={meter_minutes}min",
    )
    rows = results.tables["trades"].query("strategy == 'mean'")
    assert rows[["bid", "actual"]].to_numpy().tolist() == [[60, 60]] * 24


def test_an_energy_meter_that_changes_its_step_is_refused(write_csv):
    forecast = write_csv(build_energy_table(15, has_leads=True))
    hourly, quarterly = (build_energy_table(minutes, has_leads=False) for minutes in (60, 15))
    meter = write_csv(pd.concat([hourly[:30], quarterly[120:]]))
    with pytest.raises(InputError, match="gives energy every 1 h"):
        backtest("wind-power", {"a": forecast}, meter)


@pytest.mark.parametrize(
    ("suffix", "settings", "offset_hours"),
    [("", {}, 10), ("", {"timezone": "Australia/Sydney"}, 10), ("#timezone=UTC", {}, 0)],
)
def test_aemo_prices_end_their_interval_in_market_time(read_prices, suffix, settings, offset_hours):
    ends = (TIMES + (1 + offset_hours) * HOUR).strftime("%Y/%m/%d %H:%M:%S")
    columns = {"REGION": "SA1", "SETTLEMENTDATE": ends, "TOTALDEMAND": 1500.5, "RRP": SPOT}
    prices = read_prices(columns, suffix, **settings)
    np.testing.assert_array_equal(prices.starts, TIMES)
    np.testing.assert_array_equal(prices.values["spot"], SPOT)


def test_p_nom_is_the_capacity(write_csv):
    path = write_csv({"site": ["a"], "p_nom": 50, "p_nom_max": 90})
    assert read_farms(WindDesk.model_construct(site_table=path), 1).capacities[0] == 50


@pytest.mark.parametrize(
    ("header", "setting"),
    [("height", "hub_height"), ("tower_height_m", "hub_height"), ("rated_power", "capacity")],
)
def test_an_ambiguous_site_column_is_not_replaced_by_a_default(write_csv, header, setting):
    path = write_csv({"site": ["a"], header: 80})
    with pytest.raises(InputError, match=f"'{header}' may be .*--{setting.replace('_', '-')}"):
        read_farms(WindDesk.model_construct(site_table=path), 1)
    farms = read_farms(WindDesk.model_construct(site_table=path, **{setting: 70}), 1)
    assert (farms.hub_heights if setting == "hub_height" else farms.capacities)[0] == 70
