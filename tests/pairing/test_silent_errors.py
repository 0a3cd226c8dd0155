"""Inputs on which other tools give a plausible wrong number."""

import numpy as np
import pandas as pd
import pytest
import simulated
import xarray as xr
from pairing.cases import (
    START,
    forecast,
    grid,
    hours,
    observed,
    pairs,
    said,
    score,
    stating,
    stations,
    verify,
)

import tailcast
from tailcast import InputError
from tailcast.sources import open_fields

GLOBE = grid(np.arange(90, -91, -30.0), np.arange(0, 360, 30.0))
HERE = stations([50], [10])


def weather(*shape, seed=0):
    return np.random.default_rng(seed).normal(280, 6, shape)


def test_longitude_conventions_cover_the_whole_globe():
    values = weather(7, 12)
    truth = observed(values, GLOBE)
    truth = truth.assign_coords(lon=(truth.lon + 180) % 360 - 180).sortby("lon")
    results = verify(forecast(values, GLOBE), truth)
    assert (score(results), pairs(results)) == (0, 84)


def test_float32_and_float64_coordinates_keep_every_row():
    lat, values = 40 + 0.1 * np.arange(200), weather(200, 2)
    single = grid(lat.astype(np.float32), np.float32([350.1, 350.2]))
    results = verify(forecast(values, single), observed(values, grid(lat, [-9.9, -9.8])))
    assert (score(results), pairs(results)) == (0, 400)


def test_stated_units_are_converted():
    values = weather(7, 12)
    results = verify(forecast(values + 1, GLOBE), observed(values - 273.15, GLOBE, units="degC"))
    assert score(results) == pytest.approx(1)
    assert set(results.scores.units) == {"degC"}


@pytest.mark.parametrize("units", [(None, None), ("K", None), (None, "degC")])
def test_kelvin_against_celsius_without_units_is_refused(units):
    values = weather(7, 12)
    with pytest.raises(InputError, match=r"implausible.*#units="):
        verify(
            forecast(values, GLOBE, units=units[0]),
            observed(values - 273.15, GLOBE, units=units[1]),
        )


def test_a_truth_by_valid_time_is_matched_not_broadcast():
    values = weather(3, 7, 12)
    truth = observed(values, GLOBE, at=[24, 48, 72]).rename(time="valid_time")
    assert score(verify(forecast(values[:, None], GLOBE, starts=[0, 24, 48]), truth)) == 0


def test_a_partial_truth_gives_the_count_and_the_reason():
    results = verify(
        forecast(281.0, HERE, starts=24 * np.arange(10)), observed(280.0, HERE, at=[24, 48])
    )
    coverage = results.coverage.set_index("status")
    assert coverage.starts["scored"] == 2
    assert coverage.starts["left out"] == 8
    assert "does not cover" in coverage.reason["left out"]


def test_a_missing_member_shrinks_the_ensemble():
    members = np.array([281, 282, 283, 284, np.nan])[:, None]
    results = verify(forecast(members, HERE, members=5), observed(282.5, HERE), metrics=["crps"])
    assert score(results, "crps") == pytest.approx(1 / 6)


def test_cropped_data_keep_their_area_weights():
    place = grid(np.arange(35, 76, 2.5), [0, 2.5])
    error = (place["lat"] == 35)[:, None]
    edges = np.sin(np.radians([33.75, 36.25, 76.25]))
    results = verify(forecast(280.0 + error, place), observed(280.0, place))
    assert score(results, "bias") == pytest.approx((edges[1] - edges[0]) / (edges[2] - edges[0]))


@pytest.mark.parametrize(("lon", "expected"), [(-100, 260 / 30), (-179.5, 180.5 / 30), (-15, 5.5)])
def test_stations_west_of_greenwich_are_interpolated(lon, expected):
    results = verify(forecast(280.0 + np.arange(12), GLOBE), observed(280.0, stations([10], [lon])))
    assert score(results, "bias") == pytest.approx(expected)


def test_a_station_on_the_edge_of_a_region_and_of_the_grid_is_scored():
    place = grid([35.0, 75.0], [-12.5, 42.5])
    truth = observed(280.0, stations([35, 75], [347.5, 42.5]))
    results = verify(
        forecast([[281.0, 0], [0, 283]] + np.eye(2)[::-1] * 250, place), truth, regions="europe"
    )
    assert score(results, "bias", region="europe") == pytest.approx(2)


def test_rain_per_step_is_summed_not_differenced():
    steps = np.array([3.0, 0, 5, 1])[:, None]
    model = forecast(steps, HERE, leads=[6, 12, 18, 24], name="tp", units="mm")
    truth = observed(7.0, HERE, name="total_precipitation_24hr", units="mm")
    assert score(verify(stating(model, accumulation="step"), truth), "bias") == 2
    with pytest.raises(InputError, match="#accumulation=step"):
        verify(
            stating(model, accumulation="running"),
            observed(7.0, HERE, at=[6, 12, 18, 24], name="total_precipitation_6hr", units="mm"),
        )


def test_integers_do_not_overflow():
    kind = {"name": "count", "units": None}
    model, truth = forecast(np.int16(300), GLOBE, **kind), observed(np.int16(100), GLOBE, **kind)
    assert score(verify(model, truth)) == pytest.approx(200)


def test_a_gap_at_the_south_pole_leaves_europe_alone():
    fine = grid(np.arange(90, -91, -10.0), np.arange(0, 360, 10.0))
    values = np.full((19, 36), 281.0)
    values[-1, 0] = np.nan
    results = verify(forecast(values, fine), observed(280.0, GLOBE), regions="europe")
    assert score(results, region="europe") == pytest.approx(1)
    assert pairs(results) == 83


def test_a_day_that_one_model_lacks_leaves_every_sample():
    errors = np.array([1.0, 1, 9])[:, None, None]
    models = {
        "whole": forecast(280 + errors, HERE, starts=[0, 24, 48]),
        "lucky": forecast(282.0, HERE, starts=[0, 24]),
    }
    results = verify(models, observed(280.0, HERE, at=[24, 48, 72]))
    assert (score(results, model="whole"), score(results, model="lucky")) == (1, 2)
    assert "lucky lacks the start" in said(results, "left out")


def test_times_half_an_hour_apart_give_the_reason():
    truth = observed(280.0, HERE, at=[24, 48])
    truth["time"] = truth.time + np.timedelta64(30, "m")
    with pytest.raises(InputError, match="30 minutes apart"):
        verify(forecast(280.0, HERE, starts=[0, 24]), truth)


def test_quantile_columns_are_not_interpolated_or_summed_as_members():
    table = pd.DataFrame({"time": START + hours([6, 12]), "P10": 0.0, "P50": 1.0, "P90": 4.0})
    model = stating(table, variable="tp", window="6h", units="mm")
    truth = xr.Dataset({"total_precipitation_12hr": ("time", [2.0])}, {"time": START + hours([12])})
    with pytest.raises(InputError, match=r"quantiles|P10"):
        verify(model, truth)


def test_negative_leads_are_inputs_and_are_not_scored():
    truth = simulated.truth_grid(np.ones((12, 2, 2)))
    values = np.ones((10, 2, 1, 2, 2)) + np.array([0, 1])[:, None, None, None]
    results = tailcast.verify({"m": simulated.forecast_grid(values, truth, leads=(-1, 1))}, truth)
    assert simulated.row(results.scores, "mae").value == 1
    assert results.coverage.reason.str.contains("an input, not a forecast").any()


def test_a_local_time_is_not_taken_for_utc(tmp_path):
    (tmp_path / "t.csv").write_text("Local time,obs\n2021-06-01 12:00,1\n2021-06-01 13:00,2\n")
    with pytest.raises(tailcast.InputError, match="timezone="):
        tailcast.open(tmp_path / "t.csv#obs")


def make_ozone(level, units="hPa"):
    coordinates = {
        "time": np.datetime64("2022-01-01", "s") + np.arange(8) * np.timedelta64(6, "h"),
        "lat": [50.0, 51.0],
        "lon": [5.0, 6.0],
    }
    values = np.random.default_rng(0).gamma(2, 1, (8, 2, 2))
    data = xr.Dataset({"ozone": (tuple(coordinates), values)}, coordinates)
    return data.assign_coords(level=((), level, {"units": units})) if level else data


def test_an_unknown_variable_is_refused_at_different_scalar_pressure_levels():
    with pytest.raises(InputError, match=r"500 hPa.*850 hPa.*#variable=ozone"):
        verify(make_ozone(500), make_ozone(850))
    renamed = stating(make_ozone(850), variable="ozone")
    for truth in (make_ozone(50_000, "Pa"), make_ozone(None), renamed):
        assert score(verify(make_ozone(500), truth)) == 0


def test_only_the_units_override_makes_a_dimensionless_direction_linear():
    forecast, truth = (
        xr.full_like(make_ozone(None).ozone, degrees)
        .rename("wind_direction")
        .assign_attrs(units="1")
        for degrees in (350, 10)
    )
    assert score(verify(forecast, truth)) == pytest.approx(20)
    linear = [stating(data, variable="wind_direction", units="1") for data in (forecast, truth)]
    assert score(verify(*linear)) == pytest.approx(340)


def test_positions_apply_to_a_dataframe(tmp_path):
    path = tmp_path / "stations.csv"
    path.write_text("station,lat,lon\nB,51,6\nA,50,5\n")
    frame = pd.DataFrame({"time": "2022-01-01 06:00", "station": ["A", "B"], "t2m": 280.0})
    (source,) = open_fields(stating(frame, positions=str(path)), "truth").values()
    assert (source.space.lat.tolist(), source.space.lon.tolist()) == ([50, 51], [5, 6])
    with pytest.raises(InputError, match=r"absent\.csv"):
        open_fields(stating(frame, positions=str(tmp_path / "absent.csv")), "truth")
