"""Results directories that release 0.1.0 wrote from the simulated data in `inputs`.

Never regenerate them. Their reports are omitted for size, and each receipt's `directory` is ".".
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import genpareto
from simulated import plain_crps, row

import tailcast
from tailcast.report.summary import left_out

HERE = Path(__file__).parent
SAMPLES = [
    "results-1",
    "events-1",
    "cyclones-1",
    "wind-power-1",
    "degree-days-1",
    "extremes-1",
    "directions-1",
]


def read_input(name):
    return pd.read_csv(HERE / "inputs" / f"{name}.csv")


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_opens_whole_and_passes_audit_before_and_after_saving(name, tmp_path):
    results = tailcast.load_results(HERE / name)
    assert results.receipt["format_version"] == 1
    assert results.receipt["simulated"]
    tables = results.tables | {"scores": results.scores, "coverage": results.coverage}
    for table_name, table in tables.items():
        expected = pd.read_csv(HERE / name / f"{table_name}.csv")
        assert [column for column in table if column != "code"] == list(expected)
        assert len(table) == len(expected)
    assert len(results.ledger) == len(list((HERE / name).glob("ledger/*.npz")))
    assert tailcast.audit(HERE / name, deep=name != "extremes-1").mismatches == []
    assert "imulated" in results.report(tmp_path / "page.html").read_text(encoding="utf-8")

    saved = results.save(tmp_path / "run")
    assert tailcast.audit(saved).mismatches == []
    pd.testing.assert_frame_equal(tailcast.load_results(saved).coverage, results.coverage)


def test_no_sample_holds_an_absolute_path():
    # np.savez does not compress, and stores text as UTF-32.
    pattern = re.compile(rb"/(home|Users|root|tmp|work|var|mnt)/")
    paths = [path for path in HERE.rglob("*") if path.is_file() and ".py" not in path.suffix]
    assert [p for p in paths if pattern.search(p.read_bytes().replace(b"\0", b""))] == []


@pytest.mark.slow
def test_a_study_with_events_keeps_its_numbers_and_deep_audit_coverage():
    results, table = tailcast.load_results(HERE / "events-1"), read_input("rounded")
    table = table.dropna(subset="obs")
    members = table.filter(regex=r"m\d")
    assert row(results.scores, "crps").value == pytest.approx(
        plain_crps(members.T, table.obs.to_numpy()).mean()
    )
    expected_rate = (table.obs - members.mean(axis=1) > 1).mean()
    assert row(results.scores, "big_miss_rate").value == pytest.approx(expected_rate)
    audit = tailcast.audit(HERE / "events-1", deep=True)
    assert "35 of the ledger's 84 sums" in audit.recomputed[0]
    assert (audit.rederived, audit.sums_only) == (54, {"big_miss_rate": 2})


def test_a_custom_metric_is_rederived_after_its_statistic_is_renamed():
    def count_large_misses(pair):
        return {"missed": pair.total(pair.truth - pair.mean > 1)}

    metric = tailcast.Metric(
        "big_miss_rate", count_large_misses, lambda sums: sums["missed"] / sums["weight"], units="1"
    )
    audit = tailcast.audit(HERE / "events-1", metrics=[metric])
    assert (audit.mismatches, audit.rederived, audit.sums_only) == ([], 56, {})


def test_a_cyclone_study_keeps_its_numbers():
    forecast, truth = read_input("tracks-ens"), read_input("best-track")
    forecast = forecast[forecast.lead_hours == 24].groupby("storm_id").pressure_hpa.mean()
    truth = truth[truth.ISO_TIME.str.startswith("2024-08-02 00")].set_index("SID").USA_PRES
    results = tailcast.load_results(HERE / "cyclones-1")
    scores = results.scores.query("variable == 'USA_PRES' and model == 'ens' and lead_hours == 24")
    assert scores.value[scores.metric == "mae"].item() == pytest.approx(
        (forecast - truth).abs().mean()
    )
    assert "one has no value" in left_out(results)


def test_a_wind_backtest_keeps_its_numbers():
    results = tailcast.load_results(HERE / "wind-power-1")
    trades = results.tables["trades"].query("strategy == 'mean'")
    prices = read_input("prices").astype({"time": "datetime64[s]"}).set_index("time")
    prices = prices.loc[trades.time].set_index(trades.index)
    surplus = trades.actual - trades.bid
    cost = surplus * (prices.spot - prices.down.where(surplus > 0, prices.up))
    scores = results.scores.query("metric == 'imbalance_cost' and event == 'mean'")
    assert (scores.value.item(), scores.n.item()) == (pytest.approx(cost.mean(), rel=1e-5), 28)


def test_a_degree_day_backtest_keeps_its_numbers():
    results = tailcast.load_results(HERE / "degree-days-1")
    days = xr.load_dataset(HERE / "inputs" / "temperature-truth.nc").t2m.sel(time="2021-01")
    days = days.values.reshape(31, 4)
    heating = np.maximum(results.receipt["desk"]["base"] - (days.max(1) + days.min(1)) / 2, 0)
    futures = results.tables["trades"].query("instrument == 'future'")
    assert futures.payoff.to_numpy() == pytest.approx(heating.sum(), rel=1e-5)


def test_a_fit_of_extremes_keeps_its_numbers():
    scores = tailcast.load_results(HERE / "extremes-1").scores.set_index("metric").value
    amounts = read_input("amounts").amount
    excesses = amounts[amounts > scores.threshold] - scores.threshold
    shape, _, scale = genpareto.fit(excesses, floc=0)
    assert scores.peaks == len(excesses) == 90
    assert (scores.xi, scores.sigma) == pytest.approx((shape, scale), abs=0.005)


@pytest.mark.parametrize(
    ("name", "expected_codes"),
    [
        ("events-1", "truth_missing members_missing truth_rounded no_interval simulated"),
        ("cyclones-1", "forecast_missing variable_not_forecast sample_too_small no_interval"),
        ("wind-power-1", "truth_missing price_missing simulated"),
        ("degree-days-1", "forecast_missing simulated"),
        ("extremes-1", ""),
    ],
)
def test_coverage_gains_codes(name, expected_codes):
    codes = set(tailcast.load_results(HERE / name).coverage.code)
    assert codes - {"other"} == {"scored", *expected_codes.split()}


def test_a_direction_that_was_scored_as_linear_passes_a_deep_audit_with_a_note(tmp_path):
    paths = [HERE / "inputs" / f"direction-{role}.csv" for role in ("forecast", "truth")]
    errors = abs(np.subtract(*(pd.read_csv(path).wind_direction for path in paths)))
    results = tailcast.load_results(HERE / "directions-1")
    assert row(results.scores, "mae").value == pytest.approx(errors.mean())
    audit = tailcast.audit(HERE / "directions-1", deep=True)
    assert audit.mismatches == []
    assert "scored it as a linear variable" in " ".join(audit.notes)

    results = tailcast.verify({"one": paths[0]}, paths[1], metrics="mae", output=tmp_path)
    expected = np.minimum(errors, 360 - errors).mean()
    assert row(results.scores, "mae").value == pytest.approx(expected)
    audit = tailcast.audit(tmp_path, deep=True)
    assert (audit.mismatches, audit.notes) == ([], [])
