import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter
from scipy.stats import genpareto, norm

import tailcast
from tailcast.scores import fit_gpd
from tailcast.scores.families.rarity import EDGES
from tailcast.study.analyses import tail_store, tails
from tailcast.study.plan import blocks

METRICS = ["bias_by_observed", *(measure.name for measure in tails.MEASURES)]
DAY = np.timedelta64(1, "D")
CLIMATES = {
    "light": lambda z: z,
    "heavy": lambda z: genpareto.isf(norm.sf(z), 0.25),
    "rounded": lambda z: np.round(4 * z),
    "dry": lambda z: np.maximum(z - 1.8, 0),  # Wet on 3.6% of days.
}


def normals(starts, points, members, correlation, *, spread=1.0):
    """A truth as (start, point), and members drawn like it as (start, member, point)."""
    rng = np.random.default_rng(0)
    signal = correlation * rng.standard_normal((starts, 1, points))
    noise = np.sqrt(1 - correlation**2) * rng.standard_normal((starts, members + 1, points))
    return signal[:, 0] + noise[:, 0], signal + spread * noise[:, 1:]


def labelled(values, every=DAY):
    """On two rows of a grid, at the equator and at 60 degrees."""
    times = np.datetime64("2001-01-01", "s") + every * np.arange(len(values))
    axes = {"time": times + DAY} if values.ndim == 2 else {"init": times, "lead": [DAY]}
    axes |= {"member": range(values.shape[1])} if values.ndim == 3 else {}
    axes |= {"lat": [0.0, 60.0], "lon": np.arange(values.shape[-1] // 2) * 0.5}
    return xr.DataArray(values.reshape([len(a) for a in axes.values()]), axes, name="x")


def verify(truth, every=DAY, metrics=METRICS, settings=None, **models):
    forecasts = {name: labelled(values, every=every) for name, values in models.items()}
    return tailcast.verify(
        forecasts, labelled(truth, every=every), metrics=metrics, **settings or {}
    )


def rows(results, metric, model=None, region="all"):
    scores = results.scores[results.scores.lead_hours == 24]
    mine = scores.model == (model or scores.model.iloc[0])
    return scores[mine & (scores.metric == metric) & (scores.region == region)]


def z_scores(found):
    return (found.value / ((found.high - found.low) / 4.6)).to_numpy()


def area(points):
    return np.repeat([1.0, 0.5], points // 2)


def band_means(values):
    """Of the empirical quantile function, for each column."""
    fine = np.repeat(np.sort(values, axis=0), 200, axis=0)
    cuts = [round(edge * len(fine) / 100) for edge in EDGES]
    return np.array([part.mean(axis=0) for part in np.split(fine, cuts)[1:]])


@pytest.mark.parametrize("climate", CLIMATES)
@pytest.mark.parametrize(("members", "correlation"), [(1, 0.95), (3, 0.5), (20, 0.9)])
def test_a_perfect_forecast_passes(climate, members, correlation):
    truth, forecast = map(CLIMATES[climate], normals(730, 100, members, correlation))
    results = verify(truth, perfect=forecast)
    for metric in "xi_gap", "xi_gap_median", "return_level_gap", "reach":
        found = rows(results, metric)
        assert len(found)
        assert not (abs(z_scores(found)) > 3.5).any(), found
    assert abs(rows(results, "xi_gap").value.item()) < 0.07


@pytest.mark.parametrize("climate", CLIMATES)
def test_a_thin_or_overconfident_forecast_fails(climate):
    truth, honest = normals(1460, 60, 4, 0.7)
    narrow = normals(1460, 60, 4, 0.7, spread=0.7)[1]
    thin = np.where(honest > 1.9, 1.9 + 1.2 * np.tanh((honest - 1.9) / 1.2), honest)
    shape = CLIMATES[climate]
    results = verify(shape(truth), honest=shape(honest), thin=shape(thin), narrow=shape(narrow))
    for metric in "xi_gap", "xi_gap_median":
        assert rows(results, metric, "thin").high.item() < 0
    for model in "thin", "narrow":
        assert rows(results, "reach", model).high.iloc[-1] < 0
        assert (rows(results, "return_level_gap", model).high < 0).all()
    paired = results.differences.query("metric == 'reach' and event == 'P99.5-100'")
    assert (paired.high < 0).all() and (paired.p_value < 0.01).all() and len(paired) == 2


@pytest.mark.slow
def test_the_split_of_a_perfect_ensembles_shortfall():
    truth, forecast = normals(4000, 40, 40, 0.9)
    results = verify(truth, metrics=METRICS[:1] + METRICS[-3:], perfect=forecast)
    total, reach, of_mean, timing = (
        rows(results, name).value.to_numpy() for name in METRICS[:1] + METRICS[-3:]
    )
    beyond_p99 = [part[-2:].mean() for part in (reach, of_mean, total)]
    assert beyond_p99 == pytest.approx([0, -0.25, -0.51], abs=0.035)
    np.testing.assert_allclose(reach + timing, total)


def test_agrees_with_a_direct_computation():
    truth, forecast = normals(730, 12, 3, 0.8)
    truth[100:230, 4] = forecast[400:450, :, 7] = np.nan
    results = verify(truth, DAY, [*METRICS, "brier"], {"events": ["<p5"]}, model=forecast)
    common = ~np.isnan(truth + forecast[:, 0])
    series = np.where(common, [truth, *forecast.swapaxes(0, 1), forecast.mean(axis=1)], np.nan)
    arrays = results.arrays_of("x")
    for tail, sign, bins in ("upper", 1, slice(7)), ("lower", -1, slice(7, 14)):
        fit = fit_gpd(series.astype("f4"), axis=1, tail=tail)
        xi = np.where(fit.flag == "no estimate", -1, fit.xi)
        gap = xi[1:4].mean(axis=0) - xi[0]
        np.testing.assert_allclose(arrays.map_xi_gap.sel(tail=tail).values.ravel(), gap, atol=1e-5)
        found = rows(results, "xi_gap").set_index("event").value[tail]
        assert found == pytest.approx(np.average(gap, weights=area(12)), abs=1e-5)
        found = rows(results, "xi_gap_median").set_index("event").value[tail]
        assert found == pytest.approx(
            np.median(np.repeat(gap, (2 * area(12)).astype(int))), abs=1e-5
        )

        means = np.array([band_means(sign * series[:, common[:, p], p].T) for p in range(12)])
        means = sign * np.average(means, axis=0, weights=area(12) * common.sum(axis=0))
        for metric, own in ("reach", means[:, 1:4].mean(axis=1)), ("reach_of_mean", means[:, 4]):
            np.testing.assert_allclose(
                rows(results, metric).value[bins], own - means[:, 0], atol=1e-4
            )


def test_regional_bins_pool_each_region():
    truth, forecast = normals(100, 60, 1, 0.8)
    climate = np.linspace(0, 3, 60)
    truth, forecast = truth + climate, 0.8 * forecast + climate
    results = verify(truth, settings={"regions": ["north=50,70,0,90"]}, model=forecast)
    assert list(rows(results, "reach").event) == list(rows(results, "bias_by_observed").event)
    assert rows(results, "reach").event.iloc[0] == "regional-P90-92"
    north, by_area = np.arange(30, 60), np.r_[0:30, 0:60]
    for region, points, tolerance in ("north", north, 1e-4), ("all", by_area, 0.02):
        own, observed = (band_means(v[..., points].ravel()) for v in (forecast, truth))
        found = rows(results, "reach", region=region).value
        np.testing.assert_allclose(found, own - observed, atol=tolerance)
    assert rows(results, "xi_gap").empty
    assert results.coverage.reason.str.contains("they need 300 starts").any()


def test_xi_ignores_scale_and_return_levels_do_not():
    truth = CLIMATES["heavy"](normals(800, 10, 1, 0.5)[0])
    results = verify(truth, weak=0.7 * truth[:, None])
    assert rows(results, "xi_gap").value.item() == pytest.approx(0, abs=1e-4)
    levels = [
        rows(results, name).value.to_numpy() for name in ("return_level", "return_level_truth")
    ]
    np.testing.assert_allclose(levels[0], 0.7 * levels[1], rtol=0.01)


def test_return_levels_count_events_and_leave_out_gaps():
    # One independent value a week, which lasts for two of the week's fourteen starts.
    weekly = np.random.default_rng(0).exponential(size=(624, 40))
    truth = np.zeros((624, 14, 40))
    truth[:, 0], truth[:, 1] = weekly, weekly * 0.999
    truth[100:300] = np.nan
    truth = truth.reshape(-1, 40)
    results = verify(truth, np.timedelta64(12, "h"), ["return_level"], same=truth[:, None])
    expected = np.log(365.25 / 7 * np.array([1, 10]))
    np.testing.assert_allclose(rows(results, "return_level").value, expected, rtol=0.04)


def test_the_one_year_level_of_persistent_weather_is_passed_once_a_year():
    truth = lfilter([1], [1, -0.95], normals(20 * 1461, 10, 1, 0)[0], axis=0)
    results = verify(truth, np.timedelta64(6, "h"), ["return_level"], same=truth[:, None])
    above = truth > rows(results, "return_level").value.iloc[0]
    events = sum((np.diff(np.flatnonzero(one), prepend=-9) > 8).sum() for one in above.T)
    assert events / 200 == pytest.approx(1, abs=0.2)


def test_the_truths_return_levels_are_those_of_extremes():
    truth = lfilter([1], [1, -0.95], normals(3 * 1461, 6, 1, 0)[0], axis=0)
    truth[1::2, 0] = np.nan  # This point reports half as often.
    every = np.timedelta64(6, "h")
    results = verify(truth, every, ["return_level"], same=truth[:, None])
    alone = tailcast.extremes(labelled(truth, every)).arrays_of("x").map_return_level
    alone = alone.sel(return_years=[1, 10]).squeeze()
    for name in "map_return_level", "map_return_level_truth":
        np.testing.assert_allclose(results.arrays_of("x")[name].squeeze(), alone, rtol=1e-4)


def test_a_quiet_truth_does_not_make_a_perfect_ensemble_overshoot():
    draws = CLIMATES["heavy"](np.random.default_rng(0).standard_normal((400, 9, 2)))
    quietest = np.sort(draws, axis=0)[-2:].sum(axis=(0, 2)).argmin()
    results = verify(draws[:, quietest], metrics=["reach"], perfect=np.delete(draws, quietest, 1))
    top = rows(results, "reach").iloc[-1]
    assert top.low < 0 < top.value


@pytest.mark.slow
def test_an_unrounded_model_is_not_blamed_for_a_rounded_truth():
    truth, forecast = normals(1000, 200, 2, 0.8)
    results = verify(np.round(3 * truth), metrics=["xi_gap"], perfect=3 * forecast)
    assert abs(z_scores(rows(results, "xi_gap"))) < 3


@pytest.mark.slow
def test_sorted_or_missing_members_do_not_matter():
    truth, forecast = normals(500, 60, 30, 0.6)
    holed = forecast.copy()
    holed[::2, :20] = np.nan
    results = verify(truth, ordered=np.sort(forecast, axis=1), holed=holed)
    for model in "ordered", "holed":
        assert (abs(z_scores(rows(results, "reach", model))) < 3.5).all()
    assert results.coverage.reason.str.contains("16 of the 30 members of holed").any()


@pytest.mark.slow
def test_blocks_tiles_and_workers_do_not_matter(monkeypatch):
    truth, forecast = normals(320, 40, 18, 0.8)
    whole = verify(truth, settings={"workers": 1}, model=forecast)
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 500)
    monkeypatch.setattr(tail_store, "TILE_VALUES", 40_000)
    split = verify(truth, settings={"workers": 3}, model=forecast)
    pd.testing.assert_frame_equal(whole.scores, split.scores, rtol=1e-5)


def test_a_large_grid_is_thinned_and_every_region_keeps_points(monkeypatch):
    truth, _ = normals(400, 80, 1, 0.8)
    monkeypatch.setattr(tail_store, "MOST_POINTS", 10)
    regions = {"regions": ["corner=55,65,-0.1,0.1"]}
    results = verify(truth, settings=regions, high=truth[:, None] + 2 * area(80))
    np.testing.assert_allclose(rows(results, "reach", region="corner").value, 1, atol=1e-4)
    assert rows(results, "xi").n.item() == 15
    assert results.coverage.reason.str.contains("use 15 of 80 points").any()
    assert results.arrays_of("x").map_xi.notnull().all()


def test_a_constant_forecast_is_reported_and_not_fitted():
    truth, _ = normals(400, 4, 1, 0.8)
    results = verify(truth, flat=np.zeros((400, 1, 4)))
    assert rows(results, "xi_gap").empty
    assert results.coverage.reason.str.contains("at 4 of 4 points, flat").any()
    assert (rows(results, "reach").high < 0).all()
