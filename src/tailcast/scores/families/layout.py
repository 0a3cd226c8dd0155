"""What the scores of whole maps share: neighbours in rows and columns, and sums by region."""

from dataclasses import dataclass

import numpy as np

from tailcast.scores.pair import Maps
from tailcast.weather.space import Cells, Grid, Space, unwrapped


@dataclass(frozen=True)
class Layout:
    points: np.ndarray  # (row, column): each cell's index, with neighbours side by side.
    periodic: bool  # The last column borders the first.
    even: bool  # The columns are evenly spaced.


def layout_of(space: Space) -> Layout | None:
    """None where the points form no rows and columns."""
    if isinstance(space, Cells) and space.shape:
        return Layout(np.arange(space.size).reshape(space.shape), periodic=False, even=True)
    if not isinstance(space, Grid):
        return None
    longitudes = unwrapped(space.longitudes)
    order = np.ix_(np.argsort(space.latitudes), np.argsort(longitudes))
    steps = np.diff(np.sort(longitudes))
    periodic = steps.size > 1 and 360 - steps.sum() < 1.01 * steps.max()
    even = np.allclose(steps, steps[:1], rtol=0.01)
    return Layout(space.unflatten(np.arange(space.size))[order], periodic, even)


def by_region(maps: Maps, **values: np.ndarray) -> dict[str, np.ndarray]:
    """Sum each finite (row, point) array to (row, region)."""
    changes = (maps.regions[:, 1:] != maps.regions[:, :-1]).any(axis=0)
    starts = np.flatnonzero(np.r_[True, changes])
    inside = maps.regions[:, starts].T.astype(float)
    return {
        name: np.add.reduceat(array, starts, axis=1, dtype=float) @ inside
        for name, array in values.items()
    }
