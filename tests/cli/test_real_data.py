"""Figures computed apart from tailcast, from public data, reached through the command line."""

import pandas as pd
import pytest
from simulated import row


def scores_of(command, folder, *arguments):
    status, _, message = command("verify", *arguments, "-o", folder)
    assert status == 0, message
    return pd.read_csv(folder / "scores.csv")


def test_magdeburg_and_sylt(shared_data, command, tmp_path):
    table = shared_data / "stations" / "ecmwf_ens_t2m_magdeburg_sylt_2002_2014.csv.gz"
    events = [f"--event=>p{percent}" for percent in (90, 95, 99)]
    scores = scores_of(
        command,
        tmp_path,
        f"ens={table}#m*",
        f"hres={table}#hres",
        "--truth",
        f"{table}#obs",
        *events,
    )
    ens = scores[scores.model == "ens"]
    magdeburg, sylt = "station:10361", "station:10020"
    for region, lead, crps in (
        (magdeburg, 24, 0.9880),
        (magdeburg, 48, 1.0534),
        (sylt, 24, 1.3167),
    ):
        assert row(ens, "crps_empirical", lead=lead, region=region).value == pytest.approx(
            crps, abs=1e-4
        )
    for region, ratios in {magdeburg: [1.165, 1.309, 1.406], sylt: [2.83, 5.0, 2250]}.items():
        found = [
            row(ens, "occurrence_ratio", lead=24, region=region, event=f">p{p}").value
            for p in (90, 95, 99)
        ]
        assert found == pytest.approx(ratios, rel=2e-3)
    assert row(pd.read_csv(tmp_path / "differences.csv"), "crps", lead=24).low > 0


def test_meps_winds(shared_data, command, tmp_path):
    scores = scores_of(
        command,
        tmp_path,
        shared_data / "stations" / "meps_ens_s10m_20190217.csv.gz",
        "--event",
        ">15",
    )
    assert row(scores, "crps_empirical").value == pytest.approx(1.0697, abs=1e-4)
    assert row(scores, "occurrence_ratio").value == pytest.approx(1.335, abs=1e-3)


def test_persistence_against_climatology_in_western_europe(shared_data, command, tmp_path):
    truth, *past = (
        shared_data / "grids" / f"era5_weurope_1deg_6h_{years}.nc"
        for years in ("2020-2022", "1950-1959", "1980-1989")
    )
    history = [f"--history={path}" for path in past]
    for model, more in {"persistence": [], "climatology": history}.items():
        options = (
            "--lead",
            "72h",
            "--step",
            "24h",
            "--every",
            "12h",
            "-o",
            tmp_path / f"{model}.zarr",
        )
        assert command("forecast", model, "--initial", truth, *options, *more)[0] == 0
    models = tmp_path / "persistence.zarr", tmp_path / "climatology.zarr"
    scores = scores_of(command, tmp_path / "run", *models, "--truth", truth, *history)
    expected = {
        ("persistence", 24): [643, 2.30],
        ("persistence", 72): [1056, 3.33],
        ("climatology", 24): [989, 3.39],
    }
    for (model, lead), values in expected.items():
        found = [
            row(scores, "rmse", lead=lead, model=model, variable=v).value
            for v in ("mean_sea_level_pressure", "2m_temperature")
        ]
        assert found == pytest.approx(values, rel=3e-3)

    heat = pd.read_csv(tmp_path / "run" / "records.csv").query(
        "variable == '2m_temperature' and event == '>record'"
    )
    july = heat[heat.time.str.startswith("2022-07-19 12")].iloc[0]
    assert july.points > 100
    assert july.margin > 5
    assert july.name in heat.index[:5]
