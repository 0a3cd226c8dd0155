"""The training loop: steps, validations and checkpoints, until the budget is spent."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tailcast.errors import InputError
from tailcast.models.cuda_graphs import Argument, GraphedFunction
from tailcast.models.folder import CHECKPOINT
from tailcast.models.precision import set_matmul_precision, use_mixed_precision
from tailcast.models.training.history import History
from tailcast.models.training.pace import Pace
from tailcast.models.training.recipe import Batch, Recipe, Skill
from tailcast.models.training.team import Team
from tailcast.models.training.workspace import restore_checkpoint, save_checkpoint

_LARGEST_NORM = 1.0
_PATIENCE = 20  # Steps in a row whose loss or gradient is not finite.
_SHOW_EVERY, _RETUNE_EVERY = 0.25, 10  # Seconds.
_SHOW_SHARE = 0.05  # Of the progress, however quickly it is made.


def rate_at(progress: float) -> float:
    """The share of the peak learning rate: a short warm-up, a plateau and a straight fall."""
    return min(0.05 + progress / 0.01, 1, (1 - progress) / 0.7)


class Descent:
    """One step of gradient descent, in two halves: the host is free while a GPU runs the first.

    Gradients are views of one buffer, with the loss at its end, so that clearing, averaging,
    measuring and clipping them are one operation each.
    """

    def __init__(self, recipe: Recipe, team: Team, device: torch.device, precision: str) -> None:
        self.recipe, self.team, self.device, self.precision = recipe, team, device, precision
        self.optimiser = recipe.optimiser()
        self.peaks = [group["lr"] for group in self.optimiser.param_groups]
        weights = [weight for weight in recipe.network.parameters() if weight.requires_grad]
        sizes = [weight.numel() for weight in weights]
        self.buffer = torch.zeros(sum(sizes) + 1, device=device)
        self.gradient = self.buffer[:-1]
        for weight, part in zip(weights, self.gradient.split(sizes), strict=True):
            weight.grad = part.as_strided(weight.shape, weight.stride())
        self.compute_gradient = GraphedFunction(self._backpropagate, device)

    def _backpropagate(self, *batch: Argument) -> None:
        self.buffer.zero_()
        with use_mixed_precision(self.device, self.precision):
            loss = self.recipe.compute_loss(*batch)
        with set_matmul_precision(self.precision):
            loss.backward()
        self.buffer[-1] = loss.detach()

    def update_weights(self, progress: float) -> float:
        """Return the loss over all processes. If it or its gradient is not finite, return NaN and
        change nothing."""
        self.team.average(self.buffer)
        norm, value = torch.stack([self.gradient.norm(), self.buffer[-1]]).tolist()
        if not math.isfinite(norm + value):
            return math.nan
        if norm > _LARGEST_NORM:
            self.gradient *= _LARGEST_NORM / norm
        rate = rate_at(progress)
        for group, peak in zip(self.optimiser.param_groups, self.peaks, strict=True):
            group["lr"] = peak * rate
        self.optimiser.step()
        return value


@dataclass
class Loop:
    descent: Descent
    pace: Pace
    folder: Path
    plan: Mapping[str, Any]  # JSON that every checkpoint repeats.
    seed: int
    origin: float  # `time.monotonic` when the run's clock showed zero.
    history: History
    show: Callable[[str, float], None]

    def clock(self) -> float:
        return time.monotonic() - self.origin

    def resume(self, saved: Mapping[str, Any]) -> None:
        team, network = self.descent.team, self.descent.recipe.network
        data = team.share((self.folder / CHECKPOINT).read_bytes() if team.leads else b"")
        restore_checkpoint(data, saved, network, self.descent.optimiser)
        self.pace, self.history = Pace(**saved["pace"]), History(**saved["history"])
        self.origin = time.monotonic() - self.pace.now

    def run(self, retune: Callable[[], None]) -> None:
        """The leader's clock sets the progress of all, so all stop after the same step."""
        pace, team, failures = self.pace, self.descent.team, 0
        shown = shown_share = tuned = -math.inf
        self.descent.recipe.network.train()
        batch = self._draw_batch(pace.step)
        while pace.progress < 1:
            if pace.now - tuned >= _RETUNE_EVERY:
                tuned = pace.now
                retune()
            began = self.clock()
            self.descent.compute_gradient(*batch)
            batch = self._draw_batch(pace.step + 1)
            loss = self.descent.update_weights(pace.progress)
            if (failures := failures + 1 if math.isnan(loss) else 0) == _PATIENCE:
                raise self._diverged("loss")
            pace.stepped(began, self.clock())
            (pace.progress,) = team.follow(pace.progress)
            self.history.add_loss(pace, loss)
            if team.leads and pace.validation_due():
                self._validate()
            if team.leads and pace.save_due():
                self._save()
            if pace.now - shown >= _SHOW_EVERY or pace.progress - shown_share >= _SHOW_SHARE:
                shown, shown_share = pace.now, pace.progress
                self.show(self.history.status(pace.step), pace.progress)
        if failures > 1 or self.history.skipped == pace.step:
            raise self._diverged("loss")

    def _draw_batch(self, step: int) -> Batch:
        descent, pace = self.descent, self.pace
        random = np.random.default_rng([self.seed, descent.team.rank, step])
        batch = descent.recipe.draw_batch(
            random, step / pace.steps if pace.steps else pace.progress
        )
        if descent.device.type != "cuda":
            return batch
        # A GPU copies from page-locked memory without the host's help.
        return tuple(x.pin_memory() if isinstance(x, Tensor) and x.is_cpu else x for x in batch)

    def finish(self) -> list[Skill]:
        """For the leader. The final weights' skill."""
        self.show("Finishing", 1)
        self._require_finite()
        with torch.no_grad():
            self.descent.recipe.network.eval()
            self.descent.recipe.finish()
        skills = self._validate()
        if not all(math.isfinite(skill.value) for skill in skills):
            raise self._diverged("validation error")
        return skills

    def _validate(self) -> list[Skill]:
        recipe, began = self.descent.recipe, self.clock()
        with torch.no_grad():
            recipe.network.eval()
            skills = recipe.validate()
            recipe.network.train()
        self.pace.validated(self.clock() - began)
        self.history.add_skills(self.pace, skills)
        return skills

    def _save(self) -> None:
        recipe, began = self.descent.recipe, self.clock()
        self._require_finite()
        self.pace.saved_at = self.pace.now
        state = {"plan": self.plan, "settings": dict(recipe.settings())}
        state |= {"pace": asdict(self.pace), "history": vars(self.history)}
        save_checkpoint(self.folder, state, recipe.network, self.descent.optimiser)
        self.pace.saving_took = self.clock() - began

    def _require_finite(self) -> None:
        if not all(weight.isfinite().all() for weight in self.descent.recipe.network.parameters()):
            raise self._diverged("weights")

    def _diverged(self, what: str) -> InputError:
        return InputError(
            f"Training broke down near step {self.pace.step:,}, with NaN or infinity in the "
            f"{what}, and no model was written. Look for wild values with tailcast inspect, or "
            "train into a new folder with --precision float32 or another --seed."
        )
