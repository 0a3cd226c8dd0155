"""Audits of `verify` runs on simulated data, honest and tampered with."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from auditing.tampering import edit_ledger, edit_table, reseal, said
from simulated import days, exchangeable, forecast_grid, series, truth_grid

import tailcast
from tailcast import InputError, audit
from tailcast.auditing.deep import cells, study
from tailcast.auditing.ledgers import estimates_of, ledgers_of, metrics_of
from tailcast.cli import main
from tailcast.study.estimation.tabulate import score_tables
from tailcast.study.storing.receipt import labelled, locate_sources

STORED = Path(__file__).parents[1] / "stored" / "results-1"


def weather(starts=420):
    """In float32 kelvin, with gaps. A longer one begins with the values of a shorter."""
    rng = np.random.default_rng(0)
    forecast, truth = exchangeable(rng, 440, 5, (3, 4), name="t2m", units="K")
    forecast, truth = (
        (data + 280).astype("f4").assign_attrs(data.attrs) for data in (forecast, truth)
    )
    forecast.t2m.values[rng.random(forecast.t2m.shape) < 0.03] = np.nan
    truth.t2m.values[rng.random(truth.t2m.shape) < 0.02] = np.nan
    return forecast.isel(init=slice(starts)), truth.isel(time=slice(starts))


def write(home, starts=420):
    forecast, truth = weather(starts)
    forecast.to_zarr(home / "ens.zarr", mode="w", consolidated=False)
    (forecast.isel(member=0, drop=True) + 0.1).to_netcdf(home / "one.nc")
    truth.to_netcdf(home / "truth.nc")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = tmp_path_factory.mktemp("study")
    write(home)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        tailcast.verify(
            {"ens": "ens.zarr", "one": "one.nc"},
            "truth.nc",
            events=[">7.5 degC", "<p10", ">regional-p95"],
            regions=["south=40,50,-10,10"],
            resamples=200,
            output="run",
        )
    return home


@pytest.fixture
def home(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved")


def status(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["tailcast", "audit", *map(str, words)])
    with pytest.raises(SystemExit) as ended:
        main()
    return ended.value.code


@pytest.mark.slow
def test_every_row_is_accounted_for_from_another_directory(original):
    found, results = audit(original / "run", deep=True), tailcast.load_results(original / "run")
    assert (found.mismatches, found.notes, found.sums_only) == ([], [], {})
    rows = len(results.scores) + len(results.differences)
    assert found.rederived + found.value_only.total() == rows
    assert {"xi_gap", "xi_gap_median", "return_level"} <= set(found.value_only)
    assert "105 of 105 cells" in found.recomputed[0]


@pytest.mark.slow
def test_the_version_1_sample_passes(monkeypatch, capsys):
    assert status(monkeypatch, STORED) == 0
    assert "with intervals: 12 rows" in capsys.readouterr().out
    assert audit(STORED, deep=True)


def test_changed_missing_and_extra_files_are_named(home, monkeypatch, capsys):
    run = home / "run"
    (run / "coverage.csv").unlink()
    (run / "ledger" / "001.npz").touch()
    for name in ("scores.csv", "report.html"):
        (run / name).write_text((run / name).read_text() + "\n")
    assert status(monkeypatch, run) == 1
    named = [line.split()[1] for line in capsys.readouterr().out.splitlines() if "MISMATCH" in line]
    assert named == ["coverage.csv", "ledger/001.npz", "report.html", "scores.csv"]
    assert status(monkeypatch, home) == status(monkeypatch, run, "--cases", 3) == 2


@pytest.mark.slow
def test_a_rebuilt_page_is_no_mismatch(home):
    tailcast.load_results(home / "run").report(home / "run" / "report.html")
    assert audit(home / "run")


@pytest.mark.parametrize(
    ("table", "metric", "column", "expected"),
    [
        ("scores", "crps", "value", "value differs"),
        ("scores", "brier", "low", "low differs"),
        ("scores", "timing", "high", "high differs"),
        ("scores", "reach", "value", "value differs"),
        ("scores", "xi", "value", "results.nc gives"),
        ("differences", "rmse", "p_value", "p_value differs"),
        ("differences", "mae", None, "lacks the row"),
    ],
)
def test_an_edited_row_is_named_though_the_sums_match(home, table, metric, column, expected):
    edit_table(home / "run", table, f"metric == '{metric}'", column)
    (mismatch,) = audit(home / "run").mismatches
    assert mismatch.startswith(f"{table}.csv")
    assert expected in mismatch
    assert f"metric {metric}" in mismatch


@pytest.mark.slow
def test_an_edited_ledger_shows_in_the_scores_or_else_against_the_raw_inputs(home):
    edit_ledger(home / "run", "0|<p10|tail_crps|crps", 7)
    assert "metric twcrps, event <p10" in said(audit(home / "run"))

    forged = tailcast.load_results(home / "run")
    metrics = metrics_of(forged, ())
    tables = score_tables(estimates_of(ledgers_of(forged, metrics), metrics, 200), metrics)
    for name in ("scores", "differences"):
        own = getattr(forged, name)
        own = pd.concat([own[own.metric != "twcrps"], tables[name].query("metric == 'twcrps'")])
        forged = replace(forged, **{name: own})
    forged.save(home / "forged")
    assert audit(home / "forged")
    found = said(audit(home / "forged", deep=True))
    assert "2020-01-28 00:00 at 24 h in the region all, the ledger's <p10 tail_crps crps" in found


def test_a_damaged_ledger_is_a_mismatch(home):
    np.savez(home / "run" / "ledger" / "000.npz", starts=np.zeros(1))
    reseal(home / "run")
    assert "do not fit together" in said(audit(home / "run"))


@pytest.mark.parametrize("name", ["ens", "truth"])
@pytest.mark.slow
def test_one_edited_raw_value_is_found_beyond_the_sample(home, monkeypatch, name):
    monkeypatch.setattr(study, "_SAMPLED_VALUES", 1)
    forecast, truth = weather()
    if name == "ens":
        forecast.t2m.values[200, 0, 1, 2, 3] += 0.01
        forecast.to_zarr(home / "ens.zarr", mode="w", consolidated=False)
    else:
        truth.t2m.values[200, 2, 3] += 0.01
        truth.to_netcdf(home / "truth.nc")
    found = said(audit(home / "run", deep=True, data=home))
    assert "from 2020-07-18" in found
    assert f"{name} may have changed" in found or f"{name}, ens may have changed" in found


@pytest.mark.slow
def test_unchanged_inputs_are_only_sampled(original, monkeypatch):
    monkeypatch.setattr(study, "_SAMPLED_VALUES", 1)
    assert "1 of 105 cells" in audit(original / "run", deep=True).recomputed[0]


@pytest.mark.slow
def test_copied_inputs_with_later_starts_pass_in_small_slabs(home, monkeypatch):
    monkeypatch.setattr(cells, "_READ_VALUES", 50)
    write(home, starts=440)
    found = audit(home / "run", deep=True, data=home, cases=6)
    assert found.mismatches == []
    assert "the values that were recomputed agree" in found.notes[0]
    write(home, starts=400)
    assert "no longer hold the starts" in said(audit(home / "run", deep=True, data=home))


@pytest.mark.slow
def test_moved_inputs_can_be_named(tmp_path, monkeypatch, capsys):
    table = pd.DataFrame(np.random.default_rng(1).random((30, 3)), columns=["obs", "m1", "m2"])
    table.assign(time=days(30)).to_csv(old := tmp_path / "old.csv", index=False)
    tailcast.verify({"m": f"{old}#m*"}, f"{old}#obs", metrics="crps", output=tmp_path / "run")
    new = old.rename(tmp_path / "new.csv")
    assert status(monkeypatch, tmp_path / "run", "--deep") == 2
    assert "--input m=PATH" in capsys.readouterr().err
    moved = "--input", f"m={new}", "--input", f"truth={new}"
    assert status(monkeypatch, tmp_path / "run", "--deep", *moved) == 0


@pytest.mark.slow
def test_a_history_seasons_stations_and_a_metric_of_ones_own(tmp_path):
    def errors(pair):  # The name of a built-in statistic.
        return {"cube": pair.total(pair.error**3)}

    own = tailcast.Metric("cube", errors, lambda sums: sums["cube"] / sums["weight"])
    forecast, truth = exchangeable(np.random.default_rng(2), 100, 4, (1, 3))
    past = truth_grid(np.random.default_rng(3).normal(size=(800, 1, 3)), first="2017-01-01")
    forecast, truth, past = (
        data.isel(lat=0, drop=True).rename(lon="station").assign_coords(station=list("abc"))
        for data in (forecast, truth, past)
    )
    models = {"ens": forecast, "one": forecast.isel(member=[0])}
    metrics = [own, "default", "quantile_score"]
    options = {"by": "season", "record_rate": 0.02, "resamples": 200, "output": tmp_path}
    tailcast.verify(models, truth, history=past, metrics=metrics, **options)
    assert "cube" in audit(tmp_path).sums_only
    with pytest.raises(InputError, match="held in memory"):
        audit(tmp_path, deep=True)
    found = audit(
        tmp_path, deep=True, metrics=own, inputs=models | {"truth": truth, "history": past}
    )
    assert found.mismatches == []
    assert set(found.sums_only) <= {"station_mean_rmse", "station_skill"}
    assert "station_skill" in found.value_only


def test_a_rounded_truth_passes(tmp_path):
    values = 3 * np.random.default_rng(4).normal(size=(500, 5))
    models, truth = series(values[:, 0].round(), ens=values[:, 1:])
    results = tailcast.verify(models, truth, metrics=["crps", "brier"], output=tmp_path)
    assert results.coverage.reason.str.contains("is rounded").any()
    assert audit(tmp_path, deep=True, inputs=models | {"truth": truth})


@pytest.mark.parametrize("members", [3, 7, 50])
@pytest.mark.slow
def test_sums_that_cancel_within_one_pair_pass(tmp_path, members):
    values = np.random.default_rng(5).normal(size=(100, 1 + members))
    models, truth = series(values[:, 0], ens=values[:, 1:])
    tailcast.verify(models, truth, events=[">0", ">1.5"], resamples=200, output=tmp_path)
    assert audit(tmp_path, deep=True, inputs=models | {"truth": truth}).mismatches == []


def test_a_receipt_holds_no_credentials():
    url = "https://user:hunter2@127.0.0.1/a.zarr?X-Amz-Signature=abc123#t2m"
    located = locate_sources(labelled({"a": url}, truth=xr.Dataset()))
    assert located["sources"]["forecast:a"]["paths"] == ["https://127.0.0.1/a.zarr"]
    assert "hunter2" not in json.dumps(located)
    assert "abc123" not in json.dumps(located)


@pytest.mark.parametrize("option", ["--input", "--data"])
def test_a_misplaced_address_is_shown_without_its_signature(monkeypatch, capsys, option):
    assert status(monkeypatch, STORED, "--deep", option, "http://127.0.0.1/a?sig=abc123") == 2
    assert "abc123" not in capsys.readouterr().err


@pytest.mark.parametrize("key", ["sources", "directory"])
@pytest.mark.slow
def test_a_damaged_receipt_is_a_mismatch(home, key):
    receipt = home / "run" / "receipt.json"
    receipt.write_text(json.dumps(json.loads(receipt.read_text()) | {key: None}))
    assert "do not fit together" in said(audit(home / "run", deep=True))


@pytest.mark.slow
def test_groups_vector_winds_and_unequal_leads(tmp_path):
    rng = np.random.default_rng(5)
    parts = [truth_grid(rng.normal(size=(31, 2, 3)), name=n, units="m/s") for n in ("u10", "v10")]
    long = xr.merge([forecast_grid(rng.normal(size=(30, 2, 3, 2, 3)), t, (1, 2)) for t in parts])
    models = {"long": long, "short": long.isel(lead=[1]) + 1, "late": long.isel(init=slice(9, 30))}
    groups, truth = {"a": ["long", "short"], "b": ["late", "long"]}, xr.merge(parts)
    metrics = ["vector_rmse", "crps"]
    results = tailcast.verify(models, truth, groups=groups, metrics=metrics, output=tmp_path)
    found = audit(tmp_path, deep=True, inputs=models | {"truth": truth})
    assert (found.mismatches, found.sums_only) == ([], {})
    assert "vector_rmse" in set(results.differences.metric)


@pytest.mark.slow
def test_stated_quantiles_and_a_subfolder(tmp_path):
    rng = np.random.default_rng(6)
    table = pd.DataFrame(np.sort(rng.random((40, 3))), columns=["p10", "p50", "p90"])
    table.assign(obs=rng.random(40), time=days(40)).to_csv(tmp_path / "t.csv", index=False)
    results = tailcast.verify(tmp_path / "t.csv", resamples=200)
    replace(results, parts={"inner": results}).save(tmp_path / "run")
    assert audit(tmp_path / "run", deep=True).mismatches == []
    edit_table(tmp_path / "run" / "inner", "scores", "metric == 'quantile_score'", "value")
    reseal(tmp_path / "run")
    assert said(audit(tmp_path / "run")).startswith("inner: scores.csv: value differs")
