import numpy as np
import pytest
import xarray as xr
from study.analyses.cases import (
    DAY,
    FIRST,
    FRANCE,
    WIND,
    observed,
    predicted,
    says,
    stations,
    verify,
)

import tailcast
from tailcast.errors import InputError
from tailcast.models import forecast
from tailcast.weather.land import is_land

HIT = [(47, 2), (47, 3), (46, 2), (46, 3), (48, 2)]


def stormy():
    truth = observed(FRANCE)
    for rank, (lat, lon) in enumerate(HIT):
        truth.loc[FIRST + 20 * DAY, lat, lon] = 30 - rank
        truth.loc[FIRST + 22 * DAY, lat, lon] = 25  # The same spell.
        truth.loc[FIRST + 40 * DAY, lat, lon] = 20
    truth.loc[FIRST + 20 * DAY, 45, -5] = 50  # At sea.
    return truth


def points_of(arrays, storm=1):
    own = arrays.sel(storm=storm)
    return list(zip(own.storm_lat.values, own.storm_lon.values, strict=True))


def test_the_strongest_storms_on_land_match_xarray():
    truth = stormy()
    model = predicted(truth) * 0.9
    results = verify({"m": model}, truth, "storm")
    arrays, row = results.arrays_of(WIND), results.tables["storms"].iloc[0]
    assert list(arrays.storm_peak.values[:2]) == [FIRST + 20 * DAY, FIRST + 40 * DAY]
    assert points_of(arrays) == HIT

    lat, lon = (xr.DataArray(list(axis)) for axis in zip(*HIT, strict=True))
    members = model.sel(lat=lat, lon=lon, lead=DAY).mean("dim_0").isel(init=slice(12, 27))
    own = arrays.sel(storm=1, model="m", storm_lead="24h")
    np.testing.assert_array_equal(own.storm_hours, np.arange(-168, 169, 24))
    np.testing.assert_allclose(own.storm_truth, truth.sel(lat=lat, lon=lon)[13:28].mean("dim_0"))
    np.testing.assert_allclose(own.storm_mean, members.mean("member"))
    np.testing.assert_allclose(own.storm_lowest, members.min("member"))
    np.testing.assert_allclose(own.storm_highest, members.max("member"))
    np.testing.assert_allclose(own.storm_map, truth[20], rtol=1e-6)
    assert row.shortfall == pytest.approx(28 - members[7].mean().item())
    assert row.shortfall_percent == pytest.approx(10, abs=1)
    assert (row.members, row.members_reaching) == (4, 0)


def test_a_named_date_and_region_choose_the_storm():
    truth = stormy()
    models = {"m": predicted(truth)}
    named = verify(models, truth, "storm", storms=["2021-02-10", "2021-01-23T05:00"])
    assert list(named.tables["storms"].observed) == [20, 25]
    east = verify(models, truth, "storm", regions="east=44,49,4,6").arrays_of(WIND)
    assert (east.storm_lon >= 4).all()


def test_a_date_outside_the_scored_period_is_refused():
    truth = stormy()
    with pytest.raises(InputError, match="2022-02-18 lies outside the scored period"):
        verify({"m": predicted(truth)}, truth, "storm", storms="2022-02-18")


def test_a_date_in_a_gap_is_not_moved():
    truth = stormy()
    model = predicted(truth).drop_isel(init=19)
    results = verify({"m": model}, truth, ["storm", "rmse"], storms="2021-01-21")
    assert "storms" not in results.tables
    assert says(results, "No storm for 2021-01-21")


def test_heat_and_cold_are_judged_against_each_place():
    places = stations([20.0, 52, 62], [10.0, 0, 130])
    truth = observed(places, 365, name="2m_temperature", units="degC", level=0)
    summer = -np.cos(np.arange(365) * 2 * np.pi / 365)[:, None]
    truth.values += np.array([35, 10, -8]) + summer * [8, 6, 30]
    truth[200, 1], truth[30, 1] = 34, -11  # Milder than every year's desert and Siberia.
    results = verify({"m": predicted(truth, noise=0).clip(-5, 30)}, truth, "storm")
    first = results.tables["storms"].iloc[:2]
    assert list(first["tail"]) == ["upper", "lower"]
    np.testing.assert_allclose(first[["observed", "shortfall"]], [[34, 4], [-11, 6]])
    assert first.shortfall_percent.isna().all()
    assert list(results.arrays_of("2m_temperature").storm_station[0]) == ["s1", "", "", "", ""]


def test_points_stay_together_across_the_date_line():
    truth = observed(stations([0.0, 0, 0, 0], [179.0, -179, 100, 178]))
    truth[10] = [30, 20, 29, 25]
    arrays = verify({"m": predicted(truth)}, truth, "storm").arrays_of(WIND)
    assert list(arrays.storm_station[0]) == ["s0", "s3", "s1", "", ""]


def test_models_are_compared_on_the_points_that_all_have():
    truth = stormy()
    gappy = predicted(truth)
    gappy.loc[{"lat": 47, "lon": 2}] = np.nan
    gappy[:, :, 0] = np.nan
    results = verify({"whole": predicted(truth), "gappy": gappy}, truth, "storm")
    first = results.tables["storms"].query("storm == 1")
    assert first[["points", "observed", "members"]].values.tolist() == [[4, 27.5, 4], [4, 27.5, 3]]
    assert says(results, "uses 4 of its 5")


def test_at_sea_every_point_counts():
    truth = observed({"lat": np.arange(40.0, 44), "lon": np.arange(-40.0, -36)})
    results = verify({"m": predicted(truth)}, truth, "storm")
    assert (results.tables["storms"].points == 5).all()
    assert says(results, "has no land")


def test_eunice(shared_data, tmp_path):
    era5, name = shared_data / "grids/era5_weurope_1deg_6h_2020-2022.nc", "mean_sea_level_pressure"
    period = {"start": "2022-02-01", "end": "2022-03-01"}
    forecast("persistence", initial=era5, lead="24h", output=tmp_path / "p.nc", **period)
    results = tailcast.verify(
        {"persistence": tmp_path / "p.nc"},
        era5,
        variables=name,
        metrics="storm",
        storms="2022-02-18",
        regions="british-isles",
    )
    with xr.open_dataset(era5) as file:
        pressure = next(v for v in file.values() if v.attrs.get("units") == "Pa")
        time, lat, lon = pressure.dims
        cells = pressure.sel({time: slice("2022-02-10", "2022-02-26")}).stack(cell=[lat, lon])
        ashore = is_land(cells[lat], cells[lon]) & (cells[lat] >= 49.5) & (cells[lon] <= 2)
        cells = cells.isel(cell=ashore.values).load()
    day = cells.sel({time: "2022-02-18"})
    peak = day[time].values[np.sort(day.values)[:, :5].mean(axis=1).argmin()]
    series = cells.isel(cell=np.argsort(cells.sel({time: peak}).values)[:5]).mean("cell")

    (row,) = results.tables["storms"].itertuples()
    own = results.arrays_of(name).squeeze()
    times = peak + own.storm_hours.values.astype("timedelta64[h]")
    assert row.peak == peak
    assert times.size == 57
    np.testing.assert_allclose(own.storm_truth, series.sel({time: times}), rtol=1e-6)
    np.testing.assert_allclose(own.storm_mean, series.sel({time: times - DAY}), rtol=1e-6)
    shortfall = series.sel({time: peak - DAY}) - series.sel({time: peak})
    assert row.shortfall == pytest.approx(shortfall.item(), abs=0.05)
