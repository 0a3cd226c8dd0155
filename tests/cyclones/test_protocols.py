"""The rules of scoring, against closed forms and plain loops."""

import numpy as np
import pandas as pd
import pytest
from cyclones.storms import START, best_track, perfect, pick, reasons

from tailcast import InputError
from tailcast.cyclones import verify


@pytest.mark.slow
def test_leads_then_days_then_storms():
    long, short = best_track("A"), best_track("B", lat=-20)
    a, b = perfect(long, issues=(0, 2, 4)), perfect(short, leads=3)
    a["pressure_hpa"] += np.repeat([2, 100, 4], 21)  # The second issue is not its day's first.
    b["pressure_hpa"] -= [0, 8, 12]
    data = {"forecasts": {"m": pd.concat([a, b])}, "best_track": pd.concat([long, short])}
    results = verify(**data)
    mae = pick(results.scores, "USA_PRES", "mae")
    assert (mae.value, mae.n, mae.issues, mae.storms) == ((3 + 10) / 2, 42, 3, 2)
    assert np.isnan(mae.low)
    assert pick(results.scores, "USA_PRES", "bias", lead=6).value == (3 - 8) / 2
    assert results.tables["by_storm"].query("variable == 'USA_PRES'").mae.tolist() == [3, 10]
    assert reasons(results, "left out").starts["Not its storm's earliest issue of the day."] == 1
    pooled = verify(**data, protocol="nhc").scores
    assert pick(pooled, "USA_PRES", "mae", lead=12).value == (2 + 100 + 4 + 12) / 4
    assert pick(pooled, "USA_PRES", "mae").value == (8 * 106 + 12) / 25


@pytest.mark.slow
def test_nhc_needs_a_tropical_system_at_both_times():
    track = best_track(USA_STATUS=["LO"] * 2 + ["SS"] * 6 + ["EX"] * 32)
    results = verify({"m": perfect(track, issues=(1, 2, 4))}, best_track=track, protocol="nhc")
    assert [pick(results.scores, "track", "mae", lead=lead).n for lead in (12, 24, None)] == [
        2,
        1,
        3,
    ]
    with pytest.raises(InputError, match="USA_STATUS"):
        verify({"m": perfect(track)}, best_track=track.drop(columns="USA_STATUS"), protocol="nhc")


def test_masks_are_common_but_each_quantity_has_its_own():
    track = best_track(TOKYO_PRES=990.0)
    track.loc[1, "USA_PRES"], track.loc[2, "USA_WIND"] = 79, 250
    full, gappy = perfect(best_track()), perfect(best_track()).drop(columns="wind_kt").drop(index=5)
    results = verify({"full": full, "gappy": gappy}, best_track=track)
    counts = {
        v: pick(results.scores, v, "mae", model="full").n
        for v in ("USA_PRES", "TOKYO_PRES", "USA_WIND")
    }
    assert counts == {"USA_PRES": 18, "TOKYO_PRES": 19, "USA_WIND": 19}
    assert "USA_WIND" in set(
        reasons(results, "not available").variable["gappy does not forecast it."]
    )
    assert set(results.scores.query("variable == 'USA_WIND'").model) == {"full"}


@pytest.mark.slow
def test_a_ten_minute_wind_never_meets_a_one_minute_wind():
    track = best_track(TOKYO_WIND=35.0)
    table = perfect(track)
    forecasts = {"unknown": table, "ten": table.assign(wind_averaging_minutes=10)}
    forecasts["named"] = table.rename(columns={"wind_kt": "wind_10min_kt"})
    scores = verify(forecasts, best_track=track).scores
    assert set(scores.query("variable == 'USA_WIND'").model) == {"unknown"}
    assert set(scores.query("variable == 'TOKYO_WIND'").model) == {"ten", "named"}
    only_wind = forecasts["ten"].drop(columns=["lat", "lon", "pressure_hpa"])
    with pytest.raises(InputError, match=r"no cases.*10-minute"):
        verify({"ten": only_wind}, best_track=best_track())


@pytest.mark.slow
def test_curves():
    track = best_track(USA_PRES=np.resize([1000.0, 990, 990, 995], 40))
    table = perfect(track, leads=9).drop(index=4)  # Leaves five steps: 1-2, 2-3, 5-6, 6-7, 7-8.
    forecasts = {"half": table.assign(pressure_hpa=table.pressure_hpa / 2 + 480)}
    forecasts["mirror"] = table.assign(pressure_hpa=1990 - table.pressure_hpa)
    scores = verify(forecasts, best_track=track).scores
    names = ("shape_error", "similarity", "trend_mismatch", "tendency_mae")
    for model, expected in {"half": [0, 1, 0, 1.5], "mirror": [1, 0, 3 / 5, 6]}.items():
        found = [pick(scores, "USA_PRES", name, model=model).value for name in names]
        assert found == pytest.approx(expected)
    flat = verify(forecasts | {"flat": table.assign(pressure_hpa=990)}, best_track=track).scores
    assert "shape_error" not in set(flat.query("variable == 'USA_PRES'").metric)
    assert pick(flat, "USA_PRES", "trend_mismatch", model="flat").value == 3 / 5


def test_a_cohort_counts_missing_starts():
    track = best_track()
    table = perfect(track, issues=(0, 4, 5, 12)).assign(wind_kt=lambda rows: rows.wind_kt + 5)
    hours = pd.to_timedelta([0, 30, 48, 0], unit="h")
    cohort = pd.DataFrame({"sid": ["A", "A", "A", "B"], "issue_time": START + hours})
    results = verify({"m": table}, best_track=track, cohort=cohort)
    left = reasons(results, "left out").starts
    assert left["m lacks this planned issue, so no model is scored on it."] == 2
    assert left["Not in the cohort."] == 2
    mae = pick(results.scores, "USA_WIND", "mae")
    assert (mae.value, mae.issues) == (5, 2)


@pytest.mark.slow
def test_no_cases_is_an_error():
    track = best_track()
    with pytest.raises(InputError, match="has no cases in"):
        verify({"m": perfect(track), "lost": perfect(best_track("Z", lat=40))}, best_track=track)
    with pytest.raises(InputError, match="No issue is in every forecast"):
        verify({"a": perfect(track), "b": perfect(track, issues=(1,))}, best_track=track)
    with pytest.raises(InputError, match="b has no cases"):
        verify({"a": perfect(track), "b": perfect(track, leads=1)}, best_track=track)


@pytest.mark.slow
def test_intervals_and_p_values_against_scipy():
    from scipy.stats import permutation_test

    rng = np.random.default_rng(1)
    tracks = [best_track(f"S{n}") for n in range(8)]
    errors = rng.uniform([[0], [5]], [[5], [9]], (2, 8))
    table = pd.concat(map(perfect, tracks))
    forecasts = {
        n: table.assign(wind_kt=table.wind_kt + e.repeat(21))
        for n, e in zip("ab", errors, strict=True)
    }
    results = verify(forecasts, best_track=pd.concat(tracks[::-1]))
    row, gaps = pick(results.differences, "USA_WIND", "mae"), errors[1] - errors[0]
    means = gaps[np.random.default_rng(4712).integers(0, 8, size=(2000, 8))].mean(axis=1)
    assert [row.low, row.high] == pytest.approx(np.quantile(means, [0.025, 0.975]))
    assert row.p_value == pytest.approx(
        permutation_test((gaps,), np.mean, permutation_type="samples").pvalue
    )
    assert results.receipt["findings"][0].startswith(
        f"b's USA 1-minute wind error is {gaps.mean():.1f} kt higher"
    )


@pytest.mark.slow
def test_rapid_intensification_and_categories():
    wind = np.r_[np.linspace(40, 70, 5), np.full(35, 70)]
    track = best_track(USA_WIND=wind)
    table = perfect(track, leads=6)
    rises = [[0, 0, 0, 0, 30, 0], [0, 0, 0, 0, 35, 40], [0, 0, 0, 0, 29, 40], [0, 0, 0, 0, 40, 30]]
    members = pd.concat(
        table.assign(member=n, wind_kt=np.add(rise, 40)) for n, rise in enumerate(rises)
    )
    scores = verify({"ens": members}, best_track=track).scores
    found = {
        n: pick(scores, "USA_WIND", n, event="rapid intensification").value
        for n in ("hits", "misses", "false_alarms", "brier")
    }
    brier = ((0.75 - 1) ** 2 + 0.75**2) / 2 - 0.75 * 0.25 / 3
    assert found == {"hits": 1, "misses": 0, "false_alarms": 1, "brier": pytest.approx(brier)}
    assert pick(scores, "USA_WIND", "bias_by_observed", event="category 1").value == (3.5 - 2.5) / 2
    assert pick(scores, "USA_WIND", "bias_by_forecast", event="tropical storm").value == -15
    at_24 = np.array([70, 75, 69, 80])
    crps = np.abs(at_24 - 70).mean() - np.abs(at_24[:, None] - at_24).sum() / (2 * 4 * 3)
    assert pick(scores, "USA_WIND", "crps", lead=24).value == pytest.approx(crps)
