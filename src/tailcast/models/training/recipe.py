"""What the training loop asks of a kind of model, and what it offers it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import torch

from tailcast.models.cuda_graphs import Argument
from tailcast.models.task import Channel, Forecaster
from tailcast.weather.space import Grid

Part = Literal["training", "validation"]
Options = Mapping[str, Any]  # Only those that the user gave, already checked.
Batch = tuple[Argument, ...]  # The arguments of `Recipe.compute_loss`.


@dataclass(frozen=True, eq=False)
class Moments:
    """Statistics of the training part alone, leaving out missing values."""

    mean: np.ndarray  # (channel,)
    spread: np.ndarray  # (channel,) standard deviations, never zero.
    least: np.ndarray  # (channel,)
    most: np.ndarray  # (channel,)
    mean_map: np.ndarray  # (channel, lat, lon), NaN where a channel never has a value.
    spread_map: np.ndarray


class Corpus(Protocol):
    """Training data, split by time. Maps are laid out as `tailcast.models.task` says."""

    channels: tuple[Channel, ...]
    statics: tuple[Channel, ...]
    static_maps: np.ndarray  # (static, lat, lon)
    grid: Grid
    step: np.timedelta64  # The usual time between frames.

    def starts(self, part: Part, offsets: np.ndarray) -> np.ndarray:
        """The times t for which every step from t + min(offsets) to t + max(offsets) is a whole
        frame of `part`: a sample never spans a gap or the split."""
        ...

    def read(self, times: np.ndarray) -> np.ndarray:
        """New (*times.shape, channel, lat, lon) maps, for times in any order."""
        ...

    def moments(self) -> Moments: ...

    def change_spread(self, lead: np.timedelta64) -> np.ndarray:
        """Each channel's root mean square change over `lead` in the training part; never zero."""
        ...


def has_seasons(corpus: Corpus) -> bool:
    """Whether the date can teach anything. In less data, it would only identify the example."""
    starts = corpus.starts("training", np.array([corpus.step]))
    return np.unique(starts.astype("datetime64[M]")).size >= 18


@dataclass(frozen=True)
class Budget:
    """What a new model is sized to. In a run of so many --steps, the figures are nominal."""

    seconds: float
    flops: float  # Measured, per second, in matrix products, over all processes.
    memory: int  # Bytes that one process may use on its device.
    device: str
    processes: int = 1


@dataclass(frozen=True)
class Skill:
    """One validation figure, beside persistence's on the same cases."""

    variable: str
    lead: np.timedelta64
    metric: str  # "rmse" or "crps".
    value: float
    persistence: float


class Recipe(Protocol):
    """One kind of model, bound to a corpus. The loop owns time, devices, processes and files."""

    network: torch.nn.Module  # Its state_dict, buffers included, is what a model folder stores.
    finish_cost: int  # In validations: the time that the loop keeps back for `finish`.

    def settings(self) -> Mapping[str, Any]:
        """Plain JSON from which, with the state_dict, the kind rebuilds this model."""
        ...

    def optimiser(self) -> torch.optim.Optimizer:
        """At peak rates. The loop scales every group's "lr" by its schedule."""
        ...

    def draw_batch(self, random: np.random.Generator, progress: float) -> Batch:
        """Read this process's next batch, with all randomness from `random`.

        It is called while a GPU still works on the previous batch, so it must not wait for one.
        """
        ...

    @property
    def compute_loss(self) -> Callable[..., torch.Tensor]:
        """The loss of a batch whose tensors are on the network's device.

        It runs in training mode and in autocast, under the rules of `GraphedFunction`.
        """
        ...

    def validate(self) -> list[Skill]:
        """Quickly, on the same validation cases each time.

        Like `finish`, it runs in the first process alone: in evaluation mode, in float32 and
        without gradients.
        """
        ...

    def finish(self) -> None:
        """Fit on the validation part whatever needs the final weights, into `settings`."""
        ...


class Kind(Protocol):
    """A module such as `tailcast.models.ept`."""

    def new_recipe(self, corpus: Corpus, budget: Budget, options: Options) -> Recipe:
        """A new model, sized to the data and the budget but for what the user's `options` fix."""
        ...

    def continued_recipe(
        self,
        corpus: Corpus,
        budget: Budget,
        options: Options,
        model: Forecaster,
    ) -> Recipe:
        """Fine-tune a loaded `model` of this kind. Its `settings()` hold all that it decided."""
        ...

    def resumed_recipe(self, corpus: Corpus, device: str, settings: Mapping[str, Any]) -> Recipe:
        """The recipe that gave `settings`. The loop then restores the network's state."""
        ...

    def restore(self, settings: Mapping[str, Any], state: Mapping[str, torch.Tensor]) -> Forecaster:
        """The model that a finished folder holds."""
        ...
