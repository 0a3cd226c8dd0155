"""One forecast, written as each producer writes it, always reads as the same field."""

import netCDF4
import numpy as np
import pytest
import xarray as xr
from sources.samples import HOUR, LAT, LON, START, flat, forecast, hours

from tailcast.errors import InputError
from tailcast.sources import open_fields
from tailcast.weather.space import Stations

SHORT = {"latitude": "lat", "longitude": "lon"}
LEAD = "prediction_timedelta"


def weatherbench(data):
    return data.rename(t2m="2m_temperature", number="realization")


def weatherbench_x(data):
    return data.rename({"time": "init_time", LEAD: "lead_time"})


def gencast(data):
    valid = (data.time + data[LEAD]).values
    data = data.drop_vars("time").rename(time="batch", number="sample", **SHORT)
    return data.rename({LEAD: "time"}).assign_coords(datetime=(("batch", "time"), valid))


def weathernext_runs(data):
    data = data.rename(time="init_time", number="sample", **SHORT).rename({LEAD: "time"})
    return [data.isel(init_time=i) for i in range(data.init_time.size)]


def cfgrib(data):
    data = data.rename({LEAD: "step"}).assign_coords(heightAboveGround=2.0)
    data.time.attrs["standard_name"] = "forecast_reference_time"
    return data.assign_coords(valid_time=data.time + data.step).transpose("number", ...)


def cfgrib_steps(data):
    return [cfgrib(data).isel(time=t, step=lead) for t, lead in np.ndindex(4, 3)]


def earth2studio(data):
    data = data.rename({LEAD: "lead_time", "number": "ensemble", **SHORT})
    # Python's year 1 and the standard calendar's differ by two days.
    units = "hours since 0001-01-01 00:00:00.0"
    counts = netCDF4.date2num(data.time.values.astype("M8[s]").tolist(), units, "gregorian")
    return data.assign_coords(time=("time", counts, {"units": units, "calendar": "gregorian"}))


def earth2studio_stacked(data):
    return earth2studio(data).to_dataarray().to_dataset(name="fields")


def dynamical(data):
    data = data.rename({"time": "init_time", LEAD: "lead_time", "number": "ensemble_member"})
    seconds = ("lead_time", 21600.0 * np.arange(1, 4), {"units": "seconds"})
    data = data.assign_coords(
        valid_time=data.init_time + data.lead_time,
        expected_forecast_length=("init_time", np.full(4, 18 * HOUR)),
        spatial_ref=0,
    )
    return data.assign_coords(lead_time=seconds).rename(t2m="temperature_2m")


ENSEMBLES = [
    *(weatherbench, weatherbench_x, gencast, weathernext_runs, cfgrib, cfgrib_steps),
    *(earth2studio, earth2studio_stacked, dynamical),
]


def anemoi(data, old=False):
    for run in (data.isel(time=t, number=0) for t in range(4)):
        seconds = 21600 * np.arange(1, 4)
        lat, lon = np.repeat(LAT, LON.size), np.tile(LON, LAT.size)
        start = run.time.values
        out = xr.Dataset({"2t": (("time", "values"), run.t2m.values.reshape(3, -1))})
        out = out.assign(latitude=("values", lat), longitude=("values", lon))
        if old:
            epoch = str(start.astype("M8[s]")).replace("T", " ")
            yield out.assign_coords(time=("time", seconds, {"units": f"seconds since {epoch}"}))
        else:
            period = ("time", seconds, {"units": "seconds"})
            out = out.assign(forecast_reference_time=start, forecast_period=period)
            yield out.assign_coords(time=start + seconds.astype("m8[s]"))


def old_anemoi(data):
    return anemoi(data, old=True)


def aurora(data):
    for t, lead in np.ndindex(4, 3):
        values = data.t2m.values[t, lead, ::-1][None, -2:]  # Two frames of history; member 0 last.
        yield xr.Dataset(
            {
                "surf_2t": (("batch", "history", "latitude", "longitude"), values),
                "static_z": (("latitude", "longitude"), values[0, 0]),
            },
            {
                "latitude": LAT,
                "longitude": LON,
                "time": [data.time.values[t] + data[LEAD].values[lead]],
                "level": [500],
                "rollout_step": lead + 1,
            },
        )


@pytest.mark.parametrize("saved", [True, False])
@pytest.mark.parametrize("producer", [*ENSEMBLES, anemoi, old_anemoi, aurora])
def test_producers(tmp_path, producer, saved):
    data = forecast()
    written = producer(data.copy(deep=True))
    pieces = [written] if isinstance(written, xr.Dataset) else list(written)
    for number, piece in enumerate(pieces if saved else ()):
        piece.to_netcdf(tmp_path / f"{number}.nc")
    fields = open_fields(tmp_path if saved else pieces)
    assert list(fields) == ["2m_temperature"]
    field = fields["2m_temperature"]
    np.testing.assert_array_equal(field.times, data.time)
    assert hours(field.leads) == [6, 12, 18]
    np.testing.assert_array_equal(field.space.lat, np.repeat(LAT, LON.size))
    np.testing.assert_array_equal(
        field.load(), flat(data)[:, :, : 5 if producer in ENSEMBLES else 1]
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", [2, 3])
def test_earth2studio_zarr_with_native_dates(tmp_path, version):
    import zarr

    data, group = forecast(), zarr.open_group(tmp_path / "a", mode="w", zarr_format=version)
    for name, array in data.variables.items():
        names = {"dimension_names": array.dims}
        names = names if version == 3 else {"attributes": {"_ARRAY_DIMENSIONS": array.dims}}
        group.create_array(name, data=array.values, **names)
    field = open_fields(tmp_path / "a")["2m_temperature"]
    assert (field.times[0], hours(field.leads)) == (START, [6, 12, 18])
    np.testing.assert_array_equal(field.load(), flat(data))


def test_gencast_without_a_date(tmp_path):
    data = forecast(starts=1)
    gencast(data).drop_vars("datetime").to_netcdf(tmp_path / "a.nc")
    with pytest.raises(InputError, match="Add #init="):
        open_fields(tmp_path / "a.nc")
    field = open_fields(f"{tmp_path}/a.nc#init=2024-01-01T00")["2m_temperature"]
    assert field.times[0] == START
    np.testing.assert_array_equal(field.load(), flat(data))


def test_graphcast_examples_as_a_truth():
    truth = open_fields(gencast(forecast(starts=1, members=1)), "truth")["2m_temperature"]
    assert (truth.leads, hours(truth.times - START)) == (None, [6, 12, 18])


def test_neuralgcm(tmp_path):
    values = np.random.default_rng(0).random((3, 2, 6, 5))
    axes = {"time": [0, 24, 48], "level": [500, 850], "longitude": LON, "latitude": LAT[::-1]}
    xr.DataArray(values, axes, name="geopotential").to_netcdf(tmp_path / "a.nc")
    with pytest.raises(InputError, match="#lead=time,lead_units=h,init="):
        open_fields(tmp_path / "a.nc")
    field = open_fields(f"{tmp_path}/a.nc#lead=time,lead_units=h,init=2024-01-01")[
        "geopotential_850"
    ]
    assert (hours(field.leads), field.space.lon_first) == ([0, 24, 48], True)
    np.testing.assert_array_equal(field.load().ravel(), values[:, 1].ravel())


def test_wrf_repeats_its_positions_for_each_time():
    lon, lat = np.meshgrid(LON, LAT)
    dims, values = ("Time", "south_north", "west_east"), np.ones((2, 5, 6))
    data = xr.Dataset(
        {
            "T2": (dims, values),
            "XLAT": (dims, values * (lat + lon / 9)),
            "XLONG": (dims, values * lon),
        },
        {"XTIME": ("Time", [0, 60], {"units": "minutes since 2024-01-01 00:00:00"})},
    )
    assert open_fields(data)["2m_temperature"].space.shape == (5, 6)


def test_old_cds_takes_the_first_version_present():
    values = [[1, np.nan], [2, 20], [np.nan, 30]]
    data = xr.DataArray(values, {"time": START + HOUR * np.arange(3), "expver": [1, 5]}, name="t2m")
    assert open_fields(data)["2m_temperature"].load().ravel().tolist() == [1, 2, 30]


def test_weatherreal(tmp_path):
    values = ("station", "time"), np.arange(6.0).reshape(2, 3)
    data = xr.Dataset(dict.fromkeys(["t", "td", "sp", "msl", "ws", "wd", "ra6", "ra24"], values))
    data = data.assign_coords(
        station=["01001099999", "72530094846"], time=START + HOUR * np.arange(3)
    )
    data.assign(lat=("station", [70.9, 42]), lon=("station", [-8.7, -87.9])).to_netcdf(
        tmp_path / "a"
    )
    fields = open_fields(tmp_path / "a", "truth")
    assert (fields["2m_temperature"].units, fields["surface_pressure"].units) == ("degC", "hPa")
    assert fields["10m_wind_speed"].space.ids[0] == "01001099999"
    assert fields["10m_wind_speed"].load()[:, 0, 0, 1].tolist() == [3, 4, 5]
    assert hours(fields["total_precipitation"].windows) == [6]
    assert hours(open_fields(f"{tmp_path}/a#ra24")["total_precipitation"].windows) == [24]


def test_stationbench(tmp_path):
    places = {"latitude": [50.0, 51], "longitude": [8.0, 9], "elevation": [100.0, 900]}
    data = xr.Dataset(
        {"2m_temperature": (("time", "station_id"), np.full((3, 2), 280.0))},
        {"time": START + HOUR * np.arange(3), "station_id": ["10637", "D0420"]}
        | {name: ("station_id", values) for name, values in places.items()},
    )
    data.to_zarr(tmp_path / "a", zarr_format=2)
    field = open_fields(tmp_path / "a", "truth")["2m_temperature"]
    assert isinstance(field.space, Stations)
    assert (field.units, field.space.ids[1], field.space.elevation[1]) == ("K", "D0420", 900)
