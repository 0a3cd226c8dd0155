"""Resuming and updating, with the default metrics and analyses unless a test says otherwise."""

import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import zarr
from growing import identical, simulate, store

from tailcast import InputError, Metric, Results, Source, load_results, verify
from tailcast.outputs import WORK, file_sha256
from tailcast.study.analyses import tail_store
from tailcast.study.climate import series
from tailcast.study.plan import planning
from tailcast.study.results import PAGE_MARK, require_writable
from tailcast.study.work.journal import code_version, open_journal
from tailcast.study.work.scoring import Scorer

QUICK = {"resamples": 200, "workers": 2}
FEW = {"metrics": ["crps", "brier"], **QUICK}
WIND = "10m_wind_speed"


@pytest.fixture(autouse=True)
def no_page(monkeypatch):
    monkeypatch.setattr(Results, "report", lambda _, page: page.write_text(PAGE_MARK))


@pytest.fixture
def jobs(monkeypatch):
    """Every job that is scored."""
    found, score = [], Scorer.__call__
    monkeypatch.setattr(Scorer, "__call__", lambda self, job: found.append(job) or score(self, job))
    return found


@pytest.fixture
def history_reads(monkeypatch):
    """The first row of each read of the first pass."""
    found, write = [], series.Series._write
    monkeypatch.setattr(series.Series, "_write", lambda *a: found.append(a[3]) or write(*a))
    return found


@pytest.fixture
def study(tmp_path):
    paths = {name: store(data, tmp_path / f"{name}.zarr") for name, data in simulate(60).items()}
    forecasts = {name: paths[name] for name in ("ens", "single")}
    return {"forecasts": forecasts, "truth": paths["truth"], "history": paths["history"]}


def starts_of(jobs, part=None):
    chosen = (job for job in jobs if not part or any(part in name for name, _ in job.wanted))
    return {int(start) for job in chosen for start in job.block.starts}


def records(folder):
    return {path: path.read_bytes() for path in (folder / WORK).iterdir() if len(path.name) == 64}


def ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    signal.raise_signal(signal.SIGINT)


def halfway(action):
    def progress(doing, share):
        if doing.startswith("Scoring") and share >= 0.5:
            action()

    return progress


STALLING = """
import sys, tailcast
from tailcast.study.plan import blocks, planning
blocks._BLOCK_VALUES, blocks._FEWEST_MEMBERS, planning.QUICK_WORK = 2500, 8, 0
def stall(doing, share):
    if doing.startswith("Scoring") and share > 0.3:
        print(flush=True)
        sys.stdin.read()
tailcast.verify(**{study}, output=sys.argv[1], resamples=200, workers=1, progress=stall)
"""


@pytest.mark.slow
def test_a_live_run_keeps_others_out_and_a_killed_one_is_resumed(study, tmp_path, jobs):
    output, pipes = tmp_path / "run", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", STALLING.format(study=study), output], **pipes
    ) as first:
        assert first.stdout.readline()
        with pytest.raises(InputError, match="in use by another run"):
            verify(**study, output=output)
        fresh = verify(**study, **QUICK)
        with pytest.raises(InputError, match="in use by another run"):
            fresh.save(output)
        first.kill()
    before, total = records(output), len(jobs)
    resumed = verify(**study, output=output, **QUICK)
    assert 0 < resumed.receipt["work"]["reused"] == 2 * total - len(jobs) < total
    assert before.items() <= records(output).items()
    identical(resumed, fresh)


@pytest.mark.slow
def test_ctrl_c_keeps_the_finished_blocks_and_the_first_pass(study, tmp_path, history_reads):
    stop = halfway(ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        verify(**study, output=tmp_path / "run", progress=stop, **FEW)
    history_reads.clear()
    resumed = verify(**study, output=tmp_path / "run", **FEW)
    assert resumed.receipt["work"]["reused"] >= 3
    assert not history_reads
    identical(resumed, verify(**study, **FEW))


@pytest.mark.parametrize("when", ["Scoring", "Resampling"])
@pytest.mark.slow
def test_a_full_disk_loses_neither_work_nor_the_earlier_results(study, tmp_path, when):
    output, limits = tmp_path / "run", resource.getrlimit(resource.RLIMIT_FSIZE)
    earlier = verify(**study, output=output, end="2021-05-24", **FEW)

    def fill(doing, share):
        if doing.startswith(when) and share >= 0.3:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))

    try:
        with pytest.raises(InputError, match="Make room, and run the same command again"):
            verify(**study, output=output, progress=fill, **FEW | {"workers": 1})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert load_results(output).scores.n.equals(earlier.scores.n)
    resumed = verify(**study, output=output, **FEW)
    assert resumed.receipt["work"]["reused"] >= 2
    identical(resumed, verify(**study, **FEW))


@pytest.mark.slow
def test_a_kill_at_any_step_of_replacing_results_leaves_a_folder_of_ours(
    study, tmp_path, monkeypatch
):
    output, steps = tmp_path / "run", []
    verify(**study, output=output, **FEW)
    other = verify(**study, metrics="rmse", **QUICK)

    def checked(move):
        def step(source, target):
            move(source, target)
            steps.append(require_writable(output))

        return step

    monkeypatch.setattr(Path, "rename", checked(Path.rename))
    monkeypatch.setattr(Path, "replace", checked(Path.replace))
    other.save(output)
    assert len(steps) > 10
    assert set(load_results(output).scores.metric) == {"rmse"}


@pytest.mark.slow
def test_a_long_first_pass_goes_on_where_it_stopped(study, tmp_path, monkeypatch, history_reads):
    for name, value in {"MEMORY_BYTES": 1000, "_READ_BYTES": 4800, "_MARK_SECONDS": 0}.items():
        monkeypatch.setattr(series, name, value)
    fresh, write = verify(**study, **FEW), series.Series._write

    def stop(self, field, times, row):
        if row >= 300:
            raise KeyboardInterrupt
        return write(self, field, times, row)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(series.Series, "_write", stop)
        verify(**study, output=tmp_path / "run", **FEW)
    history_reads.clear()
    identical(verify(**study, output=tmp_path / "run", **FEW), fresh)
    assert sorted(history_reads) == [300, 400]
    assert not list((tmp_path / "run" / WORK).glob("*.series"))


@pytest.mark.parametrize(
    ("old", "new", "options"),
    [
        (300, 310, {"name": "2m_temperature", "units": "degC"}),  # Long enough for tail fits.
        (120, 140, {"stations": True}),  # Cases go from one start to two.
    ],
)
@pytest.mark.slow
def test_appended_starts_cost_only_their_own_work(
    tmp_path, monkeypatch, jobs, history_reads, old, new, options
):
    monkeypatch.setattr(tail_store, "_MOST_MEMBERS", 3)  # So that members are drawn.
    data, output = simulate(new, **options), tmp_path / "run"
    paths = {"history": store(data["history"], tmp_path / "history.zarr")}
    grown = {"ens": ("init", old), "single": ("init", old), "truth": ("time", old + 2)}
    for name, (axis, size) in grown.items():
        paths[name] = store(data[name].isel({axis: slice(size)}), tmp_path / f"{name}.zarr")
    study = {"forecasts": {name: paths.pop(name) for name in ("ens", "single")}, **paths, **QUICK}
    verify(**study, output=output)
    for name, (axis, size) in grown.items():
        store(
            data[name].isel({axis: slice(size, None)}), tmp_path / f"{name}.zarr", append_dim=axis
        )
    jobs.clear(), history_reads.clear()

    updated = verify(**study, output=output)
    assert starts_of(jobs, "sums") == set(range(old, new))
    for analysis in "tails", "records", "error_maps":
        assert starts_of(jobs, analysis) <= set(range(old, new))
    assert len(starts_of(jobs)) < new / 2  # The strongest storms may now be others.
    assert not history_reads
    assert {"storms", "records"} <= updated.tables.keys()
    assert ("xi_gap" if new > 300 else "station_skill") in set(updated.scores.metric)
    identical(updated, verify(**study))
    assert load_results(output).scores.n.equals(updated.scores.n)


@pytest.mark.slow
def test_without_a_history_new_starts_move_the_thresholds_and_all_is_scored(study, tmp_path):
    study |= {"history": None, **FEW}
    verify(**study, end="2021-06-30", output=tmp_path / "run")
    updated = verify(**study, output=tmp_path / "run")
    assert updated.receipt["work"]["reused"] == 0
    identical(updated, verify(**study))


@pytest.mark.slow
def test_a_new_model_is_read_alone_except_where_it_narrows_the_sample(study, tmp_path, jobs):
    study |= {"by": "season", "metrics": ["default", "energy_score"], **QUICK}
    verify(**study, output=tmp_path / "run")
    zarr.open(tmp_path / "third.zarr")[WIND][25, 0, :, 1, 1] = np.nan
    study["forecasts"]["third"] = str(tmp_path / "third.zarr")
    jobs.clear()
    wider = verify(**study, output=tmp_path / "run")
    assert starts_of(job for job in jobs if len(job.absent) < 2) == set(range(20, 30))
    identical(wider, verify(**study))

    del study["forecasts"]["third"]
    jobs.clear()
    narrower = verify(**study, output=tmp_path / "run")
    assert starts_of(job for job in jobs if len(job.absent) < 2) == set(range(20, 30))
    identical(narrower, verify(**study))


@pytest.mark.parametrize("name", ["single", "truth", "history"])
def test_a_changed_value_is_noticed(study, tmp_path, name):
    before = verify(**study, output=tmp_path / "run", **FEW)
    zarr.open(tmp_path / f"{name}.zarr")[WIND][35] += 5
    after = verify(**study, output=tmp_path / "run", **FEW)
    assert after.receipt["work"] == {"blocks": 6, "reused": 0 if name == "history" else 5}
    assert not after.scores.equals(before.scores)
    identical(after, verify(**study, **FEW))


def before_scoring(action):
    waiting = [action]
    return lambda doing, _: doing.startswith("Scoring") and waiting and waiting.pop()()


@pytest.mark.parametrize("removed", [False, True])
@pytest.mark.slow
def test_a_file_that_is_replaced_during_a_run_stops_it(study, tmp_path, removed):
    path, later = tmp_path / "model.nc", tmp_path / "later.nc"
    simulate(60)["third"].to_netcdf(path)
    simulate(60, seed=1)["third"].to_netcdf(later)
    study |= {"forecasts": {"model": path}, **FEW}
    change = before_scoring(path.unlink if removed else lambda: shutil.copy(later, path))
    with pytest.raises(InputError, match=r"model\.nc was changed or removed while it was in use"):
        verify(**study, output=tmp_path / "run", progress=change)
    later.replace(path)
    identical(verify(**study, output=tmp_path / "run"), verify(**study))


@pytest.mark.slow
def test_a_chunk_that_is_replaced_after_it_was_decoded_is_scored_again(study, tmp_path):
    path = store(simulate(60)["third"], tmp_path / "one.zarr", chunk=60)
    study |= {"forecasts": {"model": path}, "leads": "24h", **FEW}
    change = before_scoring(lambda: zarr.open(path)[WIND].__setitem__(5, 12))
    verify(**study, output=tmp_path / "run", progress=change)
    identical(verify(**study, output=tmp_path / "run"), verify(**study))


def test_the_receipt_has_the_sum_of_the_table_that_was_scored(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("time,obs,model\n2020-01-01,1,2\n2020-01-02,2,4\n")
    scored = file_sha256(path)
    results = verify(path, metrics="mae", progress=before_scoring(lambda: path.write_text("other")))
    assert results.receipt["sources"]["truth"]["sha256"] == [scored]


@pytest.mark.slow
def test_changed_settings_are_noticed(study, tmp_path):
    settings = study | {"metrics": ["crps", "brier", "error_maps"], **QUICK}
    verify(**settings, output=tmp_path / "run")
    for change in (
        {"events": ">11"},
        {"events": ">12"},
        {"regions": "box=50,52,5,7"},
        {"regions": "box=50,52,5,9"},
        {"tail_leads": "48h"},
        {"by": "season"},
        {"start": "2021-05-18"},
        {"leads": "48h"},
        {"metrics": ["crps", "mae"]},
        {"forecasts": {"ens": study["forecasts"]["single"], "single": study["forecasts"]["ens"]}},
        {"forecasts": {"ens": study["forecasts"]["single"] + "#units=kt"}},
    ):
        settings |= change
        changed = verify(**settings, output=tmp_path / "run")
        assert changed.receipt["work"]["reused"] == 0, change
        identical(changed, verify(**settings))
    again = verify(**settings | {"resamples": 300, "workers": 1}, output=tmp_path / "run")
    assert again.receipt["work"]["reused"] == again.receipt["work"]["blocks"]


@pytest.mark.slow
def test_data_changed_in_memory_and_a_changed_statistic_are_noticed(tmp_path):
    data, limit = simulate(20), [0]

    def run(metric):
        results = verify({"m": data["single"]}, data["truth"], metrics=metric, output=tmp_path)
        return results.scores.value.iloc[0], results.receipt["work"]["reused"]

    bias, _ = run("bias")
    assert run("bias") == (bias, 2)
    data["single"][WIND].values += 1
    assert run("bias") == (pytest.approx(bias + 1, abs=1e-5), 0)

    above = lambda pair: {"n": pair.total(pair.truth > limit[0])}  # noqa: E731
    own = Metric("share", above, lambda sums: sums["n"] / sums["weight"])
    assert run(own) == (pytest.approx(1), 0)
    limit[0] = 100
    assert run(own) == (0, 0)


def test_amounts_set_to_zero_are_counted_in_reused_blocks(tmp_path):
    data = simulate(60, name="total_precipitation", units="mm")
    totals = data["single"].copy(deep=True)
    values = totals.total_precipitation.values
    values[:, 1] += values[:, 0]
    values[::7, 1, 0, 0, 0] = values[::7, 0, 0, 0, 0] - 0.01
    study = {
        "forecasts": {"m": Source(totals, (), {"accumulation": "running"})},
        "truth": Source(data["truth"], (), {"window": "24h"}),
        "metrics": "mae",
        "output": tmp_path,
    }
    first, second = verify(**study), verify(**study)
    assert second.receipt["work"]["reused"]
    assert second.coverage.reason.str.startswith("9 amounts were slightly negative").any()
    identical(first, second)


@pytest.mark.slow
def test_damaged_work_is_done_again_and_only_our_files_are_swept(study, tmp_path):
    output = tmp_path / "run"
    first = verify(**study, output=output, **FEW)
    (output / WORK / "notes.txt").write_text("mine")
    for number, (path, stored) in enumerate(records(output).items()):
        flipped = stored[:-9] + bytes([stored[-9] ^ 1]) + stored[-8:]
        path.write_bytes([b"", stored[:-1], flipped][number % 3])
    again = verify(**study, output=output, **FEW)
    assert again.receipt["work"]["reused"] == 0
    identical(again, first)
    assert not any(name.startswith(WORK) for name in load_results(output).receipt["sha256"])

    verify(**study, output=output, metrics="mae")
    assert len(records(output)) == 6
    assert (output / WORK / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_a_refused_run_leaves_nothing_but_a_failed_read_keeps_the_work(study, tmp_path):
    output = tmp_path / "new" / "run"
    for fault in {"regions": "arctic"}, {"metrics": "station_skill"}:
        with pytest.raises(InputError):
            verify(**study, output=output, **fault)
        assert not output.parent.exists()
    chunk = tmp_path / "third.zarr" / WIND / "4.0.0.0.0"
    whole = chunk.read_bytes()

    def spoil(doing, _):
        if doing.startswith("Scoring"):
            chunk.write_bytes(b"not a chunk")

    study |= {"forecasts": {"third": str(tmp_path / "third.zarr")}, "output": output, **FEW}
    with pytest.raises(InputError, match=r"third\.zarr"):
        verify(**study, progress=spoil)
    chunk.write_bytes(whole)
    assert verify(**study).receipt["work"]["reused"] >= 4


@pytest.mark.slow
def test_an_address_is_not_taken_for_a_folder_here(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="output must be on this machine, not at s3://"):
        verify(**study, output="s3://bucket/run")
    assert not (tmp_path / "s3:").exists()
    for use in verify, load_results:
        with pytest.raises(InputError, match="must be on this machine") as refusal:
            use("http://me:hunter2@127.0.0.1/study.toml")
        assert "hunter2" not in str(refusal.value)


def test_an_unfinished_run_is_called_so(tmp_path):
    (tmp_path / WORK).mkdir()
    with pytest.raises(InputError, match="has not finished"):
        load_results(tmp_path)


def test_a_record_keeps_any_plain_array_exactly(tmp_path):
    arrays = {
        ("a|b", "é\n"): np.random.default_rng(0).random((3, 5)).T,
        ("odd",): np.array([True, False, True]),
        ("time",): np.array(["2020-01-01", "NaT"], "datetime64[s]"),
        ("empty",): np.zeros((0, 2), np.float32),
        (): np.array(7, np.int16),
    }
    with open_journal(tmp_path) as journal:
        journal.save(path := journal.path(["facts"]), {"key": arrays, "none": {}})
        loaded = journal.load(path)
    np.testing.assert_equal(loaded, {"key": arrays, "none": {}})
    assert [a.dtype for a in loaded["key"].values()] == [a.dtype for a in arrays.values()]


@pytest.mark.slow
def test_a_quick_study_keeps_no_work_unless_it_has_much_to_decode(study, tmp_path, monkeypatch):
    monkeypatch.setattr(planning, "QUICK_WORK", 10**6)
    verify(**study, output=tmp_path / "run", **FEW)
    assert not (tmp_path / "run" / WORK).exists()
    monkeypatch.setattr(planning, "_QUICK_BYTES", 1000)
    verify(**study, output=tmp_path / "run", **FEW)
    assert records(tmp_path / "run")


def test_the_code_version_follows_code_wherever_it_moves(tmp_path, monkeypatch):
    def version_with(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        return code_version.__wrapped__()

    monkeypatch.setattr("importlib.resources.files", lambda _: tmp_path)
    first = version_with("renamed/report/kernel.py", "1")
    assert version_with("report/page.py", "1") == first
    assert version_with("renamed/report/kernel.py", "2") != first
