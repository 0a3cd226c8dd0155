"""Skill on the validation part, and the size of perturbation that does best there."""

from functools import cache

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from tailcast.errors import InputError
from tailcast.models.ept.model import runs_at_once
from tailcast.models.ept.network import Network
from tailcast.models.ept.rollout import Perturber, roll_out
from tailcast.models.tensors import fair_crps
from tailcast.models.training.recipe import Corpus, Skill
from tailcast.weather.times import duration_text

_CELLS, _MOST_CASES = 2**17, 1024
_FURTHEST_STEP = 3


def area_weights(network: Network) -> Tensor:
    """The report's cosine of latitude, scaled to a mean of 1."""
    weights = network.lat.cos().clamp(min=1e-9)
    return (weights / weights.mean())[:, None]


class Validation:
    def __init__(self, corpus: Corpus, network: Network) -> None:
        self._corpus, self._network, design = corpus, network, network.design
        names = [channel.name for channel in corpus.channels]
        self._channels = [names.index(quantity.name) for quantity in design.quantities]
        for furthest in (_FURTHEST_STEP * design.step, design.step):
            if (held := corpus.starts("validation", np.array([-design.gap, furthest]))).size:
                break
        else:
            raise InputError(
                f"The validation data has no unbroken {duration_text(design.step + design.gap)}. "
                "Give more data, an earlier --validate-from or a shorter --step."
            )
        self._leads = np.unique([design.gap, design.step, furthest])
        cases = min(held.size, _MOST_CASES, max(1, _CELLS // corpus.grid.size))
        self._starts = np.sort(np.random.default_rng(0).choice(held, cases, replace=False))

    def read_on_host(self, times: np.ndarray) -> Tensor:
        """Return the model's channels at `times`, in host memory."""
        return torch.from_numpy(self._corpus.read(times).take(self._channels, axis=-3))

    def read(self, times: np.ndarray) -> Tensor:
        """Return the model's channels at `times`, on its device."""
        return self.read_on_host(times).to(self._network.mean.device)

    def skills(self) -> list[Skill]:
        design = self._network.design
        ours, persistence = self._scores(self._leads, ensemble=design.stochastic).tolist()
        metric = "crps" if design.stochastic else "rmse"
        return [
            Skill(quantity.name, lead, metric, ours[row][column], persistence[row][column])
            for column, quantity in enumerate(design.quantities)
            for row, lead in enumerate(self._leads)
        ]

    def best_perturbation(self) -> float:
        """The amplitude with the lowest CRPS after one step, as a share of persistence's."""
        perturber, leads = Perturber(self._network), np.array([self._network.design.step])

        @cache
        def crps(amplitude: float) -> float:
            ours, persistence = self._scores(leads, True, perturber, amplitude)
            return float((ours / persistence.clamp(min=1e-30)).mean())

        options = {"xatol": 0.03, "maxiter": 8}
        return float(minimize_scalar(crps, bounds=(0, 1.5), options=options).x)

    def _scores(
        self,
        leads: np.ndarray,
        ensemble: bool,
        perturber: Perturber | None = None,
        amplitude: float = 0,
    ) -> Tensor:
        """(ours or persistence, lead, channel): the CRPS of two members, or the RMSE of one."""
        network, members, random = self._network, 1 + ensemble, np.random.default_rng(0)
        area = area_weights(network)
        sums = area.new_zeros((3, leads.size, len(self._channels)), dtype=torch.float64)
        batches = -(-self._starts.size * members // runs_at_once(network))
        for starts in np.array_split(self._starts, min(batches, self._starts.size)):
            frames = self.read(starts[:, None] + np.array([-1, 0]) * network.design.gap)
            runs, randoms = frames.repeat(members, 1, 1, 1, 1), [random] * members * starts.size
            runs = perturber(runs, randoms, amplitude) if perturber else runs
            states = roll_out(network, runs, np.tile(starts, members), leads, randoms)
            for row, (lead, state) in enumerate(zip(leads, states, strict=True)):
                truth = self.read(starts + lead)
                both = state.unflatten(0, (members, -1)) - truth, (frames[:, 1] - truth)[None]
                scored = [fair_crps(e) if ensemble else e[0].double().square() for e in both]
                known = scored[1].isfinite()
                for total, values in zip(sums, (*scored, known), strict=True):
                    total[row] += (torch.where(known, values, 0) * area).sum((0, 2, 3))
        means = sums[:2] / sums[2]
        return means if ensemble else means.sqrt()
