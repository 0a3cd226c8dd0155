"""Directions are scored around the circle. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from pairing import cases
from scipy.stats import circmean

import tailcast
from tailcast import InputError
from tailcast.weather.directions import is_direction

STATIONS = cases.stations([50, 51, 52], [5, 6, 7])
DIRECTION = {"name": "10m_wind_direction", "units": "degree"}
STARTS = 24 * np.arange(40)
METRICS = ["bias", "mae", "rmse", "crps", "crps_empirical", "spread", "spread_skill"]


def make_sources(members, observed, **attributes):
    attributes = DIRECTION | attributes
    forecast = cases.forecast(
        members[:, None], STATIONS, starts=STARTS, members=members.shape[1], **attributes
    )
    return forecast, cases.observed(observed, STATIONS, at=STARTS + 24, **attributes)


def draw_directions(seed, scatter):
    rng = np.random.default_rng(seed)
    members = 180 + scatter * rng.standard_normal((STARTS.size, 7, 3))
    members[rng.random(members.shape) < 0.1] = np.nan
    return members, 175 + scatter * rng.standard_normal((STARTS.size, 3))


def compute_scores(*sources):
    results = cases.verify(*sources, metrics=METRICS)
    return {metric: cases.score(results, metric) for metric in METRICS}


@pytest.mark.parametrize("seed", range(3))
def test_scores_do_not_depend_on_where_north_is(seed):
    members, observed = draw_directions(seed, 70)
    rotation = np.random.default_rng(seed).uniform(0, 360, observed.shape)
    rotated = make_sources((members + rotation[:, None]) % 360, (observed + rotation) % 360)
    expected = compute_scores(*make_sources(members % 360, observed % 360))
    assert compute_scores(*rotated) == pytest.approx(expected)


def test_concentrated_directions_across_north_score_as_linear_values():
    members, observed = draw_directions(0, 5)
    expected = compute_scores(*make_sources(members, observed, name="x", units="m"))
    actual = compute_scores(*make_sources((members + 180) % 360, (observed + 180) % 360))
    assert actual == pytest.approx(expected, rel=1e-3)
    assert actual["crps"] == pytest.approx(expected["crps"])


def test_the_ensemble_mean_is_scipys_circular_mean_in_radians_too():
    members, observed = (values % 360 for values in draw_directions(1, 80))
    errors = (circmean(members, 360, axis=1, nan_policy="omit") - observed + 180) % 360 - 180
    scores = compute_scores(*make_sources(np.radians(members), np.radians(observed), units="rad"))
    assert (scores["bias"], scores["mae"]) == pytest.approx((errors.mean(), abs(errors).mean()))


@pytest.mark.parametrize("method", ["bilinear", "conservative"])
def test_interpolation_and_regridding_do_not_pass_through_south(method):
    lon = np.arange(8.0)
    fine = cases.forecast(np.where(lon % 2, 10.0, 350.0), cases.grid(lon, lon), **DIRECTION)
    coarse = cases.grid([2.5, 4.5], [2.5, 4.5])
    for target, settings in ((coarse, {"regrid": method}), (cases.stations([3], [2.5]), {})):
        results = cases.verify(fine, cases.observed(0.0, target, **DIRECTION), **settings)
        assert cases.score(results) == pytest.approx(0, abs=1e-6)


@pytest.mark.slow
def test_default_metrics_beside_a_linear_variable_pass_both_audits(tmp_path):
    members, observed = (np.round(values, -1) % 360 for values in draw_directions(2, 120))
    members[0], members[0, :2] = np.nan, [[10], [190]]  # Unit vectors that cancel.
    directions = make_sources(members, observed)
    speeds = make_sources(members / 20, observed / 20, name="10m_wind_speed", units="m/s")
    for name, direction, speed in zip(("forecast", "truth"), directions, speeds, strict=True):
        direction.merge(speed).to_netcdf(tmp_path / f"{name}.nc")
    output = tmp_path / "run"
    results = tailcast.verify(
        tmp_path / "forecast.nc", tmp_path / "truth.nc", output=output, events=">9", resamples=200
    )
    metrics = results.scores.groupby("variable").metric.agg(set)
    assert {"crps", "rmse", "spread"} <= metrics["10m_wind_direction"]
    assert "twcrps" in metrics["10m_wind_speed"] - metrics["10m_wind_direction"]
    assert "no order and no extremes" in cases.said(results, "not available")
    audit = tailcast.audit(output, deep=True, cases=1000)
    assert not audit.mismatches
    assert any("10m_wind_direction" in line for line in audit.recomputed)


def test_what_needs_an_order_is_refused(tmp_path):
    forecast, truth = make_sources(*(values % 360 for values in draw_directions(0, 30)))
    with pytest.raises(InputError, match="cannot exceed a threshold"):
        cases.verify(forecast, truth, events=">270")
    with pytest.raises(InputError, match="u and v components"):
        tailcast.calibrate(forecast, truth=truth, output=tmp_path / "out.nc")
    with pytest.raises(InputError, match="no tails"):
        tailcast.extremes(truth)
    with pytest.raises(InputError, match="990"):
        cases.verify(forecast, truth.where(truth < 200, 990))


@pytest.mark.parametrize(
    ("name", "units", "expected"),
    [
        ("winddir", None, True),
        ("mean_wave_direction", "Degree true", True),
        ("DD", "°", True),
        ("DD", None, False),
        ("temp", "deg", False),
        ("direct_radiation", "W/m2", False),
        ("10m_wind_direction", "m/s", False),
    ],
)
def test_directions_are_recognised_by_name_or_units(name, units, expected):
    assert is_direction(name, units) is expected


@pytest.mark.parametrize(
    ("forecast_header", "truth_header", "expected"),
    [
        ("wind_direction", "wind_direction", 20),
        ("wdir", "wdir", 20),
        ("Wind Direction", "obs", 20),
        ("forecast", "wind_dir", 20),
        ("bidirectional_lstm", "obs", 340),
    ],
)
def test_the_header_of_a_single_column_marks_a_direction(forecast_header, truth_header, expected):
    times = pd.date_range("2024-01-01", periods=4)
    forecast = pd.DataFrame({"time": times, forecast_header: [350.0, 10.0, 355.0, 5.0]})
    truth = pd.DataFrame({"time": times, truth_header: [10.0, 350.0, 15.0, 345.0]})
    scores = tailcast.verify({"model": forecast}, truth, metrics="mae").scores
    assert scores.value.tolist() == pytest.approx([expected])
