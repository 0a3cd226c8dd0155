"""A 0.25 degree ensemble that is larger than memory, within `--memory 2GB`."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.cases.grids import sized
from benchmarks.cases.studies import by_lead
from benchmarks.harness.bench import OUT, Bench, Case, Rival
from benchmarks.harness.timing import serving
from benchmarks.inputs.grids import Archive, archive
from benchmarks.peers import floors

STORE, THREE = Archive(50, 4, rows=721, period=2, copied=True), ["crps", "rmse", "spread"]


def _race(bench: Bench, spec: Archive, how: str, *options: str, before: Callable = id) -> None:
    spec = sized(bench, spec)
    folder = bench.keep(archive, spec)
    forecast = folder / spec.forecast
    command = ["verify", forecast, "--truth", folder / spec.truth, "--memory=2GB", "-o", OUT]
    for job, metrics in ("verify, 3 scores", THREE), ("verify, default", []):
        bench.race(
            job,
            f"{how}: {spec}",
            command=[*command, *options, *(f"--metric={name}" for name in metrics)],
            floor=Rival("decoding", partial(floors.decode, forecast)),
            answer=_check,
            before=partial(before, forecast),
        )


def _check(results: object) -> None:
    """The members and the truth are exchangeable, so the spread is the RMSE."""
    _, rmse, spread = by_lead(results, THREE)
    assert abs(spread / rmse - 1).max() < 0.15


def _evict(store: Path) -> None:
    os.sync()
    for path in store.glob("*/[0-9]*"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def disk(bench: Bench) -> None:
    for spec in replace(STORE, starts=5), STORE:
        _race(bench, spec, "from disk", "--workers=2", before=_evict)


def threads(bench: Bench) -> None:
    for count, how in (2, "two threads"), (1, "one thread"):
        _race(bench, replace(STORE, starts=20), f"page cache, {how}", f"--workers={count}")


def two_workers() -> None:
    from distributed import Client

    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=2, threads_per_worker=1, **loopback) as client:
        print(client.scheduler.address, flush=True)
        sys.stdin.read()


def cluster(bench: Bench) -> None:
    # Not in this process: dask changes its environment in a way that slows the children.
    with serving(partial(two_workers)) as address:
        options = "--workers=2", f"--scheduler={address}"
        _race(bench, replace(STORE, starts=20), "page cache, two dask workers", *options)


CASES = {
    "disk": Case(disk, "35 GB from disk, and a tenth of it (Linux)", heavy=True),
    "threads": Case(threads, "14 GB from the page cache, on two threads and one", heavy=True),
    "dask": Case(cluster, "the same on two dask workers", needs=["distributed"], heavy=True),
}
