import hashlib
import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from models.analytic import FIRST, HOUR, MSL, RAIN, T2M, Trend, analyses, noise, perfect

import tailcast
from tailcast.errors import InputError
from tailcast.models import forecast
from tailcast.models.loading import Provenance
from tailcast.models.running import rollouts, tiles
from tailcast.models.running.tiles import Tiling
from tailcast.models.task import Channel, RunOptions
from tailcast.sources import open_fields
from tailcast.sources.writing.writer import Layout
from tailcast.weather.space import Grid


@pytest.fixture
def run(tmp_path):
    def run(model, initial=None, name=None, **options):
        path = tmp_path / (name or f"{len(list(tmp_path.iterdir()))}.zarr")
        options = {"lead": "18h", "device": "cpu", "on_note": run.notes.append} | options
        forecast(model, initial=analyses() if initial is None else initial, output=path, **options)
        run.path = path
        return xr.load_dataset(path, engine="zarr" if path.is_dir() else "netcdf4")

    run.notes = []
    return run


@pytest.mark.parametrize("name", ["out.zarr", "out.nc"])
def test_a_deterministic_run_is_written_in_weatherbench_layout(run, tmp_path, name):
    shares = []
    written = run(
        model := Trend(), name=name, step="3h", progress=lambda _, share: shares.append(share)
    )
    assert written[T2M].dims == ("time", "prediction_timedelta", "latitude", "longitude")
    np.testing.assert_array_equal(written.time, FIRST + 6 * HOUR * np.arange(1, 9))
    np.testing.assert_array_equal(written.prediction_timedelta, 3 * HOUR * np.arange(1, 7))
    for variable in (T2M, MSL):
        np.testing.assert_allclose(written[variable], perfect(written, variable), rtol=1e-6)
    assert (written[T2M].units, written[MSL].units) == ("K", "Pa")
    assert model.options == RunOptions("cpu", "float32", False, None)
    assert run.notes == [written.notes] and "Left out 1 of 9 starts" in written.notes
    assert shares == sorted(shares) and shares[-1] == 1
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_on_a_gpu_a_lead_is_written_while_the_next_is_computed(run, monkeypatch):
    monkeypatch.setattr("tailcast.models.forecasting.choose_device", lambda _: "cuda")
    check_finite, roll_out, is_computing = rollouts._check_finite, Trend.roll_out, threading.Event()

    def signal_second_lead(self, runs, leads):
        states = roll_out(self, runs, leads)
        yield next(states)
        is_computing.set()
        yield from states

    def wait_then_check(*arguments):
        assert is_computing.wait(timeout=30)
        check_finite(*arguments)

    monkeypatch.setattr(Trend, "roll_out", signal_second_lead)
    monkeypatch.setattr(rollouts, "_check_finite", wait_then_check)
    written = run(Trend(), step="3h")
    np.testing.assert_allclose(written[T2M], perfect(written, T2M), rtol=1e-6)


@pytest.mark.parametrize(
    ("own", "options", "size"),
    [
        (None, {"ensemble": True}, 10),
        (None, {"ensemble": True, "members": 3}, 3),
        (None, {"members": 1}, 1),
        (5, {}, 5),
        (5, {"ensemble": True}, 5),
        (5, {"members": 2, "precision": "bfloat16", "sampler_steps": 7}, 2),
    ],
)
def test_the_size_of_the_ensemble(run, own, options, size):
    written = run(model := Trend(members=own), **options)
    assert written.sizes["number"] == size
    precision, steps = options.get("precision", "float32"), options.get("sampler_steps")
    assert model.options == RunOptions("cpu", precision, True, steps)


def test_the_output_records_the_checkpoint_and_the_seed_of_each_run(run):
    written = run(Trend(), members=3, seed=42)
    assert (written.checkpoint_sha256, written.seed) == ("ab" * 32, "42")
    seed = int(hashlib.sha256(b"42 2020-01-01T12:00:00 2").hexdigest()[:16], 16) // 2
    assert written.run_seed[1, 2] == seed and np.unique(written.run_seed).size == 8 * 3
    expected = perfect(written, T2M)[1] + noise(seed, (2, 3, 4))[0]
    np.testing.assert_allclose(written[T2M][1, :, 2], expected, rtol=1e-6)
    assert run(Trend(), members=1).seed == "0"


@pytest.mark.parametrize(("batch", "fewest", "usual"), [(1, 1, 1), (3, 1, 150), (7, 600, 10**6)])
@pytest.mark.slow
def test_a_member_is_the_same_however_it_is_made(run, monkeypatch, batch, fewest, usual):
    whole = run(Trend(batch=64), members=5, seed=1)
    monkeypatch.setattr(tiles, "_FEWEST_VALUES", fewest)
    monkeypatch.setattr(tiles, "_USUAL_VALUES", usual)
    options = {"members": 4, "start": "2020-01-01T18:00", "every": "12h", "variables": ["t2m"]}
    part = run(Trend(batch=batch), seed=1, name="part.nc", **options)
    xr.testing.assert_equal(part, whole[[T2M]].isel(number=slice(4), time=[2, 4, 6]))
    assert (run(Trend(), seed=2, **options)[T2M] != part[T2M]).all()


def test_levels_share_an_axis_and_can_be_chosen(run):
    names = [f"{stem}_{level}" for stem in ("temperature", "vorticity") for level in (850, 500)]
    data = xr.Dataset({name: analyses()[T2M] + i for i, name in enumerate(names)})
    model = Trend(tuple(Channel(name, "K") for name in names))
    written = run(model, data, variables=["t", "vo850"])
    assert set(written) == {"temperature", "vorticity_850"}
    assert written.temperature.dims[2:] == ("level", "latitude", "longitude")
    expected = perfect(written, T2M) + 1
    np.testing.assert_allclose(written.temperature.sel(level=500), expected, rtol=1e-6)
    np.testing.assert_allclose(tailcast.open(run.path).temperature_500, expected, rtol=1e-6)


def test_an_amount_keeps_its_window_when_steps_are_longer(run):
    data = (analyses()[T2M] / 100).assign_attrs(units="mm").to_dataset(name="tp_6h")
    run(Trend((Channel(RAIN, "mm", 6 * HOUR),)), data, step="12h", lead="1d")
    assert open_fields(run.path)[RAIN].windows.tolist() == [6 * HOUR] * 2
    assert "covers only the last 6 h of each 12 h step" in run.notes[-1]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Trend(any_lead=False), {"step": "3h"}, "steps of 6 h, and cannot stop at 3 h"),
        (Trend(any_lead=False), {"lead": "7h"}, "Make --lead a whole number"),
        (Trend(), {"lead": "7h"}, "6 h, which is the model's default"),
        (Trend(), {"variables": ["rain"]}, "does not forecast 'rain'. Choose from: 2m_temp"),
        (Trend(), {"members": 0}, "--members must be 1 or more"),
        (Trend(), {"members": 2.5}, "--members .* a whole number"),
        (Trend(), {"seed": 1.5}, "--seed must be a whole number"),
        (Trend(), {"members": 10**13}, "GB free"),
        (Trend(), {"precision": "half"}, "Use float32 or bfloat16"),
        (Trend(), {"history": "past.nc"}, "takes no --history"),
        (Trend(), {"statistics": "stats"}, "takes no --statistics"),
        (Trend(), {"name": "out.csv"}, "End it in .zarr or .nc"),
        ("persistence", {}, "Persistence takes no --device"),
        (3, {}, "is not a model"),
    ],
)
def test_bad_requests_are_refused_and_leave_nothing(run, tmp_path, model, options, message):
    with pytest.raises(InputError, match=message):
        run(model, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("gaps", "value"), [(False, np.nan), (False, np.inf), (True, np.inf)])
def test_output_that_is_not_finite_is_an_error(run, tmp_path, gaps, value):
    class Unstable(Trend):
        def roll_out(self, runs, leads):
            for number, values in enumerate(super().roll_out(runs, leads)):
                values[1, 1, 0, 0] = value if number == 2 else 0
                yield values

    model = Unstable((Channel(T2M, "K"), Channel(MSL, "Pa", gaps=gaps)))
    message = f"{MSL} that is not finite in member 1, 18 h after 2020-01-01 06:00"
    with pytest.raises(InputError, match=message):
        run(model, members=2, variables=[T2M])
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_memory_does_not_grow_with_leads_starts_or_members(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "_FEWEST_VALUES", 2**12)
    monkeypatch.setattr(tiles, "_USUAL_VALUES", 2**16)
    monkeypatch.setattr("tailcast.models.running.initial._BATCH_VALUES", 2**16)
    grid = Grid(np.linspace(-90, 90, 181), np.arange(360.0))
    data = analyses(9, grid=grid).astype(np.float32)

    def peak(name, lead="12h", members=2, end="2020-01-01T12:00"):
        options = {"lead": lead, "members": members, "end": end, "device": "cpu"}
        model = Trend((Channel(T2M, "K"),), grid, batch=2)
        tracemalloc.start()
        forecast(model, initial=data, output=tmp_path / name, on_note=len, **options)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    small = min(peak("warm.zarr"), peak("small.zarr"))
    assert peak("large.zarr", "36h", 6, "2020-01-02") < 1.3 * small  # For 31 times the output.


@given(*(st.integers(1, most) for most in (3000, 480, 60, 721, 5000, 100)))
@settings(max_examples=200, deadline=None, derandomize=True)
@pytest.mark.slow
def test_tiles_are_whole_chunks_of_a_useful_size(starts, leads, members, rows, batch, variables):
    grid = Grid(np.arange(rows), np.arange(2 * rows))
    batch = max(1, min(batch, 2**22 // grid.size))
    layout = Layout(np.arange(starts), np.arange(leads), members, grid)
    tiling = Tiling.plan(layout, batch, variables)
    runs = tiling.starts * tiling.members
    assert tiling.starts % tiling.chunk_starts == 0 and tiling.batch <= batch
    assert tiling.starts == 1 or tiling.members == members
    waiting = (leads if runs > tiling.batch else tiling.chunk_leads) * runs * grid.size * variables
    assert waiting <= max(2**25, batch * grid.size * variables)
    chunk = np.prod(tiling.chunking) * 2 * rows
    assert min(2**12, np.prod(layout.shape) / 2) <= chunk <= 2**22


@pytest.mark.slow
def test_verify_reads_the_output_and_says_that_it_scores_the_training_period(run, tmp_path):
    periods = ((FIRST - 9000 * HOUR, FIRST - 8000 * HOUR), (FIRST, FIRST + 24 * HOUR))
    model = Trend(provenance=Provenance("ab" * 32, trained_on=periods, simulated=True))
    written = run(model, analyses(12))
    assert written.training_periods.endswith("T16:00,2020-01-01T00:00/2020-01-02T00:00")
    assert written.simulated == "true" and written.title == "Simulated Trend forecast"
    found = open_fields(run.path)[T2M]
    assert found.trained_on == periods and found.simulated
    results = tailcast.verify({"trend": run.path}, truth=analyses(12), metrics=["rmse"])
    assert results.scores.query(f"variable == '{T2M}'").value.max() < 1e-3
    assert results.coverage.astype(str).stack().str.contains("train").any()
    run(replace(model, provenance=Provenance("ab" * 32, trained_on=periods[:1])), analyses(12))
    results = tailcast.verify({"trend": run.path}, truth=analyses(12), metrics=["rmse"])
    assert not results.coverage.astype(str).stack().str.contains("train").any()


def test_calibrate_reads_the_output_and_passes_on_its_training_period(run, tmp_path):
    data, periods = analyses(60), ((FIRST, FIRST + 24 * HOUR),)
    data[T2M] += 0.1 * noise(0, data[T2M].shape)
    model = Trend(provenance=Provenance("ab" * 32, trained_on=periods))
    run(model, data, lead="6h", members=5, variables=[T2M])
    output = tmp_path / "calibrated.nc"
    tailcast.calibrate(run.path, truth=data, output=output, warm_up=30, on_note=len)
    calibrated = open_fields(output)[T2M]
    assert calibrated.trained_on == periods
    assert calibrated.load()[-5:].std(axis=2).mean() < 0.6  # The members' noise of 1 is too much.


def test_track_follows_a_low_in_each_member(run):
    grid = Grid(np.arange(5.0, 36), np.arange(125.0, 156))
    data = analyses(2, grid=grid)
    low = 4000 * np.exp(-((data.lat - 20) ** 2 + (data.lon - 140) ** 2) / 8)
    data[MSL] = (101_000 - low).broadcast_like(data[MSL]).assign_attrs(units="Pa")
    run(Trend(grid=grid, batch=2), data, members=3)
    tracks = tailcast.track(run.path, start="2020-01-01T06:00,20,140")
    assert tracks.groupby("member").valid_time.max().tolist() == [FIRST + 24 * HOUR] * 3
    np.testing.assert_allclose(tracks[["lat", "lon"]] - [20, 140], 0, atol=0.05)
