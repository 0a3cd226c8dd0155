"""Interpolation weights for projected, curvilinear and unstructured grids."""

from itertools import combinations, product

import numpy as np
from scipy.spatial import KDTree

from tailcast.pairing.spatial.rows import SLIVER, Links, joined
from tailcast.weather.space import Cells, unit_vectors

_BATCH = 2**14
_NEIGHBOURS = 8


def interpolate(source: Cells, lat: np.ndarray, lon: np.ndarray) -> Links:
    """Bilinear where the cells form rows and columns, else linear within a triangle of them."""
    tree = KDTree(unit_vectors(source.lat, source.lon), balanced_tree=False)
    known = np.flatnonzero(np.isfinite(lat + lon))
    # From far outside a regional grid, a search without a bound visits most of its points.
    spacing = tree.query(tree.data[:: tree.n // 5000 + 1], [min(_NEIGHBOURS, tree.n)])[0].max()
    bound = 4 * spacing + 1e-6
    distance = tree.query(unit_vectors(lat[known], lon[known]), distance_upper_bound=bound)[0]
    known = known[np.isfinite(distance)]
    links = []
    for some in np.array_split(known, known.size // _BATCH + 1):
        at = unit_vectors(lat[some], lon[some])
        if source.shape and min(source.shape) > 1:
            corners, weights = _in_quadrilaterals(tree, source.shape, at)
        else:
            corners, weights = _in_triangles(tree, at)
        position, corner = np.nonzero(weights > SLIVER / 100)
        links.append((some[position], corners[position, corner], weights[position, corner]))
    return joined(links)


def tangents(at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two directions along the sphere at each point, the second to the left of the first."""
    first = np.cross(np.where(np.abs(at[:, 2:]) < 0.9, [0, 0, 1], [1, 0, 0]), at)
    first /= np.linalg.norm(first, axis=1, keepdims=True)
    return first, np.cross(at, first)


def _seen_from(at: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(n, k, 3) points as complex numbers in the plane that touches the sphere at each of `at`."""
    x, y, up = (np.einsum("nkc,nc->nk", points, axis) for axis in (*tangents(at), at))
    return np.where(up > 0, (x + 1j * y) / up, np.nan)


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a.real * b.imag - a.imag * b.real


@np.errstate(all="ignore")  # Positions far outside give NaN, and so no weights.
def _in_quadrilaterals(
    tree: KDTree, shape: tuple[int, int], at: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    row, column = np.divmod(tree.query(at)[1], shape[1])
    corners, weights = np.zeros((len(at), 4), int), np.zeros((len(at), 4))
    for up, left in product((0, 1), repeat=2):
        first = (row - up).clip(0, shape[0] - 2) * shape[1] + (column - left).clip(0, shape[1] - 2)
        quad = first[:, None] + [0, 1, shape[1], shape[1] + 1]
        a, b, c, d = _seen_from(at, tree.data[quad]).T
        s = t = np.full(len(at), 0.5)
        for _ in range(6):  # Newton's method, for the (s, t) that lands on the origin.
            along, across = (b - a) * (1 - t) + (d - c) * t, (c - a) * (1 - s) + (d - b) * s
            miss, area = a + (c - a) * t + along * s, _cross(along, across)
            s, t = s - _cross(miss, across) / area, t - _cross(along, miss) / area
        inside = np.maximum(np.abs(s - 0.5), np.abs(t - 0.5)) <= 0.5 + SLIVER
        inside &= np.abs(miss) <= SLIVER * np.abs(along)
        found = np.stack([(1 - s) * (1 - t), s * (1 - t), (1 - s) * t, s * t], axis=1)
        corners[inside], weights[inside] = quad[inside], found[inside]
    return corners, weights


@np.errstate(all="ignore")
def _in_triangles(tree: KDTree, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of the triangles around a point, Delaunay's has the least weighted square distance."""
    count = min(_NEIGHBOURS, tree.n)
    if count < 3:
        distance, near = tree.query(at, [1])
        return near, 1.0 * (distance < 1e-6)
    distance, near = tree.query(at, count)
    # A gap in the grid is not bridged.
    reach = 1.5 * tree.query(tree.data[near[:, 0]], [count])[0]
    flat = np.where(distance <= reach, _seen_from(at, tree.data[near]), np.nan)
    triangles = np.array(list(combinations(range(count), 3)))
    weights = _cross(flat[:, np.roll(triangles, -1, 1)], flat[:, np.roll(triangles, -2, 1)])
    area = weights.sum(axis=2)
    weights /= area[..., None]
    inside = (weights.min(axis=2) >= -SLIVER) & (np.abs(area) > 1e-6 * reach**2)
    cost = np.where(inside, (weights.clip(0) * distance[:, triangles] ** 2).sum(axis=2), np.inf)
    best = np.arange(len(at)), cost.argmin(axis=1)
    corners = np.take_along_axis(near, triangles[best[1]], axis=1)
    return corners, np.where(inside[best][:, None], weights[best], 0)
