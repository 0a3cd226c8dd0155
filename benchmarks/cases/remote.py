"""`verify` on a store behind a loopback server that adds 50 ms to each request."""

import os
import sys
from functools import partial
from types import ModuleType

import tailcast
from benchmarks.cases.grids import sized
from benchmarks.cases.studies import race_verify
from benchmarks.harness.bench import ROOT, Bench, Case, Rival
from benchmarks.harness.timing import serving
from benchmarks.inputs.grids import Archive, archive
from benchmarks.peers import loops

DELAY, THREE = 0.05, ["crps", "rmse", "spread"]


def _servers() -> ModuleType:
    """Those of the tests."""
    sys.path.append(str(ROOT / "tests"))
    from sources import servers

    return servers


def serve(folder: str) -> None:
    with _servers().Server(folder).running() as server:
        server.delay = DELAY
        print(server.port, flush=True)
        sys.stdin.read()


def from_disk(folder: str) -> None:
    tailcast.verify({"model": f"{folder}/forecast.zarr"}, f"{folder}/truth.zarr", metrics=THREE)


def study(bench: Bench, protocol: str, spec: Archive) -> None:
    spec = sized(bench, spec)
    folder = bench.keep(archive, spec)
    chunk = 4 * spec.members * spec.rows * (2 * spec.rows - 2) / 1e3
    with serving(partial(serve, folder)) as port:
        os.environ.update(_servers().environment(int(port)))  # Points the cloud clients at it.
        web = f"http://127.0.0.1:{port}/bucket"
        address = web if protocol == "http" else f"{protocol}://bucket"
        work = partial(loops.on_zarr, web, threads=64)
        race_verify(
            bench,
            f"{protocol}, {chunk:,.0f} kB chunks: {spec}",
            f"{address}/forecast.zarr",
            f"{address}/truth.zarr",
            members=spec.members,
            peers=[Rival("scoringrules loop, HTTP", work, ["scoringrules"])],
            floor=Rival("tailcast from disk", partial(from_disk, str(folder))),
        )


def _case(protocol: str, rows: int, *needs: str) -> Case:
    run = partial(study, protocol=protocol, spec=Archive(60, rows=rows))
    return Case(run, f"verify over {protocol}", needs=["aiohttp", "pytest", *needs])


CASES = {"http": _case("http", 33), "s3": _case("s3", 33, "s3fs"), "gs": _case("gs", 13, "gcsfs")}
