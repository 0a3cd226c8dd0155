"""Parts of a variable: a file's share of it, a GRIB message, or one slice of an array."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.field import Chunks, DayBoundary, Statistic
from tailcast.sources.scratch import Scratch
from tailcast.sources.tracing import Traced, tracer
from tailcast.weather.space import Space
from tailcast.weather.times import DURATION, Periods, duration_text, time_text

# As `field.Reader`, with the memory to work in.
PartReader = Callable[[np.ndarray, np.ndarray, slice, Scratch], np.ndarray]

GAUSSIAN_MEMBERS = ("mean", "standard_deviation")
_NO_LEAD = np.zeros(1, DURATION)


class JoinError(InputError):
    """Parts that overlap or disagree."""


@dataclass(frozen=True)
class WindFrame:
    """The grid axes that wind components or directions are, or may be, relative to."""

    is_declared: bool  # False if the file does not say whether they are.
    x_axis: int = 1  # The axis of the grid's shape that runs along x.
    x_sign: int = 1  # -1 if x descends along it.


@dataclass(eq=False)
class Part:
    variable: str
    name: str  # As stored.
    origin: str
    units: str | None
    times: np.ndarray  # In stored order, as are leads and members.
    leads: np.ndarray | None
    members: Sequence[Any] | None  # Labels; None for one unlabelled member.
    space: Space
    dtype: np.dtype
    read: PartReader
    chunks: Chunks = field(default_factory=Chunks)
    windows: np.ndarray | None = None  # For each lead.
    statistic: Statistic | None = None
    day_boundary: DayBoundary | None = None
    has_moved_times: bool = False
    pressure_level: float | None = None  # As in `Field`.
    # Accumulation conventions, for intervals without windows: the one that the attributes
    # describe, and the provider's usual one ("" if unknown; None if this is not an amount).
    declared_convention: str = ""
    usual_convention: str | None = None
    wind_frame: WindFrame | None = None  # None unless it is wind that may need rotating.
    missing_codes: tuple[float, ...] = ()  # Documented by the provider, but not in the file.
    quantiles: bool = False  # The members' labels are probability levels.
    ranked: bool = False
    simulated: bool = False
    notes: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)  # For `inspect`.
    trained_on: Periods = ()

    @property
    def lead_axis(self) -> np.ndarray:
        """The leads, or one of zero."""
        return _NO_LEAD if self.leads is None else self.leads

    def case_text(self, time: np.datetime64, lead: np.timedelta64) -> str:
        return time_text(time) + ("" if self.leads is None else f" + {duration_text(lead)}")


def select_cases(part: Part, time_index: np.ndarray, lead_index: np.ndarray | None = None) -> Part:
    """Return `part` at the given times, which may repeat, and at the given increasing leads."""
    lead_index = np.arange(part.lead_axis.size) if lead_index is None else lead_index

    def read(times: np.ndarray, leads: np.ndarray, points: slice, scratch: Scratch) -> np.ndarray:
        rows, inverse = np.unique(time_index[times], return_inverse=True)
        return part.read(rows, lead_index[leads], points, scratch)[inverse]

    def trace(times: np.ndarray, leads: np.ndarray, points: slice) -> Any:
        return tracer(part.read)(np.unique(time_index[times]), lead_index[leads], points)

    return replace(
        part,
        times=part.times[time_index],
        leads=None if part.leads is None else part.leads[lead_index],
        windows=None if part.windows is None else part.windows[lead_index],
        read=Traced(read, trace),
    )


@dataclass(frozen=True)
class Refusal:
    """A variable that cannot be read as it is."""

    variable: str
    name: str
    reason: str  # A full message.
