"""Recognise the same points, however each source orders and labels them."""

import numpy as np

from tailcast.weather.space import (
    Cells,
    Grid,
    Space,
    Stations,
    match_station_ids,
    unit_vectors,
    unwrapped,
)

_TOLERANCE = 1e-3  # Degrees: GRIB 1 keeps three decimals, and float32 about five.
_EARTH_KM = 6371
FAR_KM = 100  # Tables often give a model's nearest grid point in place of the station.


def index_in(wanted: Space, held: Space) -> np.ndarray | None:
    """Each wanted point's index in `held`, or -1. None unless of one grid, or both stations."""
    if wanted is held:
        return np.arange(held.size)
    if isinstance(wanted, Stations) and isinstance(held, Stations):
        return _locate_stations(wanted, held)
    if isinstance(wanted, Grid) and isinstance(held, Grid):
        rows = _on_axis(wanted.latitudes, held.latitudes)
        columns = _on_axis(wanted.longitudes, held.longitudes)
        if rows is None or columns is None:
            return None
        flat = held.unflatten(np.arange(held.size))[np.ix_(rows, columns)]
        flat[rows < 0], flat[:, columns < 0] = -1, -1
        return wanted.flatten(flat)
    if isinstance(wanted, Cells) and isinstance(held, Cells) and wanted.size == held.size:
        east = (wanted.lon - held.lon + 180) % 360 - 180
        if max(np.abs(east).max(), np.abs(wanted.lat - held.lat).max()) <= _TOLERANCE:
            return np.arange(held.size)
        index = _locate_positions(wanted, held)
        if (index >= 0).all():
            return index
    return None


def misplaced(wanted: Stations, held: Stations, index: np.ndarray) -> np.ndarray:
    """Which of the stations that were matched by id cannot be the same place."""
    apart = np.linalg.norm(
        unit_vectors(wanted.lat, wanted.lon) - unit_vectors(held.lat[index], held.lon[index]),
        axis=1,
    )
    moved = (index >= 0) & (apart > np.radians(2 * _TOLERANCE))
    if not moved.any():
        return moved
    # Where another station stands exactly, the ids are mixed up, however near the two are.
    swapped = _locate_positions(wanted, held) >= 0
    swapped &= _locate_positions(held, wanted)[index] >= 0
    return moved & (swapped | (apart * _EARTH_KM > FAR_KM))


def extent(space: Space) -> str:
    if isinstance(space, Stations):
        return f"{space} ({', '.join(name or 'unnamed' for name in space.ids[:3])})"
    return (
        f"a {space} from latitude {space.lat.min():g} to {space.lat.max():g} and longitude "
        f"{space.lon.min():g} to {space.lon.max():g}"
    )


def _on_axis(wanted: np.ndarray, held: np.ndarray) -> np.ndarray | None:
    """None unless the axes coincide wherever they overlap.

    Picking every fourth point of a finer grid would be regridding, not matching.
    """
    index = _nearest(wanted, held)
    for ours, theirs, found in ((wanted, held, index), (held, wanted, _nearest(held, wanted))):
        span = unwrapped(theirs)
        if ((found < 0) & ((ours - span.min()) % 360 < np.ptp(span))).any():
            return None
    steps = [np.median(np.diff(np.sort(unwrapped(a)))) for a in (wanted, held) if a.size > 1]
    alike = len(steps) < 2 or max(steps) < 1.1 * min(steps)
    return index if alike and (index >= 0).any() else None


def _nearest(wanted: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Match angles around the circle, within the tolerance."""
    turn, target = np.mod(held.astype(float), 360), np.mod(wanted.astype(float), 360)
    order = np.argsort(turn, kind="stable")
    after = np.searchsorted(turn[order], target)
    neighbours = order[np.array([after - 1, after]) % held.size]
    distance = np.abs((turn[neighbours] - target + 180) % 360 - 180)
    best = np.take_along_axis(neighbours, distance.argmin(axis=0)[None], axis=0)[0]
    return np.where(distance.min(axis=0) <= _TOLERANCE, best, -1)


def _locate_stations(wanted: Stations, held: Stations) -> np.ndarray:
    if wanted.size == held.size == 1 and "" in (wanted.ids[0], held.ids[0]):
        return np.zeros(1, int)
    if _only_counted(wanted) or _only_counted(held):
        index = _locate_positions(wanted, held)
        # Stations that share a position cannot be told apart by it.
        if np.unique(index[index >= 0]).size == min(wanted.size, held.size) == (index >= 0).sum():
            return index
    index = match_station_ids(wanted.ids, held.ids)
    # Only a mutual match counts, so that no station is paired twice.
    index[match_station_ids(held.ids, wanted.ids)[index] != np.arange(index.size)] = -1
    return index if (index >= 0).any() else _locate_positions(wanted, held)


def _only_counted(stations: Stations) -> bool:
    """Whether the ids are 0, 1, 2 and so on, as for an axis without labels."""
    return all(name == str(number) for number, name in enumerate(stations.ids))


def _locate_positions(wanted: Space, held: Space) -> np.ndarray:
    from scipy.spatial import KDTree

    ours, theirs = unit_vectors(wanted.lat, wanted.lon), unit_vectors(held.lat, held.lon)
    # Unknown positions go far from the sphere and from each other, so that they match nothing.
    distance, index = KDTree(np.nan_to_num(theirs, nan=9)).query(
        np.nan_to_num(ours, nan=-9), distance_upper_bound=np.radians(2 * _TOLERANCE)
    )
    return np.where(np.isfinite(distance), index, -1)
