"""The pressure and wind that the tracker needs, read only where and when there are storms."""

from dataclasses import dataclass, replace

import numpy as np

from tailcast.cyclones.tracker.mesh import KM_PER_DEGREE, Mesh
from tailcast.errors import InputError
from tailcast.pairing.plausibility import require_plausible
from tailcast.sources import Field, Fields
from tailcast.sources.assembly.matching import same_space
from tailcast.weather.space import Grid, Stations
from tailcast.weather.times import positions
from tailcast.weather.units import conversion

_PRESSURE, _WIND = "mean_sea_level_pressure", "10m_wind_speed"
_BLOCK_VALUES = 2**26
# A read costs as much as a million more values would, so small reads take in later steps.
_SMALL_READ_VALUES, _MOST_STEPS_AHEAD = 2**21, 8
_TRAVEL_KM = 500  # How much wider a band is read, if it is to serve later steps.


def pressure_and_wind(fields: Fields, notes: list[str]) -> tuple[Field, Field | None]:
    if _PRESSURE not in fields and _PRESSURE not in fields.refused:
        raise InputError(
            f"{next(iter(fields.values())).origin} has no mean sea level pressure, which tracking "
            f"needs. It has {', '.join(map(repr, list(fields)[:8]))}. If one of these is it, add "
            "#NAME,variable=msl to the path."
        )
    pressure = fields[_PRESSURE]
    space = pressure.space
    thin = isinstance(space, Grid) and min(space.latitudes.size, space.longitudes.size) < 5
    if isinstance(space, Stations) or thin or space.size < 25:
        raise InputError(
            f"{pressure.origin} holds {space}. Tracking needs a grid of 5 x 5 or more."
        )
    if pressure.quantiles or pressure.gaussian:
        raise InputError(
            f"{pressure.origin} holds quantiles or a mean and spread, in which no storm moves. "
            "Give the members."
        )
    wind = fields.get(_WIND)
    if wind is None:
        cause = fields.refused.get(_WIND, f"{pressure.origin} has no 10 m wind.")
        notes.append(f"{cause} The tracks have no wind or radii.")
    elif (
        not same_space(wind.space, space)
        or wind.members != pressure.members
        or (wind.leads is None) != (pressure.leads is None)
    ):
        raise InputError(
            f"{pressure.origin}: wind and pressure differ in grid, members or kind of time axis. "
            "Give both on the same axes, or track pressure alone by adding #msl to the path."
        )
    elif wind.units is None:
        notes.append(f"{wind.origin} states no unit for its wind, which was read as m/s.")
        wind = replace(wind, units="m/s")
    return pressure, wind


@dataclass(frozen=True)
class Band:
    """(member, point) values, from the stored point `first` on."""

    values: np.ndarray
    first: int


class Maps:
    """One field's maps in `units`, a band of latitudes at a time."""

    def __init__(self, field: Field, mesh: Mesh, units: str) -> None:
        self.field, self._mesh, self._units = field, mesh, units
        self._lowest = np.minimum.reduceat(mesh.stored, mesh.row_start[:-1])
        self._highest = np.maximum.reduceat(mesh.stored, mesh.row_start[:-1])
        self._held: tuple[int, range, slice, np.ndarray] | None = None

    def around(
        self, start: np.datetime64, time: np.datetime64, centres: np.ndarray, km: float
    ) -> Band:
        """What lies within `km` of the centres at `time`. Empty if the field lacks that time."""
        field, points = self.field, self._points(centres, km)
        if field.leads is None:
            run, step = 0, int(positions(np.asarray(time), field.times))
        else:
            run = int(positions(np.asarray(start), field.times))
            step = int(positions(np.asarray(time - start), field.leads))
        if min(run, step) < 0 or points.start == points.stop:
            return Band(np.empty((field.members, 0), np.float32), 0)
        held = self._held
        if not (held and held[0] == run and step in held[1] and _covers(held[2], points)):
            held = self._held = self._read(
                run, step, points, self._points(centres, km + _TRAVEL_KM)
            )
        _, steps, read, block = held
        values = block[step - steps.start, :, points.start - read.start : points.stop - read.start]
        return Band(self._converted(values), points.start)

    def _points(self, centres: np.ndarray, km: float) -> slice:
        lat = np.degrees(np.arcsin(np.clip(centres[:, 2], -1, 1)))
        margin = (km + self._mesh.spacing_km) / KM_PER_DEGREE
        rows = slice(*np.searchsorted(self._mesh.row_lat, (lat.min() - margin, lat.max() + margin)))
        if rows.start == rows.stop:
            return slice(0, 0)
        return slice(int(self._lowest[rows].min()), int(self._highest[rows].max()) + 1)

    def _read(
        self, run: int, step: int, points: slice, wider: slice
    ) -> tuple[int, range, slice, np.ndarray]:
        """This step, and the later ones that come with it at little cost."""
        field, leads = self.field, self.field.leads
        axis, chunk = (
            (field.times, field.chunks.times) if leads is None else (leads, field.chunks.leads)
        )
        affordable = max(1, _BLOCK_VALUES // (field.members * (wider.stop - wider.start)))
        decoded = field.members * (
            wider.stop - wider.start if field.chunks.points else field.space.size
        )
        last = step + min(_MOST_STEPS_AHEAD, max(0, _SMALL_READ_VALUES // decoded - 1))
        steps = range(step, min(axis.size, (last // chunk + 1) * chunk, step + affordable))
        points = wider if len(steps) > 1 else points
        along, across = np.array(steps), np.array([run])
        if leads is None:
            return run, steps, points, field.read(along, across, points)[:, 0]
        return run, steps, points, field.read(across, along, points)[0]

    def _converted(self, values: np.ndarray) -> np.ndarray:
        low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        if self.field.units is None and not np.isnan(high):  # Only pressure gets here.
            self.field = replace(self.field, units="Pa" if high > 2000 else "hPa")
        require_plausible(self.field, low, high)
        try:
            scale = conversion(self.field.units or self._units, self._units).scale
        except InputError as error:
            raise InputError(
                f"{self.field.origin}: {self.field.variable}: {error}. Correct its units."
            ) from None
        return np.multiply(values, scale, dtype=np.float32, order="C")


def _covers(outer: slice, inner: slice) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop
