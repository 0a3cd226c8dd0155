"""Land and coasts, from Natural Earth at 1:50 million: good to a few kilometres.

Lakes count as land, except the Caspian Sea. Antarctica's ice shelves count as sea.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

DATA_FILE = Path(__file__).with_name("coastlines.npz")
PER_DEGREE = 100  # The file holds whole hundredths of a degree.

_MERIDIANS = 360 * PER_DEGREE
_STRIDE = 200 * PER_DEGREE  # Longer than a meridian, so that they can be laid end to end.


def is_land(lat: ArrayLike, lon: ArrayLike) -> np.ndarray:
    """Whether each point is on land. Any longitude convention; False where a position is NaN."""
    lat, lon = np.broadcast_arrays(np.asarray(lat, float), np.asarray(lon, float))
    known = (np.abs(lat) <= 90) & np.isfinite(lon)
    meridian = np.rint(lon[known] * PER_DEGREE) % _MERIDIANS
    passed = np.searchsorted(_crossings(), _along(meridian, lat[known] * PER_DEGREE))
    # The North Pole is at sea and the South Pole on land, so each whole meridian before this
    # one has an odd number of crossings. An odd number more means that we have come ashore.
    land = np.zeros(lat.shape, bool)
    land[known] = (passed - meridian.astype(int)) % 2 == 1
    return land


def coastlines(
    south: float, north: float, west: float, east: float, *, max_points: int = 5000
) -> tuple[np.ndarray, np.ndarray]:
    """The coasts in a box, as longitudes and latitudes with a NaN after each line.

    Longitudes run eastward from `west` without a jump, so 170 to -170 gives 170 to 190. Lines
    end at their first point outside the box. To fit in `max_points`, NaNs included, they are
    thinned evenly and the smallest islands are left out.
    """
    east = min(east, west + 360) if east >= west else west + (east - west) % 360
    x, y, joined = _coasts()
    turns = np.arange(np.floor((west + 180) / 360), np.ceil((east + 180) / 360))
    lon = (x / PER_DEGREE + 360 * turns[:, None]).ravel()
    lat, joined = np.tile(y / PER_DEGREE, turns.size), np.tile(joined, turns.size)
    inside = (lat >= south) & (lat <= north) & (lon >= west) & (lon <= east)
    drawn = joined & (inside | np.roll(inside, -1))
    used = drawn | np.roll(drawn, 1)
    lon, lat, last = lon[used], lat[used], ~drawn[used]
    kept = _thin(lon, lat, last, max_points)
    breaks = np.flatnonzero(last[kept]) + 1
    return np.insert(lon[kept], breaks, np.nan), np.insert(lat[kept], breaks, np.nan)


def _thin(lon: np.ndarray, lat: np.ndarray, last: np.ndarray, max_points: int) -> np.ndarray:
    """Which points to keep: each line's ends, and one for every so much distance between."""
    first = np.roll(last, 1)
    steps = np.hypot(lon - np.roll(lon, 1), lat - np.roll(lat, 1))
    distance = np.cumsum(np.where(first, 0, steps))
    line_length = (distance[last] - distance[first])[np.cumsum(first) - 1]
    kept, spacing = np.ones(lon.size, bool), 1 / PER_DEGREE
    while kept.sum() + (kept & last).sum() > max(max_points, 0):
        spacing *= 1.2
        stretch = np.floor(distance / spacing)
        kept = (first | last | (stretch != np.roll(stretch, 1))) & (line_length > 4 * spacing)
    return kept


@cache
def _coasts() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every point's longitude and latitude, and whether a coast joins it to the next."""
    with np.load(DATA_FILE) as stored:
        x, y = np.cumsum(stored["steps"], axis=1)
        joined = np.ones(x.size, bool)
        joined[np.cumsum(stored["lengths"]) - 1] = False
    return x, y, joined


@cache
def _crossings() -> np.ndarray:
    """Each place where a coast crosses one of the meridians, in order along them."""
    x, y, joined = _coasts()
    # A segment counts its western end only, so a vertex is crossed once or touched evenly.
    width = np.abs(np.diff(x)) * joined[:-1]
    i = np.repeat(np.arange(width.size), width)
    meridian = np.minimum(x[i], x[i + 1]) + np.arange(i.size) - (np.cumsum(width) - width)[i]
    latitude = y[i] + (y[i + 1] - y[i]) * (meridian - x[i]) / (x[i + 1] - x[i])
    return np.sort(_along(meridian % _MERIDIANS, latitude))


def _along(meridian: np.ndarray, latitude: np.ndarray) -> np.ndarray:
    """Distance along all the meridians laid end to end, each from north to south."""
    return meridian * _STRIDE - latitude
