import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from models.analytic import T2M, Trend, analyses

from tailcast.errors import InputError
from tailcast.models import forecast
from tailcast.models.loading import Provenance
from tailcast.models.running import tiles
from tailcast.sources import open_fields
from tailcast.sources.writing.writer import Writer

OPTIONS = {"lead": "12h", "members": 2, "device": "cpu"}  # Four batches of four runs.

KILLED = f"""
import os, signal, sys
from models.analytic import Trend, analyses
from tailcast.models import forecast
from tailcast.models.running import tiles
tiles._FEWEST_VALUES = 1
def progress(doing, share):
    if share > 0.7:
        os.kill(os.getpid(), signal.SIGKILL)
forecast(Trend(), initial=analyses(), output=sys.argv[1], progress=progress, **{OPTIONS})
"""


@pytest.fixture(autouse=True)
def a_tile_for_each_batch(monkeypatch):
    monkeypatch.setattr(tiles, "_FEWEST_VALUES", 1)


def run(path, model=None, initial=None, **options):
    model, notes = model or Trend(), []
    initial = analyses() if initial is None else initial
    forecast(model, initial=initial, output=path, on_note=notes.append, **OPTIONS | options)
    return model.batches, notes


def interrupt(path, after=2, **settings):
    def stop(batches):
        if batches == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(path, Trend(on_batch=stop, **settings))


def assert_as_if_never_stopped(path):
    run(fresh := path.with_stem("fresh"))
    engine = "zarr" if path.is_dir() else "netcdf4"
    xr.testing.assert_identical(*(xr.load_dataset(p, engine=engine) for p in (path, fresh)))
    assert sorted(path.parent.iterdir()) == [fresh, path]


@pytest.mark.slow
def test_a_killed_forecast_is_no_forecast_and_resumes(tmp_path):
    path, tests = tmp_path / "out.nc", str(Path(__file__).parents[1])
    environment = os.environ | {"PYTHONPATH": tests}
    killed = subprocess.run([sys.executable, "-c", KILLED, path], env=environment, check=False)
    assert killed.returncode == -signal.SIGKILL and not path.exists()
    for name in (tmp_path, tmp_path / "out*", tmp_path / "out.nc.unfinished"):
        with pytest.raises(InputError):
            open_fields(name)
    batches, notes = run(path)
    assert batches == [4, 4] and "50% is done" in notes[-1]
    assert_as_if_never_stopped(path)


@pytest.mark.parametrize("folder_exists", [False, True])
@pytest.mark.slow
def test_only_what_is_left_is_run_however_the_data_is_stored(tmp_path, folder_exists):
    path = tmp_path / "out.zarr"
    if folder_exists:
        path.mkdir()
    interrupt(path, 1)
    with pytest.raises(InputError):
        open_fields(path)
    (next(tmp_path.rglob(T2M)) / "1.0.0.0.0.cut.partial").write_text("cut short")
    interrupt(path, 2)
    assert run(path, initial=analyses().isel(lat=slice(None, None, -1)))[0] == [4]
    assert not list(path.rglob("*.partial"))
    assert_as_if_never_stopped(path)


@pytest.mark.slow
def test_a_stop_while_copying_to_netcdf_repeats_no_run(tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Writer, "copy", stop)
        run(tmp_path / "out.nc")
    assert run(tmp_path / "out.nc")[0] == []
    assert_as_if_never_stopped(tmp_path / "out.nc")


def revised():
    data = analyses()
    data[T2M][0, 0, 0] += 0.01
    return data


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed"),
        ({"members": 3}, "members"),
        ({"lead": "18h"}, "leads"),
        ({"end": "2020-01-02"}, "starts"),
        ({"variables": [T2M]}, "variables"),
        ({"precision": "bfloat16"}, "precision"),
        ({"sampler_steps": 3}, "sampler steps"),
        ({"initial": revised()}, "initial data"),
        ({"model": Trend(provenance=Provenance("cd" * 32))}, "model"),
        ({"model": Trend(provenance=Provenance("ab" * 32, "other"))}, "model's statistics"),
    ],
)
def test_a_changed_request_is_refused_and_spoils_nothing(tmp_path, change, named):
    interrupt(path := tmp_path / "out.zarr", 3)
    with pytest.raises(InputError, match=f"out.zarr.unfinished holds .* differs in its {named}"):
        run(path, **change)
    assert run(path)[0] == [4]


def test_a_model_that_cannot_be_recognised_is_not_resumed(tmp_path):
    interrupt(path := tmp_path / "out.zarr", provenance=Provenance())
    with pytest.raises(InputError, match="differs in its model"):
        run(path, Trend(provenance=Provenance()))


def test_a_damaged_record_is_named(tmp_path):
    interrupt(path := tmp_path / "out.zarr")
    next(tmp_path.rglob("progress.json")).write_text("[")
    with pytest.raises(InputError, match=r"damaged.*Remove it"):
        run(path)


@pytest.mark.slow
def test_a_second_writer_is_refused_without_harming_the_first(tmp_path):
    def intrude(batches):
        with pytest.raises(InputError, match="in use by another run"), ThreadPoolExecutor() as pool:
            pool.submit(run, path).result()

    run(path := tmp_path / "out.zarr", Trend(on_batch=intrude))
    assert_as_if_never_stopped(path)


@pytest.mark.parametrize("name", ["out.nc", "out.nc.unfinished", "out.nc.unfinished/progress.json"])
def test_a_users_file_is_never_overwritten(tmp_path, name):
    (mine := tmp_path / name).parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="already exists"):
        run(tmp_path / "out.nc")
    assert mine.read_text() == "mine" and sorted(tmp_path.rglob("*")) == before


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_work(tmp_path):
    path = tmp_path / "out.nc"
    with pytest.raises(InputError, match="already exists"):
        run(path, Trend(on_batch=lambda _: path.write_text("mine")))
    assert path.read_text() == "mine"
    path.unlink()
    assert run(path)[0] == [] and np.isfinite(open_fields(path)[T2M].load()).all()
