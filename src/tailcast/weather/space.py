"""Where values lie. Every space is a flat sequence of points, in the order they are stored."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Grid:
    """Rows of latitude by columns of longitude, in degrees, each in its stored order."""

    latitudes: np.ndarray
    longitudes: np.ndarray
    lon_first: bool = False  # Stored as (lon, lat), as WeatherBench's coarse stores are.

    @property
    def size(self) -> int:
        return self.latitudes.size * self.longitudes.size

    @cached_property
    def lat(self) -> np.ndarray:
        return self.flatten(self.latitudes.astype(float)[:, None])

    @cached_property
    def lon(self) -> np.ndarray:
        return self.flatten(self.longitudes.astype(float)[None, :])

    @cached_property
    def weights(self) -> np.ndarray:
        """Each cell's area, up to a constant, with edges midway between cell centres."""
        rows = np.sin(np.radians(np.clip(cell_edges(self.latitudes), -90, 90)))
        columns = cell_edges(unwrapped(self.longitudes))
        widths = np.abs(np.diff(columns, axis=0))[0]
        return self.flatten(np.abs(np.diff(rows, axis=0)).T * (widths / widths.mean()))

    def flatten(self, values: np.ndarray) -> np.ndarray:
        """Turn anything that broadcasts to (lat, lon) into one value per point."""
        full = np.broadcast_to(values, (self.latitudes.size, self.longitudes.size))
        return (full.T if self.lon_first else full).ravel()

    def unflatten(self, values: np.ndarray) -> np.ndarray:
        """Turn (..., point) into (..., lat, lon)."""
        rows, columns = self.latitudes.size, self.longitudes.size
        if self.lon_first:
            return values.reshape(*values.shape[:-1], columns, rows).swapaxes(-1, -2)
        return values.reshape(*values.shape[:-1], rows, columns)

    def __str__(self) -> str:
        return f"{self.latitudes.size} x {self.longitudes.size} grid"


@dataclass(frozen=True, eq=False)
class Cells:
    """Any other grid: reduced Gaussian, projected, curvilinear or unstructured."""

    lat: np.ndarray
    lon: np.ndarray
    weights: np.ndarray  # Each cell's area, up to a constant.
    shape: tuple[int, int] | None = None  # Rows and columns, where the points form them.
    kind: str = "unstructured"

    @property
    def size(self) -> int:
        return self.lat.size

    def __str__(self) -> str:
        return f"{self.kind} grid of {self.size:,} cells"


@dataclass(frozen=True, eq=False)
class Stations:
    """Named points, weighing 1 each. Positions and heights are NaN where they are not known."""

    ids: np.ndarray  # Text. A series with no station at all has the one id "".
    lat: np.ndarray
    lon: np.ndarray
    elevation: np.ndarray | None = None
    names: np.ndarray | None = None

    @property
    def size(self) -> int:
        return self.ids.size

    @property
    def weights(self) -> np.ndarray:
        return np.ones(self.size)

    def take(self, index: np.ndarray) -> "Stations":
        extras = (None if extra is None else extra[index] for extra in (self.elevation, self.names))
        return Stations(self.ids[index], self.lat[index], self.lon[index], *extras)

    def __str__(self) -> str:
        return "1 station" if self.size == 1 else f"{self.size:,} stations"


Space = Grid | Cells | Stations


def unwrapped(longitudes: np.ndarray) -> np.ndarray:
    """Longitudes as one unbroken span, whichever meridian their convention cuts at."""
    turn = np.mod(longitudes.astype(float), 360)
    ordered = np.sort(turn)
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    return np.where(turn < ordered[np.argmax(gaps)], turn + 360, turn)


def cell_edges(centres: np.ndarray) -> np.ndarray:
    """The (lower, upper) edge of each cell: midway to its neighbours, half a step at the ends."""
    order = np.argsort(centres)
    ordered = centres[order].astype(float)
    steps = np.diff(ordered) if ordered.size > 1 else np.ones(1)
    padded = np.concatenate([ordered[:1] - steps[0], ordered, ordered[-1:] + steps[-1]])
    middles = (padded[1:] + padded[:-1]) / 2
    edges = np.empty((2, centres.size))
    edges[:, order] = middles[:-1], middles[1:]
    return edges


def unit_vectors(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Positions in degrees as (..., 3) points on the unit sphere."""
    lat, lon = np.radians(lat, dtype=float), np.radians(lon, dtype=float)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1)


def match_station_ids(ids: Iterable[str], candidates: Iterable[str]) -> np.ndarray:
    """Return each id's index in the distinct `candidates`, or -1.

    Without an exact match, an id takes the only candidate that differs from it just in case or in
    leading zeros, which spreadsheets drop.
    """
    exact = {str(candidate): index for index, candidate in enumerate(candidates)}
    normalized: dict[str, int] = {}
    for candidate, index in exact.items():
        key = candidate.lstrip("0").casefold()
        normalized[key] = -1 if key in normalized else index
    return np.array(
        [exact.get(i, normalized.get(i.lstrip("0").casefold(), -1)) for i in map(str, ids)], int
    )
