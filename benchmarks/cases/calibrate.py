"""`calibrate`, which has no peer. The simulated forecasts are perfect, and must stay nearly so."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import tailcast
from benchmarks.cases.tables import CENTURY, kept_table
from benchmarks.harness.bench import Bench, Case, Rival
from benchmarks.inputs.grids import Archive, archive
from benchmarks.inputs.tables import Table
from benchmarks.peers import floors

OUT = "out.zarr"


def _race(bench: Bench, data: str, forecast: str, truth: str, **more: Any) -> None:
    def crps(path: str) -> float:
        results = tailcast.verify({"model": path}, truth, metrics=["crps"], start=last)
        return results.scores.value.mean()

    last = str(tailcast.open(forecast).init.values[-10].astype("datetime64[m]"))
    raw = crps(forecast)
    bench.race(
        "calibrate",
        data,
        python=lambda: tailcast.calibrate(forecast, truth=truth, output=OUT, on_note=id),
        command=["calibrate", forecast, "--truth", truth, "-o", OUT],
        reread=lambda: None,
        answer=lambda _: np.testing.assert_allclose(crps(OUT), raw, rtol=0.15),
        **more,
    )


def grid(bench: Bench, spec: Archive) -> None:
    spec = bench.size(spec, replace(spec, starts=40, rows=5))
    folder = bench.keep(archive, spec)
    forecast = str(folder / spec.forecast)
    floor = Rival("copying with xarray", partial(floors.copy, forecast))
    _race(bench, f"Zarr: {spec}", forecast, str(folder / spec.truth), floor=floor)


def table(bench: Bench, spec: Table) -> None:
    spec = bench.size(spec, replace(spec, starts=100))
    path, touch = kept_table(bench, spec)
    floor = Rival("reading with pandas", partial(floors.read_table, path))
    sources = f"{path}#m*,variable=t2m", f"{path}#obs,variable=t2m"
    _race(bench, f"CSV: {spec}", *sources, floor=floor, before=touch)


CASES = {
    "small": Case(partial(table, spec=Table(3, 730, 2, 50)), "three stations for two years"),
    "grid": Case(partial(grid, spec=Archive(200, 1, rows=61)), "a global grid"),
    "century": Case(partial(table, spec=CENTURY), "one station for a century", untuned=True),
    "4gb": Case(partial(grid, spec=Archive(730, 1)), "a 1.5° grid for 730 starts", heavy=True),
}
