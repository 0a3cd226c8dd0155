import hashlib
import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from simulated import exchangeable

from tailcast import InputError, Results, load_results, verify

NAMES = ["=SUM(A1)", "'+NA"]


@pytest.fixture(scope="module")
def results():
    forecast, truth = exchangeable(np.random.default_rng(0), 60, 4)
    return verify(
        {NAMES[0]: forecast, NAMES[1]: forecast + 1, "007": forecast.isel(member=0)}, truth
    )


def test_a_folder_opens_whole(results, tmp_path):
    loaded = load_results(results.save(tmp_path / "run"))
    for name in ("scores", "differences", "coverage"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(results, name), rtol=1e-10)
    assert loaded.tables.keys() == results.tables.keys()
    xr.testing.assert_equal(loaded.arrays, results.arrays)
    np.testing.assert_equal(loaded.ledger, results.ledger)
    assert loaded.receipt["simulated"]


def test_the_folder_has_the_documented_files_and_true_sums(results, tmp_path):
    results.save(tmp_path)
    header = (tmp_path / "scores.csv").read_text().partition("\n")[0]
    assert header == "model,variable,region,lead_hours,metric,event,value,low,high,n,units"
    receipt = json.loads((tmp_path / "receipt.json").read_text())
    assert receipt["format_version"] == 2
    assert {"differences.csv", "coverage.csv", "results.nc", "report.html", "ledger/000.npz"} < set(
        receipt["sha256"]
    )
    for name, digest in receipt["sha256"].items():
        assert hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() == digest


def test_names_stay_text_in_a_spreadsheet(results, tmp_path):
    models = pd.read_csv(results.save(tmp_path) / "scores.csv", dtype=str).model
    assert set(models) == {"'=SUM(A1)", "''+NA", "007"}


@pytest.mark.parametrize("name", ["notes.txt", "scores.csv", "report.html", "ledger/mine.txt"])
@pytest.mark.slow
def test_only_untouched_results_are_replaced(results, tmp_path, name):
    results.save(tmp_path)
    results.save(tmp_path)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        results.save(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_failure_while_writing_keeps_the_earlier_results(results, tmp_path, monkeypatch):
    before = (results.save(tmp_path / "run") / "receipt.json").read_bytes()

    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Results, "report", fail)
    with pytest.raises(InputError, match="No space left"):
        results.save(tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert (tmp_path / "run" / "receipt.json").read_bytes() == before


def test_a_folder_that_is_not_whole_or_is_too_new_is_refused(results, tmp_path):
    with pytest.raises(InputError, match="not a results folder"):
        load_results(tmp_path)
    results.save(tmp_path)
    scores = tmp_path / "scores.csv"
    scores.write_text("".join(scores.read_text().splitlines(keepends=True)[:10]))
    with pytest.raises(InputError, match=r"scores\.csv has changed"):
        load_results(tmp_path)
    receipt = tmp_path / "receipt.json"
    receipt.write_text(json.dumps(json.loads(receipt.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="newer tailcast"):
        load_results(tmp_path)


@pytest.mark.slow
def test_the_current_folder_is_filled_in_place(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inode = tmp_path.stat().st_ino
    results.save(".")
    results.save(".")
    assert tmp_path.stat().st_ino == inode
    assert len(load_results(".").scores) == len(results.scores)


def test_an_output_that_cannot_be_written_is_refused_before_any_reading(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file is not a folder"):
        verify({"m": "absent.nc"}, "absent.nc", output=tmp_path / "file" / "run")
