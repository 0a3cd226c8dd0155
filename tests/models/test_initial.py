import numpy as np
import pytest
import xarray as xr
from models.analytic import FIRST, GRID, HOUR, MSL, RAIN, T2M, Trend, analyses, noise, perfect

from tailcast.errors import InputError
from tailcast.models import forecast
from tailcast.models.maps import GROUND, LAND
from tailcast.models.running import initial
from tailcast.models.task import Channel
from tailcast.weather.space import Grid

SST = "sea_surface_temperature"
GLOBE = Grid(np.linspace(-90, 90, 5), np.arange(0.0, 360, 45))


@pytest.fixture
def run(tmp_path):
    def run(data, model=None, **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.zarr"
        run.notes = []
        options |= {"lead": "6h", "device": "cpu", "on_note": run.notes.append}
        return xr.load_dataset(forecast(model or Trend(), initial=data, output=path, **options))

    return run


def one(name, values, **attrs):
    return values.drop_attrs(deep=False).assign_attrs(attrs).to_dataset(name=name)


def test_finer_data_in_other_names_units_and_order_gives_the_same_forecast(run):
    fine = Grid(np.arange(53, 48, -0.5), np.array([0, 0.5, 1, 1.5, 357.5, 358, 358.5, 359, 359.5]))
    data = analyses(49, 1, fine).transpose("lon", "time", "lat")
    data = one("t2m", data[T2M] - 273.15, units="degC").merge(
        one("msl", data[MSL] / 100, units="mb")
    )
    written = run(data, every="6h")
    assert written.sizes["time"] == 8 and "Of the 10 x 9 grid, only the 3 x 4" in run.notes[0]
    np.testing.assert_array_equal(written.longitude, GRID.longitudes)
    for name in (T2M, MSL):
        np.testing.assert_allclose(written[name], perfect(written, name), rtol=1e-6)


def test_a_model_for_any_global_grid_takes_the_datas(run):
    data = analyses(grid=Grid(GLOBE.latitudes[::-1], np.arange(-180.0, 181, 45)))
    written = run(data, Trend(grid=None))
    np.testing.assert_allclose(written[T2M], perfect(written, T2M, GLOBE), rtol=1e-6)


def test_height_becomes_geopotential_and_rain_is_summed(run):
    base = analyses(13, 1)[T2M]
    data = one("gh500", 20 * base, units="gpm").merge(one("tp_1h", base / 100, units="mm"))
    model = Trend((Channel("geopotential_500", "m2/s2"), Channel(RAIN, "m", 6 * HOUR)))
    written = run(data, model, every="6h").squeeze()
    assert written.time == FIRST + 12 * HOUR and f"a map of {RAIN}" in run.notes[-1]
    height = 20 * (2 * base[12] - base[6])
    np.testing.assert_allclose(written.geopotential_500, 9.80665 * height, rtol=1e-6)
    rain = (2 * base[7:].sum("time") - base[1:7].sum("time")) / 100 / 1000
    np.testing.assert_allclose(written[RAIN], rain, rtol=1e-6)


def test_starts_beside_a_gap_are_left_out_with_a_note(run):
    data = analyses(10).drop_isel(time=3)
    data[MSL].loc[FIRST + 42 * HOUR] = np.nan
    written = run(data)
    assert ((written.time - FIRST) / HOUR).values.tolist() == [6, 12, 30, 36, 54]
    assert run.notes[0].endswith(
        "2020-01-01 00:00, 2020-01-02 00:00, 2020-01-02 18:00, 2020-01-03 00:00."
    )


def holed():
    data = analyses()
    data[MSL][8, 1, 2] = np.nan
    return data


BASE = analyses()[T2M]
RAINY = Trend((Channel(RAIN, "m", 6 * HOUR),))


@pytest.mark.parametrize(
    ("data", "model", "message"),
    [
        (analyses(hours=12), None, "times 6 h apart.*Give data with those"),
        (analyses(1), None, "times 6 h apart"),
        (analyses().isel(lat=[0, 1]), None, "2 x 4 grid .* lacks points of the 3 x 4 grid"),
        (analyses().assign_coords(lon=GRID.longitudes + 0.5), None, "lacks points"),
        (analyses(), Trend(grid=None), "The model is global"),
        (analyses()[[T2M]], None, f"lacks {MSL}, which the model reads. It has {T2M}"),
        (analyses(), Trend(statics=(LAND,)), "no complete land_sea_mask"),
        (holed(), None, "missing at 1 of 12 points at 2020-01-03 00:00, the first at 51 N, 0 E"),
        (holed(), Trend((Channel(MSL, "Pa", gaps=True),)), "other points at 2020-01-03 00:00"),
        (holed().fillna(-9999), None, "-9999 Pa, which is implausible"),
        (holed().fillna(np.inf), None, "inf Pa, which is implausible"),
        (analyses().assign(one(T2M, BASE, units="m/s")), None, "cannot be converted"),
        (analyses().assign(one(T2M, BASE - 273.15)), None, "implausible.*#units=degC"),
        (one("z500", 20 * BASE), Trend((Channel("geopotential_500", "m2/s2"),)), "a height in m"),
        (one("q850", BASE / 30), Trend((Channel("specific_humidity_850", "kg/kg"),)), "in g/kg"),
        (one(T2M, BASE - 273.15, units="C"), Trend((Channel(T2M, None),)), "not the usual K"),
        (one("tp_6h", BASE / 30), RAINY, "may be in mm"),
        (one("tp", BASE / 1e5), RAINY, "does not say what period.*#window=6h"),
        (one("tp_1h", BASE / 1e5), RAINY, "1 h amounts .* do not add up"),
        (analyses().expand_dims(quantile=[0.1, 0.9]), None, "summarises an ensemble"),
    ],
)
def test_what_cannot_be_converted_is_refused_before_any_work(run, tmp_path, data, model, message):
    model = model or Trend()
    with pytest.raises(InputError, match=message):
        run(data, model)
    assert not model.batches and not list(tmp_path.iterdir())


def test_units_that_the_model_does_not_know_are_noted(run):
    assert "taken to be K" in run(analyses(), Trend((Channel(T2M, None),))).notes


def test_a_window_that_the_model_does_not_know_is_noted(run):
    rain = one("tp_1h", BASE / 1e5, units="m")
    assert "taken to be 1 h" in run(rain, Trend((Channel(RAIN, "m"),))).notes


def test_a_hole_at_a_time_that_is_not_used_does_no_harm(run):
    assert run(holed(), end="2020-01-02").sizes["time"] == 7


@pytest.mark.parametrize("large", [1, 10**9])
def test_members_start_from_the_initial_states_in_turn(run, monkeypatch, large):
    monkeypatch.setattr(initial, "_LARGE_MAP", large)
    data = analyses()
    data[T2M] = data[T2M] + xr.DataArray([0, 10, 20], {"number": [0, 1, 2]})
    written = run(data)
    shift = written[T2M] - perfect(written, T2M)[:, :, None]
    np.testing.assert_allclose(shift.transpose(..., "number") - [0, 10, 20], 0, atol=1e-3)
    written = run(data, members=5)
    assert "Member i starts from state i modulo 3" in run.notes[0]
    for member, offset in enumerate([0, 10, 20, 0, 10]):
        drawn = noise(int(written.run_seed[4, member]), (2, 3, 4))[0]
        expected = perfect(written, T2M)[4] + offset + drawn
        np.testing.assert_allclose(written[T2M][4, :, member], expected, rtol=1e-6)


@pytest.mark.parametrize("placeholder", [np.nan, 273.16, 0, 9999])
def test_sea_temperature_is_missing_over_land_whatever_stands_there(run, placeholder):
    land = BASE.lon < -0.5
    data = one("sst", BASE.where(~land, placeholder), units="K")
    model = Trend((Channel(SST, "K", gaps=True),))
    written = run(data.assign(lsm=0.9 * land * xr.ones_like(BASE.lat)), model)
    expected = np.where(land, np.nan, perfect(written, T2M))
    np.testing.assert_allclose(written[SST], expected, rtol=1e-6)
    assert ("values over land" in written.notes) != np.isnan(placeholder)
    if not np.isnan(placeholder):
        with pytest.raises(InputError, match=f"seems to hold {placeholder:g} over land"):
            run(data, model)


def test_files_as_the_climate_data_store_gives_them(run, tmp_path):
    data = analyses(grid=Grid(GLOBE.latitudes[::-1], GLOBE.longitudes))
    base, folder = data[T2M], tmp_path / "cds"
    levels = xr.DataArray([850.0, 500], dims="pressure_level", attrs={"units": "hPa"})
    aloft = base + (1000 - levels) * 100
    files = {
        "surface_1": one("t2m", base[:4], units="K"),
        "surface_2": one("t2m", base[4:], units="K"),
        "levels": one("z", aloft, units="m**2 s**-2", standard_name="geopotential")
        .merge(one("q", aloft / 1e7, units="kg kg**-1"))
        .merge(one("w", aloft / 1e5, units="Pa s**-1"))
        .assign_coords(pressure_level=levels),
        "static": one("z", base[:1] / 100, units="m**2 s**-2", standard_name="geopotential")
        .merge(one("lsm", base[:1] / 1000, units="(0 - 1)"))
        .assign_coords(time=[np.datetime64("2023-01-01", "s")]),
    }
    folder.mkdir()
    for name, held in files.items():
        held = held.rename(time="valid_time", lat="latitude", lon="longitude")
        versions = "valid_time", ["0001"] * held.valid_time.size
        held = held.assign_coords(number=0, expver=versions).assign_attrs(GRIB_centre="ecmf")
        held.to_netcdf(folder / f"{name}.nc")
    units = {T2M: "K", "geopotential_500": "m2/s2"}
    units |= {"specific_humidity_500": "kg/kg", "vertical_velocity_500": "Pa/s"}
    model = Trend(tuple(Channel(*item) for item in units.items()), None, (GROUND, LAND))
    written = run([f"{folder}/s*.nc", folder / "levels.nc"], model)
    statics = 0.011 * base[0].values[::-1]
    expected = perfect(written, T2M, GLOBE) + statics
    assert written.sizes["time"] == 8
    np.testing.assert_allclose(written[T2M], expected, rtol=1e-6)
    np.testing.assert_allclose(written.geopotential_500, expected + 50_000, rtol=1e-6)
