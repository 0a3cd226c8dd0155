"""Cell areas, in steradians, for grids that are not rows of latitude by columns of longitude."""

from functools import lru_cache
from itertools import permutations
from typing import Any

import numpy as np

from tailcast.weather.space import Cells, Grid, cell_edges, unit_vectors, unwrapped


def curvilinear(lat: np.ndarray, lon: np.ndarray, kind: str = "curvilinear") -> Cells | Grid:
    """A grid of rows and columns in any projection, from each cell's position."""
    return _curvilinear(lat.astype(float).tobytes(), lon.astype(float).tobytes(), lat.shape, kind)


@lru_cache(maxsize=2)  # Each file of a glob has the same grid.
def _curvilinear(lat_bytes: bytes, lon_bytes: bytes, shape: tuple, kind: str) -> Cells | Grid:
    lat, lon = (np.frombuffer(degrees).reshape(shape) for degrees in (lat_bytes, lon_bytes))
    if np.ptp(lat, axis=1).max() < 1e-6 and np.ptp(lon, axis=0).max() < 1e-6:
        return Grid(lat[:, 0], lon[0])
    if np.ptp(lat, axis=0).max() < 1e-6 and np.ptp(lon, axis=1).max() < 1e-6:
        return Grid(lat[0], lon[:, 0], lon_first=True)
    areas = np.ones(lat.shape)
    if min(lat.shape) > 1:
        down, across = np.gradient(unit_vectors(lat, lon), axis=(0, 1))
        areas = np.linalg.norm(np.cross(down, across), axis=-1)
    return Cells(lat.ravel(), lon.ravel(), areas.ravel(), (lat.shape[0], lat.shape[1]), kind)


def scattered(lat: np.ndarray, lon: np.ndarray) -> Cells | Grid:
    """A flat list of cells: a regular grid, rows of unequal length, or no pattern at all."""
    return _scattered(lat.astype(float).tobytes(), lon.astype(float).tobytes())


@lru_cache(maxsize=2)
def _scattered(lat_bytes: bytes, lon_bytes: bytes) -> Cells | Grid:
    lat, lon = np.frombuffer(lat_bytes), np.frombuffer(lon_bytes)
    starts = np.flatnonzero(np.diff(lat, prepend=np.inf))
    counts = np.diff(starts, append=lat.size)
    if np.unique(lat[starts]).size < starts.size or np.median(counts) < 3:
        return Cells(lat, lon, _voronoi_areas(unit_vectors(lat, lon)))
    if (counts == counts[0]).all() and (lon.reshape(starts.size, -1) == lon[: counts[0]]).all():
        return Grid(lat[starts], lon[: counts[0]])
    edges = np.clip(cell_edges(lat[starts]), -90, 90)
    # Gaussian rows stop three quarters of a step short of the pole that their cells reach.
    polar = 90 - np.abs(edges) < (edges[1] - edges[0]) / 2
    bands = np.diff(np.sin(np.radians(np.where(polar, 90 * np.sign(edges), edges))), axis=0)[0]
    widths = np.array([_step(row) for row in np.split(lon, starts[1:])])
    widths[counts == 1] = np.median(widths[counts > 1])
    return Cells(lat, lon, np.repeat(bands * widths, counts), kind="reduced Gaussian")


def side_by_side(spaces: list[Grid | Cells]) -> Cells:
    """Separate areas as one space."""
    weights = [
        space.weights * (_step(space.longitudes) if isinstance(space, Grid) else 1)
        for space in spaces
    ]
    lat, lon = (np.concatenate([getattr(s, name) for s in spaces]) for name in ("lat", "lon"))
    return Cells(lat, lon, np.concatenate(weights), kind=f"{len(spaces)}-area")


def _step(longitudes: np.ndarray) -> float:
    return float(np.radians(np.ptp(unwrapped(longitudes)) / max(longitudes.size - 1, 1)))


def _voronoi_areas(points: np.ndarray) -> np.ndarray:
    """The area nearest to each point. One on a region's edge takes its inner neighbour's."""
    from scipy.spatial import KDTree, SphericalVoronoi

    unique, index, copies = np.unique(
        points.round(9), axis=0, return_inverse=True, return_counts=True
    )
    if np.linalg.matrix_rank(unique - unique[0], tol=1e-9) < 3:  # All on one circle.
        return np.ones(len(points))
    diagram = SphericalVoronoi(unique / np.linalg.norm(unique, axis=1)[:, None], threshold=1e-10)
    sizes = np.array([len(region) for region in diagram.regions])
    corners = diagram.vertices[np.concatenate(diagram.regions).astype(int)]
    reach = np.zeros(len(unique))
    owner = np.repeat(np.arange(len(unique)), sizes)
    np.maximum.at(reach, owner, np.linalg.norm(corners - unique[owner], axis=1))
    spacing = KDTree(unique).query(unique, [min(9, len(unique))])[0][:, 0]
    inner = (reach < spacing) & (sizes > 2)
    if not inner.any():
        return np.ones(len(points))
    nearest = KDTree(unique[inner]).query(unique)[1]
    return (diagram.calculate_areas()[inner][nearest] / copies)[index.ravel()]


def overlap(spaces: list[Grid | Cells]) -> bool:
    """Whether any of the spaces has a point within the bounds of another."""
    for a, b in permutations(spaces, 2):
        span = unwrapped(np.unique(a.lon))
        across = (b.lon - span.min()) % 360 <= np.ptp(span)
        if (across & (b.lat >= a.lat.min()) & (b.lat <= a.lat.max())).any():
            return True
    return False


@lru_cache(maxsize=2)  # All components and levels of a source share their grid.
def compute_grid_rotation(
    cells: Cells, x_axis: int = 1, x_sign: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cosine and sine of the angle from east to the grid's x direction.

    `x_axis` is the axis of `cells.shape` along x, and `x_sign` is -1 if x descends along it.
    """
    points = unit_vectors(cells.lat, cells.lon)
    grid = points.reshape(*cells.shape or (), 3)
    edge_order: Any = min(2, grid.shape[x_axis] - 1)
    along = x_sign * np.gradient(grid, axis=x_axis, edge_order=edge_order).reshape(-1, 3)
    east = unit_vectors(np.zeros(cells.size), cells.lon + 90)
    angle = np.arctan2((along * np.cross(points, east)).sum(-1), (along * east).sum(-1))
    return np.cos(angle), np.sin(angle)
