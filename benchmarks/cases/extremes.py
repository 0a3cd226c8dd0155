"""Tail fits: on arrays, and by `extremes` on a station and a grid."""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

import tailcast
from benchmarks.cases.arrays import ONE_THREAD
from benchmarks.cases.tables import kept_table
from benchmarks.harness.bench import OUT, Bench, Case, Rival
from benchmarks.inputs.grids import VARIABLE, Archive, archive
from benchmarks.inputs.tables import Table
from benchmarks.peers import floors, others

SAMPLE = 20  # SciPy is timed on so many points, and scaled.


def arrays(bench: Bench) -> None:
    rng, points = np.random.default_rng(0), bench.size(29_040, SAMPLE)
    values = rng.standard_exponential((2920, points), np.float32)
    values **= rng.uniform(0.3, 1.3, points).astype(np.float32)  # From light tails to heavy ones.
    sample = values[:, :SAMPLE].T.astype(float, order="C")
    bench.race(
        "fit_gpd",
        f"{points:,} points x 2,920 times",
        python=lambda: tailcast.scores.fit_gpd(values),
        peers=[Rival("SciPy", partial(others.scipy_shapes, sample), scale=points / SAMPLE)],
        answer=lambda fit: fit.xi[:SAMPLE],
        atol=1e-3,
    )


def _race(bench: Bench, data: str, path: str, **more: Any) -> None:
    """Without declustering, which SciPy lacks. Ours also gives return levels and intervals."""
    bench.race(
        "extremes",
        data,
        python=lambda: tailcast.extremes(path, tail="upper", decluster=False),
        command=["extremes", path, "--tail=upper", "--no-decluster", "-o", OUT],
        atol=5e-3,
        **more,
    )


def century(bench: Bench) -> None:
    days = bench.size(36_525, 3000)
    path, touch = kept_table(bench, Table(1, days, 1))
    _race(
        bench,
        f"one station, {days:,} days, CSV",
        f"{path}#obs",
        peers=[Rival("pandas, SciPy", partial(others.station_shape, path))],
        answer=lambda results: results.scores.query("metric == 'xi'").value.iloc[0],
        before=touch,
    )


def grid(bench: Bench) -> None:
    spec = Archive(2919, 1, 1, rows=bench.size(61, 5), chunk=(100, 1))
    path = str(bench.keep(archive, spec) / spec.truth)
    truth = xr.open_zarr(path, chunks=None)[VARIABLE]
    sample, points = truth[:, :, 0].values.T[:SAMPLE].astype(float), truth[0].size

    def shapes(results: Any) -> np.ndarray:
        return results.arrays_of(VARIABLE).map_xi.squeeze().values[:SAMPLE, 0]

    _race(
        bench,
        f"{points:,} points x 2,920 times, Zarr",
        path,
        peers=[Rival("SciPy", partial(others.scipy_shapes, sample), scale=points / len(sample))],
        floor=Rival("loading with xarray", partial(floors.load, path)),
        answer=shapes,
    )


CASES = {
    "arrays": Case(arrays, "generalised Pareto fits, on one thread", environment=ONE_THREAD),
    "grid": Case(grid, "extremes of a global grid"),
    "century": Case(century, "extremes of one station for a century", untuned=True),
}
