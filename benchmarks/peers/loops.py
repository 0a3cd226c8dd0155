"""Hand-written studies on NumPy and scoringrules, which know the layout and check nothing.

Each gives three scores by lead: CRPS, RMSE and spread, or for one member MAE, RMSE and bias.
"""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

VARIABLE = "10m_wind_speed"
_BLOCK_VALUES = 400_000  # scoringrules is fastest on blocks that stay in the processor's cache.


def area_weights(lat: np.ndarray) -> np.ndarray:
    half = abs(lat[1] - lat[0]) / 2
    north, south = (np.radians(np.clip(lat + shift, -90, 90)) for shift in (half, -half))
    return np.sin(north) - np.sin(south)


def case_scores(members: np.ndarray, truth: np.ndarray, *, gaps: bool) -> np.ndarray:
    """From (case, member), the three scores' terms as (3, case)."""
    terms = np.empty((3, truth.size), members.dtype)
    if members.shape[1] == 1:
        error = np.subtract(members[:, 0], truth, out=terms[2])
        np.abs(error, out=terms[0])
        np.square(error, out=terms[1])
        return terms
    import scoringrules

    policy = {"nan_policy": "omit"} if gaps else {}
    mean, variance = (np.nanmean, np.nanvar) if gaps else (np.mean, np.var)
    size = _BLOCK_VALUES // members.shape[1]
    for first in range(0, truth.size, size):
        some, seen = members[first : first + size], truth[first : first + size]
        terms[:, first : first + size] = (
            scoringrules.crps_ensemble(seen, some, estimator="pwm", **policy),
            (mean(some, axis=1) - seen) ** 2,
            variance(some, axis=1, ddof=1),
        )
    return terms


def finished(means: np.ndarray, members: int) -> np.ndarray:
    return np.stack([means[0], means[1] ** 0.5, means[2] ** 0.5 if members > 1 else means[2]])


def _study(
    blocks: Iterable[tuple[int, int]],
    read: Callable[[int, int], np.ndarray],
    truth: np.ndarray,
    weights: np.ndarray,
    *,
    gaps: bool = False,
    threads: int | None = None,
) -> np.ndarray:
    """`read` gives (start, lead, member, point), from a block's first start and lead."""
    truth, weights = truth.reshape(len(truth), -1), weights.astype(truth.dtype)

    def sums(block: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, int]:
        values = read(*block)
        starts, leads, members, points = values.shape
        leads = block[1] + np.arange(leads)
        seen = truth[block[0] + np.arange(starts)[:, None] + leads + 1]
        cases = np.moveaxis(values, 2, 0).reshape(members, -1).T
        if gaps:
            known = np.isfinite(seen)
            terms = np.zeros((3, *seen.shape), values.dtype)
            terms[:, known] = case_scores(cases[known.ravel()], seen[known], gaps=True)
            total = (known @ weights).sum(axis=0)
        else:
            terms = case_scores(cases, seen.ravel(), gaps=False).reshape(3, starts, -1, points)
            total = np.full(leads.size, starts * weights.sum())
        return leads, np.vstack([(terms @ weights).sum(axis=1), total]).T, members

    with ThreadPoolExecutor(threads or os.cpu_count()) as pool:
        leads, parts, members = zip(*pool.map(sums, blocks), strict=True)
    leads = np.concatenate(leads)
    totals = np.zeros((leads.max() + 1, 4))
    np.add.at(totals, leads, np.concatenate(parts))
    return finished(totals.T[:3] / totals.T[3], members[0])


def _cell_weights(lat: Any, columns: int) -> np.ndarray:
    return np.repeat(area_weights(np.asarray(lat[:])), columns)


def _flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(*values.shape[:2], -1, values.shape[-2] * values.shape[-1])


def _bilinear(grid: Any, stations: Any) -> Callable[[np.ndarray], np.ndarray]:
    columns, step = grid["longitude"].shape[0], grid["longitude"][1]
    row, north = np.divmod((stations["latitude"][:] + 90) / step, 1)
    column, east = np.divmod(stations["longitude"][:] / step, 1)
    corners = (row * columns + column).astype(int) + np.array([[0, 1, columns, columns + 1]]).T
    shares = np.array([y * x for y in (1 - north, north) for x in (1 - east, east)], "f4")
    return lambda maps: (_flat(maps).take(corners, axis=-1) * shares).sum(axis=-2)


def _conservative(fine: Any, coarse: Any) -> Callable[[np.ndarray], np.ndarray]:
    """A matrix of overlaps for each axis."""

    def overlaps(axis: str, measure: Callable, shifts: list[int]) -> np.ndarray:
        old, new = fine[axis][:], coarse[axis][:][:, None]
        (a, b), (c, d) = ((x - (x[1] - x[0]) / 2, x + (x[1] - x[0]) / 2) for x in (old, new))
        spans = (measure(np.minimum(b + n, d)) - measure(np.maximum(a + n, c)) for n in shifts)
        shares = sum(span.clip(min=0) for span in spans)
        return (shares / shares.sum(axis=1, keepdims=True)).astype("f4")

    rows = overlaps("latitude", lambda lat: np.sin(np.radians(lat.clip(-90, 90))), [0])
    columns = overlaps("longitude", np.asarray, [0, -360]).T
    return lambda maps: _flat(rows @ maps @ columns)


def on_zarr(folder: str, **options: Any) -> np.ndarray:
    import zarr

    forecast, truth = (
        zarr.open_group(f"{folder}/{name}.zarr", mode="r", zarr_format=2)
        for name in ("forecast", "truth")
    )
    array, observed = forecast[VARIABLE], truth[VARIABLE][:]
    (starts, leads), (tall, wide) = array.shape[:2], array.chunks[:2]
    if observed.ndim == 2:
        at_points, weights = _bilinear(forecast, truth), np.ones(observed.shape[1])
    else:
        same = observed.shape[1:] == array.shape[-2:]
        at_points = _flat if same else _conservative(forecast, truth)
        weights = _cell_weights(truth["latitude"], observed.shape[-1])

    def read(start: int, lead: int) -> np.ndarray:
        return at_points(array[start : start + tall, lead : lead + wide])

    blocks = [(s, n) for s in range(0, starts, tall) for n in range(0, leads, wide)]
    return _study(blocks, read, observed, weights, **options)


def on_netcdf(folder: str) -> np.ndarray:
    """One file, or one for each start."""
    from netCDF4 import Dataset

    def opened(path: Path) -> Any:
        data = Dataset(path)
        data.set_auto_maskandscale(False)
        return data

    paths, lock = sorted(Path(folder).glob("forecast*.nc")), threading.Lock()
    with opened(Path(folder, "truth.nc")) as truth, opened(paths[0]) as first:
        observed, whole = truth[VARIABLE][:], first[VARIABLE]

        def read(start: int, _: int) -> np.ndarray:
            with lock:  # The library is not thread-safe.
                if len(paths) == 1:
                    return _flat(whole[start : start + 1])
                with opened(paths[start]) as data:
                    return _flat(data[VARIABLE][:])

        blocks = [(start, 0) for start in range(len(paths) * len(whole))]
        return _study(blocks, read, observed, _cell_weights(truth["latitude"], whole.shape[-1]))


def _messages(path: Path) -> Iterable[np.ndarray]:
    import eccodes

    with path.open("rb") as file:
        while handle := eccodes.codes_grib_new_from_file(file):
            yield eccodes.codes_get_array(handle, "values", np.float32)
            eccodes.codes_release(handle)


def on_grib(folder: str, leads: int, rows: int) -> np.ndarray:
    paths = sorted(Path(folder).glob("forecast*.grib"))
    truth = np.stack(list(_messages(Path(folder, "truth.grib"))))

    def read(start: int, _: int) -> np.ndarray:
        return np.stack(list(_messages(paths[start]))).reshape(1, leads, -1, truth.shape[1])

    weights = _cell_weights(np.linspace(-90, 90, rows), truth.shape[1] // rows)
    return _study([(start, 0) for start in range(len(paths))], read, truth, weights)
