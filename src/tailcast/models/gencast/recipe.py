"""Training GenCast: denoising one step at a time, as the paper does."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tailcast.errors import InputError
from tailcast.models.gencast import sizing
from tailcast.models.gencast.design import Design
from tailcast.models.gencast.graph import build_graph
from tailcast.models.gencast.markov import MarkovStep
from tailcast.models.gencast.model import GenCast
from tailcast.models.gencast.network import Network
from tailcast.models.gencast.sizing import Plan
from tailcast.models.settings import options_checked
from tailcast.models.task import Forecaster
from tailcast.models.tensors import fair_crps
from tailcast.models.training.optimiser import make_optimiser
from tailcast.models.training.recipe import Batch, Budget, Corpus, Options, Part, Skill

_RATE, _FINE_TUNING_RATE = 5e-3, 1.5e-3
_VALIDATION_POINTS, _VALIDATION_LEVELS = 2**14, 8


def new_recipe(corpus: Corpus, budget: Budget, options: Options) -> "Recipe":
    with options_checked():
        design = sizing.new_design(corpus, budget, options)
        plan = sizing.plan_for(design, corpus, budget, options, _RATE)
    network = _calmed(Network(design).drawn())
    network.maps = _maps(design, corpus)
    return Recipe(corpus, design, plan, network.to(budget.device))


def continued_recipe(
    corpus: Corpus, budget: Budget, options: Options, model: Forecaster
) -> "Recipe":
    if not isinstance(model, GenCast):
        raise InputError(
            f"GenCast cannot be fine-tuned from a model of another kind ({model.title})."
        )
    with options_checked():
        design = sizing.continued_design(model.design, corpus, options)
        plan = sizing.plan_for(design, corpus, budget, options, _FINE_TUNING_RATE)
    state = {name: tensor.clone() for name, tensor in model.network.state_dict().items()}
    if design.axes != model.design.axes:
        state["maps"] = _maps(design, corpus)
    return Recipe(corpus, design, plan, Network.holding(design, state).to(budget.device))


def resumed_recipe(corpus: Corpus, device: str, settings: Mapping[str, Any]) -> "Recipe":
    design, plan = Design.model_validate(settings["design"]), Plan.model_validate(settings["plan"])
    return Recipe(corpus, design, plan, Network(design).drawn().to(device))


@torch.no_grad()
def _calmed(network: Network) -> Network:
    """Starts with no output and little heed of the noise, which it would first have to unlearn."""
    network.head.chain[-1].weight.zero_()
    network.grid_embedding.mlp.chain[0].weight.mul_(0.1)
    return network


def _maps(design: Design, corpus: Corpus) -> torch.Tensor:
    maps = sizing.maps_of(design.maps, corpus).reshape(-1, corpus.grid.size)
    for values, each in zip(maps, design.maps, strict=True):
        values[:] = (values - each.mean) / each.spread
    return torch.from_numpy(maps)


class Recipe:
    finish_cost = 1

    def __init__(self, corpus: Corpus, design: Design, plan: Plan, network: Network) -> None:
        self.corpus, self.design, self.plan, self.network = corpus, design, plan, network
        self._offsets = np.arange(1 - design.frames, 2) * design.step
        self._starts = {part: self._starts_in(part) for part in ("training", "validation")}
        graph = build_graph(corpus.grid, design.architecture, device=str(network.maps.device))
        # Only validation samples, and it has to be quick.
        quick = design.but(sampler=design.sampler.but(levels=_VALIDATION_LEVELS))
        statics = sizing.maps_of(design.statics, corpus)
        self.step = MarkovStep(quick, network, graph, corpus.grid, statics)
        self._inputs = self.step.index(sizing.channel_places(design.inputs, corpus))
        self._outputs = self.step.index(sizing.channel_places(design.outputs, corpus))

    def _starts_in(self, part: Part) -> np.ndarray:
        starts = self.corpus.starts(part, self._offsets)
        if not starts.size:
            raise InputError(f"The {part} data has no {self._offsets.size} steps in a row.")
        return starts

    def settings(self) -> Mapping[str, Any]:
        return {"design": self.design.model_dump(mode="json"), "plan": self.plan.model_dump()}

    def optimiser(self) -> torch.optim.Optimizer:
        return make_optimiser(self.network, rate=self.plan.learning_rate, decay=0.03)

    def _split(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """The input frames, and the outputs that followed."""
        return maps[:, :-1, self._inputs], maps[:, -1, self._outputs]

    def draw_batch(self, random: np.random.Generator, progress: float) -> Batch:
        step, levels = self.step, self.plan.noise_levels
        starts = random.choice(self._starts["training"], self.plan.batch)
        maps = torch.from_numpy(self.corpus.read(starts[:, None] + self._offsets))
        # One level from each equal share of the distribution, which steadies the gradient.
        shares = (np.arange(levels) + random.random(levels)) / levels
        sigma = torch.from_numpy(self.design.training_noise.at(shares)).float()
        return maps, step.compute_clock(starts), sigma, step.draw_normals([random] * len(starts))

    def compute_loss(self, maps: Tensor, clock: Tensor, sigma: Tensor, normals: Tensor) -> Tensor:
        step, (frames, following) = self.step, self._split(maps)
        z, noise = step.target(frames, following), step.synthesize_noise(normals)
        return step.loss(step.errors(frames, clock, z, sigma, noise), sigma).mean()

    @torch.no_grad()
    def validate(self) -> list[Skill]:
        """The fair CRPS of two members after one step."""
        step, held = self.step, self._starts["validation"]
        cases = min(max(_VALIDATION_POINTS // self.corpus.grid.size, 1), held.size, 256)
        starts = held[np.linspace(0, held.size - 1, cases).astype(int)]
        frames, truth = self._split(step.tensor(self.corpus.read(starts[:, None] + self._offsets)))
        randoms = [np.random.default_rng(0)] * cases
        a, b = (step.sample(frames, starts, lambda: step.draw(randoms)) for _ in range(2))
        crps = fair_crps(torch.stack([a, b]) - truth)
        persistence = (step.tensor(self.corpus.read(starts))[:, self._outputs] - truth).abs()
        weights = step.area * (crps + persistence).isfinite()
        ours, plain = (
            ((error * weights).nansum((0, 2, 3)) / weights.sum((0, 2, 3))).tolist()
            for error in (crps, persistence)
        )
        return [
            Skill(each.name, self.design.step, "crps", *figures)
            for each, *figures in zip(self.design.outputs, ours, plain, strict=True)
        ]

    def finish(self) -> None:
        """Nothing is fitted afterwards: the ensemble's spread is learnt."""
