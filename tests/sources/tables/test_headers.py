"""Qualifiers in headers and columns are applied or refused."""

import numpy as np
import pytest

from tailcast.errors import InputError
from tailcast.sources.tables import parse_header
from tailcast.weather.times import HOUR
from tailcast.weather.units import conversion


def format_series(name, values):
    rows = (
        f"{np.datetime64('2024-01-01') + np.timedelta64(day, 'D')},{value}\n"
        for day, value in enumerate(values)
    )
    return f"date,{name}\n" + "".join(rows)


@pytest.mark.parametrize(
    ("header", "target", "expected"),
    [
        ("power_kw", "MW", 0.01),
        ("POWER (KW)", "MW", 0.01),
        ("kW power", "MW", 0.01),
        ("ActivePowerKW", "MW", 0.01),
        ("actual_kwh", "MWh", 0.01),
        ("energy [kWh/15min]", "MW", 0.04),
        ("export (-MW)", "MW", -10),
        ("t2m (0.1 °C)", "K", 274.15),
        ("t2m (tenths of degrees C)", "degC", 1),
        ("TempF", "degC", -110 / 9),
        ("rain (1/10 mm)", "mm", 1),
        ("rain_0.1mm", "mm", 1),
        ("precip_in", "mm", 254),
        ("wind_km_h_obs", "m/s", 10 / 3.6),
        ("wind (m·s⁻¹)", "m/s", 10),
        ("ghi_wm2", "W/m2", 10),
        ("hub_height_ft", "m", 3.048),
        ("price_eur_per_mwh", "EUR/MWh", 10),
        ("Spot [ct/kWh]", "EUR/MWh", 100),
        ("price (p/kWh)", "GBP/MWh", 100),
    ],
)
def test_units_have_their_scale_and_sign(header, target, expected):
    convert = conversion(parse_header(header).units, target)
    assert convert(np.array([10.0]))[0] == pytest.approx(expected)


def test_currencies_are_not_converted():
    assert parse_header("SpotPriceDKK").currency == "DKK"
    with pytest.raises(InputError, match="cannot be converted"):
        conversion("DKK/MWh", "EUR/MWh")


@pytest.mark.parametrize(
    "header", ["ifs", "MxT", "meter_reading", "obs_in", "PA_load", "site_10kw"]
)
def test_ordinary_words_are_not_units(header):
    assert parse_header(header).units is None


@pytest.mark.parametrize(
    ("header", "variable"),
    [
        ("wind_speed_80m", "80m_wind_speed"),
        ("Wind speed at 80 m (km/h)", "80m_wind_speed"),
        ("wind speed (m/s, 100 m)", "100m_wind_speed"),
        ("temperature_850hPa", "temperature_850"),
        ("u_100hPa", "u_component_of_wind_100"),
        ("u100", "100m_u_component_of_wind"),
        ("rain_prob_gt_5", "rain_prob_gt_5"),
    ],
)
def test_heights_levels_and_thresholds_are_part_of_the_variable(read, header, variable):
    text = format_series(f'"{header}"', [1.5, 2.5])
    assert read(text, role="truth").variable == variable


@pytest.mark.parametrize(
    ("header", "override"),
    [
        ("t2m_x10", "units"),
        ("t2m (degC*10)", "units"),
        ("t2m (gradi)", "units"),
        ("load (thousands)", "units"),
        ("temp_dC", "units"),
        ("load_1000kw", "units"),
        ("energy_1000_kWh", "units"),
        ("ws_120", "variable"),
        ("wind_speed_bft", "units"),
    ],
)
def test_an_unknown_qualifier_needs_its_override(read, header, override):
    text = format_series(header, [10, 20])
    with pytest.raises(InputError, match=rf"t\.csv#{override}="):
        read(text, role="truth")
    field = read(text, role="truth", units="0.1 degC", variable="t2m")
    assert (field.units, field.load().ravel().tolist()) == ("degC", [1, 2])


def test_units_in_a_column_or_the_preamble(read, fields):
    text = "date,t2m,t2m_unit,wind_speed,wind_speed_unit\n2024-01-01,15,0.1 C,3.5,kt\n"
    values = {name: (f.units, f.load().item()) for name, f in fields(text).items()}
    assert values == {"2m_temperature": ("degC", 1.5), "wind_speed": ("knot", 3.5)}
    assert read("# Units: km/h\n" + format_series("obs", [1.5]), role="truth").units == "km/h"
    with pytest.raises(InputError, match="units=mm fits none"):
        fields(text, units="mm")


def test_a_column_of_heights_or_levels_splits_the_variable(fields):
    by_height = fields("date,height,wind_speed\n2024-01-01,10,3.5\n2024-01-01,80,5.5\n")
    assert {name: f.load().item() for name, f in by_height.items()} == {
        "10m_wind_speed": 3.5,
        "80m_wind_speed": 5.5,
    }
    assert list(fields("date,variable,level,value\n2024-01-01,t,850,270.5\n")) == [
        "temperature_850"
    ]
    assert list(fields("date,station,height,temperature\n2024-01-01,a,76,3.5\n")) == ["temperature"]
    with pytest.raises(InputError, match="variable=80m_wind_speed"):
        fields("date,height,wind_speed\n2024-01-01,80,5.5\n")


def test_a_statistic_with_a_duration_is_a_time_support(read, fields):
    field = read(format_series("wind_speed_10m_mean_6h (m/s)", [3.5]), role="truth")
    assert (field.variable, field.statistic, field.windows[0]) == (
        "10m_wind_speed",
        "mean",
        6 * HOUR,
    )
    assert (field.units, field.load().item()) == ("m/s", 3.5)
    field = read("date,variable,value\n2024-01-01,Load_sum_24h,3.5\n")
    assert (field.variable, field.statistic, field.windows[0]) == ("Load", "sum", 24 * HOUR)
    both = fields("date,t2m_max_24h,t2m_min_24h\n2024-01-01,9.5,1.5\n", role="truth")
    assert {f.statistic: f.load().item() for f in both.values()} == {"max": 9.5, "min": 1.5}


@pytest.mark.parametrize(
    ("header", "statistic"), [("TMAX", "max"), ("t2m_mean", "mean"), ("t2m", None)]
)
def test_a_daily_statistic_keeps_its_date(read, header, statistic):
    field = read(format_series(header, [1.5, 2.5]), role="truth")
    assert (field.statistic, field.times[0]) == (statistic, np.datetime64("2024-01-01"))


@pytest.mark.parametrize(
    ("stem", "model_count"), [("vendor", 3), ("plant_", 3), ("gefs", 1), ("w", 1), ("t2m_", 1)]
)
def test_numbered_columns_are_members_only_if_named_like_members(models, read, stem, model_count):
    text = f"date,obs,{stem}1,{stem}2,{stem}3\n2024-01-01,0.5,1.5,2.5,3.5\n"
    assert len(models(text)) == model_count
    assert read(text, f"{stem}*").load().ravel().tolist() == [1.5, 2.5, 3.5]


def test_minus_99_is_missing_among_widely_spread_temperatures(read):
    values = [*range(-60, 100, 4), -99]
    assert np.nanmin(read(format_series("t2m (degF)", values)).load()) == -60
    with pytest.raises(InputError, match="missing=-99"):
        read(format_series("obs", [*range(-40, 100, 4), -99]), role="truth")
    assert read(format_series("obs", range(-99, 100)), role="truth").load().min() == -99


def test_minus_99_in_tenths_is_a_real_temperature_unless_it_recurs(read):
    tenths = [*range(-80, 300, 5), -99]
    assert read(format_series("t2m (0.1 degC)", tenths)).load().min() == -9.9
    with pytest.raises(InputError, match="missing=-99"):
        read(format_series("t2m (0.1 degC)", [*tenths, -99, -99]))


def test_negative_rain_codes(read):
    np.testing.assert_equal(
        read(format_series("rain", [0, 4.2, -3])).load().ravel(), [0, 4.2, np.nan]
    )
    with pytest.raises(InputError, match="trace=-1"):
        read(format_series("rain", [0, 4.2, -1]))
    for code in ("-1", "T"):
        assert read(format_series("rain", [0, 4.2, code]), trace=code).load().ravel().tolist() == [
            0,
            4.2,
            0,
        ]
    assert read(format_series("rain", [0, 4.2, -0.3])).load().min() == -0.3  # From a regression.


@pytest.mark.parametrize(
    ("marker", "overrides"),
    [("M", {}), ("MM", {}), ("n/e", {}), ("x", {"missing": "x"}), ("k/a", {"missing": "k/a"})],
)
@pytest.mark.parametrize("value", [1, 1.5])
def test_text_markers_are_missing(read, marker, overrides, value):
    field = read(format_series("t2m", [marker, value, marker, marker, -9999]), **overrides)
    assert field.load().ravel()[1] == value
    assert np.isnan(field.load()).sum() == 4


def test_an_id_that_was_escaped_for_spreadsheets_is_restored(read):
    assert read("date,station,fc\n2024-01-01,'-33.9,1.5\n").space.ids.tolist() == ["-33.9"]


def test_a_running_total_needs_its_restart(read):
    with pytest.raises(InputError, match="accumulation="):
        read(format_series("rain_cumulative", [1.5, 2.5]), role="truth")


def test_brackets_that_distinguish_columns_name_models(models):
    assert list(models("date,t2m (obs),t2m (ifs),t2m (gfs)\n2024-01-01,1,2,3\n")) == ["ifs", "gfs"]


@pytest.mark.parametrize("cell", ["", "1.5 kWh"])
def test_a_forecast_never_replaces_unusable_observations(read, cell):
    with pytest.raises(InputError, match="'actual_kwh' are blank or are not plain numbers"):
        read(f"date,actual_kwh,forecast_kwh\n2024-01-01,{cell},2.5\n", role="truth")


@pytest.mark.parametrize(
    "name", ["aifs_0.25deg", "lgbm_log", "log_reg", "second_try", "vendor_ron", "isp", "tid"]
)
def test_a_model_name_is_not_a_qualifier(models, read, name):
    text = f"date,obs,{name}\n2024-01-01,1.5,2.5\n2024-01-02,1.5,3.5\n"
    assert models(text) == {name: (name,)}
    field = read(text, name)
    assert (field.units, field.load().ravel().tolist()) == (None, [2.5, 3.5])


@pytest.mark.parametrize("template", ["t2m_model_{}", "model_{}_t2m"])
def test_a_lettered_model_beside_model_a_has_no_units(models, read, template):
    names = [template.format(letter) for letter in "acf"]
    text = f"date,t2m_obs,{','.join(names)}\n2024-01-01,1.5,2.5,3.5,4.5\n"
    assert list(models(text)) == ["model_a", "model_c", "model_f"]
    assert [read(text, name).units for name in names] == [None] * 3


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("temp_f_ecmwf", "degF"),
        ("tempF_obs", "degF"),
        ("obs_F", "degF"),
        ("powerkw_obs", "kW"),
        ("windspeedKmph", "km/h"),
        ("wind_speed_cm_s", "cm/s"),
        ("precipMM", "mm"),
    ],
)
def test_units_inside_a_name_are_parsed(header, expected):
    assert parse_header(header).units == expected


@pytest.mark.parametrize("header", ['"load (1,000 kW)"', "load ('000 kW)", "load (万kW)"])
def test_a_scale_in_thousands_is_refused(read, header):
    with pytest.raises(InputError, match="units="):
        read(format_series(header, [1.5, 2.5]), role="truth")


@pytest.mark.parametrize("code", [-6999, 7999, -888])
def test_a_logger_code_is_missing(read, code):
    assert np.nansum(read(format_series("t2m", [1.5, code, 2.5]), role="truth").load()) == 4


@pytest.mark.parametrize("name", ["persistence_mean_24h", "rolling_mean_7d"])
def test_a_baseline_named_after_its_averaging_has_no_window(read, name):
    assert read(format_series(name, [1.5, 2.5])).windows is None


@pytest.mark.parametrize(
    ("header", "equivalent"),
    [("temp_high", "temp_max"), ("Low Temp", "Min Temp"), ("temp_high_res", "temp_hires")],
)
def test_high_and_low_temperatures_are_extremes(header, equivalent):
    assert parse_header(header).variable == parse_header(equivalent).variable


@pytest.mark.parametrize(
    ("observed", "name", "expected_units"),
    [
        ("obs_mw", "gw_model", None),
        ("obs_mw", "gw_load", "GW"),
        ("obs", "vendor_km", None),
        ("obs_m", "vendor_km", "km"),
        ("precip_obs", "precip_model_m", None),
        ("wind_speed_obs", "wind_speed_ml_10", None),
        ("t2m_obs", "t2m_bar", None),
        ("t2m_obs", "t2m_psi", None),
    ],
)
def test_context_distinguishes_model_names_from_units(read, observed, name, expected_units):
    field = read(format_series(f"{observed},{name}", ["1.5,2.5", "1.5,3.5"]), name)
    assert (field.units, field.load().ravel().tolist()) == (expected_units, [2.5, 3.5])


@pytest.mark.parametrize("header", ["msl_bar", "wind_speed_ecmwf_120"])
def test_a_token_that_can_qualify_its_variable_is_refused(read, header):
    with pytest.raises(InputError, match="is not understood"):
        read(format_series(header, [1.5, 2.5]))


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Export without the utc_offset_seconds column", "2024-06-01T10:00"),
        ("# utc_offset_seconds: 7200", "2024-06-01T08:00"),
        ("# utc_offset_seconds=0", "2024-06-01T10:00"),
    ],
)
def test_a_title_does_not_make_a_table_open_meteo(read, title, expected):
    field = read(f"{title}\ntime,t2m\n2024-06-01T10:00,1.5\n2024-06-01T11:00,2.5\n")
    assert field.times[0] == np.datetime64(expected)


@pytest.mark.parametrize("name", ["tz", "he", "tid"])
@pytest.mark.parametrize("template", ["2024-01-0{}", "2024-01-01 0{}:00", "2024-01-01T0{}:00Z"])
def test_a_forecast_with_a_key_name_is_kept(models, read, name, template):
    values = [3, 12, 7, 5, 11]
    rows = (f"{template.format(index + 1)},1.5,2.5,{v}\n" for index, v in enumerate(values))
    text = f"date,obs,ifs,{name}\n{''.join(rows)}"
    assert list(models(text)) == ["ifs", name]
    field = read(text, name)
    assert field.load().ravel().tolist() == values
    assert field.times[0] == np.datetime64(template.format(1).rstrip("Z"))


@pytest.mark.parametrize(("name", "values"), [("tz", [2] * 5), ("he", range(2, 7))])
def test_a_key_that_agrees_with_the_times_is_not_a_forecast(models, name, values):
    rows = (f"2024-01-01 0{index + 1}:00,1.5,2.5,{v}\n" for index, v in enumerate(values))
    assert list(models(f"time,obs,ifs,{name}\n{''.join(rows)}")) == ["ifs"]


def test_the_suggested_override_applies_a_scale_joined_to_units(read):
    text = format_series("load_1000kw", [1.5])
    with pytest.raises(InputError, match=r"units=1e3 kW$"):
        read(text)
    field = read(text, units="1e3 kW")
    assert conversion(field.units, "kW")(field.load()).item() == 1500
