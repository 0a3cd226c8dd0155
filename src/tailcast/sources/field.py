"""What every reader returns: one variable of one data set, described now and read later."""

import os
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from tailcast.sources.tracing import Piece, Traced, by_content, digest, tracer
from tailcast.weather.space import Space
from tailcast.weather.times import Periods

# How files mark members that are evenly spaced quantiles in an ensemble's rank order: by this
# attribute of the member axis, or by columns numbered after this stem.
RANKED_ATTRIBUTE = {"comment": "quantiles at the levels (i - 0.5) / M, in rank order"}
RANKED_COLUMN = "quantile_member"

Statistic = Literal["mean", "sum", "max", "min"]
DayBoundary = Literal["utc", "unstated"]


def even_levels(members: int) -> tuple[float, ...]:
    return tuple((i + 0.5) / members for i in range(members))


class Reader(Protocol):
    def __call__(self, times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        """Values as (time, lead, member, point): float32 or float64, NaN where missing.

        `times` and `leads` are increasing indices; `leads` is [0] for a field without leads.
        `points` has a start and a stop. Any thread may call this. The result may be a view, with
        any strides, of memory that the calling thread's next read of this field overwrites, so
        callers never write to it, and copy what they keep.
        """
        ...


@dataclass(frozen=True)
class Chunks:
    """How many consecutive times, leads and points are decoded together."""

    times: int = 1
    leads: int = 1
    points: int | None = None  # None means all of them.


@dataclass(frozen=True, eq=False)
class Field:
    variable: str  # Canonical; "" where the source does not say what it holds.
    origin: str  # The path as the user typed it, for messages.
    units: str | None  # As `units.tidy` spells them; None where the source states none.
    times: np.ndarray  # Sorted, unique datetime64[s]: starts if there are leads, else valid times.
    leads: np.ndarray | None  # Sorted, unique timedelta64[s].
    members: int  # 1 for a deterministic forecast or a truth.
    space: Space
    dtype: np.dtype
    read: Reader
    chunks: Chunks = Chunks()
    # Time support: a value is `statistic` over the interval (valid time - window, valid time].
    # `windows` has a timedelta64[s] for each lead, or one entry if there are no leads; a running
    # total or mean has windows equal to its leads. Both are None for an instant, and either is
    # None where the source does not state it.
    windows: np.ndarray | None = None
    statistic: Statistic | None = None
    # Set for daily values that are labelled by calendar date. Their valid time is 00:00 of that
    # date, which starts the interval, and `windows` is None.
    day_boundary: DayBoundary | None = None
    # Set where members are not draws: their probability levels, if they are quantiles.
    quantiles: tuple[float, ...] | None = None
    ranked: bool = False  # The quantiles stand in some ensemble's rank order, not by level.
    gaussian: bool = False  # The two "members" are a mean and a standard deviation.
    simulated: bool = False
    notes: tuple[str, ...] = ()  # Whatever was inferred, merged or left out, as sentences.
    unreadable_notes: tuple[str, ...] = ()  # Those of `notes` that concern other variables.
    held_in: object = None  # The DataFrame or xarray object, which `origin` names only by type.
    trained_on: Periods = ()  # What the model was trained on.
    has_date_labels: bool = False  # A table's only times are calendar dates: no clock, no leads.
    pressure_level: float | None = None  # In hPa: a scalar coordinate that `variable` omits.
    has_moved_times: bool = False  # The file's timestamps did not end their intervals.
    dating_stated: bool = False  # The user gave #shift, if only 0h, and so vouches for the times.

    def load(self) -> np.ndarray:
        """All of it, as a new (time, lead, member, point) array."""
        leads = np.arange(1 if self.leads is None else self.leads.size)
        return np.array(self.read(np.arange(self.times.size), leads, slice(0, self.space.size)))

    def identify(self, times: np.ndarray, leads: np.ndarray) -> str:
        """A digest that changes whenever the values at these indices may have changed.

        Other times do not affect it, unless they share a chunk or file with these. Where changes
        cannot be seen, as behind a lazy xarray object, no other field ever has the same digest.
        """
        return digest(self.trace(times, leads, slice(0, self.space.size)), self._token)

    def trace(self, times: np.ndarray, leads: np.ndarray, points: slice) -> Iterator[Any]:
        """What `read` would draw on, by labels rather than indices, which new files can shift."""
        yield self._description, self.times[times]
        yield [None if axis is None else axis[leads] for axis in (self.leads, self.windows)]
        if times.size and leads.size and points.stop > points.start:
            count = times.size * leads.size * self.members * (points.stop - points.start)
            yield Piece(values_bytes=count * self.dtype.itemsize)
            yield from tracer(self.read)(times, leads, points)

    def derived(self, read: Reader, *facts: Any) -> Traced:
        """`read`, whose values depend only on `facts` and on this field at the same indices."""
        return Traced(read, lambda *request: (facts, *self.trace(*request)))

    @cached_property
    def _description(self) -> str:
        form = self.members, self.quantiles, self.ranked, self.gaussian
        facts = [self.variable, self.units, self.dtype, form, astuple(self.space)]
        # Receipts store this digest, so a field without time support keeps that of version 1.
        support = self.statistic, self.day_boundary
        return digest([*facts, support] if any(support) else facts)

    @cached_property
    def _token(self) -> str:
        return os.urandom(32).hex()


def array_reader(values: np.ndarray) -> Reader:
    """A reader over a (time, lead, member, point) array in memory."""

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        return values[as_slice(times), :, :, points][:, as_slice(leads)]

    return by_content(read)


def spread_over(size: int, count: int) -> np.ndarray:
    """At most `count` indices, evenly spread from the first to the last."""
    return np.unique(np.linspace(0, size - 1, count).round().astype(int))


def as_slice(index: np.ndarray) -> slice | np.ndarray:
    """A slice for evenly spaced, increasing indices, so that indexing does not copy."""
    if not index.size:
        return index
    step = int(index[1] - index[0]) if index.size > 1 else 1
    if step > 0 and (index.size < 3 or (np.diff(index) == step).all()):
        return slice(int(index[0]), int(index[-1]) + 1, step)
    return index
