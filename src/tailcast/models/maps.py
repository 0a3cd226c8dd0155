"""From fields, however they are stored, to maps in the orientation that `task` describes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.models.task import Channel
from tailcast.pairing.fields import in_units, on_points
from tailcast.sources import Field
from tailcast.sources.opening import land_fraction, orography
from tailcast.weather.space import Grid, Space, unwrapped
from tailcast.weather.units import GRAVITY

LAND = Channel("land_sea_mask", "1")
GROUND = Channel("geopotential_at_surface", "m2/s2")

_TOLERANCE = 1e-3  # Degrees. A twelfth of one is often stored to three decimals.
_GROUND_NAMES = (GROUND.name, "surface_geopotential", "z_surface", "geopotential", "z")


def canonical_grid(field: Field) -> Grid:
    """The field's points from south to north and running east, each meridian once.

    A grid that circles the globe starts at or after 0, and a region between -180 and 180.
    """
    if not isinstance(field.space, Grid):
        raise InputError(
            f"{field.origin} holds {field.space}, but models work on rows of latitude and "
            "columns of longitude. Give data on such a grid."
        )
    latitudes = np.sort(field.space.latitudes.astype(float))
    turn = np.sort((field.space.longitudes.astype(float) + _TOLERANCE) % 360)
    turn = turn[np.diff(turn, prepend=-1) > _TOLERANCE] - _TOLERANCE
    grid = Grid(latitudes, turn.round(9) + 0.0)  # Adding zero turns -0 into 0.
    if is_periodic(grid):
        return grid
    span = np.sort(unwrapped(grid.longitudes))
    return Grid(latitudes, (span - 360 * (span[0] >= 180)).round(9))


def is_periodic(grid: Grid) -> bool:
    """Whether evenly spaced columns circle the globe, so that the last one borders the first."""
    turn = np.sort(grid.longitudes % 360)
    steps = np.diff(turn, append=turn[0] + 360)
    return turn.size > 2 and bool(np.abs(steps - 360 / turn.size).max() < 2 * _TOLERANCE)


def is_global(grid: Grid) -> bool:
    """Whether a periodic grid also reaches to within a row of each pole."""
    rows = np.sort(grid.latitudes)
    reach = np.diff(rows).max(initial=0) + _TOLERANCE
    return is_periodic(grid) and bool(max(rows[0] + 90, 90 - rows[-1]) <= reach)


def bounding_box(grid: Grid) -> tuple[float, float, float, float]:
    """South, north, west and east."""
    lat, lon = grid.latitudes, unwrapped(grid.longitudes)
    return float(lat.min()), float(lat.max()), float(lon.min()), float(lon.max())


def locate(grid: Grid, space: Space) -> np.ndarray | None:
    """Which point of `space` is at each (lat, lon) of `grid`; None unless it has them all."""
    if not isinstance(space, Grid):
        return None
    rows = _matches(grid.latitudes, space.latitudes)
    columns = _matches(grid.longitudes, space.longitudes)
    if rows is None or columns is None:
        return None
    return space.unflatten(np.arange(space.size))[np.ix_(rows, columns)]


def _matches(wanted: np.ndarray, held: np.ndarray) -> np.ndarray | None:
    turn = (held.astype(float) + 2 * _TOLERANCE) % 360
    order = np.argsort(turn, kind="stable")
    target = (wanted.astype(float) + 2 * _TOLERANCE) % 360
    index = order[np.searchsorted(turn[order], target - _TOLERANCE).clip(max=held.size - 1)]
    return index if np.abs(turn[index] - target).max() <= _TOLERANCE else None


def on_grid(field: Field, grid: Grid) -> Field:
    """A view of `field` on `grid`: reordered, cut or thinned, but never interpolated."""
    return on_points(field, grid, _located(grid, field.space, field.origin, field.variable))


def _located(grid: Grid, space: Space, origin: str, variable: str) -> np.ndarray:
    if (index := locate(grid, space)) is None:
        held = grid_text(space) if isinstance(space, Grid) else space
        raise InputError(
            f"{origin} has {variable} on {held}, which lacks points of {grid_text(grid)} that "
            "the model works on. Give data on that grid, or on a finer one that contains it."
        )
    return index.ravel()


def grid_text(grid: Grid) -> str:
    south, north = grid.latitudes.min(), grid.latitudes.max()
    west, east = grid.longitudes[[0, -1]]
    return f"the {grid} ({south:g} to {north:g} N, {west:g} to {east:g} E)"


def is_ground(field: Field) -> bool:
    """Whether a field with times is the surface geopotential, which ERA5 calls plain `z`."""
    if field.variable not in _GROUND_NAMES:
        return False
    if "surface" in field.variable:
        return True
    first, last = (_map_at(field, time).copy() for time in (0, field.times.size - 1))
    return np.array_equal(first, last, equal_nan=True)


def _map_at(field: Field, time: int) -> np.ndarray:
    return field.read(np.array([time]), np.zeros(1, int), slice(0, field.space.size))[0, 0, 0]


def static_maps(thing: Any, fields: Mapping[str, Field], grid: Grid) -> dict[Channel, np.ndarray]:
    """Whichever of `LAND` and `GROUND` a source has, as float32 (lat, lon) maps on `grid`.

    `fields` are what `open_fields` found in the source `thing`.
    """
    found: dict[Channel, tuple[Space, np.ndarray]] = {}
    if land := land_fraction(thing):
        found[LAND] = land
    if ground := next(filter(is_ground, fields.values()), None):
        found[GROUND] = ground.space, _map_at(in_units(ground, GROUND.units), 0)
    elif height := orography(thing):
        found[GROUND] = height[0], height[1] * GRAVITY
    origin = next(iter(fields.values())).origin
    return {
        channel: grid.unflatten(values[_located(grid, space, origin, channel.name)]).astype("f4")
        for channel, (space, values) in found.items()
    }
