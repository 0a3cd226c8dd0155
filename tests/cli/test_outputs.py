"""Failed writes, and outputs inside inputs, on simulated data."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from cyclones.storms import best_track, perfect

from tailcast import InputError
from tailcast.outputs import WORK, staged

VERIFY = "verify table.csv --metric rmse -o"
CALIBRATE = "calibrate table.csv#forecast --truth table.csv#obs -o"


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generator, days = np.random.default_rng(0), pd.date_range("2022-01-01", periods=60)
    observed = generator.uniform(0.1, 0.9, days.size)
    table = pd.DataFrame({"valid_time": days, "lead_h": 24, "obs": observed})
    table.assign(forecast=observed + generator.normal(0, 0.03, 60)).to_csv("table.csv", index=False)
    pd.DataFrame({"value": generator.exponential(size=1000)}).to_csv("peaks.csv", index=False)
    best_track().to_csv("best.csv", index=False)
    perfect(best_track()).to_csv("tracks.csv", index=False)
    maps = xr.Dataset(coords={"lat": np.arange(30.0), "lon": np.arange(125.0, 155)})
    maps["msl"] = 1010 - 40 * np.exp(-((maps.lat - 15) ** 2 + (maps.lon - 140) ** 2) / 8)
    maps.msl.attrs["units"] = "hPa"
    maps.expand_dims(time=pd.date_range("2024-08-01", periods=8, freq="6h")).to_netcdf("maps.nc")


def read_tree(directory):
    """Return the content of each file, apart from reusable work."""
    paths = (path for path in directory.rglob("*") if path.is_file() and WORK not in path.parts)
    return {path: path.read_bytes() for path in paths}


def run_with_size_limit(line, max_bytes):
    import resource

    return subprocess.run(
        [sys.executable, "-B", "-m", "tailcast", *line.split()],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes)),
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs RLIMIT_FSIZE")
@pytest.mark.parametrize(
    ("line", "max_bytes"),
    [
        *[(f"{CALIBRATE} out.{suffix}", 6000) for suffix in ("nc", "zarr", "csv", "parquet")],
        (f"{CALIBRATE} out.nc --save-fit fit", 20_000),
        ("forecast persistence --initial maps.nc --lead 12h -o out.nc", 30_000),
        ("track maps.nc --best-track best.csv -o out.csv", 100),
        (f"{VERIFY} run", 6000),
        ("extremes peaks.csv#value --per-year 365 -o run", 6000),
        ("backtest wind-power table.csv --lead 24h -o run", 6000),
        ("cyclones tracks.csv --best-track best.csv -o run", 6000),
        ("report run", 6000),
    ],
)
def test_a_failed_write_exits_2_and_changes_nothing(command, tmp_path, line, max_bytes):
    if line.endswith("run"):
        assert not command(*VERIFY.split(), "run")[0]
    expected = read_tree(tmp_path)
    process = run_with_size_limit(line, max_bytes)
    assert process.returncode == 2 and "Traceback" not in process.stderr, process.stderr
    assert os.strerror(errno.EFBIG) in process.stderr.splitlines()[-1]
    assert read_tree(tmp_path) == expected


@pytest.mark.slow
@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_standard_output_exits_2():
    with Path("/dev/full").open("w") as full:
        arguments = [sys.executable, "-m", "tailcast", "inspect", "table.csv"]
        process = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 2 and len(process.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("in_place", "failing_move"), [(False, 0), (False, 1), *[(True, index) for index in range(5)]]
)
def test_a_failed_rename_restores_the_earlier_output(tmp_path, monkeypatch, in_place, failing_move):
    output, names = tmp_path / "run", ("index", "a", "b")
    output.mkdir()
    for name in names:
        (output / name).write_text("old")
    monkeypatch.chdir(output if in_place else tmp_path)
    expected, replace, moves = read_tree(tmp_path), Path.replace, []

    def replace_or_fail(source, target):
        moves.append(source)
        if len(moves) == failing_move + 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(InputError, match="No space"), staged(output, index="index") as draft:
        draft.mkdir()
        for name in names:
            (draft / name).write_text("new")
    assert read_tree(tmp_path) == expected


@pytest.mark.parametrize("source", ["data", "data/*", "data/**/*.csv"])
@pytest.mark.slow
def test_results_inside_an_input_are_not_read_as_data(command, tmp_path, source):
    (tmp_path / "data").mkdir()
    Path("table.csv").rename("data/table.csv")
    line = f"verify a={source}#forecast --truth {source}#obs --metric rmse -o data/run".split()
    assert not command(*line)[0]
    expected = Path("data/run/scores.csv").read_text()
    assert not command("report", "data/run", "-o", "data/page.html")[0]
    assert not command(*line)[0]
    assert Path("data/run/scores.csv").read_text() == expected


@pytest.mark.parametrize(
    "line",
    [
        "calibrate t*.csv#forecast --truth table.csv#obs -o tuned.csv",
        "calibrate table.csv#forecast --truth .#obs -o new/out.zarr",
        "calibrate **/tab*#forecast --truth table.csv#obs -o out.csv --save-fit a/b/table.fit",
        "track maps.nc --best-track b*.csv -o b2.csv",
        "forecast persistence --initial *.nc --lead 6h -o out.nc",
    ],
)
def test_a_data_file_may_not_become_part_of_its_input(command, line):
    status, _, message = command(*line.split())
    assert status == 2 and "would become part of the input" in message
