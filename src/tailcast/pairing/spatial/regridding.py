"""A gridded field seen on another grid or at stations, member by member."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing.fields import READ_VALUES, batches, is_additive
from tailcast.pairing.plausibility import require_plausible
from tailcast.sources.field import Field, as_slice
from tailcast.sources.tracing import Traced
from tailcast.weather.directions import is_direction
from tailcast.weather.space import Cells, Grid, Space, Stations, unwrapped


def regridded(field: Field, target: Space, method: str) -> tuple[Field, np.ndarray]:
    """The field on `target`, and which of those points it covers. The others are missing.

    So is any value that draws on a missing one.
    """
    from tailcast.pairing.spatial.weights import weights_between

    assert not isinstance(field.space, Stations)
    if method != "nearest" and not is_additive(field):
        flag = "--to-stations" if isinstance(target, Stations) else "--regrid"
        raise InputError(
            f"{field.origin} holds {'quantiles' if field.quantiles else 'means and deviations'}, "
            f"which cannot be averaged between points. Use {flag} nearest, or give the members."
        )
    if method != "nearest" and is_direction(field.variable, field.units):
        return _regrid_direction(field, target, method)
    weights = weights_between(field.space, target, method)
    covered, chunks = weights.covered, field.chunks

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        out = np.zeros((times.size, leads.size, field.members, points.stop - points.start))
        out[..., ~covered[points]] = np.nan
        first, last = weights.first[points], weights.last[points]
        # A few targets can draw on far more values than fit in memory.
        depth = min(chunks.times, times.size) * min(chunks.leads, leads.size) * field.members
        tile = chunks.points or field.space.size
        width = max(1, READ_VALUES // (depth * tile)) * tile
        for band in range(first.min() // width * width, last.max() + 1, width):
            some = np.flatnonzero((first < band + width) & (last >= band))
            if not some.size:
                continue
            span = slice(
                max(band, int(first[some].min())), min(band + width, int(last[some].max()) + 1)
            )
            room = READ_VALUES // (field.members * min(width, field.space.size))
            by_lead = batches(leads, chunks.leads, room // min(chunks.times, times.size))
            room //= max(run.stop - run.start for run in by_lead)
            for t, d in product(batches(times, chunks.times, room), by_lead):
                values = field.read(times[t], leads[d], span)
                part = weights.apply(values, span.start, points.start + some)
                out[t, d, :, as_slice(some)] += part
        return out.astype(field.dtype, copy=False)

    def trace(times: np.ndarray, leads: np.ndarray, points: slice) -> tuple[Any, ...]:
        span = slice(int(weights.first[points].min()), int(weights.last[points].max()) + 1)
        return method, *field.trace(times, leads, span)

    whole = replace(chunks, points=None)
    return replace(field, space=target, read=Traced(read, trace), chunks=whole), covered


def _regrid_direction(field: Field, target: Space, method: str) -> tuple[Field, np.ndarray]:
    """Regrid the unit vectors of a direction in degrees, and return the direction of the result."""

    def read_components(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        radians = np.radians(field.read(times, leads, points), dtype=float)
        require_plausible(field, *np.degrees([f.reduce(radians, None) for f in (np.fmin, np.fmax)]))
        return np.concatenate([np.sin(radians), np.cos(radians)], axis=2)

    components = replace(
        field,
        variable="",
        units="1",
        members=2 * field.members,
        dtype=np.dtype(float),
        read=field.derived(read_components, "unit vectors"),
    )
    vectors, covered = regridded(components, target, method)

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        sine, cosine = np.split(vectors.read(times, leads, points), 2, axis=2)
        return (np.degrees(np.arctan2(sine, cosine)) % 360).astype(field.dtype)

    result = replace(
        field, space=target, chunks=vectors.chunks, read=vectors.derived(read, "angle")
    )
    return result, covered


def cell_sizes(spaces: list[Grid | Cells]) -> np.ndarray:
    """Each grid's mean cell area in steradians, over the latitudes that all of them span."""
    latitudes = [s.latitudes if isinstance(s, Grid) else s.lat for s in spaces]
    ends = sorted([max(lat.min() for lat in latitudes), min(lat.max() for lat in latitudes)])
    return np.array([_cell_size(space, *ends) for space in spaces])


def has_area(space: Space) -> bool:
    """A single row, column or point does not say how large its cells are."""
    if isinstance(space, Grid):
        return min(space.latitudes.size, space.longitudes.size) > 1
    return isinstance(space, Cells) and min(space.shape or (space.size - 2,)) > 1


def _cell_size(space: Grid | Cells, south: float, north: float) -> float:
    if not has_area(space):
        return np.inf
    if isinstance(space, Grid):
        axes = space.latitudes.astype(float), unwrapped(space.longitudes)
        steps = np.radians([np.ptp(axis) / (axis.size - 1) for axis in axes])
        return steps.prod() * np.cos(np.radians(np.linspace(south, north, 181))).mean()
    from tailcast.pairing.spatial.polygons import Polygons, areas

    cells = np.flatnonzero((space.lat >= south) & (space.lat <= north))
    cells = cells if cells.size else np.arange(space.size)
    return np.abs(areas(Polygons(space).corners(cells[:: cells.size // 2000 + 1]))).mean()
