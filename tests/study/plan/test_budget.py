import json
import re
import subprocess
import sys

import numpy as np
import psutil
import pytest
import xarray as xr
from numcodecs import Blosc
from typer.testing import CliRunner

import tailcast
from tailcast.cli import app
from tailcast.errors import InputError
from tailcast.study import run
from tailcast.study.climate.rounding import as_readings
from tailcast.study.plan import budget
from tailcast.study.plan.footprint import Footprint
from tailcast.study.plan.planning import make_plan
from tailcast.study.settings import make_study
from tailcast.study.work.scoring import Scorer
from tailcast.wording import bytes_text

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
DAY = np.timedelta64(86400, "s")
QUICK = {"metrics": ["crps", "bias"], "resamples": 200}


def write(folder, starts, leads, members, rows, columns, *, chunks, past=0):
    """Simulated noise. Later starts leave the earlier values as they were."""
    times = np.datetime64("2020-01-01", "s") + DAY * np.arange(-past, starts + leads)
    place = {"latitude": np.linspace(60, 40, rows), "longitude": np.linspace(0, 20, columns)}
    axes = {"time": times[past : past + starts], "step": DAY * np.arange(1, leads + 1)}
    for seed, (name, own, cut) in enumerate(
        [
            ("model", axes | {"number": np.arange(members)} | place, chunks),
            ("truth", {"time": times} | place, (1, rows, columns)),
        ]
    ):
        values = np.random.default_rng(seed).random([len(a) for a in own.values()], np.float32)
        data = xr.DataArray(280 + values, own, name="t2m", attrs={"units": "K"})
        encoding = {"t2m": {"chunks": cut, "compressors": Blosc()}}
        data.to_zarr(folder / f"{name}.zarr", zarr_format=2, encoding=encoding)
    return folder / "model.zarr", folder / "truth.zarr"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return write(tmp_path_factory.mktemp("small"), 10, 2, 5, 6, 8, chunks=(1, 1, 5, 6, 8), past=30)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Blocks of 100 MB."""
    folder = tmp_path_factory.mktemp("large")
    return write(folder, 3, 1, 50, 500, 1000, chunks=(1, 1, 1, 500, 1000))


@pytest.mark.parametrize(
    ("typed", "size"),
    [("2GB", 2e9), ("1.5 gb", 1.5e9), ("500M", 5e8), ("2Gi", 2**31), (10**9, 1e9)],
)
def test_sizes_as_people_type_them(typed, size):
    assert make_study({"forecasts": "a", "memory": typed}).memory == size


@pytest.mark.parametrize("typed", ["lots", "-2GB", "0", "2 GB each", "1,5GB", "1.2.3GB", "", True])
def test_what_is_no_size_is_refused(typed):
    with pytest.raises(InputError, match="not an amount of memory"):
        make_study({"forecasts": "a", "memory": typed})


def test_sizes_are_said_briefly():
    assert [bytes_text(n) for n in (0, 999, 1449e6, 35.4e9)] == ["0 B", "999 B", "1.4 GB", "35 GB"]
    assert bytes_text(1401e6, upwards=True) == "1.5 GB"


def test_too_little_is_refused_before_anything_is_written(small, tmp_path):
    with pytest.raises(InputError, match=r"needs [\d.]+ [MG]B of memory, and the budget is 50 MB"):
        tailcast.verify(*small, memory="50MB", output=tmp_path / "run", **QUICK)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")
@pytest.mark.slow
def test_the_least_budget_holds_and_changes_no_score(large):
    script = f"""
import json, re, tailcast
study = dict(forecasts="{large[0]}", truth="{large[1]}", workers=8, **{QUICK})
try:
    tailcast.verify(**study, memory="100MB")
except tailcast.InputError as error:
    least = re.search(r"--memory (\\d+)MB", str(error))[1]
scores = tailcast.verify(**study, memory=least + "MB").scores
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(json.dumps([int(least) * 10**6, int(peak) * 1024, scores.value.tolist()]))
"""
    expected = tailcast.verify(*large, **QUICK).scores.value  # This also compiles the kernels.
    least, peak, values = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert least / 2 < peak <= least
    np.testing.assert_allclose(values, expected, rtol=1e-9)


@pytest.mark.slow
def test_by_default_many_workers_get_the_threads_that_fit_and_the_same_blocks(large, monkeypatch):
    held = psutil.Process().memory_info().rss
    monkeypatch.setattr(budget, "offered", lambda: held + 3 * 10**9)
    one, many = (tailcast.dry_run(*large, workers=n, **QUICK) for n in (1, 64))
    assert one.threads == 1 < many.threads < 15
    assert one.blocks == many.blocks == 3
    assert many.memory <= many.budget < held + 1.7e9


@pytest.mark.parametrize(
    ("listed", "files"),
    [
        ("0::/job/step", {"job/memory.max": "123456", "job/step/memory.max": "max"}),
        ("4:memory:/docker/abc\n1:cpu:/", {"memory/memory.limit_in_bytes": "123456"}),
    ],
)
def test_a_cgroup_limits_what_is_offered(tmp_path, listed, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    assert budget.offered(tmp_path) == psutil.virtual_memory().total
    for name, text in (files | {"proc/self/cgroup": listed}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert budget.offered(tmp_path) == 123456


def test_the_ledger_is_foretold(small):
    settings = {"forecasts": small[0], "truth": small[1], "history": small[1], "resamples": 200}
    (ledger,) = tailcast.verify(**settings).ledger
    size = sum(sums.nbytes for name, sums in ledger.items() if "|" in name)
    assert size <= Footprint(make_plan(make_study(settings)), 0).ledger < 1.5 * size


def test_estimates_do_not_keep_their_resamples(small, monkeypatch):
    held, gather = [], run.gather

    def watching(plan, done, located):
        for found in done[0].outcome.estimates:
            held.extend(a for a in vars(found).values() if isinstance(a, np.ndarray))
        return gather(plan, done, located)

    monkeypatch.setattr(run, "gather", watching)
    tailcast.verify({"a": small[0], "b": small[0]}, small[1], resamples=200)
    assert held and all(a.base is None or a.base.size < 50 * a.size for a in held)


def test_a_dry_run_scores_and_writes_nothing(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Scorer, "__call__", None)
    arguments = ["verify", str(small[0]), "--truth", str(small[1]), "--dry-run", "--memory", "64GB"]
    said = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    assert "10 starts" in said and "up to 960 pairs" in said and "model (5 members)" in said
    assert re.search(r"To read: .*kB.*\nMemory: .* in a budget of 64 GB\nWork: +1 block\n", said)
    assert not list(tmp_path.iterdir())


def test_a_dry_run_refuses_the_folder_that_the_run_would(small, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match=r"holds notes\.txt"):
        tailcast.dry_run(*small[:2], output=tmp_path)


@pytest.mark.slow
def test_a_dry_run_says_what_is_left(small, tmp_path, monkeypatch):
    def files():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    monkeypatch.setattr("tailcast.study.plan.blocks._BLOCK_VALUES", 1)
    monkeypatch.setattr("tailcast.study.plan.planning.QUICK_WORK", 0)
    settings = {"history": small[1], "output": tmp_path, "metrics": ["brier"], "resamples": 200}
    tailcast.verify(*small, end="2020-01-06", **settings)
    before, update = files(), tailcast.dry_run(*small, **settings)
    assert "20 blocks, of which 12 done and 8 left" in str(update)
    assert tailcast.dry_run(*small, **settings | {"history": None}).done == 0
    assert files() == before
    assert tailcast.verify(*small, **settings).receipt["work"]["reused"] == update.done


def test_readings_do_not_depend_on_which_points_share_a_block():
    rng, steps = np.random.default_rng(0), np.array([0.514, 0.01, 1.0])
    members = rng.normal(10, 3, (20, 1, 5, 3)).astype(np.float32)
    truth = (rng.integers(30, size=(20, 1, 3)) * steps).astype(np.float32)
    alone = [as_readings(members[..., [p]], truth[..., [p]], steps[[p]]) for p in range(3)]
    np.testing.assert_array_equal(as_readings(members, truth, steps), np.concatenate(alone, -1))
