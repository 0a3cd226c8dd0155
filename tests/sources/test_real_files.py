"""Files as their producers wrote them, against ecCodes and netCDF4 used directly."""

import zipfile

import netCDF4
import numpy as np
import pytest
from sources.samples import hours

from tailcast.sources import inspect, land_mask, open_fields

eccodes = pytest.importorskip("eccodes")
RAIN, SUN = "total_precipitation", "surface_solar_radiation_downwards"
INDIA = "#lead=day,lead_units=d,units=mm,window=24h"


def files(shared_data, magic):
    folders = (shared_data / name for name in ("formats", "forecasts", "grids"))
    for path in sorted(path for folder in folders for path in folder.rglob("*") if path.is_file()):
        with path.open("rb") as file:
            if file.read(4).startswith(magic):
                yield path


def messages(path):
    eccodes.codes_grib_multi_support_on()
    with path.open("rb") as file:
        while handle := eccodes.codes_grib_new_from_file(file):
            yield handle
            eccodes.codes_release(handle)
        eccodes.codes_grib_multi_support_reset_file(file)
    eccodes.codes_grib_multi_support_off()


def decoded(handle):
    eccodes.codes_set(handle, "missingValue", 1e30)  # The default, 9999, is also a height.
    values = eccodes.codes_get_values(handle)
    return np.where(values == eccodes.codes_get(handle, "missingValue"), np.nan, values)


def test_every_grib_message_is_found_at_its_time_member_and_place(shared_data):
    paths = list(files(shared_data, b"GRIB"))
    assert len(paths) >= 27
    for path in paths:
        fields = open_fields(path)
        assert not fields.refused
        loaded = {name: fields[name].load() for name in fields.stored}
        for handle in messages(path):
            name, date, time = (
                eccodes.codes_get(handle, k) for k in ("shortName", "validityDate", "validityTime")
            )
            if name == "lsm" or (name in ("10u", "10v") and "wrf" in str(path)):
                continue
            valid = np.datetime64(
                f"{date // 10000}-{date // 100 % 100:02}-{date % 100:02}T{time // 100:02}"
            )
            number = (
                eccodes.codes_get(handle, "number")
                if eccodes.codes_is_defined(handle, "number")
                else 0
            )
            values, lat = decoded(handle), eccodes.codes_get_array(handle, "latitudes")
            if name in ("sdswrf", "sdlwrf"):
                values *= 3600 * (
                    eccodes.codes_get(handle, "endStep", int)
                    - eccodes.codes_get(handle, "startStep", int)
                )
            found = False
            for variable in (
                v for v, part in fields.stored.items() if name in (part.name, "unknown")
            ):
                field = fields[variable]
                leads = np.timedelta64(0, "s") if field.leads is None else field.leads
                times = field.times[:, None] + leads
                points = (
                    slice(0, lat.size) if field.space.lat[0] == lat[0] else slice(-lat.size, None)
                )
                maps = loaded[variable][times == valid][:, min(number, field.members - 1), points]
                if any(np.allclose(one, values, rtol=1e-6, atol=0, equal_nan=True) for one in maps):
                    np.testing.assert_allclose(field.space.lat[points], lat, atol=1e-6)
                    np.testing.assert_allclose(
                        field.space.lon[points],
                        eccodes.codes_get_array(handle, "longitudes"),
                        atol=1e-6,
                    )
                    found = True
                    break
            assert found, (path, name, valid)


def check_netcdf(fields, file):
    for variable, part in fields.stored.items():
        if part.name not in file.variables or variable.endswith(("_1", "_2", "_3")):
            continue
        field, stored = fields[variable], file[part.name]
        dims, values = list(stored.dimensions), np.ma.filled(stored[...].astype(float), np.nan)
        if "level" in dims:
            level = file["level"][:].tolist().index(int(variable.rpartition("_")[2]))
            values = values.take(level, dims.index("level"))
            dims.remove("level")
        if "expver" in dims:
            values = np.where(np.isnan(values[:, 0]), values[:, 1], values[:, 0])
            dims.remove("expver")
        first = [dim for dim in ("time", "TIME", "valid_time", "day", "number") if dim in dims]
        values = np.moveaxis(values, [dims.index(dim) for dim in first], range(len(first)))
        ours = field.load()
        if part.name == "dswrf":
            ours, values = ours[:, 1:] / field.windows[1:, None, None].astype(int), values[1:]
        np.testing.assert_allclose(ours.ravel(), values.ravel(), rtol=1e-6)
        time = file[first[0] if first else "time"]
        valid = field.times if field.leads is None or "day" in dims else field.times + field.leads
        expected = netCDF4.num2date(
            np.ravel(time[...])[[0, -1]], time.units, only_use_cftime_datetimes=False
        )
        assert valid[[0, -1]].tolist() == list(expected)
        np.testing.assert_array_equal(
            field.space.latitudes, file["lat" if "lat" in dims else "latitude"][:]
        )
        yield part.name


def test_every_netcdf_variable(shared_data):
    paths = list(files(shared_data, (b"CDF", b"\x89HDF")))
    assert len(paths) >= 20
    for path in paths:
        fields = open_fields(f"{path}{INDIA if path.name.endswith('tp_2015.nc') else ''}")
        assert not fields.refused
        # The longest files repeat one layout, so one variable of each is enough.
        fields.stored = dict(list(fields.stored.items())[: 1 if "grids" in path.parts else None])
        with netCDF4.Dataset(path) as file:
            maps = {name for name, v in file.variables.items() if v.ndim > 1 and name != "expver"}
            checked = set(check_netcdf(fields, file))
        assert checked == {name for name in maps if "truth" not in name} or "grids" in path.parts


def test_a_zip_from_the_cds(shared_data, tmp_path):
    path = shared_data / "formats/cds_new_zip_named_nc.nc"
    fields, checked = open_fields(path), []
    zipfile.ZipFile(path).extractall(tmp_path)
    for inner in tmp_path.iterdir():
        with netCDF4.Dataset(inner) as file:
            checked += check_netcdf(fields, file)
    assert sorted(checked) == ["slhf", "sshf", "ssr", "sst", "str"]


def test_zarr(shared_data):
    import zarr

    path = shared_data / "formats/era5_msl_2025-2026_djf_2.5x2.5.zarr"
    field = open_fields(path)["mean_sea_level_pressure"]
    np.testing.assert_array_equal(
        field.load().ravel(), zarr.open_array(path / "msl", mode="r")[:].ravel()
    )


@pytest.mark.parametrize(
    ("path", "variable", "units", "windows"),
    [
        ("formats/ifs_fc_accumulated_tp_8steps.grib", RAIN, "m", [0, 6, 12, 18, 24, 30, 36, 42]),
        ("formats/ifs_hres_ssrd_accumulated_two_areas.grib", SUN, "J/m2", [60]),
        ("formats/gfs_full_2p5deg_f120.grib2", RAIN, "kg/m2", [6]),
        ("formats/gfs_radiation_time_averaged.grib2", SUN, "J/m2", [3]),
        ("formats/cds_new_accum_tp.nc", RAIN, "m", [1]),
        ("formats/cds_new_zip_named_nc.nc", "surface_latent_heat_flux", "J/m2", [1]),
        ("formats/era5_ssrd_hourly_w_m2.nc", SUN, "W/m2", None),
        ("formats/era5_ssrd_hourly_w_m2.nc#window=1h", SUN, "J/m2", [1]),
        (
            "forecasts/gefs_21members_arizona_2019-05-15.nc",
            SUN,
            "J/m2",
            [0, *[3, 6] * 32, *[6] * 32],
        ),
        ("forecasts/wrf_ens_precip_2010-01-01/obs*", RAIN, "kg/m2", [24]),
    ],
)
def test_windows(shared_data, path, variable, units, windows):
    field = open_fields(f"{shared_data}/{path}")[variable]
    assert (field.units, None if field.windows is None else hours(field.windows)) == (
        units,
        windows,
    )


def test_wrf_members_and_turned_winds(shared_data):
    folder = shared_data / "forecasts/wrf_ens_precip_2010-01-01"
    fields = open_fields(f"{folder}/arw-*")
    assert fields[RAIN].members == 6
    stored = {}
    for handle in messages(folder / "arw-fer-gep1.grib"):
        stored[eccodes.codes_get(handle, "shortName")] = decoded(handle)
        meridian = eccodes.codes_get(handle, "orientationOfTheGridInDegrees")
    # On a polar stereographic grid, the turn is the longitude from the central meridian.
    turn = np.radians(fields[RAIN].space.lon - meridian)
    east = stored["10u"] * np.cos(turn) + stored["10v"] * np.sin(turn)
    np.testing.assert_allclose(fields["10m_u_component_of_wind"].load()[0, 0, 0], east, atol=0.02)
    speed = np.hypot(stored["10u"], stored["10v"])
    np.testing.assert_allclose(fields["10m_wind_speed"].load()[0, 0, 0], speed, atol=1e-4)


def test_the_gfs_land_mask(shared_data):
    space, land = land_mask(shared_data / "formats/gfs_full_2p5deg_f120.grib2")
    assert np.average(land, weights=space.weights) == pytest.approx(0.29, abs=0.01)


@pytest.mark.parametrize(
    ("path", "phrases"),
    [
        ("forecasts/stjude_storm_2013/ifs_ens*", ["members  51", "maximum over the previous 3 h"]),
        ("forecasts/india_monsoon_2015/aifs*", ["day: 46", "#lead=day,lead_units=d"]),
        ("forecasts/india_monsoon_2015/imd*", ["No window", "#window=24h", "of one map missing"]),
        ("forecasts/gefs*", ["to 192 h every 3 h, to 384 h every 6 h"]),
        ("forecasts/weatherbench1*", ["72 h", "z500_forecast", "z500_truth"]),
        ("formats/ifs_hres_ssrd*", ["#area=2 for the 291 x 301 grid"]),
        ("formats/ifs_octahedral_o32_2t.grib", ["reduced Gaussian grid of 5,248 cells"]),
        ("formats/ifs_south_to_north.grib", ["latitude -90 to 90"]),
        ("formats/ifs_opendata_grib_misnamed.nc", [": GRIB", "721 x 1440"]),
        ("formats/cdo_regular*", ["(Gaussian)"]),
        ("formats/era5_wb2*", ["geopotential_LEVEL", "37 levels, 1 to 1000"]),
        ("grids/gfs_analysis*", ["1 missing, the first at 2026-04-08 00:00"]),
        ("stations/ecmwf_ens*", ["Observations", "members  50", "#variable="]),
    ],
)
def test_inspect(shared_data, path, phrases):
    text = str(inspect(f"{shared_data}/{path}"))
    assert [phrase for phrase in phrases if phrase not in text] == []
