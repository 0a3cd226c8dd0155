"""One run of `tailcast train`, from claiming the folder to writing the model."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save

from tailcast.errors import InputError
from tailcast.models.devices import check_precision
from tailcast.models.folder import CHECKPOINT, detached, find_kind
from tailcast.models.task import Forecaster
from tailcast.models.task_json import channels_from_json
from tailcast.models.training import workspace
from tailcast.models.training.corpus import FrameCorpus, open_corpus
from tailcast.models.training.history import History
from tailcast.models.training.loop import Descent, Loop
from tailcast.models.training.machine import (
    denormals_flushed,
    fit_threads,
    own_device,
    size_up,
    started_threads,
)
from tailcast.models.training.pace import LEAST_TRAINING, Pace
from tailcast.models.training.parent import load_parent
from tailcast.models.training.recipe import Recipe
from tailcast.models.training.record import write_results
from tailcast.models.training.request import Request
from tailcast.models.training.shelf import disk_room
from tailcast.models.training.team import Team, join_team
from tailcast.weather.times import period_text
from tailcast.wording import counted

# Reading ends after this share of the budget, but never within so many seconds.
_READING_SHARE, _SHORTEST_READING = 0.3, 20


def run_session(
    request: Request,
    data: Any,
    folder: Path,
    began: float,
    note: Callable[[str], None],
    show: Callable[[str, float], None],
) -> None:
    device = own_device(request.device)
    check_precision(request.precision, device.type)
    with (
        join_team(device) as team,
        workspace.claimed(folder) if team.leads else nullcontext(),
        started_threads() as most,
        torch.random.fork_rng(devices=[]),
    ):
        if not team.leads:
            note, show = lambda text: None, lambda doing, share: None
        # The number of threads changes sums in their last digit, so only a timed run may vary it.
        threads = most if request.minutes and device.type == "cpu" else 1
        Session(request, data, folder, device, team, threads, began, note, show).run()


@dataclass
class Session:
    """The plan is what the first process settles at the start, as JSON. The others follow it, and
    so does a resumed run."""

    request: Request
    data: Any
    folder: Path
    device: torch.device
    team: Team
    threads: int  # The most that `fit_threads` may choose.
    began: float
    note: Callable[[str], None]
    show: Callable[[str, float], None]

    def run(self) -> None:
        command = self.request.flags() | {"processes": str(self.team.size)}
        saved = self.team.decide(lambda: workspace.saved_state(self.folder, command))
        plan, corpus, recipe = self._resume(saved) if saved else self._start()
        plan["command"] = command
        descent = Descent(recipe, self.team, self.device, plan["precision"])
        now = time.monotonic() - self.began
        budget = self.request.seconds if self.request.minutes else None
        pace = Pace(budget, self.request.steps, now, recipe.finish_cost, now=now)
        loop = Loop(
            descent, pace, self.folder, plan, self.request.seed, self.began, History(), self.show
        )
        if saved:
            loop.resume(saved)
            self.note(f"Resuming from step {loop.pace.step:,}, with {loop.pace.progress:.0%} done.")
        elif now > (1 - LEAST_TRAINING) * self.request.seconds:
            self.note(f"Starting took {now:.0f} s, so the run will go over its --minutes.")
        with denormals_flushed():
            loop.run(lambda: fit_threads(self.threads))
        if not self.team.leads:
            return
        skills = loop.finish()
        if skipped := loop.history.skipped:
            self.note(f"Skipped {counted(skipped, 'step')} whose loss or gradient was not finite.")
        write_results(self.request.kind, loop, corpus, skills, self.data)
        (self.folder / CHECKPOINT).unlink(missing_ok=True)

    def _start(self) -> tuple[dict[str, Any], FrameCorpus, Recipe]:
        model, parent = load_parent(self.request)
        seconds = max(_READING_SHARE * self.request.seconds, _SHORTEST_READING)
        corpus = self._read(parent, self.request.start, time.monotonic() + seconds)
        if parent and _overlaps(corpus.times("validation"), parent["periods"]):
            self.note(
                f"{self.request.from_model} has already seen some of the validation period "
                f"({period_text(corpus.times('validation'))}), so the skill shown may flatter it."
            )
        self.show("Building the model", 0)
        made: list[Recipe] = []

        def settle() -> dict[str, Any]:
            precision, recipe = self._new_recipe(corpus, model)
            made.append(recipe)
            return {
                "precision": precision,
                "parent": parent,
                "data": corpus.fingerprint(),
                "cut_at": None if corpus.cut_at is None else str(corpus.cut_at),
                "settings": dict(recipe.settings()) if self.team.size > 1 else None,
            }

        plan = self.team.decide(settle)
        settings = plan.pop("settings")
        if not self.team.all(corpus.fingerprint() == plan["data"]):
            raise InputError("The processes read different data. Give each machine the same files.")
        recipe = made[0] if made else self._rebuilt(corpus, settings)
        if self.team.size > 1:
            state = save(detached(recipe.network.state_dict()))
            recipe.network.load_state_dict(load(self.team.share(state)))
        return plan, corpus, recipe

    def _resume(self, saved: dict[str, Any]) -> tuple[dict[str, Any], FrameCorpus, Recipe]:
        plan = saved["plan"]
        start = np.datetime64(plan["cut_at"]) if plan["cut_at"] else self.request.start
        corpus = self._read(plan["parent"], start, None)
        if not self.team.all(corpus.fingerprint() == plan["data"]):
            raise workspace.other_data(self.folder)
        return plan, corpus, self._rebuilt(corpus, saved["settings"])

    def _read(
        self, parent: dict[str, Any] | None, start: np.datetime64 | None, deadline: float | None
    ) -> FrameCorpus:
        like = channels_from_json(parent["channels"]) if parent else ()
        scratch = self.folder if self.folder.is_dir() else None  # Not so on another machine.
        room = disk_room(scratch) // self.team.local_size

        def go_on(share: float, size: int) -> bool:
            self.show(f"Reading the data ({share:.0%})", 0)
            return deadline is None or self.team.all(size < room and time.monotonic() < deadline)

        self.show("Reading the data", 0)
        corpus = open_corpus(
            self.data,
            variables=self.request.variables or [channel.name for channel in like],
            start=start,
            end=self.request.end,
            validate_from=self.request.validate_from,
            like=like,
            scratch=scratch,
            go_on=go_on,
        )
        for text in corpus.notes:
            self.note(text)
        return corpus

    def _new_recipe(self, corpus: FrameCorpus, model: Forecaster | None) -> tuple[str, Recipe]:
        request, kind = self.request, find_kind(self.request.kind)
        left = request.seconds - (time.monotonic() - self.began)
        left = max(left, LEAST_TRAINING * request.seconds)
        with denormals_flushed():
            fit_threads(self.threads)
            precision, budget = size_up(request, self.device, self.team, left)
        torch.manual_seed(request.seed)
        if model is None:
            return precision, kind.new_recipe(corpus, budget, request.options)
        return precision, kind.continued_recipe(corpus, budget, request.options, model)

    def _rebuilt(self, corpus: FrameCorpus, settings: dict[str, Any]) -> Recipe:
        return find_kind(self.request.kind).resumed_recipe(corpus, str(self.device), settings)


def _overlaps(times: np.ndarray, periods: list[list[str]]) -> bool:
    spans = np.array(periods, times.dtype).reshape(-1, 2)
    return bool(((spans[:, 0] <= times[-1]) & (spans[:, 1] >= times[0])).any())
