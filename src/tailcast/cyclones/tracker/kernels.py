"""Closed lows and the winds around them, from the points near a storm on any mesh.

Maps are (member, point) and begin at the stored point `first`. Positions are unit vectors. Around
one, points are laid on a plane that keeps their distance and direction from it, in km.
"""

import math
from typing import NamedTuple

import numpy as np

from tailcast.compiling import cached
from tailcast.cyclones.geometry import EARTH_KM
from tailcast.cyclones.tracker.mesh import KM_PER_DEGREE, Mesh

CLOSED_HPA = 0.5  # A low is closed if pressure is this much higher all the way around a ring,
NEAREST_RING_KM, FARTHEST_RING_KM = 100.0, 600.0  # which lies between these distances.
CORE_KM = 250.0  # The maximum wind is sought within this distance.
GALES_KM = 1000.0  # Wind radii are sought within this distance.
_RING_KM = 50.0
_FIT_KM = 15.0  # On finer grids than this, the centre is fitted to more points.
_OTHER_SYSTEM_KT = 10.0  # Wind that picks up again by this much, outside the core, is not ours.
MOST_LOWS = 8


class Disc(NamedTuple):
    """Room for the points near a position."""

    x: np.ndarray
    y: np.ndarray
    r: np.ndarray
    value: np.ndarray
    point: np.ndarray


def new_disc(mesh: Mesh) -> Disc:
    # Pages that are never written cost nothing.
    x, y, r, value = np.empty((4, mesh.lon.size), np.float32)
    return Disc(x, y, r, value, np.empty(mesh.lon.size, np.int32))


def surroundings_km(mesh: Mesh) -> float:
    """How far beyond the search for lows their rings can reach."""
    return max(FARTHEST_RING_KM, 3 * mesh.spacing_km) + 2 * max(_RING_KM, mesh.spacing_km)


@cached
def _axes(centre: np.ndarray) -> tuple[tuple[float, float], tuple[float, float, float]]:
    """The unit vectors that point east and north. The first has no vertical part."""
    lon = math.atan2(centre[1], centre[0])
    sin, cos = math.sin(lon), math.cos(lon)
    return (-sin, cos), (-centre[2] * cos, -centre[2] * sin, math.hypot(centre[0], centre[1]))


@cached
def _gather(
    mesh: Mesh, values: np.ndarray, first: int, centre: np.ndarray, radius: float, disc: Disc
) -> int:
    """Fill `disc` with the points within `radius`, and count them."""
    east, north = _axes(centre)
    lat = math.degrees(math.atan2(centre[2], north[2]))
    lon = math.degrees(math.atan2(centre[1], centre[0]))
    height = (radius + mesh.spacing_km / 2) / KM_PER_DEGREE
    half = 180.0
    if abs(lat) + height < 90:
        half = math.degrees(math.asin(math.sin(math.radians(height)) / north[2]))
    west, count = (lon - half) % 360, 0
    xs, ys, zs = mesh.vectors[0], mesh.vectors[1], mesh.vectors[2]
    for row in range(_search(mesh.row_lat, lat - height), _search(mesh.row_lat, lat + height)):
        start = mesh.row_start[row]
        lons = mesh.lon[start : mesh.row_start[row + 1]]
        for low in (west, west - 360):  # The second stretch is what lies across the meridian.
            for i in range(start + _search(lons, low), start + _search(lons, low + 2 * half)):
                x = xs[i] * east[0] + ys[i] * east[1]
                y = xs[i] * north[0] + ys[i] * north[1] + zs[i] * north[2]
                sine2 = x * x + y * y
                stretch = EARTH_KM * (1 + sine2 * (1 / 6 + sine2 * 3 / 40))  # arcsin(s) / s
                r = stretch * math.sqrt(sine2)
                if r < radius and xs[i] * centre[0] + ys[i] * centre[1] + zs[i] * centre[2] > 0:
                    at = mesh.stored[i] - first
                    disc.value[count] = values[at] if 0 <= at < values.size else np.nan
                    disc.x[count], disc.y[count], disc.r[count] = x * stretch, y * stretch, r
                    disc.point[count] = i
                    count += 1
    return count


@cached
def _search(ordered: np.ndarray, value: float) -> int:
    """As np.searchsorted, which takes seconds to compile."""
    low, high = 0, ordered.size
    if value <= ordered[0]:
        return 0
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ordered[middle] < value else (low, middle)
    return low


@cached
def find_lows(
    mesh: Mesh,
    maps: np.ndarray,
    first: int,
    members: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    disc: Disc,
) -> tuple[np.ndarray, np.ndarray]:
    """The closed lows nearest to each centre, in hPa maps.

    Returns (centre, low, 4): a position and a pressure, padded with NaN. And (centre, 2): how far
    it is to the nearest missing value and to the grid's edge, or infinity.
    """
    lows = np.full((members.size, MOST_LOWS, 4), np.nan)
    blind = np.full((members.size, 2), np.inf)
    for k in range(members.size):
        values, found = maps[members[k]], 0
        count = _gather(mesh, values, first, centres[k], radii[k], disc)
        blind[k, 1] = np.inf if count else 0
        for i in range(count):
            if np.isnan(disc.value[i]):
                blind[k, 0] = min(blind[k, 0], disc.r[i])
            if mesh.edge[disc.point[i]]:
                blind[k, 1] = min(blind[k, 1], disc.r[i])
        points, distances = _dips(disc, count, radii[k], max(_RING_KM, mesh.spacing_km))
        for _ in range(points.size):
            nearest = distances.argmin()
            distances[nearest], point = np.inf, points[nearest]
            low = lows[k, found]
            for axis in range(3):
                low[axis] = mesh.vectors[axis, point]
            low[3] = values[mesh.stored[point] - first]
            if not _is_closed(mesh, values, first, low, point, disc):
                low[:] = np.nan
                continue
            _refine(mesh, values, first, low, disc)
            found += 1
            if found == MOST_LOWS:
                break
    return lows, blind


@cached
def _dips(disc: Disc, count: int, radius: float, side: float) -> tuple[np.ndarray, np.ndarray]:
    """The points that are lowest in their square and the eight around it, and their distances."""
    size = 2 * (int(radius / side) + 2)
    lowest, where = np.full((size, size), np.inf), np.full((size, size), -1)
    for i in range(count):
        a, b = int(disc.x[i] / side + size // 2), int(disc.y[i] / side + size // 2)
        if disc.value[i] < lowest[a, b]:
            lowest[a, b], where[a, b] = disc.value[i], i
    points, distances, found = np.full(size * size, -1), np.full(size * size, np.inf), 0
    for a in range(1, size - 1):
        for b in range(1, size - 1):
            around = np.inf
            for row in range(a - 1, a + 2):
                around = min(around, lowest[row, b - 1], lowest[row, b], lowest[row, b + 1])
            if where[a, b] >= 0 and lowest[a, b] <= around:
                points[found], distances[found] = disc.point[where[a, b]], disc.r[where[a, b]]
                found += 1
    return points[:found], distances[:found]


@cached
def _is_closed(
    mesh: Mesh, values: np.ndarray, first: int, low: np.ndarray, point: int, disc: Disc
) -> bool:
    """Whether, going outward, a ring of higher pressure comes before anything lower or unknown."""
    width = max(_RING_KM, 1.01 * mesh.spacing_km)  # No path between neighbours can skip a ring.
    innermost = max(1, int(NEAREST_RING_KM / width + 0.5))
    rings = max(3, int(FARTHEST_RING_KM / width))
    for reach in (innermost + 1, (innermost + 1 + rings) // 2, rings):  # Mostly, one will do.
        lowest = np.full(reach + 1, np.inf)
        for i in range(_gather(mesh, values, first, low, reach * width, disc)):
            ring, value = int(disc.r[i] / width), disc.value[i]
            unknown = np.isnan(value) or mesh.edge[disc.point[i]]
            if unknown or (value == low[3] and disc.point[i] < point):  # One of equals wins.
                value = -np.inf
            lowest[ring] = min(lowest[ring], value)
        for ring in range(reach):
            if lowest[ring] < low[3]:
                return False
            if ring >= innermost and low[3] + CLOSED_HPA <= lowest[ring] < np.inf:
                return True
    return False


@cached
def _refine(mesh: Mesh, values: np.ndarray, first: int, low: np.ndarray, disc: Disc) -> None:
    """Move a low to the bottom of the quadratic surface that best fits the points around it."""
    scale = max(_FIT_KM, mesh.spacing_km)
    system = np.zeros((6, 7))  # The normal equations, with their right side.
    for i in range(_gather(mesh, values, first, low, 1.8 * scale, disc)):
        x, y = disc.x[i] / scale, disc.y[i] / scale
        terms = (1.0, x, y, x * x, x * y, y * y, disc.value[i] - low[3])
        weight = math.exp(-3 * (x * x + y * y))
        for a in range(6):
            for b in range(7):
                system[a, b] += weight * terms[a] * terms[b]
    for a in range(6):  # Gauss-Jordan. The matrix is positive definite, so it needs no pivoting.
        for b in range(6):
            factor = system[b, a] / system[a, a] if b != a else 0.0
            for c in range(7):
                system[b, c] -= factor * system[a, c]
    dx, dy, xx, xy, yy = [system[a, 6] / system[a, a] for a in range(1, 6)]
    curvature = 4 * xx * yy - xy * xy
    x, y = (xy * dy - 2 * yy * dx) / curvature, (xy * dx - 2 * xx * dy) / curvature
    if xx > 0 and curvature > 0 and math.hypot(x, y) < 1:  # Else the grid point is the best guess.
        east, north = _axes(low)
        x, y = x * scale / EARTH_KM, y * scale / EARTH_KM
        length = math.sqrt(1 + x * x + y * y)
        low[0] = (low[0] + x * east[0] + y * north[0]) / length
        low[1] = (low[1] + x * east[1] + y * north[1]) / length
        low[2] = (low[2] + y * north[2]) / length


@cached
def measure_winds(
    mesh: Mesh,
    maps: np.ndarray,
    first: int,
    members: np.ndarray,
    centres: np.ndarray,
    thresholds: np.ndarray,
    disc: Disc,
) -> np.ndarray:
    """For each centre: the maximum wind, its radius, then each threshold's NE, SE, SW, NW radius.

    Maps and thresholds are in knots. Whatever the maps do not settle is NaN.
    """
    found = np.full((members.size, 2 + 4 * thresholds.size), np.nan)
    width = max(_RING_KM / 2, 1.01 * mesh.spacing_km)
    core = max(2, int(CORE_KM / width + 0.5))
    rings = max(core + 1, int(GALES_KM / width))
    for k in range(members.size):
        for reach in ((core + 1 + rings) // 2, rings):  # Mostly, the first will do.
            count = _gather(mesh, maps[members[k]], first, centres[k], reach * width, disc)
            peaks, distances = _ring_peaks(mesh, disc, count, width, reach)
            strongest = -np.inf
            for ring in range(core):
                for quadrant in range(4):
                    if peaks[quadrant, ring] > strongest:
                        strongest, found[k, 1] = peaks[quadrant, ring], distances[quadrant, ring]
            if not np.isfinite(strongest):
                found[k, 1] = np.nan
                break
            found[k, 0], settled = strongest, True
            for i in range(4 * thresholds.size):
                radius = _wind_radius(peaks[i % 4], distances[i % 4], core, thresholds[i // 4])
                found[k, 2 + i] = radius
                settled &= not np.isnan(radius)
            if settled:
                break
    return found


@cached
def _ring_peaks(
    mesh: Mesh, disc: Disc, count: int, width: float, rings: int
) -> tuple[np.ndarray, np.ndarray]:
    """The strongest wind by quadrant and ring, and its distance. Infinite where it is unknown."""
    peaks, distances = np.full((4, rings), -np.inf), np.zeros((4, rings))
    for i in range(count):
        quadrant = (1 if disc.y[i] < 0 else 0) if disc.x[i] >= 0 else (2 if disc.y[i] < 0 else 3)
        ring, value = min(int(disc.r[i] / width), rings - 1), disc.value[i]
        if np.isnan(value) or mesh.edge[disc.point[i]]:
            value = np.inf
        if value > peaks[quadrant, ring]:
            peaks[quadrant, ring], distances[quadrant, ring] = value, disc.r[i]
    return peaks, distances


@cached
def _wind_radius(peaks: np.ndarray, distances: np.ndarray, core: int, threshold: float) -> float:
    """Where the wind that reaches `threshold` in the core falls below it, between two rings."""
    last = -1
    for ring in range(core):
        if peaks[ring] >= threshold:
            last = ring
    if last < 0:
        return 0.0
    weakest = peaks[last]
    for ring in range(last + 1, peaks.size):
        if peaks[ring] < threshold:
            share = (peaks[ring - 1] - threshold) / (peaks[ring - 1] - peaks[ring])
            inner = distances[ring - 1]
            return inner + share * (distances[ring] - inner)
        weakest = min(weakest, peaks[ring])
        if peaks[ring] > weakest + _OTHER_SYSTEM_KT:
            break
    return np.nan
