"""Attributes that could change a number are applied, or the input is refused. Simulated data."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sources.samples import HOUR, LAT, LON, START, hours

import tailcast
from tailcast.errors import InputError
from tailcast.sources import Source, land_mask, open_fields

RAIN, SUN = "total_precipitation", "surface_solar_radiation_downwards"
GRID = {"lat": LAT, "lon": LON}


def make_series(name="t2m", values=280.0, times=None, **attrs):
    times = START + HOUR * np.arange(4) if times is None else times
    count = len(times[1] if isinstance(times, tuple) else times)
    values = np.broadcast_to(values, (count, LAT.size, LON.size)).copy()
    return xr.Dataset({name: (("time", *GRID), values, attrs)}, {"time": times, **GRID})


def make_run(name, values, lead_hours, **attrs):
    coordinates = {"time": [START], "step": HOUR * np.array(lead_hours), **GRID}
    return xr.Dataset({name: (tuple(coordinates), values[None], attrs)}, coordinates)


def simulate_steps(count):
    return np.random.default_rng(0).gamma(1, 1, (count, LAT.size, LON.size))


def open_field(data, *names, role="forecast", **overrides):
    (field,) = open_fields(Source(data, names, overrides), role).values()
    return field


def load_maps(field):
    return field.load().reshape(-1, LAT.size, LON.size)


@pytest.mark.parametrize(
    "units",
    [
        "hours since 2024-01-01 12",
        "hours since 2024-1-1T6:30",
        "hours SINCE 2024-01-01 00:00:00 UTC",
        "hours after 2024-01-01 03:00 -0500",
        "days since 19991231",
        "days since 1500-03-01 12:00",
        "seconds since 2024-01-01 23:59:59.0",
    ],
)
def test_epochs_are_read_as_udunits_reads_them(units):
    from cf_units import Unit

    expected = Unit(units.replace("after", "since").replace("SINCE", "since")).convert(
        np.array([0.0, 6]), Unit("seconds since 1970-01-01")
    )
    field = open_field(make_series(times=("time", [0, 6], {"units": units})))
    np.testing.assert_array_equal(field.times.astype(int), expected.round())


def test_an_epoch_in_an_unknown_zone_is_refused():
    with pytest.raises(InputError, match="12:00 EST"):
        open_field(make_series(times=("time", [0], {"units": "hours since 2024-01-01 12:00 EST"})))


def test_a_time_zone_attribute_is_applied():
    attrs = {"units": "hours since 2024-07-01", "time_zone": "Europe/Berlin"}
    assert (
        str(open_field(make_series(times=("time", [2], attrs))).times[0]) == "2024-07-01T00:00:00"
    )


@pytest.mark.parametrize("step_minutes", [60, 10])
def test_float32_times_are_rounded_in_files_and_after_xarray(tmp_path, step_minutes):
    days = np.float32(16071 + np.arange(48) * step_minutes / 1440)
    make_series(times=("time", days, {"units": "days since 1980-01-01"})).to_netcdf(tmp_path / "a")
    for source in (tmp_path / "a", xr.load_dataset(tmp_path / "a", engine="netcdf4")):
        field = open_field(source)
        assert hours((field.times - START) * 60) == (step_minutes * np.arange(48)).tolist()
        assert "float32" in field.notes[0]


def test_unlabelled_times_are_dropped_only_if_they_are_empty():
    data = make_series(times=("time", [0, np.nan, 2], {"units": "days since 2024-01-01"}))
    data["t2m"] += np.arange(3)[:, None, None]
    with pytest.raises(InputError, match="missing entries where it has values"):
        open_field(data)
    data.t2m[1] = np.nan
    field = open_field(data)
    assert (hours(field.times - START), field.load()[:, 0, 0, 0].tolist()) == ([0, 48], [280, 282])


@pytest.mark.parametrize(
    "attrs",
    [
        {"initialization_time": "2023-12-31T18:00:00"},
        {"SIMULATION_START_DATE": "2023-12-31_18:00:00", "START_DATE": "2024-01-01_00:00:00"},
        {"init_time": "20231231_180000"},
        {"initial_time": "12/31/2023 (18:00)"},
        {"forecast_reference_time": "2023-12-31T19:00+01:00"},
    ],
)
def test_init_time_in_an_attribute(attrs):
    data = make_series().assign_attrs(attrs)
    assert hours(open_field(data).leads) == [6, 7, 8, 9]
    assert open_field(data, role="truth").leads is None
    assert open_field(data, time="time").leads is None


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [([0, 6], [0, 6]), ([6, 12], [6, 12]), ([12, 18], [6, 12]), ([18, 30], None)],
)
def test_anemoi_epochs(offsets, expected):
    time = "time", 3600 * np.array(offsets), {"units": "seconds since 2024-01-01 00:00:00"}
    points = {"latitude": np.repeat(LAT, LON.size), "longitude": np.tile(LON, LAT.size)}
    data = xr.Dataset({key: ("values", value) for key, value in points.items()}, {"time": time})
    data["2t"] = ("time", "values"), np.full((2, 30), 280.0)
    if expected is None:
        with pytest.raises(InputError, match="Add #init="):
            open_field(data)
    else:
        assert hours(open_field(data).leads) == expected


def test_each_variable_has_its_own_init_attribute():
    first, second = (
        make_series(name, init_time=f"2023-12-31T{hour}")
        for name, hour in (("t2m", 18), ("d2m", 12))
    )
    fields = open_fields(xr.merge([first, second], combine_attrs="drop_conflicts"))
    assert [hours(field.leads)[0] for field in fields.values()] == [6, 12]


def test_a_scalar_height_overrides_the_usual_one_unless_it_is_another_variables():
    wind = make_series("sfcWind", 5.0)
    assert open_field(wind.assign_coords(height=100.0)).variable == "sfcWind_100m"
    assert open_field(wind.assign_coords(height=10.0)).variable == "10m_wind_speed"
    merged = xr.merge([wind, make_series("tas")]).assign_coords(height=1.5)
    assert list(open_fields(merged)) == ["10m_wind_speed", "2m_temperature"]


def test_wrf_times_as_text():
    data = make_series("T2", times=[0, 1]).drop_vars("time").rename(time="Time")
    data["Times"] = "Time", np.array([b"2024-01-01_00:00:00", b"2024-01-01_03:00:00"])
    assert hours(open_field(data).times - START) == [0, 3]


def test_an_instantaneous_rain_rate_is_no_amount():
    attrs = {"units": "kg m-2 s-1", "step_type": "instant"}
    data = make_run("precipitation_surface", simulate_steps(2), [1, 2], **attrs)
    assert open_field(data.rename(time="init_time", step="lead_time")).windows is None


def test_leads_in_months_are_refused_by_name():
    data = make_run("sst", simulate_steps(2), [1, 2])
    with pytest.raises(InputError, match="in months"):
        open_field(data.assign_coords(step=("step", [1, 2], {"units": "months"})))


def test_contradictory_valid_times_are_refused():
    data = make_run("t2m", simulate_steps(2), [6, 12])
    data = data.assign_coords(valid_time=data.time + data.step + HOUR)
    with pytest.raises(InputError, match="#init=time or #time=valid_time"):
        open_field(data)
    assert open_field(data, init="time").times[0] == START


def add_bounds(data, starts, ends):
    data.time.attrs["bounds"] = "time_bnds"
    return data.assign(time_bnds=(("time", "nv"), np.stack([starts, ends], axis=1)))


def test_a_shift_that_the_bounds_imply_is_applied_once():
    days = START + 24 * HOUR * np.arange(3)
    data = add_bounds(make_series(times=days, cell_methods="time: mean"), days, days + 24 * HOUR)
    for overrides in ({}, {"shift": "24h"}, {"shift": "0h"}):
        assert hours(open_field(data, **overrides).times - START) == [24, 48, 72]
    assert hours(open_field(data, statistic="point").times - START) == [0, 24, 48]
    with pytest.raises(InputError, match="Remove shift="):
        open_field(data, shift="12h")


def test_shared_bounds_do_not_move_an_instant():
    times = START + 6 * HOUR * np.arange(3)
    data = xr.merge(
        [make_series(times=times), make_series("pr", 1.0, times, cell_methods="time: sum")]
    )
    fields = open_fields(add_bounds(data, times, times + 6 * HOUR))
    assert (fields["2m_temperature"].times[0], fields["2m_temperature"].windows) == (START, None)
    assert (fields[RAIN].times[0], hours(fields[RAIN].windows)) == (START + 6 * HOUR, [6])


def test_monthly_means_in_separate_files_join():
    edges = np.arange("2024-01", "2024-05", dtype="M8[M]").astype("M8[s]")
    data = make_series(times=edges[:-1] + 360 * HOUR, cell_methods="time: mean")
    data = add_bounds(data, edges[:-1], edges[1:])
    field = open_field([data.isel(time=[index]) for index in range(3)])
    assert (field.statistic, field.windows, field.times.tolist()) == (
        "mean",
        None,
        edges[1:].tolist(),
    )


def test_a_series_of_unequal_intervals_is_refused():
    times = START + 3 * HOUR * np.arange(1, 5)
    data = add_bounds(
        make_series("tp", 1.0, times), START + 6 * HOUR * np.array([0, 0, 1, 1]), times
    )
    with pytest.raises(InputError, match="from 3 h to 6 h"):
        open_field(data)
    assert hours(open_field(data, init="2024-01-01T00").windows) == [3, 6, 3, 6]


@pytest.mark.parametrize(
    ("name", "attrs", "expected"),
    [
        ("t2m", {"cell_methods": "time: variance"}, "2m_temperature_variance"),
        (
            "t2m",
            {"cell_methods": "realization: standard_deviation"},
            "2m_temperature_standard_deviation",
        ),
        (
            "t2m",
            {"cell_methods": "time: maximum within days time: mean over days"},
            "2m_temperature_maximum",
        ),
        ("pr", {"cell_methods": "time: maximum"}, "total_precipitation_max"),
        ("t2m", {"GRIB_dataType": "es"}, "2m_temperature_spread"),
        ("u100", {"long_name": "zonal wind at 100 hPa"}, "u_component_of_wind_100"),
        ("tp", {"units": "%"}, "total_precipitation_probability"),
        ("frost_prob", {"standard_name": "sea_surface_temperature"}, "frost_prob"),
        ("tp:mean:24h", {}, "tp:mean:24h"),
        ("wind_u_80m", {}, "80m_u_component_of_wind"),
        ("ws80m", {}, "80m_wind_speed"),
    ],
)
def test_variable_names(name, attrs, expected):
    assert open_field(make_series(name, **attrs)).variable == expected


def test_earth2studio_statistic_labels():
    data = xr.merge([make_series(), make_series("t2m:max:-1h:23h", 290.0)])
    assert open_field(data).statistic is None
    field = open_field(data, "t2m:max:-1h:23h")
    assert (field.statistic, hours(field.windows), field.times[0]) == (
        "max",
        [24],
        START + 23 * HOUR,
    )
    assert hours(open_field(make_series("tp:sum:6h", 1.0)).windows) == [6]


def make_earth2studio(*names):
    data = xr.merge([make_run(name, simulate_steps(2), [0, 6]) for name in names])
    return data.rename(step="lead_time")


@pytest.mark.parametrize(
    ("siblings", "expected"),
    [(["u10m"], "wind_speed_100"), (["z100"], "wind_speed_100"), (["u10"], "100m_wind_speed")],
)
@pytest.mark.parametrize("is_stacked", [False, True])
def test_the_level_of_u100_follows_from_other_names(siblings, expected, is_stacked):
    data = make_earth2studio("u100", "v100", *siblings)
    fields = open_fields(data.to_dataarray().to_dataset(name="fields") if is_stacked else data)
    assert [name for name in fields if "speed" in name] == [expected]


def test_an_ambiguous_u100_is_refused_until_it_is_named():
    data = make_earth2studio("u100", "v100")
    with pytest.raises(InputError, match="100 hPa"):
        open_fields(data)
    for name in ("100m_wind_speed", "wind_speed_100"):
        assert name in open_fields(Source(data, (), {"variable": name}))


def test_each_variable_has_its_own_scalar_height(tmp_path):
    data = xr.merge([make_series("air_temperature"), make_series("wind_speed", 5.0)])
    data = data.assign_coords(height=1.5, height_0=10.0)
    data.air_temperature.encoding["coordinates"] = "height"
    data.wind_speed.encoding["coordinates"] = "height_0"
    data.to_netcdf(tmp_path / "a")
    fields = open_fields(tmp_path / "a")
    assert list(fields) == ["2m_temperature", "10m_wind_speed"]
    assert "1.5 m" in fields["2m_temperature"].notes[0]


@pytest.mark.parametrize(
    ("axis", "labels", "attrs", "expected"),
    [
        ("level", [50.0], {"units": "kPa"}, "temperature_500"),
        ("level", [134, 135, 136, 137], {}, "t_level_134"),
        ("height", [10.0, 100], {"units": "m"}, "10m_temperature"),
        ("height", [1.5, 2], {"units": "m"}, "1.5m_temperature"),
        ("threshold", [273.15, 300], {"units": "K"}, "t_threshold_273.15"),
    ],
)
def test_levels_and_thresholds(axis, labels, attrs, expected):
    data = make_series("t").expand_dims({axis: labels})
    data[axis].attrs.update(attrs)
    fields = open_fields(data)
    assert (next(iter(fields)), len(fields)) == (expected, len(labels))


@pytest.mark.parametrize(
    ("dtype", "attrs"),
    [
        ("f4", {"valid_range": np.float32([0, 100])}),
        ("f4", {"valid_max": np.float32(100)}),
        ("i2", {"valid_min": np.int16(0)}),
        ("i2", {"valid_range": np.int16([0, 100]), "scale_factor": 0.1, "add_offset": 7.0}),
    ],
)
def test_valid_ranges_mask_what_netcdf4_masks(tmp_path, dtype, attrs):
    stored = np.resize([-3, 0, 1, 50, 100, 101], (LAT.size, LON.size)).astype(dtype)
    make_series("depth", stored, **attrs).to_netcdf(path := tmp_path / "a")
    with netCDF4.Dataset(path) as file:
        expected = file["depth"][:].astype(float).filled(np.nan)
    assert np.isnan(expected).any()
    for source in (path, xr.load_dataset(path, engine="netcdf4")):
        np.testing.assert_allclose(load_maps(open_field(source)), expected, rtol=1e-6)


def test_a_float_range_on_packed_integers_is_in_unpacked_units():
    data = make_series(
        "t2m", np.int16(100), scale_factor=0.1, add_offset=270.0, valid_range=[150.0, 400]
    )
    assert (open_field(data).load() == 280).all()


def test_a_valid_range_in_other_units_is_refused():
    data = make_series("tp", simulate_steps(4), units="mm", valid_range=[0, 0.3])
    with pytest.raises(InputError, match="#missing=none"):
        open_field(data).load()
    np.testing.assert_array_equal(load_maps(open_field(data, missing="none")), simulate_steps(4))


@pytest.mark.parametrize(
    ("name", "units", "code"),
    [
        ("tp", "mm", -3),
        ("tp", "mm", 9999),
        ("t2m", "degC", -99),
        ("si10", "m/s", -9),
        ("z500", "m", -9999),
    ],
)
def test_undeclared_codes_are_refused_until_declared(name, units, code):
    values = simulate_steps(4)
    values[2, 1, 1] = code
    data = make_series(name, values, units=units)
    with pytest.raises(InputError, match=f"#missing={code}"):
        open_field(data).load()
    expected = np.where(values == code, np.nan, values)
    np.testing.assert_array_equal(load_maps(open_field(data, missing=str(code))), expected)
    np.testing.assert_array_equal(load_maps(open_field(data, missing="none")), values)


def test_declaring_one_code_does_not_hide_another():
    values = simulate_steps(4)
    values[1, 0, 0], values[2, 1, 1] = -1, -3
    data = make_series("tp", values, units="mm")
    for overrides in ({}, {"missing": "-3"}):
        with pytest.raises(InputError, match="#missing=-3/-1,"):
            open_field(data, **overrides).load()
    assert np.isnan(open_field(data, missing="-3/-1").load()).sum() == 2


def test_a_small_code_for_rain_does_not_mask_signed_variables():
    data = make_series("tp", -3.0, units="mm").assign(make_series("u10", -3.0, units="m/s"))
    fields = open_fields(Source(data, (), {"missing": "-3"}))
    assert np.isnan(fields[RAIN].load()).all()
    assert (fields["10m_u_component_of_wind"].load() == -3).all()
    assert np.isnan(open_field(data, "u10", missing="-3").load()).all()


def test_large_reads_find_a_masked_area_in_a_forecast_and_a_lone_code_in_observations():
    axes = {"time": [START], "step": [HOUR], "lat": np.arange(300) / 9, "lon": np.arange(400) / 9}
    data = xr.Dataset({"tp": (tuple(axes), np.ones((1, 1, 300, 400)), {"units": "mm"})}, axes)
    observed = data.isel(step=0, drop=True).copy(deep=True)
    data.tp[..., 40:50, 70:80] = observed.tp[0, 0, 1] = -3
    for source in (data, observed):
        with pytest.raises(InputError, match="#missing=-3"):
            open_field(source).load()


def make_bounded_series(name, values, start, end, step=24 * HOUR, **attrs):
    """Return four maps whose bounds are at the offsets `start` and `end` from their timestamps."""
    times = START + step * np.arange(4)
    data = make_series(name, values, times, **attrs)
    return data.assign(time_bnds=(("time", "nv"), np.stack([times + start, times + end], axis=1)))


@pytest.mark.parametrize(
    ("end_seconds", "attrs", "expected_end", "expected_window"),
    [
        (86_399, {}, 24, 24),
        (86_340, {}, 24, 24),
        (23 * 3600, {"CDO": "Climate Data Operators"}, 23, 24),
        (18 * 3600, {"CDO": "Climate Data Operators"}, 18, 24),
        (12 * 3600, {"CDO": "Climate Data Operators"}, 12, 12),
        (18 * 3600, {}, 18, 18),
    ],
)
def test_inclusive_bounds_cover_whole_intervals(end_seconds, attrs, expected_end, expected_window):
    end = np.timedelta64(end_seconds, "s")
    data = make_bounded_series("t2m", 280.0, 0 * HOUR, end, cell_methods="time: mean")
    field = open_field(data.assign_attrs(attrs))
    assert field.times[0] == START + expected_end * HOUR
    assert hours(field.windows) == [expected_window]


def test_a_mean_of_amounts_is_not_their_sum():
    data = make_bounded_series(
        "tp", 2.0, -24 * HOUR, 0 * HOUR, units="mm", cell_methods="time: mean"
    )
    with pytest.raises(InputError, match=r"#units=mm/h.*#statistic=sum"):
        open_field(data)
    np.testing.assert_allclose(open_field(data, units="mm/h").load(), 48)
    np.testing.assert_allclose(open_field(data, statistic="sum").load(), 2)


def test_bounds_midway_between_instants_do_not_move_them():
    data = make_bounded_series("t2m", 280.0, -3 * HOUR, 3 * HOUR, step=6 * HOUR)
    instants, means = open_field(data), open_field(data, statistic="mean")
    assert (instants.times[0], instants.windows) == (START, None)
    assert (means.times[0], hours(means.windows)) == (START + 3 * HOUR, [6])


def test_means_without_bounds_are_not_assumed_to_end_where_the_truth_starts_them():
    attrs = {"units": "K", "cell_methods": "time: mean"}
    values = 280 + simulate_steps(4)
    truth = make_bounded_series("t2m", values, 0 * HOUR, 6 * HOUR, step=6 * HOUR, **attrs)
    forecast = make_run("t2m", values[1:], [6, 12, 18], **attrs)
    with pytest.raises(InputError, match="#window=6h"):
        tailcast.verify({"model": forecast}, truth, metrics="mae")
    declared = Source(forecast, (), {"window": "6h", "shift": "6h"})
    assert (tailcast.verify({"model": declared}, truth, metrics="mae").scores.value == 0).all()


@pytest.mark.parametrize(
    ("name", "attrs", "statistic", "window"),
    [
        ("tasmax", {}, "max", None),
        ("mn2t6", {}, "min", 6),
        ("t2m", {"long_name": "Daily Maximum Temperature"}, "max", None),
        ("t2m", {"cell_methods": "time: instantaneous"}, None, None),
        ("t2m", {"cell_methods": "realization: median"}, None, None),
    ],
)
def test_the_statistic_in_a_name_or_attribute_is_kept(name, attrs, statistic, window):
    overrides = {} if name == "t2m" else {"variable": "t2m"}
    field = open_field(make_series(name, **attrs), **overrides)
    assert (field.variable, field.statistic) == ("2m_temperature", statistic)
    assert (field.windows if window is None else hours(field.windows)[0]) == window


@pytest.mark.parametrize("name", ["mean_surface_latent_heat_flux", "mean_wave_period"])
def test_era5_long_names_are_not_daily_means_when_sampled_daily(name):
    truth = make_series(name, 5.0, START + 6 * HOUR * np.arange(9))
    forecast = make_run(name, np.full((2, LAT.size, LON.size), 6.0), [24, 48])
    scores = tailcast.verify({"model": forecast}, truth, metrics="mae").scores
    np.testing.assert_allclose(scores.value, 1)


@pytest.mark.parametrize("units", ["Deg. true", "degrees clockwise from north", "compass degrees"])
def test_a_named_direction_is_circular_in_any_spelling_of_degrees(units):
    forecast, truth = (make_series("wind_dir", angle, units=units) for angle in (350.0, 10.0))
    scores = tailcast.verify({"model": forecast}, truth, metrics="mae").scores
    np.testing.assert_allclose(scores.value, 20)


def test_a_to_direction_does_not_pass_for_a_from_direction():
    data = make_series("wdir10", 90.0, units="degree", standard_name="wind_to_direction")
    assert open_field(data).variable == "10m_wind_direction_to_direction"


def test_real_negative_values_are_no_codes():
    rain, flux = simulate_steps(4) - 1, np.linspace(-99, 20, 120).reshape(4, 5, 6)
    rain[0, 0, 0] = -1
    np.testing.assert_array_equal(load_maps(open_field(make_series("tp", rain))), rain)
    np.testing.assert_array_equal(load_maps(open_field(make_series("flux", flux))), flux)


def test_a_static_map_that_is_blank_at_both_ends():
    data = make_series("lsm", LON > 10.0, START + HOUR * np.arange(30)).astype(float)
    data.lsm[:12] = data.lsm[-8:] = np.nan
    assert land_mask(data)[1].tolist() == (LON > 10).tolist() * LAT.size


@pytest.mark.parametrize(
    ("period", "grid_type", "expected"),
    [
        (6, "regular_ll", [1, 2, 3, 4, 5, 6] * 3),
        (3, "lambert", [1, 2, 3] * 6),
        (12, "lambert", [*range(1, 13), *range(1, 7)]),
        (1, "lambert", None),
        (1, "regular_ll", None),
    ],
)
def test_noaa_restarts_are_confirmed_by_the_values(period, grid_type, expected):
    totals = simulate_steps(24).reshape(-1, period, 5, 6).cumsum(axis=1).reshape(24, 5, 6)[:18]
    data = make_run("tp", totals, range(1, 19), units="kg m**-2", GRIB_gridType=grid_type)
    windows = open_field(data.assign_attrs(GRIB_centre="kwbc")).windows
    assert (windows if windows is None else hours(windows)) == expected


def test_a_regional_noaa_model_sampled_every_6_hours_has_no_known_window():
    data = make_run("tp", simulate_steps(4), [6, 12, 18, 24], units="mm", GRIB_gridType="lambert")
    assert open_field(data.assign_attrs(GRIB_centre="kwbc")).windows is None


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Averaged over the preceding hour.", [1, 1, 1, 1]),
        ("6-hr accumulated radiation", [6, 6, 6, 6]),
        ("Mean flux over the previous 24 hours.", [24] * 4),
        ("Average flux since the previous forecast step.", [3, 3, 3, 6]),
        ("Mean over the previous 1-6 hours, reset every 6-hour forecast step.", [3, 6, 3, 6]),
        ("Mean since forecast initialization.", [3, 6, 9, 18]),
        ("Over the preceding hour until lead 90, then since the preceding step.", None),
    ],
)
def test_descriptions_give_the_window(description, expected):
    data = make_run("ssrd", np.ones((4, 5, 6)), [3, 6, 9, 18], units="W m-2", comment=description)
    data.attrs["forecast_resolution"] = "Forecast step 0-12 hours: 3 hourly, 18-48 hours: 6 hourly"
    field = open_field(data)
    assert (field.windows if field.windows is None else hours(field.windows)) == expected
    if expected:
        assert field.load()[0, :, 0, 0].tolist() == [3600 * length for length in expected]


def test_a_description_of_an_interval_after_the_timestamp():
    comment = "Average precipitation rate over the 24 hours starting at the time coordinate."
    data = make_series("precipitation_surface", 1.0, [START], units="mm/day", comment=comment)
    field = open_field(data)
    assert (field.times[0], hours(field.windows)) == (START + 24 * HOUR, [24])


def test_a_running_total_is_counted_from_lead_0():
    totals = np.concatenate([np.zeros((1, 5, 6)), simulate_steps(4).cumsum(axis=0)])
    field = open_field(make_run("tp", totals + 10 * simulate_steps(1), range(5), units="mm"))
    np.testing.assert_allclose(load_maps(field), totals, atol=1e-12)
    assert "subtracted" in field.notes[-1]


def test_rain_in_the_initial_state_is_no_initial_total():
    values = np.concatenate([simulate_steps(5)[-1:], simulate_steps(4).cumsum(axis=0)])
    field = open_field(make_run("tp", values, range(5), units="mm"), accumulation="running")
    np.testing.assert_array_equal(load_maps(field)[1:], values[1:])


@pytest.mark.parametrize(("lead_count", "overrides"), [(2, {}), (5, {"accumulation": "running"})])
def test_lead_0_is_not_subtracted_from_amounts_per_step(lead_count, overrides):
    values = 1 + np.random.default_rng(0).gamma(1, 1, (lead_count, 5, 6))
    values[0] = 0.5
    field = open_field(make_run("tp", values, range(lead_count), units="mm"), **overrides)
    np.testing.assert_array_equal(load_maps(field)[1:], values[1:])


def test_lead_0_that_exceeds_the_first_total_at_one_point_is_no_initial_total():
    values = (1 + np.random.default_rng(0).gamma(1, 1, (5, 5, 6))).cumsum(axis=0)
    values[0], values[1, 0, 0] = 0.5, 0.3
    field = open_field(make_run("tp", values, range(5), units="mm"), accumulation="running")
    np.testing.assert_array_equal(load_maps(field)[1:], values[1:])


def test_a_mean_wind_speed_is_no_rain_rate():
    field = open_field(make_series("si10", 5.0, units="m/s"), window="1h")
    assert (field.units, field.load().max()) == ("m/s", 5)


def test_a_climatology_by_day_of_year_is_a_forecast_for_any_date():
    coordinates = {"hour": [0, 12], "dayofyear": np.arange(1, 367), **GRID}
    values = np.random.default_rng(0).normal(280, 5, (2, 366, 5, 6))
    data = xr.Dataset({"2m_temperature": (tuple(coordinates), values, {"units": "K"})}, coordinates)
    times = pd.DatetimeIndex(["2020-02-29T12", "2020-12-31", "2021-03-01", "2021-12-31T12"])
    expected = values[times.hour // 12, times.day_of_year - 1]
    np.testing.assert_array_equal(tailcast.open(data)["2m_temperature"].sel(time=times), expected)
    with pytest.raises(InputError, match="climatology"):
        open_field(data, role="truth")


def test_a_verif_file_is_both_forecast_and_truth(tmp_path):
    dims, observed = ("time", "leadtime", "location"), np.arange(8.0).reshape(2, 2, 2)
    predicted = observed + 2
    observed[0, 0, 0] = -999
    coordinates = {
        "time": START.astype(int) + 86_400 * np.arange(2),
        "leadtime": [0.0, 6],
        "location": [18700, 50540],
        "lat": ("location", [59.9, 60.4]),
        "lon": ("location", [10.7, 5.3]),
    }
    attrs = {"long_name": "Precipitation", "units": "mm"}
    data = xr.Dataset({"obs": (dims, observed), "fcst": (dims, predicted)}, coordinates, attrs)
    data.to_netcdf(path := tmp_path / "a.nc")
    forecast, truth = open_field(path), open_field(path, role="truth")
    assert (forecast.variable, forecast.units, forecast.times[0]) == (RAIN, "mm", START)
    assert np.isnan(truth.load()).sum() == 1
    data.assign_attrs(long_name="Temperature", units="degC").to_netcdf(path)
    scores = tailcast.verify({"model": path}, truth=path, metrics=["bias"]).scores
    assert set(scores.query("metric == 'bias'").value) == {2}


def test_unlisted_names_match_in_any_case():
    values = simulate_steps(4)
    forecast, truth = make_series("RMM1", values + 1), make_series("rmm1", values)
    scores = tailcast.verify(
        {"model": forecast}, truth=truth, leads=["1h"], metrics=["bias"]
    ).scores
    np.testing.assert_allclose(scores.query("metric == 'bias'").value, 1)
