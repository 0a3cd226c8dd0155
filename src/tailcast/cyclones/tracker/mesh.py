"""Any grid as rows of latitude sorted by longitude, to find a storm's surroundings quickly."""

from typing import NamedTuple

import numpy as np

from tailcast.cyclones.geometry import EARTH_KM
from tailcast.weather.space import Cells, Grid, unit_vectors, unwrapped

KM_PER_DEGREE = EARTH_KM * np.pi / 180


class Mesh(NamedTuple):
    row_lat: np.ndarray  # Increasing. No point is over half a spacing from its row's latitude.
    row_start: np.ndarray  # Where each row begins in the arrays below, and where the last ends.
    lon: np.ndarray  # From 0 to 360, increasing within a row.
    vectors: np.ndarray  # (3, point), on the unit sphere.
    stored: np.ndarray  # Each point's position in a map as it is read.
    edge: np.ndarray  # Whether it lies on the boundary of a regional grid.
    spacing_km: float


def mesh_of(space: Grid | Cells) -> Mesh:
    return _of_grid(space) if isinstance(space, Grid) else _of_cells(space)


def _of_grid(grid: Grid) -> Mesh:
    turn = np.mod(grid.longitudes.astype(float), 360)
    rows, columns = np.argsort(grid.latitudes), np.argsort(turn)
    lat, lon = grid.latitudes[rows].astype(float), turn[columns]
    span = unwrapped(lon)
    lat_step, lon_step = np.median(np.diff(lat)), np.median(np.diff(np.sort(span)))

    edge = np.zeros((lat.size, lon.size), bool)
    circles = np.ptp(span) + 1.5 * lon_step >= 360
    edge[:, [span.argmin(), span.argmax()]] = not circles
    for end in (0, -1):
        edge[end] = not (circles and abs(lat[end]) + lat_step >= 90)

    vectors = np.empty((3, *edge.shape), np.float32)
    north, east = np.radians(lat)[:, None], np.radians(lon)
    np.multiply(np.cos(north), np.cos(east), out=vectors[0])
    np.multiply(np.cos(north), np.sin(east), out=vectors[1])
    vectors[2] = np.sin(north)
    row_stride, column_stride = (1, lat.size) if grid.lon_first else (lon.size, 1)
    return Mesh(
        lat,
        np.arange(lat.size + 1) * lon.size,
        np.tile(lon.astype(np.float32), lat.size),
        vectors.reshape(3, -1),
        np.add.outer(rows * row_stride, columns * column_stride, dtype=np.int32).ravel(),
        edge.ravel(),
        float(max(lat_step, lon_step * np.cos(north).max()) * KM_PER_DEGREE),
    )


def _of_cells(cells: Cells) -> Mesh:
    from scipy.spatial import KDTree

    vectors = unit_vectors(cells.lat, cells.lon)
    tree = KDTree(vectors, balanced_tree=False)
    sample = np.random.default_rng(0).choice(vectors, 2000)
    spacing = float(np.median(tree.query(sample, [5])[0]))  # To the fourth neighbour.

    probes = unit_vectors(*np.meshgrid(np.arange(-85, 90, 10), np.arange(0, 360, 10)))
    if np.isfinite(tree.query(probes, distance_upper_bound=3 * spacing)[0]).all():
        edge = np.zeros(cells.size, bool)
    elif cells.shape:
        edge = np.pad(np.zeros(np.subtract(cells.shape, 2), bool), 1, constant_values=True).ravel()
    else:  # On a boundary, a point's neighbours lie to one side.
        distances, neighbours = tree.query(vectors, 13)
        pull = sum(vectors[column] - vectors for column in neighbours.T)
        edge = np.linalg.norm(pull, axis=1) > 0.35 * distances.sum(axis=1)

    height = np.degrees(spacing)
    row, lon = np.round(cells.lat / height), np.mod(cells.lon, 360).astype(np.float32)
    order = np.lexsort((lon, row))
    rows, starts = np.unique(row[order], return_index=True)
    return Mesh(
        rows.astype(float) * height,
        np.append(starts, cells.size),
        lon[order],
        np.ascontiguousarray(vectors[order].T, np.float32),
        order.astype(np.int32),
        edge[order],
        spacing * EARTH_KM,
    )
