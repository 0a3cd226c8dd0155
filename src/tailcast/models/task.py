"""What a model reads and writes, and what the forecasting machinery asks of it. No torch here.

Maps are float32 (..., channel, lat, lon) in each channel's own units, with latitudes from south to
north and longitudes running east: from the first one at or after 0 on a global grid.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tailcast.sources.field import Statistic
from tailcast.weather.space import Grid

DEFAULT_MEMBERS = 10  # As EPT-2e has.


@dataclass(frozen=True)
class Channel:
    """One variable at one level."""

    name: str  # Canonical, as in geopotential_500.
    units: str | None
    window: np.timedelta64 | None = None  # An amount adds up over this, ending at the valid time.
    gaps: bool = False  # NaN is expected, as in sea temperature over land, and is written back.
    statistic: Statistic | None = None  # Over time. None for an instant, or rain and radiation.


@dataclass(frozen=True, eq=False)
class Task:
    inputs: tuple[Channel, ...]  # Read at each frame.
    outputs: tuple[Channel, ...]
    frame_gap: np.timedelta64
    grid: Grid | None  # None if the weights suit any global grid.
    statics: tuple[Channel, ...] = ()  # Maps without time that the initial data must supply.
    frames: int = 2  # The last is at the start.

    @property
    def offsets(self) -> np.ndarray:
        """Of each frame from the start."""
        return np.arange(1 - self.frames, 1) * self.frame_gap


@dataclass(frozen=True, eq=False)
class Runs:
    """A batch of forecasts to make. Each is one member of one start."""

    frames: np.ndarray  # (run, frame, input, lat, lon), the oldest frame first.
    starts: np.ndarray  # (run,) datetime64[s].
    seeds: Sequence[int]  # All of a run's random draws come from its own seed alone.


class Stepper(Protocol):
    """A model that is ready on one grid and device."""

    @property
    def batch(self) -> int:
        """The most runs to give at once, for speed within bounded memory."""
        ...

    def roll_out(self, runs: Runs, leads: np.ndarray) -> Iterator[np.ndarray]:
        """(run, output, lat, lon) for each of the increasing `leads`, one after another.

        An array may still be read while the next is computed, so it must not be overwritten.
        """
        ...


@dataclass(frozen=True)
class RunOptions:
    device: str = "cpu"
    precision: str = "float32"  # One of `devices.PRECISIONS`.
    ensemble: bool = False  # False asks a deterministic model for its one unperturbed run.
    sampler_steps: int | None = None  # A diffusion model's noise levels; None for its own.


class Forecaster(Protocol):
    """A loaded model."""

    @property
    def title(self) -> str:
        """Such as "EPT-2 style" or "GenCast"."""
        ...

    @property
    def task(self) -> Task: ...

    @property
    def step(self) -> np.timedelta64:
        """The default time between leads."""
        ...

    @property
    def any_lead(self) -> bool:
        """If not, every lead must be a whole number of steps."""
        ...

    @property
    def members(self) -> int | None:
        """The default size of the ensemble; None if a plain forecast is one deterministic run."""
        ...

    def stepper(self, grid: Grid, statics: np.ndarray, options: RunOptions) -> Stepper:
        """`statics` is (static, lat, lon). Raises InputError for options that it cannot take."""
        ...
