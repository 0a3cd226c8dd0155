import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from simulated import (
    area_weights,
    exchangeable,
    forecast_grid,
    plain_crps,
    row,
    same_scores,
    series,
    truth_grid,
)

import tailcast
from tailcast import InputError, verify
from tailcast.study.plan import blocks, inputs

CORE = ["rmse", "mae", "bias", "crps", "crps_empirical", "spread", "spread_skill", "rank_histogram"]
EVENTS = ["twcrps", "brier", "brier_skill", "occurrence_ratio"]
RARITY = ["bias_by_observed", "bias_by_forecast", "bias_if_calibrated", "bias_gap"]


@pytest.fixture(scope="module")
def world():
    """A global grid with two leads, gaps in the truth, and missing members."""
    rng = np.random.default_rng(0)
    values = rng.gamma(2, size=(241, 7, 12))
    members = np.stack([values[:-1], values[1:]], 1)[:, :, None] * rng.gamma(
        9, 1 / 10, (240, 2, 6, 7, 12)
    )
    members[:, :, 2:][rng.random((240, 2, 4, 7, 12)) < 0.1] = np.nan
    values[rng.random(values.shape) < 0.05] = np.nan
    truth = truth_grid(values, lat=np.linspace(-90, 90, 7), lon=np.arange(12) * 30.0, units="m")
    return forecast_grid(members, truth, leads=(1, 2)), truth


@pytest.mark.parametrize("event", [">3", "<1", ">p90", "<regional-p5"])
def test_every_score_matches_the_plain_formula(world, event):
    forecast, truth = world
    regions = ["tropics", "northern-hemisphere", "box=-40,40,-70,70"]
    results = verify({"m": forecast}, truth, events=event, regions=regions, metrics=CORE + EVENTS)
    x, y = forecast.x.values[:, 1].swapaxes(0, 1), truth.x.values[1:]
    inside = np.outer(abs(truth.lat) <= 40, (truth.lon <= 70) | (truth.lon >= 290))
    weights = np.where(np.isnan(y), 0, area_weights(truth.lat.values)[:, None] * inside)
    limit = {
        ">3": 3,
        "<1": 1,
        ">p90": np.nanpercentile(truth.x, 90, axis=0),
        "<regional-p5": np.nanpercentile(truth.x.values[:, inside], 5),
    }[event]
    sign, clip = (1, np.maximum) if ">" in event else (-1, np.minimum)

    def mean(values):
        return np.nansum(weights * values) / weights.sum()

    count, error = (~np.isnan(x)).sum(0), np.nanmean(x, 0) - y
    variance = np.nanvar(x, 0, ddof=1)
    p, o = (sign * x > sign * limit).sum(0) / count, sign * y > sign * limit
    brier = mean((p - o) ** 2 - p * (1 - p) / (count - 1))
    expected = {
        "rmse": np.sqrt(mean(error**2)),
        "mae": mean(abs(error)),
        "bias": mean(error),
        "crps": mean(plain_crps(x, y)),
        "crps_empirical": mean(plain_crps(x, y, fair=False)),
        "spread": np.sqrt(mean(variance)),
        "spread_skill": np.sqrt(mean(variance) / mean(error**2 - variance / count)),
        "twcrps": mean(plain_crps(clip(x, limit), clip(y, limit))),
        "brier": brier,
        "brier_skill": 1 - brier / (mean(o) * (1 - mean(o))),
        "occurrence_ratio": mean(o) / mean(p),
    }
    for metric, value in expected.items():
        found = row(results.scores, metric, lead=48, region="box")
        assert found.value == pytest.approx(value, rel=1e-9), metric
        assert found.low < found.value < found.high
        assert found.n == (weights > 0).sum()
    ranks = results.arrays.rank_histogram.sel(region="box", lead="48h")
    np.testing.assert_allclose(
        ranks.squeeze(), tailcast.scores.rank_histogram(x, y, weights=weights)
    )


def test_bias_by_rarity_matches_the_plain_formula(world):
    forecast, truth = world
    history = truth_grid(
        np.random.default_rng(1).gamma(2, size=(900, 7, 12)),
        first="2015-01-01",
        lat=truth.lat.values,
        lon=truth.lon.values,
    )
    scores = verify({"m": forecast}, truth, history=history, metrics=RARITY).scores
    x, y = forecast.x.values[:, 0].swapaxes(0, 1), truth.x.values[:-1]
    weights = np.where(np.isnan(y), 0, area_weights(truth.lat.values)[:, None])
    low, high = np.percentile(history.x, [96, 98], axis=0)
    count, mean = (~np.isnan(x)).sum(0), np.nanmean(x, 0)

    def bias(values, error, share=1):
        chosen = weights * share * ((low < values) & (values <= high))
        return np.nansum(chosen * error) / chosen.sum()

    expected = {
        "bias_by_observed": bias(y, mean - y),
        "bias_by_forecast": bias(mean, mean - y),
        "bias_if_calibrated": bias(x, (count * mean - x) / (count - 1) - x, 1 / count),
    }
    for metric, value in expected.items():
        assert row(scores, metric, lead=24, event="P96-98").value == pytest.approx(value)
    assert (
        row(scores, "bias_by_observed", lead=24, event="P96-98").n
        == ((low < y) & (y <= high)).sum()
    )


@pytest.mark.parametrize(("members", "correlation"), [(3, 0.5), (20, 0.95)])
def test_only_the_gap_to_the_calibrated_reference_clears_a_perfect_ensemble(members, correlation):
    forecast, truth = exchangeable(np.random.default_rng(2), 210, members, (30, 40), correlation)
    models = {"perfect": forecast, "timid": 0.9 * forecast}
    scores = verify(models, truth, metrics=RARITY).scores.query(
        "region == 'all' and lead_hours == 24"
    )
    perfect, timid = (scores[scores.model == model] for model in models)
    assert (perfect.high[perfect.metric == "bias_by_observed"] < 0).all()
    # The bins' edges come from only 210 values a point, which must not bias the reference.
    assert perfect.value[perfect.metric == "bias_gap"].abs().max() < 0.04
    assert (timid.high[timid.metric == "bias_gap"] < 0).sum() >= (6 if correlation > 0.9 else 0)


@pytest.mark.slow
def test_scores_do_not_depend_on_workers_blocks_or_member_order(world, monkeypatch):
    forecast, truth = world
    settings = {"metrics": CORE + EVENTS + RARITY, "regions": "tropics"}
    whole = verify({"m": forecast}, truth, **settings)
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 5000)
    one, three = (verify({"m": forecast}, truth, workers=n, **settings) for n in (1, 3))
    assert one.scores.equals(three.scores)
    same_scores(whole, one)
    monkeypatch.setattr(blocks, "_BLOCK_VALUES", 300)
    same_scores(
        whole, verify({"m": forecast.isel(member=slice(None, None, -1))}, truth, **settings)
    )


def test_a_day_that_one_model_lacks_leaves_every_sample():
    truth, errors = np.zeros(20), np.ones(20)
    errors[5] = 100
    forecasts, observed = series(truth, honest=errors, skips=1.5 * errors, gappy=2 * errors)
    forecasts["skips"] = forecasts["skips"].drop_isel(time=5)
    forecasts["gappy"][7] = np.nan
    results = verify(forecasts, observed, metrics="rmse")
    assert results.scores[["value", "n"]].to_numpy().tolist() == [[1, 18], [1.5, 18], [2, 18]]
    left_out = results.coverage[results.coverage.status == "left out"]
    assert dict(zip(left_out.model, left_out.pairs, strict=True)) == {"skips": 1, "gappy": 1}


def test_a_model_with_fewer_leads_does_not_empty_the_others(world):
    forecast, truth = world
    results = verify(
        {"long": forecast, "short": forecast.isel(lead=[0], member=0)}, truth, metrics=CORE
    )
    assert set(results.scores.query("lead_hours == 48").model) == {"long"}
    # Over all leads, both are judged on the one that they share.
    assert (
        row(results.scores, "rmse", model="long").value
        == row(results.scores, "rmse", model="long", lead=24).value
    )
    absent = results.coverage.query("status == 'not available' and model == 'short'")
    assert 48 in absent.lead_hours.to_numpy()
    assert absent.reason.str.contains("spread_skill").any()
    assert row(results.scores, "crps", model="short").value == pytest.approx(
        row(results.scores, "mae", model="short").value
    )


def test_a_gap_at_the_south_pole_leaves_europe_alone(world):
    forecast, truth = world
    holed = forecast.where(forecast.lat > -90)
    before, after = (
        verify({"m": f}, truth, metrics="crps", regions="europe").scores for f in (forecast, holed)
    )
    assert row(after, "crps", region="europe").value == pytest.approx(
        row(before, "crps", region="europe").value
    )
    assert row(after, "crps").n < row(before, "crps").n


def test_millions_of_float32_values_are_summed_in_float64():
    truth = truth_grid(np.zeros((100, 200, 200), "f4"))
    forecast = forecast_grid(np.full((100, 1, 1, 200, 200), 1.21, "f4"), truth)
    assert row(verify({"m": forecast}, truth, metrics="mae").scores, "mae").value == pytest.approx(
        1.21, rel=1e-7
    )


def test_a_float32_value_equal_to_the_threshold_does_not_exceed_it():
    values = np.array([15.1] * 9 + [16.0])
    scores = verify(*series(values.astype("f4"), m=values), events=">15.1").scores
    assert row(scores, "base_rate").value == pytest.approx(0.1)
    assert row(scores, "brier").value == 0


def test_groups_have_their_own_samples_and_references():
    rng = np.random.default_rng(3)
    forecasts, truth = series(np.zeros(50), a=rng.random(50), b=rng.random(50), c=rng.random(50))
    forecasts["c"] = forecasts["c"][:20]
    results = verify(
        forecasts, truth, groups={"long": ["a", "b"], "short": ["c", "b"]}, metrics="mae"
    )
    assert results.scores[["group", "model", "n"]].to_numpy().tolist() == [
        ["long", "a", 50], ["long", "b", 50], ["short", "c", 20], ["short", "b", 20],
    ]  # fmt: skip
    assert results.differences.reference.tolist() == ["a", "c"]


def test_each_variable_may_have_its_own_truth():
    rng = np.random.default_rng(4)
    first, second = exchangeable(rng, 20, name="x"), exchangeable(rng, 12, name="y")
    results = verify(
        {"m": xr.merge([first[0], second[0]], join="outer")},
        {"x": first[1], "y": second[1]},
        metrics="mae",
    )
    assert [row(results.scores, "mae", variable=name).n for name in "xy"] == [400, 240]


def test_differences_are_paired():
    rng = np.random.default_rng(5)
    weather = 10 * abs(rng.standard_normal(200))
    results = verify(
        *series(np.zeros(200), a=weather, b=weather + 0.1 + 0.01 * rng.random(200)), reference="b"
    )
    gap, own = row(results.differences, "mae"), row(results.scores, "mae", model="a")
    assert (gap.model, gap.reference) == ("a", "b")
    assert -0.11 < gap.low < gap.high < -0.1
    assert own.high - own.low > 1
    assert gap.p_value < 0.01


def test_too_few_starts_give_no_interval_and_say_why():
    results = verify(*series(np.arange(5.0), a=np.arange(5.0) + 1, b=np.arange(5.0) + 2))
    assert results.scores.low.isna().all()
    assert results.differences.p_value.isna().all()
    assert results.coverage.reason.str.contains("No interval").any()


@pytest.mark.parametrize(
    ("starts", "events"),
    [(30, {">regional-p95"}), (400, {">p95", ">regional-p99"}), (2000, {">p95", ">p99"})],
)
def test_default_events_are_local_only_with_twenty_values_beyond(starts, events):
    forecast, truth = exchangeable(np.random.default_rng(6), starts, 2)
    assert set(verify({"m": forecast}, truth, metrics="brier").scores.event) == events


def test_an_event_in_other_units_applies_where_it_can():
    values = np.array([298.15] * 8 + [298.16] * 2)[:, None, None] * np.ones((2, 2))
    truth = xr.merge(
        [
            truth_grid(values, name="t2m", units="K"),
            truth_grid(values * 330, name="msl", units="Pa"),
        ]
    )
    results = verify({"m": truth}, truth, events=">25 degC", metrics="base_rate")
    assert row(results.scores, "base_rate", variable="2m_temperature").value == pytest.approx(0.2)
    assert results.coverage.query("status == 'not available'").variable.tolist() == [
        "mean_sea_level_pressure"
    ]


def test_no_forecast_probability_makes_the_occurrence_ratio_unbounded():
    scores = verify(*series(np.arange(20.0), m=np.full(20, 9.0)), events=">15").scores
    assert row(scores, "occurrence_ratio").value == np.inf


def test_land_comes_from_the_users_mask_before_natural_earth():
    forecast, truth = exchangeable(
        np.random.default_rng(7), 10, shape=(1, 2), lat=[48.0], lon=[-30.0, 10.0]
    )
    forecast = truth.copy(data={"x": truth.x.values + np.array([1, 2])})

    def bias(truth):
        return row(
            verify({"m": forecast}, truth, regions="all-land").scores, "bias", region="all-land"
        ).value

    assert bias(truth) == pytest.approx(2)
    assert bias(truth.assign(land_sea_mask=(("lat", "lon"), [[1.0, 0.0]]))) == pytest.approx(1)


@pytest.mark.slow
def test_the_documented_metric_of_ones_own():
    page = (Path(__file__).parents[2] / "docs" / "own-metric.md").read_text()
    scope = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], scope)
    results, world = scope["results"], scope["world"]
    name = "10m_wind_speed"
    forecast = world.forecasts["blurred"][name].isel(lead=0)
    missed = world.truth[name].sel(time=forecast.init + forecast.lead) - forecast > 3
    expected = missed.weighted(np.cos(np.radians(missed.lat))).mean()
    found = row(results.scores, "big_miss_rate", model="blurred", lead=24)
    assert found.value == pytest.approx(float(expected), rel=1e-6)
    assert found.low < found.value < found.high
    assert "big_miss_rate" in set(results.differences.metric)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"metrics": "crsp"}, "Did you mean crps"),
        ({"metric": "crps"}, "Did you mean metrics"),
        ({"events": ">=3"}, "strict"),
        ({"events": ">3 K"}, "cannot be converted"),
        ({"events": ">record"}, "--history"),
        ({"regions": "narnia"}, "Unknown region"),
        ({"regions": "x=10,11,1,2"}, "holds no point"),
        ({"leads": "24"}, "with a unit"),
        ({"leads": "5d"}, "Choose --lead from 24 h, 48 h"),
        ({"start": "01/02/2020"}, "not a date"),
        ({"start": "2031"}, "No forecast starts"),
        ({"reference": "other"}, "no model 'other'"),
        ({"variables": "t2m"}, "has no 2m_temperature"),
        ({"workers": 0}, "workers"),
    ],
)
def test_bad_settings_name_the_cause(world, settings, cause):
    with pytest.raises(InputError, match=cause):
        verify({"m": world[0]}, world[1], **settings)


def test_an_infinite_value_late_in_the_data_is_refused(world):
    forecast = world[0].copy(deep=True)
    forecast.x[201, 1, 0, 3, 3] = np.inf
    with pytest.raises(InputError, match="holds inf"):
        verify({"m": forecast}, world[1], metrics="crps")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_converting_units_keeps_ties_with_the_threshold(dtype):
    values = np.random.default_rng(8).integers(200, 300, 500) / 10
    forecasts, truth = series(values.astype(dtype), m=(values + 273.15).round(2).astype(dtype))
    forecasts["m"].attrs["units"], truth.attrs["units"] = "K", "degC"
    scores = verify(forecasts, truth, events=[">25.1", "<22.3", ">p90"], metrics="brier").scores
    assert scores.value.tolist() == [0, 0, 0]


def test_a_region_too_small_for_a_default_event_is_left_out_of_it():
    forecast, truth = exchangeable(np.random.default_rng(9), 180)
    results = verify({"m": forecast}, truth, regions="one=40,40,-10,-10")
    scored = results.scores[results.scores.metric.isin(["brier", "bias_by_observed"])]
    assert set(scored.region) == {"all"}
    assert results.coverage.reason.str.contains(">regional-p99 in one").any()
    assert results.coverage.reason.str.contains("No bias by rarity in one").any()


def test_a_statistic_cannot_edit_what_the_others_read(world):
    def vandal(pair):
        pair.error[pair.error < 0] = 0

    with pytest.raises(ValueError, match="read-only"):
        verify({"m": world[0]}, world[1], metrics=[tailcast.Metric("mine", vandal, abs), "bias"])


@pytest.mark.slow
def test_a_bin_with_a_handful_of_values_has_an_honest_interval():
    truth, errors = np.random.default_rng(10).standard_normal((2, 730, 1, 300))
    truth = truth_grid(truth, lat=[0.0], lon=np.arange(300.0))
    regions = [f"r{lon}=0,0,{lon},{lon}" for lon in range(300)]
    scores = verify(
        {"m": truth + errors}, truth, regions=regions, metrics="bias_by_observed", resamples=400
    ).scores
    top = scores[(scores.event == "P99.5-100") & (scores.region != "all")].dropna(subset="low")
    assert len(top) > 100
    assert ((top.low < 0) & (top.high > 0)).mean() >= 0.92


@pytest.mark.parametrize("starts", [60, 2100])
@pytest.mark.slow
def test_a_rounded_truth_does_not_blame_a_perfect_ensemble(starts):
    forecast, truth = exchangeable(np.random.default_rng(11), starts, 10, (4, 4200 // starts * 5))
    models = {"perfect": 3 * forecast, "timid": 2.6 * forecast}
    results = verify(
        models, (3 * truth).round(), events=">p95" if starts > 100 else ">regional-p95"
    )
    event = results.receipt["comparisons"][0]["events"][0]
    perfect, timid = (row(results.scores, "occurrence_ratio", model=model) for model in models)
    assert perfect.value == pytest.approx(1, abs=0.05)
    assert timid.low > 1.3
    assert results.coverage.reason.str.contains("rounded to about 1,").any()
    rounded = (3 * truth.x).round()
    limit = rounded.quantile(0.95, "time" if event == ">p95" else None)
    rate = (rounded > limit).weighted(np.cos(np.radians(truth.lat))).mean()
    assert row(results.scores, "base_rate", model="perfect").value == pytest.approx(float(rate))
    gaps = results.scores.query("metric == 'bias_gap' and model == 'perfect' and n > 300")
    assert gaps.value.abs().max() < 0.15
    assert abs(row(results.scores, "severity_bias", model="perfect").value) < 0.012


def test_thresholds_stay_put_when_members_are_rounded_alike():
    forecast, truth = ((3 * data).round() for data in exchangeable(np.random.default_rng(12), 500))
    results = verify({"m": forecast}, truth, events=">p95", metrics="twcrps")
    assert not results.coverage.reason.str.contains("rounded").any()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.slow
def test_rounded_rain_leaves_a_perfect_ensembles_tail_alone(dtype):
    data = exchangeable(np.random.default_rng(13), 1460, 4, (6, 10))
    forecast, truth = ((values - 0.8).clip(min=0).astype(dtype) for values in data)
    results = verify({"m": forecast}, truth.round(1))
    assert results.coverage.reason.str.contains("rounded to about 0.1,").any()
    assert abs(row(results.scores, "xi_gap", lead=24).value) < 0.05
    assert abs(row(results.scores, "return_level_gap", lead=24, event="upper 10-year").value) < 0.1


def test_the_land_mask_is_looked_up_once(monkeypatch):
    asked = []
    monkeypatch.setattr(inputs, "is_land", lambda lat, lon: asked.append(lat) or lat > 50)
    forecast, truth = exchangeable(np.random.default_rng(14), 20)
    results = verify({"m": forecast}, truth, regions="all-land", metrics=["mae", "storm"])
    assert row(results.scores, "mae", region="all-land").n == 20 * 10
    assert len(asked) == 1


@pytest.mark.parametrize(
    "storms", [["x=2020-01-05", "2020-01-09"], {"x": "2020-01-05", "": "2020-01-09"}]
)
def test_a_variable_may_have_its_own_storm(storms):
    parts = [exchangeable(np.random.default_rng(15), 20, name=name) for name in "xy"]
    forecast, truth = (first.merge(second) for first, second in zip(*parts, strict=True))
    forecast["x"][0] = np.nan
    results = verify({"m": forecast}, truth, storms=storms, metrics="storm")
    table = results.tables["storms"]
    assert dict(zip(table.variable, table.peak.dt.day, strict=True)) == {"x": 5, "y": 9}
    assert [about["scored_starts"] for about in results.receipt["comparisons"]] == [19, 20]
    with pytest.raises(InputError, match="storm for z, not one of x, y"):
        verify({"m": forecast}, truth, storms="z=2020-01-05")
