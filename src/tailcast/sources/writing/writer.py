"""Stream a forecast to Zarr or NetCDF in WeatherBench 2's layout, or to a table of stations."""

import math
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from tailcast.errors import InputError
from tailcast.outputs import require_new, staged
from tailcast.sources.field import DayBoundary, Statistic
from tailcast.sources.writing.array_files import FORMATS, LEAD, stored_arrays
from tailcast.sources.writing.table_writer import table_arrays
from tailcast.weather.space import Cells, Grid, Space, Stations
from tailcast.weather.times import Periods

_CHUNK_VALUES = 1_000_000
_TABLES = (".csv", ".parquet")


class Like(Protocol):
    """What is stored about a variable. A `Field` serves."""

    @property
    def dtype(self) -> np.dtype: ...
    @property
    def units(self) -> str | None: ...
    @property
    def windows(self) -> np.ndarray | None: ...
    @property
    def statistic(self) -> Statistic | None: ...
    @property
    def day_boundary(self) -> DayBoundary | None: ...
    @property
    def simulated(self) -> bool: ...
    @property
    def trained_on(self) -> Periods: ...


@dataclass(frozen=True)
class Block:
    """Part of a forecast. Points are whole rows of a grid."""

    starts: slice
    leads: slice
    points: slice
    members: slice | None = None  # None for all of them.


@dataclass(frozen=True, eq=False)
class Layout:
    starts: np.ndarray
    leads: np.ndarray
    members: int | None  # None for a deterministic forecast, which has no member axis.
    space: Space
    ranked: bool = False  # As `Field.ranked`.
    lead_known: bool = True  # If not, `starts` are valid times and the one lead is not stored.
    most_points: int | None = None  # In a chunk, unless one row has more.
    chunking: tuple[int, int, int, int] | None = None  # A chunk's starts, leads, members and rows.
    seeds: np.ndarray | None = None  # (start, member): what fixed each one's random draws.

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Each stored axis and its length, in order."""
        sizes = {"time": self.starts.size}
        sizes |= {LEAD: self.leads.size} if self.lead_known else {}
        return sizes | ({"number": self.members} if self.members else {}) | _axes(self.space)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @cached_property
    def chunks(self) -> dict[str, int]:
        """Whole maps of all members for one lead, or bands of rows where those are too large."""
        chunks, rows = dict(self.sizes), next(iter(_axes(self.space)))
        if self.chunking:
            fixed = dict(zip(("time", LEAD, "number", rows), self.chunking, strict=True))
            return {axis: fixed.get(axis, size) for axis, size in chunks.items()}
        if self.most_points:
            chunks[rows] = min(chunks[rows], max(1, self.most_points // self.row_points))
        for axis in filter(chunks.__contains__, (LEAD, "time", rows)):
            rest = math.prod(chunks.values()) // chunks[axis]
            chunks[axis] = min(chunks[axis], max(1, _CHUNK_VALUES // rest))
        return chunks

    @property
    def block_shape(self) -> tuple[int, int, int]:
        """The starts, leads and points in a chunk."""
        rows = self.chunks[next(iter(_axes(self.space)))]
        return self.chunks["time"], self.chunks.get(LEAD, 1), rows * self.row_points

    def blocks(self) -> list[Block]:
        """The stored chunks, which are the fastest pieces to write."""
        whole = self.starts.size, self.leads.size, self.space.size
        return [Block(*span) for span in product(*map(spans, whole, self.block_shape))]

    @property
    def row_points(self) -> int:
        return math.prod(list(_axes(self.space).values())[1:])


@dataclass(frozen=True, eq=False)
class Writer:
    layout: Layout
    arrays: Mapping[str, Any]
    scratch: Path  # A folder on the output's disk, removed when writing ends.

    def put(self, variable: str, block: Block, values: np.ndarray) -> None:
        """Store (start, lead, member, point) values. Whatever is never put reads as missing."""
        columns = list(_axes(self.layout.space).values())[1:]
        maps = values.reshape(*values.shape[:3], -1, *columns)
        dropped = tuple(slice(None) if kept else 0 for kept in self._stored)
        self.arrays[variable][self._where(block)] = maps[dropped]

    def copy(self, other: "Writer", block: Block) -> None:
        """Store what a writer of the same layout holds, a variable at a time."""
        for variable, array in self.arrays.items():
            array[self._where(block)] = other.arrays[variable][self._where(block)]

    @property
    def _stored(self) -> tuple[bool, ...]:
        return True, self.layout.lead_known, bool(self.layout.members), True

    def _where(self, block: Block) -> tuple[slice, ...]:
        width = self.layout.row_points
        rows = slice(block.points.start // width, block.points.stop // width)
        members = block.members or slice(None)
        return tuple(compress((block.starts, block.leads, members, rows), self._stored))


def check_output(output: Path, *, stations: bool = True) -> None:
    """Refuse an output that cannot be written, before any work is done."""
    if output.suffix.lower() in _TABLES and not stations:
        raise InputError(f"{output} is a table, which holds only stations. End it in .zarr or .nc.")
    if output.suffix.lower() not in (*FORMATS, *_TABLES):
        raise InputError(
            f"Cannot tell which format {output} is to be. End it in .zarr or .nc, or for stations "
            "in .csv or .parquet."
        )
    require_new(output)


@contextmanager
def forecast_writer(
    output: Path, layout: Layout, like: Mapping[str, Like], attributes: Mapping[str, str]
) -> Iterator[Writer]:
    """Open a new forecast, which appears at `output` only if the block succeeds.

    Each variable takes its type, units, accumulation window and labels from `like`.
    """
    check_output(output, stations=isinstance(layout.space, Stations))
    size = math.prod(layout.shape) * sum(field.dtype.itemsize for field in like.values())
    require_room(output, size)
    with staged(output) as draft:
        if output.suffix.lower() in _TABLES:
            with table_arrays(draft, layout, like) as arrays:
                yield Writer(layout, arrays, draft.parent)
        else:
            with array_writer(draft, layout, like, attributes) as writer:
                yield writer
        require_new(output)  # Something else may have written there in the meantime.


@contextmanager
def array_writer(
    path: Path, layout: Layout, like: Mapping[str, Like], attributes: Mapping[str, str]
) -> Iterator[Writer]:
    """Write straight to a scratch `path`. A Zarr store that is already there is continued."""
    with stored_arrays(path, layout, like, attributes) as arrays:
        yield Writer(layout, arrays, path.parent)


def require_room(output: Path, size: float) -> None:
    folder = next(parent for parent in output.resolve().parents if os.path.lexists(parent))
    if size > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{output} could take {size / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB "
            "free. Ask for fewer starts, leads or variables."
        )


def _axes(space: Space) -> dict[str, int]:
    """The axes that hold the points, in the order that the source stores them."""
    if isinstance(space, Grid):
        axes = [("latitude", space.latitudes.size), ("longitude", space.longitudes.size)]
        return dict(axes[::-1] if space.lon_first else axes)
    return {"values" if isinstance(space, Cells) else "station": space.size}


def spans(count: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, count)) for first in range(0, count, size)]
