import hashlib
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
import xarray as xr
from models.analytic import T2M, analyses

import tailcast
from tailcast import models
from tailcast.errors import InputError
from tailcast.models import devices
from tailcast.models.gencast import published
from tailcast.models.task import RunOptions, Runs
from tailcast.weather.space import Grid

WITHOUT_TORCH = """
import sys
sys.modules["torch"] = None
import tailcast
from tailcast import models
models.forecast("persistence", initial="in.nc", lead="6h", output="out.nc")
for call in (lambda: models.load("."), lambda: models.train("ept", data="in.nc", output="model")):
    try:
        call()
    except tailcast.InputError as error:
        print(error)
"""


@pytest.fixture
def golden(shared_data):
    return shared_data.parent / "gencast/golden"


@pytest.mark.slow
def test_without_torch_the_baselines_work_and_models_name_the_remedy(tmp_path):
    analyses().to_netcdf(tmp_path / "in.nc")
    command = [sys.executable, "-c", WITHOUT_TORCH]
    printed = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert printed.stdout.count("pip install '.[models]'") == 2 and (tmp_path / "out.nc").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("model.pt", "is a pickle"),
        ("model.CKPT", "is a pickle"),
        ("model.nc", "is not a model. Use"),
        ("model.npz", "not a usable GenCast checkpoint"),
    ],
)
def test_other_files_are_refused(tmp_path, name, message):
    torch.save({"weights": torch.ones(2)}, tmp_path / name)
    with pytest.raises(InputError, match=message):
        models.load(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "years"),
    [
        ("GenCast 1p0deg Mini <2019.npz: ", "1979 2018"),
        ("GenCast 1p0deg Mini _2019.npz: ", "1979 2018"),
        ("GenCast%200p25deg%20Operational%20%3C2022.npz: ", "1979 2021"),
        ("a.npz: Trained from 1959 to 2018, tuned from 2016 to 2021. Test on 2022.", "1959 2021"),
        ("run_2024.npz: Random weights.", ""),
    ],
)
def test_training_years_are_taken_only_where_they_are_stated(text, years):
    stated = [time for period in published.stated_period(text) for time in period]
    ends = ("-01-01T00:00:00", "-12-31T23:59:59")
    assert list(map(str, stated)) == [y + end for y, end in zip(years.split(), ends, strict=False)]


@pytest.mark.parametrize(
    ("text", "mesh", "grid"),
    [
        ("GenCast 1p0deg Mini <2019.npz", 4, "181 x 360 grid"),
        ("a.npz: At 1deg resolution", 5, "181 x 360 grid"),
        ("GenCast 0p25deg <2019.npz: First trained at 1deg", 6, "721 x 1440 grid"),
        ("a.npz: At 0.1deg", 5, "None"),
        ("GenCast 1p0deg Mini <2019.npz", 2, "None"),
    ],
)
def test_a_published_model_keeps_to_its_grid(text, mesh, grid):
    assert str(published.stated_grid(text, mesh)) == grid


def test_cuda_is_used_when_present(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert devices.choose_device(None) == "cpu"
    with pytest.raises(InputError, match="no device 'cuda' here. Use --device cpu."):  # noqa: RUF043
        devices.choose_device("cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert [*map(devices.choose_device, (None, "cpu", "cuda:1"))] == ["cuda", "cpu", "cuda:1"]


@pytest.mark.slow
def test_a_checkpoint_runs_from_deepminds_own_layout(golden, tmp_path):
    path = shutil.copy(golden / "checkpoint.npz", tmp_path / "GenCast tiny <2020.npz")
    model, start = models.load(path, golden), "2020-02-29T06:00"
    options = {"lead": "12h", "members": 2, "sampler_steps": 2, "device": "cpu", "on_note": len}
    options |= {"start": start, "end": start, "output": tmp_path / "out.nc"}
    written = xr.load_dataset(models.forecast(model, initial=golden / "example.nc", **options))
    assert written.checkpoint_sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    assert written.training_periods == "1979-01-01T00:00/2019-12-31T23:59"

    def channel(data, name):
        stem, _, level = name.rpartition("_")
        return data[name] if name in data else data[stem].sel(level=int(level))

    data, task = xr.load_dataset(golden / "example.nc").isel(batch=1, time=[0, 1]), model.task
    frames = np.stack([channel(data, each.name) for each in task.inputs], axis=1)
    statics = np.stack([data[each.name] for each in task.statics])
    grid = Grid(data.lat.values.astype(float), data.lon.values.astype(float))
    stepper = model.stepper(grid, statics, RunOptions(ensemble=True, sampler_steps=2))
    runs = Runs(frames[None], np.array([start], "M8[s]"), [int(written.run_seed[0, 1])])
    (direct,) = stepper.roll_out(runs, np.array([12], "m8[h]"))
    for each, expected in zip(task.outputs, direct[0], strict=True):
        found, scale = channel(written, each.name)[0, 0, 1], np.nanmax(np.abs(expected))
        np.testing.assert_allclose(found, expected, atol=1e-5 * scale)


@pytest.mark.slow
def test_a_trained_model_goes_through_verify_which_knows_its_training_period(tmp_path):
    data = analyses(200)
    data[T2M] += np.random.default_rng(0).normal(0, 0.1, data[T2M].shape)
    folder, output = tmp_path / "model", tmp_path / "out.zarr"
    models.train("ept", data=data, output=folder, steps=2, width=16, layers=2, on_note=len)
    options = {"lead": "6h", "end": "2020-01-04", "ensemble": True, "on_note": len}
    written = xr.load_dataset(models.forecast(folder, initial=data, output=output, **options))
    weights = (folder / "weights.safetensors").read_bytes()
    assert written.checkpoint_sha256 == hashlib.sha256(weights).hexdigest()
    assert written.training_periods == "2020-01-01T00:00/2020-02-19T18:00"
    assert written.sizes["number"] == 10
    results = tailcast.verify({"ept": output}, truth=data, metrics=["rmse"])
    assert results.coverage.astype(str).stack().str.contains("train").any()
