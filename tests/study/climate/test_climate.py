import numpy as np
import pandas as pd
import pytest
import scores as peer
import scoringrules
import xarray as xr
from scipy import integrate, stats
from simulated import (
    area_weights,
    days,
    exchangeable,
    forecast_grid,
    plain_crps,
    row,
    series,
    truth_grid,
)

from tailcast import InputError, verify


def test_acc_is_the_pooled_correlation_of_anomalies():
    rng = np.random.default_rng(0)
    times = days(3000, "2012-01-01")
    normal = 10 * np.cos(2 * np.pi * np.arange(3000) / 365.2425)[:, None, None] + rng.random((3, 4))
    history = truth_grid(normal[:2700], first="2012-01-01")
    history.x[::7, 0, 0] = np.nan
    a, b = rng.standard_normal((2, 300, 3, 4))
    truth = truth_grid(normal[2700:] + b, first=times[2700])
    a = a + b + 0.5
    results = verify(
        {"m": forecast_grid((normal[2700:] + a)[:, None, None], truth)},
        truth,
        history=history,
        metrics="acc",
    )
    w = area_weights(truth.lat.values)[:, None]
    assert row(results.scores, "acc").value == pytest.approx(
        (w * a * b).sum() / np.sqrt((w * a * a).sum() * (w * b * b).sum()), abs=1e-4
    )


def test_seeps_matches_scores():
    rng = np.random.default_rng(1)
    past, observed, predicted = np.maximum(4 * rng.standard_normal((3, 1000)), 0)
    forecasts, truth = series(observed[:31], m=predicted[:31])
    history = xr.DataArray(past, {"time": days(1000, "2015-01-01")}, "time")
    rain = [
        a.rename("total_precipitation_24hr").assign_attrs(units="mm")
        for a in (forecasts["m"], truth, history)
    ]
    found = verify({"m": rain[0]}, rain[1], history=rain[2], metrics="seeps").scores
    january = past[history.time.dt.month == 1]
    expected = peer.categorical.seeps(
        rain[0].squeeze(),
        rain[1],
        xr.DataArray((january <= 0.2).mean()),
        xr.DataArray(np.quantile(january[january > 0.2], 2 / 3)),
    )
    assert row(found, "seeps").value == pytest.approx(float(expected))


@pytest.fixture(scope="module")
def with_records():
    rng = np.random.default_rng(2)
    forecast, truth = exchangeable(rng, 400, 8, (6, 6), 0.9)
    return forecast, truth, truth_grid(rng.standard_normal((1400, 6, 6)), first="2016-01-01")


@pytest.mark.parametrize("rate", [None, 0.05])
def test_record_scores_match_the_plain_formulas(with_records, rate):
    forecast, truth, history = with_records
    results = verify({"m": forecast}, truth, history=history, record_rate=rate)
    by_month = history.x.groupby("time.month")
    record, scale = (
        a.sel(month=truth.time.dt.month).values for a in (by_month.max(), by_month.std())
    )
    x, y = forecast.x.values[:, 0].swapaxes(0, 1), truth.x.values
    w = np.broadcast_to(area_weights(truth.lat.values)[:, None], y.shape)
    p, o = (x > record).mean(0), y > record
    quoted = rate or np.average(o, weights=w)
    brier = np.average((p - o) ** 2 - p * (1 - p) / 7, weights=w)
    small = o & (y - record <= 0.1 * scale)
    expected = {
        ("record_skill", ">record"): 1 - brier / np.average((quoted - o) ** 2, weights=w),
        ("record_precision", ">record"): np.average(o, weights=w * (p >= 0.5)),
        ("record_recall", ">record"): np.average(p >= 0.5, weights=w * o),
        ("record_bias", ">record by 0-0.1 sd"): np.average(x.mean(0) - y, weights=w * small),
        ("record_rmse", ">record by 0-0.1 sd"): np.average((x.mean(0) - y) ** 2, weights=w * small)
        ** 0.5,
    }
    for (metric, event), value in expected.items():
        assert row(results.scores, metric, event=event).value == pytest.approx(value), metric
    fallen = results.tables["records"]
    assert fallen.points.sum() == o.sum()
    assert fallen.margin.iloc[0] == pytest.approx((y - record).max())
    assert (fallen["chance:m"] * fallen.points).sum() == pytest.approx(p[o].sum())


def test_a_perfect_ensemble_has_record_skill_and_a_thin_tailed_one_has_none(with_records):
    forecast, truth, history = with_records
    models = {"perfect": forecast, "capped": forecast.clip(max=1.5)}
    results = verify(models, truth, history=history, metrics="record_skill", resamples=10_000)
    assert row(results.scores, "record_skill", model="perfect").low > 0.1
    assert row(results.scores, "record_skill", model="capped").value < 0.02
    assert row(results.differences, "record_skill").p_value < 0.005


def test_a_history_that_overlaps_the_forecasts_is_cut_and_says_so(with_records):
    forecast, truth, history = with_records
    clean, cut = (
        verify({"m": forecast}, truth, history=past, metrics="record_skill")
        for past in (history, xr.concat([history, truth], "time"))
    )
    assert clean.scores.equals(cut.scores)
    assert cut.coverage.reason.str.contains("cut at the first start, 2019-12-31").any()
    with pytest.raises(InputError, match="nothing before the first forecast"):
        verify({"m": forecast}, truth, history=truth)


def test_vector_wind_adds_the_components_errors_and_speed_is_per_member():
    rng = np.random.default_rng(3)
    (fu, tu), (fv, tv) = (exchangeable(rng, 20, name=name, units="m/s") for name in ("u10", "v10"))
    scores = verify(
        {"m": xr.merge([fu, fv])}, xr.merge([tu, tv]), metrics=["vector_rmse", "rmse", "bias"]
    ).scores
    parts = [row(scores, "rmse", variable=f"10m_{c}_component_of_wind").value for c in "uv"]
    assert row(scores, "vector_rmse", variable="10m_wind_speed").value == pytest.approx(
        np.hypot(*parts)
    )
    error = np.hypot(fu.u10, fv.v10).mean("member").values[:, 0] - np.hypot(tu.u10, tv.v10)
    expected = error.weighted(np.cos(np.radians(tu.lat))).mean()
    assert row(scores, "bias", variable="10m_wind_speed").value == pytest.approx(float(expected))


def test_skill_is_against_the_reference():
    errors = np.random.default_rng(4).standard_normal(50)
    scores = verify(*series(np.zeros(50), base=errors, half=errors / 2)).scores
    assert row(scores, "rmse_skill").model == "half"
    assert row(scores, "crps_skill")[["value", "low", "high"]].tolist() == pytest.approx([0.5] * 3)


def test_a_season_scores_as_its_own_study_would():
    forecast, truth = exchangeable(np.random.default_rng(5), 366)
    sliced = verify(
        {"m": forecast}, truth, by=["season", "hour"], events=">1", metrics=["crps", "brier"]
    ).scores
    summer = verify(
        {"m": forecast},
        truth.sel(time=slice("2020-06", "2020-08")),
        events=">1",
        metrics=["crps", "brier"],
    ).scores
    for metric in ("crps", "brier"):
        assert row(sliced, metric, region="all/JJA")[["value", "n"]].tolist() == pytest.approx(
            row(summer, metric)[["value", "n"]].tolist()
        )
        assert row(sliced, metric, region="all/00Z").value == pytest.approx(
            row(sliced, metric).value
        )


@pytest.fixture(scope="module")
def stated():
    rng = np.random.default_rng(6)
    mean, sd = rng.standard_normal(4000), 0.5 + rng.random(4000)
    return pd.DataFrame(
        {"time": days(4000), "obs": mean + sd * rng.standard_normal(4000), "mean": mean, "sd": sd}
    )


@pytest.mark.slow
def test_a_mean_and_deviation_are_scored_as_a_normal_distribution(stated):
    results = verify(stated, events=[">2", "<-1"])
    scores, y, normal = results.scores, stated.obs.to_numpy(), stats.norm(stated["mean"], stated.sd)
    assert row(scores, "crps").value == pytest.approx(
        scoringrules.crps_normal(y, *(a.to_numpy() for a in normal.args)).mean()
    )
    assert row(scores, "brier", event=">2").value == pytest.approx(
        ((normal.sf(2) - (y > 2)) ** 2).mean()
    )
    assert row(scores, "spread_skill").value == pytest.approx(1, abs=0.03)
    for event, span in {">2": (2, 12), "<-1": (-12, -1)}.items():
        at = np.linspace(*span, 2001)
        integral = integrate.trapezoid(
            ((normal.cdf(at[:, None]) - (y <= at[:, None])) ** 2).mean(1), at
        )
        assert row(scores, "twcrps", event=event).value == pytest.approx(integral, rel=2e-3)
    np.testing.assert_allclose(results.arrays.rank_histogram.squeeze(), 1 / 20, atol=0.012)


def test_a_few_quantiles_are_never_taken_for_members(stated):
    table = stated[["time", "obs"]].assign(
        **{f"P{p}": stats.norm.ppf(p / 100, stated["mean"], stated.sd) for p in (10, 50, 90)}
    )
    results = verify(table)
    assert not {"crps", "spread", "rmse", "brier"} & set(results.scores.metric)
    assert row(results.scores, "mae").value == pytest.approx((table.P50 - table.obs).abs().mean())
    assert results.coverage.reason.str.contains("only some quantiles, so it has no crps").any()
    error = table.obs - table.P90
    assert row(results.scores, "quantile_score", event="P90").value == pytest.approx(
        np.maximum(0.9 * error, -0.1 * error).mean()
    )
    assert row(results.scores, "quantile_coverage", event="P10").value == pytest.approx(
        (table.obs <= table.P10).mean()
    )


def test_evenly_spaced_quantiles_get_no_bonus(stated):
    levels = np.arange(5, 100, 10)
    members = stats.norm.ppf(levels[:, None] / 100, stated["mean"], stated.sd)
    results = verify(
        stated[["time", "obs"]].assign(**{f"P{p}": m for p, m in zip(levels, members, strict=True)})
    )
    assert row(results.scores, "crps").value == pytest.approx(
        plain_crps(members, stated.obs.to_numpy(), fair=False).mean()
    )
    assert results.coverage.reason.str.contains("empirical").any()
    np.testing.assert_allclose(results.arrays.rank_histogram.squeeze(), 1 / 11, atol=0.015)
