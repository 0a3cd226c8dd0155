"""Whether two files of one source hold the same points, and in what order."""

import numpy as np

from tailcast.weather.space import Grid, Space, Stations

_TOLERANCE = 1e-4  # Degrees; well above float32's rounding.


def same_space(a: Space, b: Space) -> bool:
    if a is b or type(a) is not type(b) or a.size != b.size:
        return a is b
    if isinstance(a, Stations) and isinstance(b, Stations):
        return np.array_equal(a.ids, b.ids)
    lat, lon = ("latitudes", "longitudes") if isinstance(a, Grid) else ("lat", "lon")
    if getattr(a, "lon_first", 0) != getattr(b, "lon_first", 0) or str(a) != str(b):
        return False
    east = (getattr(a, lon) - getattr(b, lon) + 180) % 360 - 180
    return bool(
        max(np.abs(getattr(a, lat) - getattr(b, lat)).max(), np.abs(east).max()) < _TOLERANCE
    )


def all_stations(spaces: list[Space]) -> Stations | None:
    """Each station once, as it is first described; None unless every space is of stations."""
    lists = [space for space in spaces if isinstance(space, Stations)]
    if len(lists) < len(spaces):
        return None
    first = np.sort(np.unique(np.concatenate([s.ids for s in lists]), return_index=True)[1])
    columns = (
        [getattr(s, key) for s in lists] for key in ("ids", "lat", "lon", "elevation", "names")
    )
    merged = (None if any(x is None for x in c) else np.concatenate(c)[first] for c in columns)
    return Stations(*merged)  # type: ignore[arg-type]


def reordering(space: Space, like: Space) -> np.ndarray | None:
    """Where each point of `like` lies in `space`, or -1; None if the two are different grids."""
    if isinstance(space, Stations) and isinstance(like, Stations):
        index = {name: i for i, name in enumerate(space.ids)}
        return np.array([index.get(name, -1) for name in like.ids])
    if not (isinstance(space, Grid) and isinstance(like, Grid)):
        return np.arange(like.size) if same_space(space, like) else None
    rows, columns = (
        _order(space.latitudes, like.latitudes),
        _order(space.longitudes, like.longitudes),
    )
    if rows is None or columns is None:
        return None
    return like.flatten(space.unflatten(np.arange(space.size))[np.ix_(rows, columns)])


def _order(degrees: np.ndarray, like: np.ndarray) -> np.ndarray | None:
    if degrees.size != like.size:
        return None
    ours, theirs = ((axis + _TOLERANCE) % 360 for axis in (degrees, like))
    index = np.argsort(ours)[np.argsort(np.argsort(theirs))]
    return index if np.abs(ours[index] - theirs).max() < _TOLERANCE else None
