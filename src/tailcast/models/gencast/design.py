"""Everything about a model but its weights. It is stored as JSON and checked when read."""

from collections import Counter
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tailcast.models.settings import Count, OptionalStatistic, Positive, Value
from tailcast.models.task import Channel, Task
from tailcast.weather.space import Grid

Clock = Literal[
    "toa_incident_solar_radiation",
    "day_progress",
    "day_progress_cos",
    "day_progress_sin",
    "year_progress",
    "year_progress_cos",
    "year_progress_sin",
]
FINEST_MESH = 8


class NoiseCode(Value):
    """Fourier features of the noise level, and the layers that they pass through."""

    logarithm: bool = True
    period: Positive = 16
    frequencies: Count = 32
    sizes: tuple[Count, ...] = Field(default=(32, 16), min_length=1)


class Architecture(Value):
    """The defaults are those of the published Mini model."""

    mesh_size: int = Field(default=4, ge=0, le=FINEST_MESH)  # How often the icosahedron is refined.
    width: Count = 512
    hidden_layers: int = Field(default=1, ge=0, le=64)  # In each MLP outside the transformer.
    radius: float = Field(default=0.6, gt=0, le=8)  # Of a node's catchment, in longest mesh edges.
    aggregate_norm: Positive = 1  # Divides the sum of the messages that reach a mesh node.
    layers: int = Field(default=16, ge=0, le=1024)
    heads: Count = 4
    feed_forward: Count = 2048
    hops: int = Field(default=16, ge=0)
    noise_code: NoiseCode = NoiseCode()
    # Sinusoids of position add to the three published node features. They span the box (south,
    # north, west, east), or the globe if there is none.
    waves: int = Field(default=0, ge=0, le=64)
    box: tuple[float, float, float, float] | None = None

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"a width of {self.width} cannot be shared by {self.heads} heads")
        return self

    @property
    def node_features(self) -> int:
        return 3 + 2 * self.waves * (2 if self.box else 3)


class NoiseRange(Value):
    """Noise levels from `lowest` to `highest`, crowded towards the low end by `rho`."""

    lowest: Positive = 0.02
    highest: Positive = 88
    rho: Positive = 7

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.lowest > self.highest:
            raise ValueError("has its lowest noise level above its highest")
        return self

    def at(self, share: np.ndarray) -> np.ndarray:
        low, high = self.lowest ** (1 / self.rho), self.highest ** (1 / self.rho)
        return (low + share * (high - low)) ** self.rho


class Sampler(NoiseRange):
    lowest: Positive = 0.03
    highest: Positive = 80
    levels: int = Field(default=20, ge=1, le=10_000)
    churn: float = Field(default=2.5, ge=0)
    churn_from: float = 0.75
    churn_to: float | None = None  # None for no upper limit.
    inflation: float = Field(default=1.05, ge=0)


class Input(Value):
    """A channel, which the network sees as (x - mean) / spread."""

    name: str
    units: str | None = None
    window: int | None = None  # Seconds.
    statistic: OptionalStatistic = None
    fill: float | None = None  # Stands in for NaN, where that is expected.
    mean: float = 0
    spread: Positive = 1
    published_as: tuple[str, float | None] | None = None  # A checkpoint's own name, and the level.

    @property
    def channel(self) -> Channel:
        window = None if self.window is None else np.timedelta64(self.window, "s")
        return Channel(self.name, self.units, window, self.fill is not None, self.statistic)


class Output(Input):
    """A channel whose next value is keep * its last + mean + spread * the sampled z."""

    keep: float = 0
    weight: float = Field(default=1, ge=0)  # In the loss.
    floor: float | None = None


class ClockInput(Input):
    name: Clock


class Design(Value):
    architecture: Architecture
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...] = Field(min_length=1)
    statics: tuple[Input, ...] = ()
    clock: tuple[ClockInput, ...] = ()  # Each is given for every frame and for the target.
    maps: tuple[Input, ...] = ()  # Static inputs that are stored with the weights.
    frames: Count = 2
    step_seconds: int = Field(default=43_200, gt=0)
    sampler: Sampler = Sampler()
    training_noise: NoiseRange = NoiseRange()
    # Each point also reads its eight neighbours at these distances, in cells: in the frames, and in
    # the noisy target. A narrow network cannot get such fine differences through the mesh.
    frame_rings: tuple[Count, ...] = ()
    noisy_rings: tuple[Count, ...] = ()
    members: Count = 8
    axes: tuple[tuple[float, ...], tuple[float, ...]] | None = None  # None for any global grid.

    @model_validator(mode="after")
    def _outputs_differ(self) -> Self:
        names = Counter(each.name for each in self.outputs)
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"{repeated[0]} is forecast twice")
        return self

    @property
    def step(self) -> np.timedelta64:
        return np.timedelta64(self.step_seconds, "s")

    @property
    def grid(self) -> Grid | None:
        return Grid(np.array(self.axes[0]), np.array(self.axes[1])) if self.axes else None

    @property
    def task(self) -> Task:
        inputs, outputs, statics = (
            tuple(each.channel for each in group)
            for group in (self.inputs, self.outputs, self.statics)
        )
        return Task(inputs, outputs, self.step, self.grid, statics, self.frames)

    @property
    def input_widths(self) -> tuple[int, int, int]:
        """Of the noisy target, of what changes from step to step, and of what never does."""
        noisy = len(self.outputs) * (1 + 8 * len(self.noisy_rings))
        changing = self.frames * len(self.inputs) * (1 + 8 * len(self.frame_rings))
        changing += (self.frames + 1) * len(self.clock)
        fixed = len(self.statics) + len(self.maps) + self.architecture.node_features
        return noisy, changing, fixed
