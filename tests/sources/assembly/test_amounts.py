import re

import numpy as np
import pytest
import xarray as xr
from sources.samples import HOUR, START, flat, forecast, hours

from tailcast.errors import InputError
from tailcast.sources import Source, open_fields
from tailcast.sources.assembly import amounts

RAIN, SUN = "total_precipitation", "surface_solar_radiation_downwards"


def rain(name="tp", leads=(0, 3, 6, 9, 12, 18), units="mm"):
    data = forecast(name, leads=len(leads)).assign_coords(
        prediction_timedelta=HOUR * np.array(leads)
    )
    values = np.random.default_rng(0).gamma(1, 1, data[name].shape)
    return data.assign({name: (data[name].dims, values, {"units": units})})


def read(data, *names, variable=RAIN, **overrides):
    return open_fields(Source(data, names, overrides))[variable]


@pytest.mark.parametrize(
    ("overrides", "windows"),
    [
        ({"accumulation": "running"}, [0, 3, 6, 9, 12, 18]),
        ({"accumulation": "step"}, [0, 3, 3, 3, 3, 6]),
        ({"accumulation": "6h-restart"}, [0, 3, 6, 3, 6, 6]),
        ({"window": "1h"}, [1] * 6),
    ],
)
def test_stated_windows(overrides, windows):
    field = read(rain(), **overrides)
    assert hours(field.windows) == windows
    np.testing.assert_array_equal(field.load(), flat(rain()))


def test_running_totals_show_themselves_and_nothing_else_is_guessed():
    assert read(rain()).windows is None
    totals = read(
        rain().cumsum("prediction_timedelta", keep_attrs=True).assign_coords(rain().coords)
    )
    assert hours(totals.windows) == hours(totals.leads)
    assert "#accumulation=running" in totals.notes[0]


def test_a_sunny_morning_is_no_running_total():
    data = rain("ssrd", (1, 2, 3, 4, 5, 6), "J m-2")
    data["ssrd"].values = data.ssrd.values.cumsum(axis=1)
    assert read(data, variable=SUN).windows is None


def test_windows_in_names():
    data = xr.merge([rain("total_precipitation_24hr"), rain("total_precipitation_6hr"), rain(RAIN)])
    assert set(hours(read(data).windows)) == {6}
    assert "shortest" in read(data).notes[0]
    assert set(hours(read(data, "total_precipitation_24hr").windows)) == {24}
    assert set(hours(read(rain("tp06")).windows)) == {6}


def test_rates_become_amounts():
    sun = "downward_short_wave_radiation_flux_surface"
    data = xr.merge([rain("precipitation_surface", units="kg m-2 s-1"), rain(sun, units="W m-2")])
    for lead in (2, 4):  # A 6 h mean includes the 3 h mean before it.
        data[sun][:, lead] += data[sun].values[:, lead - 1] / 2
    data = data.rename(time="init_time", prediction_timedelta="lead_time")
    data.attrs = {"dataset_id": "noaa-gefs-forecast-35-day"}
    for variable, name, units, windows in [
        (RAIN, "precipitation_surface", "kg/m2", [0, 3, 3, 3, 3, 6]),
        (SUN, sun, "J/m2", [0, 3, 6, 3, 6, 6]),
    ]:
        field = read(data, variable=variable)
        assert (field.units, hours(field.windows)) == (units, windows)
        seconds = 3600 * np.array(windows)[:, None, None]
        np.testing.assert_allclose(field.load(), flat(data[name]) * seconds)
    np.testing.assert_allclose(read(rain(units="mm/day"), window="6h").load(), flat(rain()) / 4)
    assert read(rain(units="mm/day")).units == "mm/day"


def cds(values, step=0.25):
    """Hourly from 01 UTC."""
    times = START + HOUR * np.arange(1, len(values) + 1)
    axes = {"valid_time": times, "latitude": 50 - step * np.arange(2), "longitude": [0.0, 1]}
    tp = xr.DataArray(values, axes, attrs={"units": "m", "GRIB_stepType": "accum"})
    expver = "valid_time", ["0001"] * len(values)
    return xr.Dataset({"tp": tp}, {"expver": expver}, {"GRIB_centre": "ecmf"})


@pytest.mark.parametrize("step", [0.1, 0.25])
def test_era5_and_era5_land_give_the_same_hourly_amounts(step):
    hourly = np.random.default_rng(0).gamma(1, 1e-3, (72, 2, 2))
    since_midnight = hourly.reshape(3, 24, 2, 2).cumsum(axis=1).reshape(hourly.shape)
    for stored in (hourly, since_midnight):
        field = read(cds(stored, step))
        assert hours(field.windows) == [1]
        np.testing.assert_allclose(field.load().ravel(), hourly.ravel())


def test_sampled_era5():
    hourly = np.random.default_rng(0).gamma(1, 1e-3, (72, 2, 2))
    assert hours(read(cds(hourly).isel(valid_time=slice(5, None, 6))).windows) == [1]
    land = cds(hourly.reshape(3, 24, 2, 2).cumsum(axis=1).reshape(hourly.shape), 0.1)
    assert hours(read(land.isel(valid_time=slice(23, None, 24))).windows) == [24]
    late = read(land.isel(valid_time=slice(11, None, 6))).load().reshape(-1, 2, 2)
    assert np.isnan(late[0]).all()  # What fell before the first time is not known.
    np.testing.assert_allclose(late[1:], hourly.reshape(12, 6, 2, 2).sum(axis=1)[2:])
    assert read(cds(hourly).resample(valid_time="1D").sum(keep_attrs=True)).windows is None


def test_falls_of_era5_land_totals_are_counted_and_only_small_ones_set_to_zero(monkeypatch):
    totals = np.full((3, 24, 2, 2), 1e-3).cumsum(axis=1).reshape(72, 2, 2)
    totals[23, 0] = totals[22, 0] - 1e-6
    totals[47, 1, 1] = totals[46, 1, 1] - 5e-3
    field = read(cds(totals, 0.1), accumulation="24h-restart")
    expected = np.full((72, 2, 2), 1e-3)
    expected[23, 0], expected[47, 1, 1] = 0, np.nan
    np.testing.assert_allclose(field.load().reshape(72, 2, 2), expected)
    assert re.search(r"all 288 .* 2 are slightly negative.* 1 are below -0.001 m", field.notes[0])
    monkeypatch.setattr(amounts, "_MAX_COUNTED_VALUES", 0)
    assert "a sample of 288" in read(cds(totals, 0.1), accumulation="24h-restart").notes[0]


def test_hourly_amounts_are_not_differenced_as_if_they_were_totals():
    hourly = np.random.default_rng(0).gamma(1, 1e-3, (72, 2, 2))
    with pytest.raises(InputError, match=r"falls by up to.*#accumulation=step"):
        read(cds(hourly), accumulation="24h-restart")


def test_cf_bounds(tmp_path):
    times = START + 24 * HOUR * np.arange(3)
    data = xr.Dataset(
        {"pr": ("time", [1e-5, 0, 2e-5], {"units": "kg m-2 s-1", "cell_methods": "time: mean"})},
        {
            "time": ("time", times, {"bounds": "span"}),
            "span": (("time", "n"), np.stack([times - 24 * HOUR, times], 1)),
        },
    )
    data.to_netcdf(tmp_path / "a.nc", encoding={"time": {"units": "hours since 2024-01-01"}})
    for thing in (data, tmp_path / "a.nc"):
        np.testing.assert_allclose(read(thing).load().ravel(), [0.864, 0, 1.728])


@pytest.mark.parametrize(
    "overrides", [{"accumulation": "daily"}, {"window": "6"}, {"window": "0h"}]
)
def test_bad_overrides(overrides):
    with pytest.raises(InputError, match="such as"):
        read(rain(), **overrides)


def test_a_selection_of_leads_does_not_widen_the_windows():
    data = rain("precipitation_surface", units="kg m-2 s-1")
    data = data.rename(time="init_time", prediction_timedelta="lead_time")
    data.attrs = {"dataset_id": "noaa-gefs-forecast-35-day"}
    for leads in ([0, 2, 4, 5], [0, 1, 3, 4], [4]):
        assert read(data.isel(lead_time=leads)).windows is None


def test_running_totals_are_found_after_a_dry_start():
    data = rain()
    data["tp"].values = (
        data.tp.values.cumsum(axis=1) * (np.arange(4) > 1)[:, None, None, None, None]
    )
    assert hours(read(data).windows) == [0, 3, 6, 9, 12, 18]
    with pytest.raises(InputError, match="not stored as amounts over 6h"):
        read(data, window="6h")


def test_a_window_that_the_file_states_is_replaced_only_on_purpose():
    with pytest.raises(InputError, match="add accumulation=step"):
        read(rain("tp06"), window="24h")
    assert set(hours(read(rain("tp06"), window="24h", accumulation="step").windows)) == {24}


def test_an_initial_total_is_subtracted_at_an_init_time_outside_the_sample():
    totals = np.random.default_rng(0).gamma(1, 1, (40, 4, 2, 2)).cumsum(axis=1)
    totals -= totals[:, :1]
    stored = totals.copy()
    stored[1] += 50
    coordinates = {
        "init_time": START + 24 * HOUR * np.arange(40),
        "lead_time": 6 * HOUR * np.arange(4),
        "lat": [50.0, 51.0],
        "lon": [5.0, 6.0],
    }
    data = xr.Dataset({"tp": (tuple(coordinates), stored, {"units": "mm"})}, coordinates)
    np.testing.assert_allclose(read(data).load().ravel(), totals.ravel())
