"""Results and reports hold no absolute path or user name, and can be moved. Simulated data."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from simulated import exchangeable

import tailcast
from tailcast import InputError, cyclones
from tailcast.report import packing
from tailcast.study.plan.planning import Plan
from tailcast.study.storing.portable_paths import make_receipt_redactor

STORED = Path(__file__).parents[1] / "stored"
USER_NAME, PROJECT_NAME = "analyst7", "client-project"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory, inside the home directory, with the inputs in `data`."""
    home = tmp_path / "home" / USER_NAME
    shutil.copytree(STORED / "inputs", home / PROJECT_NAME / "data")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("LOGNAME", USER_NAME)
    monkeypatch.chdir(home / PROJECT_NAME)
    # The page compresses its data. Store them as text, so that they can be searched.
    monkeypatch.setattr(packing, "pack", lambda data: (repr(data), ""))
    return home / PROJECT_NAME


def find_leaks(directory, tmp_path):
    secrets = [text.encode() for text in (USER_NAME, PROJECT_NAME, tmp_path.name)]
    contents = {p: p.read_bytes().replace(b"\0", b"") for p in directory.rglob("*") if p.is_file()}
    assert contents
    return [(p.name, secret) for p in contents for secret in secrets if secret in contents[p]]


def run_study(path, output=None):
    forecasts = {"ens": f"{path}#m*"}
    return tailcast.verify(forecasts, f"{path}#obs", metrics="crps", resamples=200, output=output)


def read_stored_path(results_directory):
    receipt = json.loads((results_directory / "receipt.json").read_text())
    assert receipt["directory"] == "."
    return receipt["sources"]["truth"]["paths"][0]


RUNS = {
    "verify": lambda data, output: run_study(data / "rounded.csv", output),
    "extremes": lambda data, output: tailcast.extremes(data / "amounts.csv", output=output),
    "cyclones": lambda data, output: cyclones.verify(
        {"ens": data / "tracks-ens.csv"}, best_track=data / "best-track.csv", output=output
    ),
    "wind-power": lambda data, output: tailcast.backtest(
        "wind-power",
        {"ens": data / "power-ens.nc"},
        data / "power-truth.nc",
        prices=f"{data}/prices.csv#timezone=UTC",
        output=output,
    ),
    "degree-days": lambda data, output: tailcast.backtest(
        "degree-days",
        {"ens": data / "temperature-e*.nc"},
        data / "temperature-truth.nc",
        output=output,
    ),
}


@pytest.mark.parametrize("kind", RUNS)
@pytest.mark.slow
def test_results_leak_nothing_and_move_with_their_inputs(project, tmp_path, monkeypatch, kind):
    results = RUNS[kind](project / "data", project / "out" / "run")
    results.report(project / "out" / "page.html")
    assert find_leaks(project / "out", tmp_path) == []
    monkeypatch.chdir(tmp_path)
    moved = project.rename(tmp_path / "moved")
    assert tailcast.audit(moved / "out" / "run", deep=kind != "extremes").mismatches == []


@pytest.mark.parametrize(
    "spelling",
    [
        "data/rounded.csv",
        "{project}/data/round*.csv",
        "{project}/d*/rounded.csv",
        "{project}//data/./rounded.csv",
        "file://{project}/data/rounded.csv",
        f"~/{PROJECT_NAME}/data/rounded.csv",
        f"../../{USER_NAME}/{PROJECT_NAME}/data/rounded.csv",
        f"../{PROJECT_NAME}/data/rounded.csv",
    ],
)
def test_no_spelling_of_a_path_leaks(project, tmp_path, monkeypatch, spelling):
    run_study(spelling.format(project=project), "run")
    assert find_leaks(project / "run", tmp_path) == []
    monkeypatch.chdir(tmp_path)
    audit = tailcast.audit(project / "run", deep=True)
    assert (audit.mismatches, audit.notes) == ([], [])


def test_resumable_work_leaks_nothing_and_a_moved_study_reruns(project, tmp_path, monkeypatch):
    monkeypatch.setattr(Plan, "is_quick", False)
    expected = run_study(project / "data" / "rounded.csv", project / "run").scores
    assert len(list((project / "run" / ".tailcast-work").iterdir())) > 1
    assert find_leaks(project / "run", tmp_path) == []
    moved = project.rename(tmp_path / "moved")
    assert run_study(moved / "data" / "rounded.csv", moved / "run").scores.equals(expected)


@pytest.mark.slow
def test_results_outside_the_home_directory_do_not_name_it(project, tmp_path, monkeypatch):
    run_study(project / "data" / "rounded.csv", tmp_path / "run")
    assert read_stored_path(tmp_path / "run") == "data/rounded.csv"
    assert find_leaks(tmp_path / "run", tmp_path) == []
    assert tailcast.audit(tmp_path / "run", deep=True)

    monkeypatch.chdir(tmp_path / "run")
    with pytest.raises(InputError, match="--data"):
        tailcast.audit(tmp_path / "run", deep=True)
    run_study(project / "data" / "rounded.csv", tmp_path / "other")
    assert read_stored_path(tmp_path / "other") == f"~/{PROJECT_NAME}/data/rounded.csv"
    assert tailcast.audit(tmp_path / "other", deep=True)


def test_a_directory_named_after_the_user_is_masked(project, tmp_path):
    data = shutil.copytree(project / "data", tmp_path / "scratch" / USER_NAME)
    run_study(data / "rounded.csv", "run")
    assert read_stored_path(project / "run") == "../../../../scratch/$USER/rounded.csv"
    assert find_leaks(project / "run", tmp_path) == []
    assert tailcast.audit("run", deep=True)


def test_symbolic_links_keep_the_shortest_route(project, tmp_path):
    (project / "data").rename(tmp_path / "archive")
    (project / "data").symlink_to(tmp_path / "archive")
    (tmp_path / "alias").symlink_to(project)
    run_study(tmp_path / "alias" / "data" / "rounded.csv", tmp_path / "alias" / "run")
    assert read_stored_path(project / "run") == "../data/rounded.csv"


@pytest.mark.slow
def test_saving_again_rebases_the_paths_of_results_and_parts(project):
    run_study("data/rounded.csv", "run")
    results = tailcast.load_results("run")
    copy = replace(results, parts={"inner": results}).save(project / "a" / "b")
    assert read_stored_path(copy) == "../../data/rounded.csv"
    assert read_stored_path(copy / "inner") == "../../../data/rounded.csv"


def test_redaction_keeps_same_named_files_distinct_and_other_text_intact():
    paths = ["/data/a/v1/fc.nc", "/data/b/v1/fc.nc", "/data/obs.nc", "https://host.test/data/x.nc"]
    redact = make_receipt_redactor({"sources": {"truth": {"paths": paths, "overrides": {}}}})
    assert redact(", ".join(paths)) == "a/v1/fc.nc, b/v1/fc.nc, obs.nc, https://host.test/data/x.nc"
    assert redact("5 m/data/s") == "5 m/data/s"


@pytest.mark.slow
def test_a_curve_that_only_the_site_table_names_does_not_leak(project, tmp_path):
    curve_path = project / "curve.csv"
    curve_path.write_text("wind_speed,power,remark\n0,0,a\n3,0,b\n12,3,c\n25,3,d\n")
    wind = {"name": "100m_wind_speed", "units": "m/s"}
    forecast, truth = (abs(d) * 8 for d in exchangeable(np.random.default_rng(0), 15, 4, **wind))
    position = {"lat": truth.lat[:1].values, "lon": truth.lon[:1].values}
    site_table = pd.DataFrame({"site": "a", **position, "curve": str(curve_path)})
    results = tailcast.backtest(
        "wind-power", {"ens": forecast}, truth, site_table=site_table, lead="24h", output="run"
    )
    assert "power curve (curve.csv)" in " ".join(results.receipt["findings"])
    assert find_leaks(project / "run", tmp_path) == []


@pytest.mark.slow
@pytest.mark.parametrize("command", ["calibrate", "persistence", "model"])
def test_the_notes_of_a_forecast_file_name_no_directory(project, tmp_path, command):
    path, output = project / "input.nc", project / "out" / "forecast.nc"
    output.parent.mkdir()
    options = {"output": output, "on_note": (notes := []).append}
    source = f"{path}#shift=24h"  # The note on a shift names the file.
    if command == "calibrate":
        forecast, truth = exchangeable(np.random.default_rng(0), 40, 4)
        truth.to_netcdf(path)
        tailcast.calibrate(forecast, truth=source, **options)
    else:
        shutil.copy(STORED / "initial.nc", path)
        model = "persistence" if command == "persistence" else STORED / "ept-1"
        tailcast.forecast(model, initial=source, lead="12h", **options)
    assert str(path) in " ".join(notes)
    assert "input.nc is moved" in xr.load_dataset(output).attrs["notes"]
    assert find_leaks(output.parent, tmp_path) == []
