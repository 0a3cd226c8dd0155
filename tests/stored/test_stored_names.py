"""New files use the names that version 1 stored, whatever the Python names are. Simulated data."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from simulated import exchangeable, forecast_grid, truth_grid

import tailcast
from tailcast import compiling
from tailcast.auditing.plain.statistics import STATISTICS
from tailcast.cyclones.ledger import Sums
from tailcast.scores.stored_names import BUILT_IN_SUMS, SAMPLE_SUMS, assign_statistic_names
from tailcast.study.analyses.reach import OF_BANDS
from tailcast.study.catalogue import METRICS
from tailcast.study.storing.migrations import add_coverage_codes
from tailcast.study.work import journal

HERE = Path(__file__).parent
PACKAGE_DIRECTORY = Path(tailcast.__file__).parent
BUILT_IN_METRICS = [m for m in (METRICS | OF_BANDS).values() if isinstance(m, tailcast.Metric)]


def test_every_built_in_statistic_has_an_explicit_name():
    assert set(assign_statistic_names(BUILT_IN_METRICS).values()) == set(BUILT_IN_SUMS)
    assert set(STATISTICS) <= set(BUILT_IN_SUMS)


def test_renamed_statistics_write_the_ledger_and_codes_of_version_1(monkeypatch, tmp_path):
    for index, metric in enumerate(BUILT_IN_METRICS):
        monkeypatch.setattr(metric.statistic, "__name__", f"renamed_{index}")
    expected = tailcast.load_results(HERE / "events-1")
    path = HERE / "inputs" / "rounded.csv"
    results = tailcast.verify(
        {"ens": f"{path}#m*"},
        f"{path}#obs",
        events=[">2", ">p90"],
        metrics=[name for name in expected.receipt["metrics"] if name in METRICS],
        resamples=200,
        output=tmp_path,
    )
    assert set(results.ledger[0]) == {key for key in expected.ledger[0] if "big_misses" not in key}
    assert set(results.coverage.code) == set(expected.coverage.code)
    assert "35 of the ledger's 81 sums" in tailcast.audit(tmp_path, deep=True).recomputed[0]
    assert tailcast.audit(HERE / "events-1", deep=True).mismatches == []


def test_the_audit_recognises_the_sums_of_every_built_in_metric(tmp_path):
    rng, rain = np.random.default_rng(0), {"name": "total_precipitation_24h", "units": "mm"}
    forecast, truth = (data.clip(0) for data in exchangeable(rng, 120, 4, (8, 8), **rain))
    history = truth_grid(rng.normal(size=(2500, 8, 8)).clip(0), first="2012-01-01", **rain)
    results = tailcast.verify(
        {"ens": forecast},
        truth,
        history=history,
        metrics=list(METRICS),
        resamples=200,
        output=tmp_path,
    )
    stored_sums = {tuple(key.split("|")[2:]) for key in results.ledger[0] if "|" in key}
    assert {key for key in stored_sums if key[1] not in SAMPLE_SUMS} == {
        (statistic, name) for statistic, names in BUILT_IN_SUMS.items() for name in names
    }
    assert tailcast.audit(tmp_path).mismatches == []


def test_the_version_1_note_on_training_times_gains_its_code():
    reason = (
        "ept was trained on 3 of the 1,200 valid times scored (2020-01-01 to 2020-01-03), so its "
        "scores are not a fair test. Choose others with --start and --end."
    )
    coverage = pd.DataFrame({"status": ["note"], "reason": [reason], "group": ["a"]})
    assert add_coverage_codes(coverage).loc[0].tolist() == ["note", reason, "seen_in_training", "a"]


def test_a_new_cyclone_ledger_has_the_arrays_of_version_1():
    for expected in tailcast.load_results(HERE / "cyclones-1").ledger:
        np.testing.assert_equal(Sums.from_arrays(expected).to_arrays(), expected)


def list_keys(value, prefix=""):
    """Return the dotted path of every key in nested JSON."""
    if isinstance(value, list):
        return {key for item in value for key in list_keys(item, prefix)}
    items = value.items() if isinstance(value, dict) else ()
    return {
        path for key, item in items for path in (prefix + key, *list_keys(item, f"{prefix}{key}."))
    }


def test_a_new_fit_has_the_keys_and_dtypes_of_version_1(tmp_path):
    forecast, truth = exchangeable(
        np.random.default_rng(0), 40, 4, (2, 2), name="t2m", units="degC"
    )
    forecast.to_netcdf(tmp_path / "raw.nc")
    path, expected_path = tmp_path / "fit.npz", HERE / "fit-grid-1.npz"
    tailcast.calibrate(tmp_path / "raw.nc", truth=truth, save_fit=path, output=tmp_path / "out.nc")
    with np.load(path) as fit, np.load(expected_path) as expected:
        assert set(fit) == set(expected)
        for name in ("states", "shapes", "lessons", "known"):
            assert fit[f"0/86400/{name}"].dtype == expected[f"0/86400/{name}"].dtype
    header, expected_header = (
        json.loads(zipfile.Path(file, "header.json").read_bytes()) for file in (path, expected_path)
    )
    assert header["space"] == "Grid"
    assert list_keys(header) >= list_keys(expected_header)
    assert tmp_path.name.encode() not in path.read_bytes().replace(b"\0", b"")


@pytest.mark.parametrize("kind", ["ept", "gencast"])
def test_a_new_model_has_the_config_keys_and_weight_names_of_version_1(kind, tmp_path):
    values = np.random.default_rng(0).normal(280, size=(400, 5, 6))
    data = truth_grid(values, lat=50 + np.arange(5.0), lon=np.arange(6.0), name="t2m", units="K")
    data = data.assign_coords(time=pd.date_range("2001-01-01", periods=400, freq="6h"))
    tailcast.train(kind, data=data, output=tmp_path / "model", steps=1, width=8, layers=2, batch=8)

    def list_names(directory):
        description = json.loads((directory / "model.json").read_bytes())
        del description["data"]["variables"], description["training"]["command"]
        with safe_open(directory / "weights.safetensors", "np") as weights:
            return list_keys(description), set(weights.keys())

    keys, weight_names = list_names(tmp_path / "model")
    expected_keys, expected_weight_names = list_names(HERE / f"{kind}-1")
    assert expected_keys - keys == set()
    assert weight_names == expected_weight_names


def test_the_caches_name_existing_sources():
    assert list(PACKAGE_DIRECTORY.glob(compiling.INLINED_SOURCES))
    assert {path.name for path in PACKAGE_DIRECTORY.iterdir()} >= journal._BYSTANDERS


def test_input_identities_equal_those_of_version_1():
    """Otherwise, a deep audit of an old directory recomputes every cell instead of a sample."""
    truth = truth_grid(np.arange(40.0).reshape(10, 2, 2))
    forecast = forecast_grid(np.arange(72.0).reshape(9, 1, 2, 2, 2), truth)
    receipt = tailcast.verify({"ens": forecast}, truth, metrics="crps").receipt
    identities = {name: r["identity"] for name, r in receipt["comparisons"][0]["read"].items()}
    assert identities == {
        "truth": "4c78ae88e9b42e501f9a6f03947e78c452a01e02ff4fd510c15ee80b4edbc9ee",
        "forecast:ens": "39af37aaac24c38e988f5891675a5defbabc5153acd31d68ca93a4c1e2bdcdc5",
    }
