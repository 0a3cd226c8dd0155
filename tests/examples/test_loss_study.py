import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import tailcast

STUDY = Path(__file__).parents[2] / "examples" / "loss_study"


def rehearse(data, work):
    command = [sys.executable, STUDY / "run.py", data, "-o", work, "--quick"]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_folder_without_the_data_is_refused_before_any_work(tmp_path):
    done = rehearse(tmp_path, tmp_path / "work")
    assert done.returncode == 2 and "has no era5_weurope" in done.stderr
    assert not (tmp_path / "work").exists()


@pytest.mark.slow
def test_the_study_runs_and_resumes(shared_data, tmp_path, monkeypatch, capsys):
    first = rehearse(shared_data / "grids", tmp_path)
    assert first.returncode == 0, first.stderr
    work = tmp_path / "rehearsal"
    results = tailcast.load_results(work / "results")
    assert results.scores["model"].nunique() == 7
    peaks = results.tables["storms"].groupby("variable")["peak"].unique()
    assert [str(peak[0])[:10] for peak in peaks] == ["2022-07-19", "2022-02-18"]

    # Calibration's warm-up takes the first 20 days from every model.
    era5 = xr.load_dataset(shared_data / "grids" / "era5_weurope_1deg_6h_2020-2022.nc")["msl"]
    noons = era5.sel(time=slice("2022-02-04T12", "2022-08-01T12", 4))
    squares = (noons.diff("time") ** 2).weighted(np.cos(np.radians(era5["latitude"])))
    ours = results.scores.query(
        "model == 'persistence' and variable == 'mean_sea_level_pressure' "
        "and metric == 'rmse' and lead_hours == 24"
    )
    assert ours["value"].item() == pytest.approx(float(squares.mean()) ** 0.5, rel=1e-4)

    again = rehearse(shared_data / "grids", tmp_path)
    commands = [line.split()[1] for line in again.stdout.splitlines() if line[:9] == "tailcast "]
    assert (again.returncode, commands) == (0, ["verify", "backtest", "report"])

    monkeypatch.setattr("sys.argv", ["findings.py", str(work), str(tmp_path / "figures")])
    runpy.run_path(str(STUDY / "findings.py"), run_name="__main__")
    assert f"| `persistence` | {ours['value'].item() / 100:.2f} (" in capsys.readouterr().out
    assert len(list((tmp_path / "figures").glob("*.png"))) == 2
