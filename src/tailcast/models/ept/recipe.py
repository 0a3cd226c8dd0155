"""Training: varying leads within one step, then also from the model's own forecasts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tailcast.errors import InputError
from tailcast.models.ept import sizing
from tailcast.models.ept.design import Design, Plan
from tailcast.models.ept.losses import point_losses
from tailcast.models.ept.model import Ept
from tailcast.models.ept.network import NOISE, Network
from tailcast.models.ept.rollout import next_frames
from tailcast.models.ept.roughness import detail
from tailcast.models.ept.sizing import LEADS_PER_EXAMPLE
from tailcast.models.ept.validation import Validation, area_weights
from tailcast.models.maps import locate
from tailcast.models.settings import options_checked
from tailcast.models.sun import count_days
from tailcast.models.task import Forecaster
from tailcast.models.tensors import by_channel
from tailcast.models.training.optimiser import make_optimiser
from tailcast.models.training.recipe import Batch, Budget, Corpus, Options, Skill
from tailcast.weather.times import DURATION, duration_text

_ROLLED_SHARE = 0.25  # Of the batches, once multi-step fine-tuning has begun.
# Each example's temperatures are all shifted at random, by this share of their spread. Otherwise
# the model pulls a warmer climate back towards that of its training years.
_WARMING = 0.25
_FOREMOST = ("2m_temperature", "10m_", "100m_", "surface_solar")  # These count double.
_SAMPLED_VALUES = 2**25
_FINE_TUNING_RATE = 0.2  # Of a new model's.


def new_recipe(corpus: Corpus, budget: Budget, options: Options) -> "Recipe":
    with options_checked():
        design = sizing.new_design(corpus, budget, options)
        plan = sizing.plan_for(design, corpus, budget, options)
    network, moments = Network(design), corpus.moments()
    typical = np.where(np.isnan(moments.mean_map), moments.mean[:, None, None], moments.mean_map)
    network.mean[:] = network.tensor(typical)
    for stored, values in zip(network.statics, corpus.static_maps, strict=True):
        stored[:] = network.tensor((values - np.nanmean(values)) / (np.nanstd(values) or 1))
    network.statics.nan_to_num_()
    network.roughness[:] = _usual_roughness(corpus, network)
    return Recipe(corpus, network.to(budget.device), plan)


def _usual_roughness(corpus: Corpus, network: Network) -> Tensor:
    """That which 95% of the frames keep within. An amount is made afresh, and needs no limit."""
    times = corpus.starts("training", np.array([corpus.step]))
    count = np.clip(_SAMPLED_VALUES // network.mean.numel(), 4, 256)
    strengths = [
        detail(network.tensor(corpus.read(time)) - network.mean, network.patches.periodic)[1]
        for time in np.random.default_rng(0).choice(times, count)
    ]
    usual = torch.stack(strengths).quantile(0.95, dim=0)
    return usual.where(_changing(network) > 0, torch.inf)


def continued_recipe(
    corpus: Corpus, budget: Budget, options: Options, model: Forecaster
) -> "Recipe":
    if not isinstance(model, Ept):
        raise InputError(f"--from names a {model.title} model. Fine-tune it as its own kind.")
    old = model.network.design
    _require_unchanged(old, corpus, options)
    with options_checked():
        steps = sizing.trained_steps(corpus, old.step, options)
        design = old.but(loss=options.get("loss", old.loss), trained_steps=steps)
        plan = sizing.plan_for(design, corpus, budget, options)
    plan = plan.but(learning_rate=plan.learning_rate * _FINE_TUNING_RATE, rollout_from=0)
    network = Network(design)
    network.load_state_dict(model.network.state_dict())
    return Recipe(corpus, network.to(budget.device), plan)


def resumed_recipe(corpus: Corpus, device: str, settings: Mapping[str, Any]) -> "Recipe":
    network = Network(Design.model_validate(settings["design"]))
    return Recipe(corpus, network.to(device), Plan.model_validate(settings["plan"]))


def _require_unchanged(old: Design, corpus: Corpus, options: Options) -> None:
    fixed = {**dict(old.architecture), "step": old.step}
    for name in fixed.keys() & options.keys():
        if options[name] != fixed[name]:
            raise InputError(f"Fine-tuning cannot change the model's {name}. Drop --{name}.")
    if old.stochastic != (options.get("loss", old.loss) == "crps"):
        raise InputError("Only a crps model has noise as an input. Train a new one for this loss.")
    if corpus.grid.size != old.grid.size or locate(old.grid, corpus.grid) is None:
        raise InputError(f"The model works on its own {old.grid}. Give data on that grid.")
    if old.gap % corpus.step:
        raise InputError(f"The model needs frames {duration_text(old.gap)} apart. Give such data.")
    held = {(c.name, c.units, c.window) for c in corpus.channels}
    if lacking := [c.name for c in old.task.inputs if (c.name, c.units, c.window) not in held]:
        raise InputError(f"The model needs {lacking[0]} as it was trained on it. Add that data.")


def _changing(network: Network) -> Tensor:
    return by_channel([q.form == "change" for q in network.design.quantities], network.mean.device)


class Recipe:
    def __init__(self, corpus: Corpus, network: Network, plan: Plan) -> None:
        self.network, self.plan, design = network, plan, network.design
        self._validation = Validation(corpus, network)
        self._read, self._area = self._validation.read_on_host, area_weights(network)
        names, device = [quantity.name for quantity in design.quantities], network.mean.device
        self._weights = by_channel([1 + name.startswith(_FOREMOST) for name in names], device)
        self._weights /= self._weights.mean()
        warm = by_channel(["temperature" in name for name in names], device)
        self._warming = _WARMING * warm * network.spread
        self._changing = _changing(network)
        self._leads = np.array(plan.lead_seconds)
        # The first lead changes fastest, and the last is the one that is fed back.
        odds = np.ones(self._leads.size)
        odds[[0, -1]] += np.sqrt(self._leads.size)
        self._odds = np.cumsum(odds) / odds.sum()
        self._starts = []  # By the number of steps that follow.
        for steps in range(1, design.trained_steps + 1):
            offsets = np.array([-design.gap, *self._leads.astype(DURATION), steps * design.step])
            if (starts := corpus.starts("training", offsets)).size:
                self._starts.append(starts)
        if not self._starts:
            raise InputError(
                f"The training data has no unbroken {duration_text(design.step + design.gap)}. "
                "Give more data, or a shorter --step."
            )
        self.finish_cost = 1 if design.stochastic else 16

    def settings(self) -> Mapping[str, Any]:
        design = self.network.design.model_dump(mode="json")
        return {"design": design, "plan": self.plan.model_dump(mode="json")}

    def optimiser(self) -> torch.optim.Optimizer:
        return make_optimiser(
            self.network, rate=self.plan.learning_rate, decay=self.plan.weight_decay
        )

    def draw_batch(self, random: np.random.Generator, progress: float) -> Batch:
        design, size = self.network.design, self.plan.batch
        rolled = progress >= self.plan.rollout_from and random.random() < _ROLLED_SHARE
        own_steps = int(random.integers(1, len(self._starts))) if rolled and self._starts[1:] else 0
        starts = random.choice(self._starts[own_steps], size)
        # One lead from each equal share of the odds.
        shares = np.arange(LEADS_PER_EXAMPLE) + random.random((size, LEADS_PER_EXAMPLE))
        seconds = self._leads[np.searchsorted(self._odds, shares / LEADS_PER_EXAMPLE)]
        frames = self._read(starts[:, None] + np.array([-1, 0]) * design.gap)
        truth = self._read(starts[:, None] + own_steps * design.step + seconds.astype(DURATION))

        def draw_normal(*shape: int) -> Tensor:
            return torch.from_numpy(random.standard_normal(shape)).float()

        warming = draw_normal(size, 1, 1, 1, 1)
        # For each of two members: one vector for each step that is fed back, then for each lead.
        noise_count = 2 * size * (own_steps + LEADS_PER_EXAMPLE)
        noise = draw_normal(noise_count, NOISE) if design.stochastic else None
        times = count_days(starts), torch.from_numpy(seconds).double()
        return frames, truth, *times, warming, noise, own_steps

    def compute_loss(
        self,
        frames: Tensor,
        truth: Tensor,
        days: Tensor,
        seconds: Tensor,
        warming: Tensor,
        noise: Tensor | None,
        own_steps: int,
    ) -> Tensor:
        network = self.network
        frames, truth = frames + self._warming * warming, truth + self._warming * warming
        forecasts = self._forecasts(frames, days, seconds, own_steps, noise).nan_to_num()
        known = truth.isfinite()
        errors = (forecasts - truth.nan_to_num()) * (known / self._scale(seconds, own_steps))
        pointwise = point_losses(errors, network.design.loss, periodic=network.patches.periodic)
        return (pointwise * (self._weights * self._area)).mean()

    def _scale(self, seconds: Tensor, own_steps: int) -> Tensor:
        """Makes channels and leads count alike."""
        network = self.network
        reach = torch.full_like(seconds, network.design.step_seconds) if own_steps else seconds
        scale = torch.lerp(network.spread, network.typical_change(reach), self._changing)
        # More of a short change can be foreseen, and less of one that spans several steps.
        unforeseen = (own_steps + reach / network.design.step_seconds) ** 0.4
        return scale * unforeseen.float()[..., None, None, None]

    def _forecasts(
        self, frames: Tensor, days: Tensor, seconds: Tensor, own_steps: int, noise: Tensor | None
    ) -> Tensor:
        """(member, example, lead, channel, lat, lon), after `own_steps` without gradients."""
        network, members = self.network, 1 if noise is None else 2
        apart = members if own_steps else 1  # Members share their past until it differs.
        frames, days = frames.repeat_interleave(apart, 0), days.repeat_interleave(apart)
        for made in range(own_steps):
            step_noise = None
            if noise is not None:
                step_noise, noise = noise[: len(days), None], noise[len(days) :]
            with torch.no_grad():
                frames = next_frames(network, network.encode(frames, days, made), step_noise)
            days = days + network.design.step / np.timedelta64(1, "D")
        seconds_by_run = seconds.repeat(1, members).view(len(days), -1)
        noise = None if noise is None else noise.view(*seconds_by_run.shape, NOISE)
        values = network.decode(network.encode(frames, days, own_steps), seconds_by_run, noise)
        return values.reshape(len(seconds), members, -1, *values.shape[2:]).transpose(0, 1)

    def validate(self) -> list[Skill]:
        return self._validation.skills()

    def finish(self) -> None:
        if not (design := self.network.design).stochastic:
            self.network.design = design.but(perturbation=self._validation.best_perturbation())
