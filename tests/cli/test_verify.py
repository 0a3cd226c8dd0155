import numpy as np
import pandas as pd
import pytest
from simulated import DAY, exchangeable, row

import tailcast


@pytest.fixture
def folder(tmp_path, monkeypatch):
    forecast, truth = exchangeable(np.random.default_rng(0), 30, 4, name="t2m")
    forecast, truth = (280 + 5 * data for data in (forecast, truth))
    forecast.to_netcdf(tmp_path / "forecast.nc")
    truth.to_netcdf(tmp_path / "truth.nc")
    truth.assign_coords(time=truth.time + 900 * DAY).to_netcdf(tmp_path / "later.nc")
    truth.rename(t2m="ozone").to_netcdf(tmp_path / "ozone.nc")
    (truth - 273.15).to_netcdf(tmp_path / "celsius.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "truth.nc").read_bytes()[:3000])
    (tmp_path / "twice.csv").write_text("time,obs,m1,m2\n2020-01-01,1,2,3\n2020-01-01,1,2,4\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_flags_toml_and_python_build_the_same_study(folder, command, monkeypatch):
    flags = [
        "--event",
        ">285",
        "--region",
        "west=40,60,-10,5",
        "--lead",
        "24h",
        "--end",
        "2020-01-20",
    ]
    status, output, _ = command(
        "verify", "mine=forecast.nc", "--truth", "truth.nc", "-o", "flags", *flags
    )
    assert status == 0
    assert "mine" in output
    assert "report.html" in output
    (folder / "study.toml").write_text(
        'truth = "truth.nc"\noutput = "toml"\nevents = [">285"]\nregions = ["west=40,60,-10,5"]\n'
        'leads = ["1d"]\nend = 2020-01-20\n[forecasts]\nmine = "forecast.nc"\n'
    )
    tailcast.verify(
        {"mine": "forecast.nc"},
        "truth.nc",
        events=">285",
        regions="west=40,60,-10,5",
        leads="24h",
        end="2020-01-20",
    ).save("python")
    monkeypatch.chdir("/")  # A study file's paths are taken from its own folder.
    assert command("verify", folder / "study.toml")[0] == 0
    assert (
        len({(folder / way / "scores.csv").read_text() for way in ("flags", "toml", "python")}) == 1
    )
    assert row(pd.read_csv(folder / "toml" / "scores.csv"), "crps").n == 21 * 20


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent.nc --truth truth.nc", ["absent.nc"]),
        ("forecast.nc --truth cut.nc", ["cut.nc"]),
        ("forecast.nc --truth later.nc", ["share no times", "later.nc", "2022-06"]),
        ("forecast.nc --truth ozone.nc", ["share no variable", "ozone"]),
        ("forecast.nc --truth celsius.nc", ["implausible", "#units="]),
        ("twice.csv", ["twice.csv", "line"]),
        ("forecast.nc", ["--truth"]),
        ("a=forecast.nc a=truth.nc --truth truth.nc", ["Two forecasts"]),
        ("absent.toml", ["absent.toml"]),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(folder, command, arguments, words):
    before = set(folder.iterdir())
    status, output, message = command("verify", *arguments.split(), "-o", "out")
    assert (status, output) == (2, "")
    assert all(word in message for word in words), message
    assert message.count("\n") == 1
    assert set(folder.iterdir()) == before


def test_a_folder_that_holds_something_else_is_left_alone(folder, command):
    status, _, message = command("verify", "forecast.nc", "--truth", "truth.nc", "-o", ".")
    assert status == 2
    assert "new or empty folder" in message
    assert not (folder / "scores.csv").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('truth = "truth.nc"\nevent = ">1"\nforecasts = "forecast.nc"', "Did you mean events"),
        ('[forecasts]\nm = "forecast.nc"\ntruth = "truth.nc"', "Move it above"),
        ("truth = truth.nc", "line 1"),
        ('truth = "truth.nc"', "'forecasts' is missing"),
    ],
)
def test_a_bad_study_file_is_named(folder, command, text, cause):
    (folder / "study.toml").write_text(text)
    status, _, message = command("verify", "study.toml")
    assert status == 2
    assert "study.toml" in message
    assert cause in message


@pytest.mark.slow
def test_the_gate_sets_the_exit_status_and_the_results_are_still_written(command, tmp_path):
    rng = np.random.default_rng(0)
    obs = rng.normal(size=200)
    columns = {"obs": obs, "good": obs + rng.normal(0, 0.2, 200), "bad": obs + rng.normal(size=200)}
    path = tmp_path / "simulated.csv"
    pd.DataFrame({"time": pd.date_range("2020", periods=200), **columns}).to_csv(path, index=False)
    run = "verify", f"good={path}#good", f"bad={path}#bad", "--truth", f"{path}#obs"
    run += "--metric", "rmse", "-o", tmp_path / "run"

    for name, message in ("rsme", "Did you mean rmse"), ("mae", "Add it with --metric mae"):
        status, _, messages = command(*run, "--gate", name)
        assert (status, message in messages) == (2, True)
        assert not (tmp_path / "run").exists()
    status, _, messages = command(*run, "--gate", "rmse")
    assert (status, "bad is worse than good on rmse" in messages) == (1, True)
    assert (tmp_path / "run" / "scores.csv").exists()
    assert command(*run, "--gate", "rmse", "--reference", "bad")[0] == 0
