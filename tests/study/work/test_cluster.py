"""Against a real scheduler on loopback, with workers in processes of their own."""

import os
import signal
import socket
import sys
import time

import pytest
from distributed import Client, LocalCluster
from growing import identical, simulate, store

from tailcast import InputError, verify
from tailcast.study.work import cluster
from tailcast.study.work.scoring import Scorer

QUIET = {"dashboard_address": None, "silence_logs": 50, "host": "127.0.0.1"}
QUIET["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **QUIET) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def study(tmp_path, monkeypatch):
    """With paths from a folder that the workers do not stand in."""
    monkeypatch.chdir(tmp_path)
    paths = {name: store(data, f"{name}.zarr") for name, data in simulate(160).items()}
    forecasts = {name: paths[name] for name in ("ens", "single")}
    return {"forecasts": forecasts, "truth": paths["truth"], "history": paths["history"]}


def scored_by_each(client):
    def count(dask_worker):
        finished = (event for event in dask_worker.state.log if "put-in-memory" in event)
        return sum("score" in str(event[0]) for event in finished)

    return client.run(count)


@pytest.mark.slow
def test_a_worker_killed_mid_run_changes_no_digit(client, study, monkeypatch):
    local = verify(**study, resamples=200, workers=1)
    monkeypatch.setattr(Scorer, "__call__", None)  # Nothing may be scored in this process.
    victims = list(client.run(os.getpid).values())[:1]

    def kill(doing, share):
        if doing.startswith("Scoring") and share > 0.5 and victims:
            assert all(scored_by_each(client).values())
            os.kill(victims.pop(), signal.SIGKILL)

    identical(verify(**study, resamples=200, scheduler=client, progress=kill), local)
    assert not victims
    assert client.status == "running"
    for _ in range(100):  # Nothing stays behind on the cluster.
        if not (left := client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))):
            break
        time.sleep(0.05)
    assert not left


@pytest.mark.slow
def test_the_command_goes_on_from_local_work(client, study, command, tmp_path):
    arguments = ["verify", "ens=ens.zarr", "single=single.zarr", "--truth", "truth.zarr"]
    arguments += ["--metric", "crps", "--metric", "error_maps"]
    assert command(*arguments, "-o", "run", "--end", "2021-08-22")[0] == 0
    status, _, messages = command(*arguments, "-o", "run", "--scheduler", client.scheduler.address)
    assert (status, messages) == (0, "Reused 10 of 16 blocks from an earlier run.\n")
    assert command(*arguments, "-o", "fresh")[0] == 0
    assert (tmp_path / "run/scores.csv").read_bytes() == (
        tmp_path / "fresh/scores.csv"
    ).read_bytes()


@pytest.mark.slow
def test_data_in_memory_and_several_variables_reach_the_workers(client):
    wind, warmth = simulate(30), simulate(30, name="2m_temperature", units="degC", seed=1)
    study = {
        "forecasts": {name: wind[name].merge(warmth[name]) for name in ("ens", "third")},
        "truth": wind["truth"].merge(warmth["truth"]),
        "metrics": ["crps", "quantile_score", "storm"],
        "groups": {"one": ["ens"], "both": ["ens", "third"]},
    }
    identical(verify(**study, scheduler=client), verify(**study))


@pytest.mark.slow
def test_a_worker_that_sees_other_data_or_code_is_refused(client, study, monkeypatch):
    study |= {"metrics": "mae", "scheduler": client}

    def shorten(doing, _):
        if doing.startswith("Reading"):
            for name in study["forecasts"]:
                store(simulate(160)[name].isel(init=slice(150)), f"{name}.zarr", mode="w")

    with pytest.raises(InputError, match="A worker finds other times"):
        verify(**study, progress=shorten)
    monkeypatch.setattr(cluster, "code_version", lambda: "another")
    with pytest.raises(InputError, match="another version of tailcast"):
        verify(**study)


@pytest.mark.slow
def test_without_workers_a_run_says_why_it_waits(study, monkeypatch):
    said, study = [], study | {"metrics": "mae"}
    with LocalCluster(n_workers=0, processes=False, protocol="tcp", **QUIET) as empty:

        def start_one(text, address):
            said.append(text % address)
            empty.scale(1)

        monkeypatch.setattr(cluster._LOG, "warning", start_one)
        with Client(empty, set_as_default=False) as idle:
            identical(verify(**study, scheduler=idle), verify(**study))
        (message,) = said
        assert "no workers" in message and f"dask worker {empty.scheduler_address}" in message


@pytest.mark.slow
def test_a_scheduler_that_is_not_there_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    study = {"forecasts": {"m": "m.nc"}, "truth": "t.nc", "output": tmp_path / "run"}
    with socket.socket() as ours:  # Bound but not listening, so nothing else can be there.
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(InputError, match="No dask scheduler answers"):
            verify(**study, scheduler=address)
        with pytest.raises(InputError, match="neither an address nor"):
            verify(**study, scheduler=4)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match=r"pip install '\.\[cluster\]'"):
            verify(**study, scheduler=address)
    assert not list(tmp_path.iterdir())
