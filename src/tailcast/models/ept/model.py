"""A trained model, as the forecasting machinery sees it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from tailcast.errors import InputError
from tailcast.models.ept.design import Design
from tailcast.models.ept.network import Network
from tailcast.models.ept.rollout import Perturber, roll_out
from tailcast.models.precision import use_mixed_precision
from tailcast.models.task import DEFAULT_MEMBERS, RunOptions, Runs, Task
from tailcast.weather.space import Grid

_BATCH_VALUES = {"cpu": 2**19, "cuda": 2**25}  # On a CPU, activations should stay in cache.


@dataclass(frozen=True, eq=False)
class Ept:
    network: Network
    title = "EPT-2 style"
    any_lead = True

    @property
    def task(self) -> Task:
        return self.network.design.task

    @property
    def step(self) -> np.timedelta64:
        return self.network.design.gap

    @property
    def members(self) -> int | None:
        return DEFAULT_MEMBERS if self.network.design.stochastic else None

    def stepper(self, grid: Grid, statics: np.ndarray, options: RunOptions) -> "Stepper":
        if options.sampler_steps is not None:
            raise InputError("An EPT-2 style model has no sampler. Drop --sampler-steps.")
        return Stepper(self.network.to(options.device), options)


class Stepper:
    def __init__(self, network: Network, options: RunOptions) -> None:
        self._network, self._options = network, options
        perturbed = options.ensemble and not network.design.stochastic
        self._perturber = Perturber(network) if perturbed else None
        self.batch = runs_at_once(network)

    def roll_out(self, runs: Runs, leads: np.ndarray) -> Iterator[np.ndarray]:
        network, frames = self._network, self._network.tensor(runs.frames)
        randoms = [np.random.default_rng(seed) for seed in runs.seeds]
        if self._perturber:
            frames = self._perturber(frames, randoms, network.design.perturbation)
        states = roll_out(network, frames, runs.starts, leads, randoms)
        for _ in leads:
            with torch.no_grad(), use_mixed_precision(frames.device, self._options.precision):
                state = next(states)
            yield state.cpu().numpy()


def runs_at_once(network: Network) -> int:
    values = max(network.places.numel(), network.mean.numel())
    return max(1, _BATCH_VALUES[network.mean.device.type] // values)


def restore(settings: Mapping[str, Any], state: Mapping[str, torch.Tensor]) -> Ept:
    network = Network(Design.model_validate(settings["design"]))
    network.load_state_dict(state)
    return Ept(network.eval())
