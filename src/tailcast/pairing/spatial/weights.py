"""Sparse weights from a grid to other points, computed once for each pair of spaces."""

import math
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np

from tailcast.compiling import Block, Indices, SumsOut, inline, kernel
from tailcast.compiling import Weights as Factors
from tailcast.pairing.spatial import rows
from tailcast.pairing.spatial.rows import Links, rows_of
from tailcast.sources.tracing import digest
from tailcast.weather.space import Cells, Grid, Space, Stations, unit_vectors

_COVERED = 0.99  # The share of a cell that must lie within the source, rounding allowed for.


@dataclass(frozen=True, eq=False)
class Weights:
    """For each target point, source points and weights that add up to 1; none if it is outside."""

    bounds: np.ndarray  # Where each target point's links begin, and the last one's end.
    points: np.ndarray
    factors: np.ndarray
    first: np.ndarray  # The lowest source point of each target point,
    last: np.ndarray  # and the highest; -1 if it has none.

    @property
    def covered(self) -> np.ndarray:
        return self.last >= 0

    def apply(self, values: np.ndarray, start: int, targets: np.ndarray) -> np.ndarray:
        """What `values`, which hold the source points from `start` on, add to each of `targets`."""
        maps = values.shape[:3]
        out = np.empty((math.prod(maps), targets.size))
        _apply(values, start, targets.astype(np.int32), self.bounds, self.points, self.factors, out)
        return out.reshape(*maps, -1)


# Weights live for as long as a field uses them, so variables and models share them.
_IN_USE: WeakValueDictionary[tuple[str, str, str], Weights] = WeakValueDictionary()


def weights_between(source: Grid | Cells, target: Space, method: str) -> Weights:
    key = _fingerprint(source), _fingerprint(target), method
    if (weights := _IN_USE.get(key)) is None:
        weights = _IN_USE[key] = _normalised(_links(source, target, method), source, target)
    return weights


def _fingerprint(space: Space) -> str:
    layout = [getattr(space, name, None) for name in ("lon_first", "shape")]
    if isinstance(space, Grid):
        return digest([str(space), layout, space.latitudes, space.longitudes])
    return digest([str(space), layout, space.lat, space.lon])


def _links(source: Grid | Cells, target: Space, method: str) -> Links:
    source_rows = rows_of(source)
    if method == "conservative":
        assert not isinstance(target, Stations)
        if source_rows and (target_rows := rows_of(target)):
            return rows.shares(source_rows, target_rows)
        from tailcast.pairing.spatial import polygons

        return polygons.shares(source, target)
    lat, lon = target.lat.astype(float), target.lon.astype(float)
    if source_rows:
        links = rows.bilinear(source_rows, lat, lon)
    else:
        from tailcast.pairing.spatial.meshes import interpolate

        assert isinstance(source, Cells)
        links = interpolate(source, lat, lon)
    return _nearest(links, source, target) if method == "nearest" else links


def _nearest(links: Links, source: Grid | Cells, target: Space) -> Links:
    """One of the points around each position, so that both methods cover the same places."""
    position, point, closeness = links
    if isinstance(source, Cells):
        here = unit_vectors(target.lat[position], target.lon[position])
        closeness = -np.linalg.norm(
            here - unit_vectors(source.lat[point], source.lon[point]), axis=1
        )
    order = np.lexsort((-closeness, position))
    best = order[np.unique(position[order], return_index=True)[1]]
    return position[best], point[best], np.ones(best.size)


def _normalised(links: Links, source: Space, target: Space) -> Weights:
    position, point, weight = links
    totals = np.bincount(position, weight, target.size)
    kept = np.flatnonzero((totals >= _COVERED)[position])
    kept = kept[np.argsort(position[kept], kind="stable")]
    position, point = position[kept], point[kept].astype(np.int32)
    bounds = np.searchsorted(position, np.arange(target.size + 1)).astype(np.int32)
    some = np.diff(bounds) > 0
    first, last = np.full(target.size, source.size), np.full(target.size, -1)
    first[some] = np.minimum.reduceat(point, bounds[:-1][some])
    last[some] = np.maximum.reduceat(point, bounds[:-1][some])
    return Weights(bounds, point, weight[kept] / totals[position], first, last)


@inline
def _map(values: np.ndarray, number: int) -> np.ndarray:
    times, leads, members, _ = values.shape
    number = min(number, times * leads * members - 1)
    return values[number // members // leads, number // members % leads, number % members]


@kernel
def _apply(
    values: Block,
    start: int,
    targets: Indices,
    bounds: Indices,
    points: Indices,
    weights: Factors,
    out: SumsOut,
) -> None:
    """Four maps at a time, which share each load of a weight. `out` is (map, target)."""
    size = np.uint64(values.shape[3])
    for m in range(0, len(out), 4):
        a, b, c, d = _map(values, m), _map(values, m + 1), _map(values, m + 2), _map(values, m + 3)
        for column, target in enumerate(targets):
            sum_a = sum_b = sum_c = sum_d = 0.0
            for link in range(np.uint64(bounds[target]), np.uint64(bounds[target + 1])):
                at, weight = np.uint64(points[link] - start), weights[link]
                if at < size:
                    sum_a += weight * a[at]
                    sum_b += weight * b[at]
                    sum_c += weight * c[at]
                    sum_d += weight * d[at]
            sums = sum_a, sum_b, sum_c, sum_d
            for k in range(min(4, len(out) - m)):
                out[m + k, column] = sums[k]
