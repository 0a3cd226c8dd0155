"""Every release must open what an earlier one stored. These files are never made again.

They come from simulated.csv and the simulated data in `inputs`, and the models from simulated maps.
Reports are omitted for their size.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from simulated import plain_crps, row

import tailcast

HERE = Path(__file__).parent


@pytest.fixture
def table():
    return pd.read_csv(HERE / "simulated.csv", parse_dates=["init_time"])


def test_a_version_1_results_folder_opens_whole(table, tmp_path):
    results = tailcast.load_results(HERE / "results-1")
    expected = plain_crps(table.filter(regex=r"m\d").T, table.obs.to_numpy()).mean()
    assert row(results.scores, "crps", model="ens").value == pytest.approx(expected)
    assert row(results.differences, "crps").reference == "ens"
    assert results.coverage.pairs[0] == 61
    assert results.arrays.rank_histogram.sel(lead="24h").sum() == pytest.approx(1)
    assert results.ledger[0]["0||crps|crps"].sum() / 61 == pytest.approx(expected)
    assert results.report(tmp_path / "page.html").stat().st_size > 0


def test_a_version_1_fit_removes_the_bias_that_it_learned(table, tmp_path):
    later = table.assign(init_time=table.init_time + pd.Timedelta(days=62)).head(20)
    later.to_csv(tmp_path / "later.csv", index=False)
    output = tmp_path / "calibrated.nc"
    tailcast.calibrate(f"{tmp_path}/later.csv#m*", fit=HERE / "fit-1.npz", output=output)
    models = {"raw": f"{tmp_path}/later.csv#m*", "calibrated": output}
    scores = tailcast.verify(models, f"{tmp_path}/later.csv#obs", metrics="bias").scores
    assert row(scores, "bias", model="raw").value > 0.8
    assert abs(row(scores, "bias", model="calibrated").value) < 0.3


@pytest.mark.parametrize("kind", ["ept", "gencast"])
def test_a_version_1_model_makes_the_forecast_that_it_made_then(kind, tmp_path):
    asked = {"lead": "36h", "step": "12h", "members": 2, "start": "2001-04-10T18:00"}
    output = tmp_path / "forecast.nc"
    tailcast.forecast(HERE / f"{kind}-1", initial=HERE / "initial.nc", output=output, **asked)
    now, then = xr.load_dataset(output), xr.load_dataset(HERE / f"{kind}-1-forecast.nc")
    for name in ("2m_temperature", "mean_sea_level_pressure"):
        assert abs(now[name].values - then[name].values).max() < 1e-3 * then[name].std()


@pytest.mark.parametrize("space_type", ["grid", "cells"])
def test_a_version_1_fit_gives_the_output_that_it_gave_then(space_type, tmp_path):
    output, fit = tmp_path / "calibrated.nc", HERE / f"fit-{space_type}-1.npz"
    tailcast.calibrate(HERE / "inputs" / f"raw-{space_type}.nc", fit=fit, output=output)
    expected = np.load(HERE / f"fit-{space_type}-1-output.npy")
    np.testing.assert_allclose(xr.load_dataset(output)["2m_temperature"], expected, atol=1e-4)


def test_a_version_2_results_directory_opens_whole(tmp_path):
    table = pd.read_csv(HERE / "inputs" / "rounded.csv").dropna(subset="obs")
    expected = plain_crps(table.filter(regex=r"m\d").T, table.obs.to_numpy()).mean()
    results = tailcast.load_results(HERE / "results-2")
    assert (results.receipt["format_version"], results.receipt["simulated"]) == (2, True)
    assert row(results.scores, "crps").value == pytest.approx(expected)
    assert {"scored", "truth_missing", "members_missing"} <= set(results.coverage.code)
    assert tailcast.audit(HERE / "results-2", deep=True).mismatches == []
    assert results.report(tmp_path / "page.html").stat().st_size > 0
