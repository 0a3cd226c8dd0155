"""Cells of any grid as polygons on the sphere, and the areas in which they overlap."""

from functools import cached_property
from itertools import chain

import numpy as np
from scipy.spatial import KDTree

from tailcast.compiling import cached
from tailcast.pairing.spatial.meshes import tangents
from tailcast.pairing.spatial.rows import SLIVER, Links, joined, rows_of
from tailcast.weather.space import Cells, Grid, unit_vectors

_BATCH = 2**17  # Source cells at a time.
_NEIGHBOURS = 12
_MOST_CORNERS = 64  # Each cut adds at most one.


class Polygons:
    """Each cell's outline, with sides that are great circles."""

    def __init__(self, space: Grid | Cells) -> None:
        self.centres = unit_vectors(space.lat, space.lon)
        rows, shape = rows_of(space), getattr(space, "shape", None)
        self._boxes = rows.boxes() if rows else None
        self._lattice = None
        if shape and min(shape) > 1:
            self._lattice = _corner_lattice(self.centres.reshape(*shape, 3))

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.centres, balanced_tree=False)

    def corners(self, cells: np.ndarray) -> np.ndarray:
        """(cell, corner, 3), in order around each cell. Corners may repeat."""
        if self._boxes is not None:
            boxes = self._boxes[cells]
            return unit_vectors(boxes[:, [0, 0, 1, 1]], boxes[:, [2, 3, 3, 2]])
        if self._lattice is not None:
            row, column = np.divmod(cells[:, None], self._lattice.shape[1] - 1)
            return self._lattice[np.add(row, [0, 0, 1, 1]), np.add(column, [0, 1, 1, 0])]
        centres = self.centres[cells]
        distance, near = self.tree.query(centres, range(1, min(_NEIGHBOURS + 1, self.tree.n) + 1))
        reach = distance[:, min(8, self.tree.n - 1)]
        x, y = (axis * reach[:, None] for axis in tangents(centres))
        squares = centres[:, None] + np.stack([x + y, y - x, -x - y, x - y], axis=1)
        return _nearest_regions(centres, self.centres[near], squares, reach)

    def radii(self, cells: np.ndarray, corners: np.ndarray) -> np.ndarray:
        return np.linalg.norm(corners - self.centres[cells, None], axis=2).max(axis=1)


def areas(corners: np.ndarray) -> np.ndarray:
    """In steradians; negative where the corners run clockwise."""
    a, b, c = corners[:, :1], corners[:, 1:-1], corners[:, 2:]
    volume = (a * np.cross(b - a, c - a)).sum(axis=2)
    return 2 * np.arctan2(volume, 1 + (a * b + b * c + c * a).sum(axis=2)).sum(axis=1)


def shares(source: Grid | Cells, target: Grid | Cells) -> Links:
    """The share of each target cell's area that each source cell covers."""
    parts, wholes = Polygons(source), Polygons(target)
    links, first, count = [], 0, 64
    while first < target.size:
        cells = np.arange(first, min(first + count, target.size))
        links.append(_shares(parts, wholes, cells))
        first += count
        count = int(np.clip(count * _BATCH // (links[-1][0].size + 1), 1, min(2 * count, 2**12)))
    return joined(links)


def _shares(parts: Polygons, wholes: Polygons, cells: np.ndarray) -> Links:
    radii = wholes.radii(cells, wholes.corners(cells))
    # The bound spares a long search from far outside, where a whole cell cannot be covered.
    distance, nearest = parts.tree.query(
        wholes.centres[cells], distance_upper_bound=4 * radii.max()
    )
    cells, nearest, radii = (values[np.isfinite(distance)] for values in (cells, nearest, radii))
    if not cells.size:
        return joined([])
    reach = radii + 1.5 * parts.radii(nearest, parts.corners(nearest))
    found = parts.tree.query_ball_point(wholes.centres[cells], reach, return_sorted=False)
    whole = np.repeat(np.arange(cells.size), [len(some) for some in found])
    near, part = np.unique(np.fromiter(chain.from_iterable(found), int), return_inverse=True)
    outlines, pieces = wholes.corners(cells), parts.corners(near)
    sizes = areas(outlines)
    sides = np.cross(outlines, np.roll(outlines, -1, axis=1) - outlines)
    shared = _overlaps(pieces, sides * np.sign(sizes)[:, None, None], part, whole)
    sizes = np.abs(sizes)[whole]
    real = shared > SLIVER * np.minimum(sizes, np.abs(areas(pieces))[part])
    return cells[whole[real]], near[part[real]], shared[real] / sizes[real]


def _corner_lattice(centres: np.ndarray) -> np.ndarray:
    """Corners lie amid four centres, and half a step beyond the outer ones."""
    padded = np.pad(centres, ((1, 1), (1, 1), (0, 0)), mode="reflect", reflect_type="odd")
    corners = padded[:-1, :-1] + padded[1:, :-1] + padded[:-1, 1:] + padded[1:, 1:]
    return corners / np.linalg.norm(corners, axis=2, keepdims=True)


@cached
def _cut(ring: np.ndarray, count: int, normal: np.ndarray, spare: np.ndarray) -> int:
    """Keep the part of a polygon on the side that `normal` points to (Sutherland-Hodgman)."""
    if abs(normal[0]) + abs(normal[1]) + abs(normal[2]) < 1e-12:  # A side of no length.
        return count
    kept = 0
    for i in range(count):
        j = (i + 1) % count
        here = ring[i, 0] * normal[0] + ring[i, 1] * normal[1] + ring[i, 2] * normal[2]
        there = ring[j, 0] * normal[0] + ring[j, 1] * normal[1] + ring[j, 2] * normal[2]
        if here >= 0 and kept < _MOST_CORNERS:
            for c in range(3):
                spare[kept, c] = ring[i, c]
            kept += 1
        if here * there < 0 and kept < _MOST_CORNERS:
            for c in range(3):
                spare[kept, c] = ring[i, c] + (ring[j, c] - ring[i, c]) * here / (here - there)
            kept += 1
    for i in range(kept):
        length = np.sqrt(spare[i, 0] ** 2 + spare[i, 1] ** 2 + spare[i, 2] ** 2)
        for c in range(3):
            ring[i, c] = spare[i, c] / length
    return kept


@cached
def _overlaps(
    pieces: np.ndarray, sides: np.ndarray, part: np.ndarray, whole: np.ndarray
) -> np.ndarray:
    """The area of each of pieces[part] that lies within sides[whole]."""
    shared = np.zeros(part.size)
    ring, spare = np.empty((_MOST_CORNERS, 3)), np.empty((_MOST_CORNERS, 3))
    for pair in range(part.size):
        count = pieces.shape[1]
        for i in range(count):
            for c in range(3):
                ring[i, c] = pieces[part[pair], i, c]
        for side in range(sides.shape[1]):
            count = _cut(ring, count, sides[whole[pair], side], spare)
        for i in range(2, count):  # The formula of `areas`, a triangle at a time.
            volume, dots = 0.0, 1.0
            for c in range(3):
                d, e = (c + 1) % 3, (c + 2) % 3
                volume += ring[0, c] * (ring[i - 1, d] * ring[i, e] - ring[i - 1, e] * ring[i, d])
                dots += ring[0, c] * (ring[i - 1, c] + ring[i, c]) + ring[i - 1, c] * ring[i, c]
            shared[pair] += 2 * abs(np.arctan2(volume, dots))
    return shared


def _nearest_regions(
    centres: np.ndarray, neighbours: np.ndarray, squares: np.ndarray, reach: np.ndarray
) -> np.ndarray:
    """Voronoi cells. One on a region's rim reaches as far outward as it does inward."""
    inward = centres[:, None] - neighbours
    regions = _cut_all(squares, inward)
    rim = np.linalg.norm(regions - centres[:, None], axis=2).max(axis=1) > 0.9 * reach
    mirrored = 2 * (inward @ centres[:, :, None]) * centres[:, None] - inward
    return _cut_all(regions, mirrored * rim[:, None, None])


def _cut_all(polygons: np.ndarray, normals: np.ndarray) -> np.ndarray:
    out = np.empty((len(polygons), polygons.shape[1] + normals.shape[1], 3))
    most = _cut_each(np.ascontiguousarray(polygons), normals, out)
    return np.ascontiguousarray(out[:, :most])


@cached
def _cut_each(polygons: np.ndarray, normals: np.ndarray, out: np.ndarray) -> int:
    ring, spare, most = np.empty((_MOST_CORNERS, 3)), np.empty((_MOST_CORNERS, 3)), 3
    for cell in range(len(polygons)):
        count = polygons.shape[1]
        for i in range(count):
            for c in range(3):
                ring[i, c] = polygons[cell, i, c]
        for side in range(normals.shape[1]):
            count = _cut(ring, count, normals[cell, side], spare)
        for i in range(out.shape[1]):
            for c in range(3):
                out[cell, i, c] = ring[max(0, min(i, count - 1)), c]
        most = max(most, count)
    return most
