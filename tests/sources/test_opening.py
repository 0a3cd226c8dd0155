import itertools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sources.samples import HOUR, START, flat, forecast, hours

from tailcast.errors import InputError
from tailcast.sources import Source, as_source, land_mask, open_fields
from tailcast.weather.space import Stations


def only(data, *names, role="forecast", **overrides):
    (field,) = open_fields(Source(data, names, overrides), role).values()
    return field


def test_importing_loads_no_file_library():
    code = "import sys, tailcast.sources; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"xarray", "pandas", "zarr", "netCDF4", "eccodes", "cf_units"} & set(
        loaded.stdout.split()
    )


def test_selectors(tmp_path):
    source = as_source("t.csv#m*, obs ,variable=t2m,units=m s-1,decimal=,")
    assert (source.data, source.selector) == ("t.csv", ("m*", "obs"))
    assert source.overrides == {"variable": "t2m", "units": "m s-1", "decimal": ","}
    assert as_source(["a.nc#tp", "b.nc"]).data == ["a.nc", "b.nc"]
    for bad, message in [
        ("a.nc#unit=K", "'unit' is not an override.*units.*timezone"),
        ("a.nc#units=", "one value"),
        (["a.nc#tp", "b.nc#t2m"], "same #selector"),
        ([], "empty"),
        (np.zeros(3), "ndarray is not weather data"),
    ]:
        with pytest.raises(InputError, match=message):
            as_source(bad)


def test_odd_file_names(tmp_path):
    (tmp_path / "run#1").mkdir()
    path = tmp_path / "run#1" / "a#b[1]*.nc"
    forecast().to_netcdf(path)
    for thing in (path, str(path), f"{path}#t2m", f"{path.parent}/*.nc"):
        assert list(open_fields(thing)) == ["2m_temperature"]


def test_paths_that_hold_nothing(tmp_path):
    for thing, message in [
        (tmp_path / "a.nc", "does not exist"),
        (tmp_path / "*.nc", "matches no"),
        (tmp_path, "holds no"),
    ]:
        with pytest.raises(InputError, match=message):
            open_fields(thing)
    (tmp_path / "a.nc").touch()
    with pytest.raises(InputError, match="is empty"):
        open_fields(tmp_path)


def test_any_order_of_axes():
    data = forecast().t2m
    for order in itertools.permutations(data.dims):
        field = only(data.transpose(*order))
        np.testing.assert_array_equal(field.space.unflatten(field.load()), data.values)


def test_dask():
    pytest.importorskip("dask")
    data = forecast()
    field = only(data.chunk(time=2))
    assert field.chunks.times == 2
    np.testing.assert_array_equal(field.load(), flat(data))


def test_stations_and_no_space():
    data = forecast().isel(longitude=0, drop=True).rename(latitude="site")
    data = data.assign_coords(site=[7, 3, 9, 1, 2], name=("site", list("abcde")))
    field = only(data.transpose("site", ...))
    assert field.space.ids.tolist() == ["7", "3", "9", "1", "2"]
    assert field.space.names.tolist() == list("abcde")
    np.testing.assert_array_equal(field.load(), data.t2m.values)
    series = only(xr.DataArray([1, 2], {"time": ["2024-01-01", "2024-01-02"]}))
    assert (series.variable, series.leads, series.space.ids.tolist()) == ("", None, [""])
    point = only(forecast().isel(latitude=1, longitude=2)).space
    assert isinstance(point, Stations)
    assert (point.lat.tolist(), point.lon.tolist()) == ([55], [10])


def test_zoned_times_become_utc():
    times = pd.date_range("2024-07-01 02:00", periods=2, freq="h", tz="Europe/Berlin")
    assert str(only(xr.DataArray([1, 2], {"time": times})).times[0]) == "2024-07-01T00:00:00"
    stated = xr.Variable("time", [0, 1], {"units": "hours since 2024-07-01 02:00 +02:00"})
    assert str(only(xr.DataArray([1, 2], {"time": stated})).times[0]) == "2024-07-01T00:00:00"


@pytest.mark.parametrize("units", ["hours", "hour", "h"])
def test_leads_that_xarray_leaves_as_integers(units):
    lead = xr.Variable("prediction_timedelta", [6, 12, 18], {"units": units})
    assert hours(only(forecast().assign_coords(prediction_timedelta=lead)).leads) == [6, 12, 18]


def test_unitless_leads():
    data = forecast().rename(prediction_timedelta="day").assign_coords(day=[1, 2, 3])
    with pytest.raises(InputError, match="#lead=day,lead_units=d"):
        only(data)
    assert hours(only(data, lead="day", lead_units="d").leads) == [24, 48, 72]


def test_unreal_calendars(tmp_path):
    times = xr.date_range("2024-01-01", periods=4, calendar="360_day", use_cftime=True)
    data = forecast().assign_coords(time=times)
    data.to_netcdf(tmp_path / "a.nc")
    for thing in (data, tmp_path / "a.nc"):
        with pytest.raises(InputError, match="360_day calendar"):
            only(thing)


def test_valid_times_by_leads():
    data = forecast(starts=3).rename(time="valid_time")
    field = only(data)
    for t, lead in np.ndindex(3, 3):
        start = np.flatnonzero(field.times == data.valid_time.values[t] - field.leads[lead])
        np.testing.assert_array_equal(field.load()[start[0], lead], flat(data)[t, lead])


def test_a_stated_lead():
    data = forecast()
    np.testing.assert_array_equal(only(data, lead="12h").load(), flat(data)[:, [1]])
    with pytest.raises(InputError, match="no lead of 1h"):
        only(data, lead="1h")
    single = data.isel(prediction_timedelta=0, drop=True)
    assert only(single, lead="48h").times[0] == START - 48 * HOUR
    assert only(single, lead="48h", init="time").times[0] == START


def test_a_shift_of_zero_vouches_for_the_times_and_moves_nothing():
    plain, vouched = only(forecast()), only(forecast(), shift="0h")
    assert (plain.dating_stated, vouched.dating_stated, vouched.notes) == (False, True, ())
    assert hours(only(forecast(), shift="6h").leads) == hours(vouched.leads + 6 * HOUR)


def test_quantiles_are_not_members():
    data = forecast(members=3).rename(number="percentile").assign_coords(percentile=[90, 10, 50])
    field = only(data)
    assert field.quantiles == (0.1, 0.5, 0.9)
    np.testing.assert_array_equal(field.load(), flat(data)[:, :, [1, 2, 0]])


def test_an_unreadable_variable_neither_stops_the_rest_nor_vanishes():
    data = forecast().assign(swvl=forecast().t2m.expand_dims(soil=[1, 2]))
    fields = open_fields(data)
    assert list(fields) == ["2m_temperature"]
    assert "'swvl'" in fields["2m_temperature"].notes[0]
    with pytest.raises(InputError, match="#pick=soil:1"):
        fields["swvl"]
    with pytest.raises(InputError, match="'soil' is unknown"):
        only(data, "swvl")
    assert only(data, "swvl", pick="soil:2").members == 5


def test_choosing_variables():
    data = xr.merge(
        [forecast(name, seed=i) for i, name in enumerate(["u100", "v100", "z500", "x"])]
    )
    speed = only(data, "100m_wind_speed")
    np.testing.assert_allclose(speed.load(), np.hypot(flat(data.u100), flat(data.v100)), rtol=1e-6)
    assert only(data, "geopotential*").variable == only(data, "Z500").variable == "geopotential_500"
    assert only(data, "x", variable="2t").variable == "2m_temperature"
    with pytest.raises(InputError, match=r"no variable 'tp'\. It has: u100"):
        only(data, "tp")
    with pytest.raises(InputError, match="Say which one"):
        only(data, variable="t2m")


def test_stated_units_reach_only_what_they_can_be_meant_for():
    base = forecast().t2m
    data = xr.Dataset(
        {"tp": base.assign_attrs(units="m"), "gh500": base.assign_attrs(units="m"), "t2m": base}
    )
    units = {name: f.units for name, f in open_fields(Source(data, (), {"units": "C"})).items()}
    assert list(units.values()) == ["m", "m", "degC"]
    with pytest.raises(InputError, match="Say which is in mm"):
        open_fields(Source(data, (), {"units": "mm"}))


def test_a_maximum_is_not_named_by_its_standard_name():
    base = forecast().t2m.assign_attrs(standard_name="air_temperature").assign_coords(height=2.0)
    assert list(open_fields(xr.Dataset({"Tair": base, "tasmax": base}))) == [
        "2m_temperature",
        "tasmax",
    ]


def test_tables_get_wind_speed():
    table = pd.DataFrame({"time": ["2024-01-01", "2024-01-02"], "u10": [3.0, 5], "v10": [4.0, 12]})
    assert open_fields(table, "truth")["10m_wind_speed"].load().ravel().tolist() == [5, 13]


def test_simulated_static_and_land():
    data = forecast().assign_attrs(simulated="true")
    assert land_mask(data) is None
    data["orography"] = data.latitude * data.longitude
    data["land_sea_mask"] = data.orography / 1500
    assert only(data).simulated
    space, land = land_mask(data)
    np.testing.assert_array_equal(land, space.lat * space.lon >= 750)
