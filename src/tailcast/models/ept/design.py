"""Everything about a model but its weights. It is stored as JSON and checked when read."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from tailcast.models.settings import Count, OptionalStatistic, Positive, Value
from tailcast.models.task import Channel, Task
from tailcast.weather.space import Grid

Loss = Literal["mae", "mse", "crps"]
Seconds = Annotated[int, Field(gt=0)]


class Architecture(Value):
    width: int = Field(ge=8, le=8192)  # At the finest level. It doubles at each of the next two.
    layers: int = Field(ge=2, le=256)  # At each level.
    levels: int = Field(ge=1, le=12)  # Each has a quarter of the tokens of the one before.
    patch: int = Field(ge=1, le=32)  # Cells along the side of a token.

    @property
    def widths(self) -> list[int]:
        return [self.width * 2 ** min(level, 2) for level in range(self.levels)]

    @property
    def lead_layers(self) -> int:
        """How many of each level's layers know the lead. The rest are run once for all leads."""
        return max(1, round(self.layers / 3))


class Quantity(Value):
    """A channel, its scales, and the range that forecasts are kept within."""

    name: str
    units: str | None
    window_seconds: Seconds | None = None
    gaps: bool = False
    statistic: OptionalStatistic = None
    # "change" adds to the present value. An "amount" is forecast afresh, and "sunshine" as a
    # share of what reaches the top of the atmosphere.
    form: Literal["change", "amount", "sunshine"] = "change"
    spread: Positive  # About each cell's mean.
    changes: tuple[Positive, ...]  # The typical change over each of `Design.scaled_seconds`.
    least: float
    most: float

    @property
    def channel(self) -> Channel:
        window = None if self.window_seconds is None else np.timedelta64(self.window_seconds, "s")
        return Channel(self.name, self.units, window, self.gaps, self.statistic)


class Design(Value):
    architecture: Architecture
    quantities: tuple[Quantity, ...] = Field(min_length=1)
    latitudes: tuple[float, ...]
    longitudes: tuple[float, ...]
    statics: int = Field(0, ge=0)  # Maps such as the land-sea mask, stored with the weights.
    gap_seconds: Seconds  # Between the two input frames.
    step_seconds: Seconds  # Between the states that are fed back.
    scaled_seconds: tuple[Seconds, ...]
    loss: Loss = "mae"
    seasonal: bool = True  # Whether the time of year is an input.
    trained_steps: Count = 1  # The furthest step of a roll-out that training reached.
    # Of initial states, in typical changes over a step.
    perturbation: float = Field(default=0.3, ge=0)

    @property
    def grid(self) -> Grid:
        return Grid(np.array(self.latitudes), np.array(self.longitudes))

    @property
    def gap(self) -> np.timedelta64:
        return np.timedelta64(self.gap_seconds, "s")

    @property
    def step(self) -> np.timedelta64:
        return np.timedelta64(self.step_seconds, "s")

    @property
    def stochastic(self) -> bool:
        return self.loss == "crps"

    @property
    def task(self) -> Task:
        channels = tuple(quantity.channel for quantity in self.quantities)
        return Task(channels, channels, self.gap, self.grid)


class Plan(Value):
    """How a model is trained."""

    batch: Count  # For each process.
    learning_rate: Positive
    weight_decay: float = Field(ge=0)
    lead_seconds: tuple[Seconds, ...] = Field(min_length=1)
    rollout_from: float = Field(ge=0, le=1)  # The share of training before multi-step batches.
