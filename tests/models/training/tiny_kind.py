"""A kind of model small enough to train in a moment, and simulated data that it can learn.

As a script it is the command line with this kind in place of ept, saving after every step.
"""

import os
import signal
import time
from dataclasses import dataclass

import numpy as np
import torch
import xarray as xr

from tailcast.cli import main
from tailcast.models import folder
from tailcast.models.task import Task
from tailcast.models.task_json import channels_from_json, channels_to_json, grid_to_json
from tailcast.models.training import pace
from tailcast.models.training.optimiser import make_optimiser
from tailcast.models.training.recipe import Skill
from tailcast.weather.space import Grid

MEMORY = 0.6  # Each frame keeps this share of the last one's anomaly.


def weather(frames=400, first="2001-01-01", seed=0, rows=4, columns=5):
    values = np.random.default_rng(seed).standard_normal((2, frames, rows, columns))
    for frame in range(1, frames):
        values[:, frame] += MEMORY * values[:, frame - 1]
    dims = "time", "latitude", "longitude"
    return xr.Dataset(
        {
            "t2m": (dims, (280 + 3 * values[0]).astype("f4"), {"units": "K"}),
            "msl": (dims, (1e5 + 500 * values[1]).astype("f4"), {"units": "Pa"}),
        },
        {
            "time": np.datetime64(first, "s") + np.arange(frames) * np.timedelta64(6, "h"),
            "latitude": 50.0 + np.arange(rows),
            "longitude": -2.0 + np.arange(columns),
        },
        {"simulated": "true"},
    )


@dataclass
class Model:
    task: Task
    state: dict
    settings: dict


class Recipe:
    finish_cost = 4

    """A linear map from one frame to the next, the same at every point."""

    def __init__(self, corpus, settings):
        self.corpus, self._settings = corpus, dict(settings)
        self.network = torch.nn.Linear(len(corpus.channels), len(corpus.channels))
        self.offsets = np.arange(2) * corpus.step

    def settings(self):
        return self._settings

    def optimiser(self):
        return make_optimiser(self.network, rate=0.05)

    def _pairs(self, starts):
        moments = self.corpus.moments()
        maps = np.moveaxis(self.corpus.read(starts[:, None] + self.offsets), 2, -1)
        return torch.from_numpy((maps - moments.mean) / moments.spread).unbind(1)

    def draw_batch(self, random, progress):
        starts = random.choice(self.corpus.starts("training", self.offsets), 16)
        return *self._pairs(starts), progress

    def compute_loss(self, now, later, progress):
        stop_at, name = os.environ.get("TINY_STOP", "2 SIGKILL").split()
        if progress >= float(stop_at):
            os.kill(os.getpid(), signal.Signals[name])
            time.sleep(30)
        return (self.network(now) - later).square().mean()

    def validate(self):
        now, later = self._pairs(self.corpus.starts("validation", self.offsets))
        spread = self.corpus.moments().spread
        ours, plain = (
            (guess - later).square().mean((0, 1, 2)).sqrt().numpy() * spread
            for guess in (self.network(now), now)
        )
        return [
            Skill(channel.name, self.corpus.step, "rmse", *errors)
            for channel, *errors in zip(self.corpus.channels, ours, plain, strict=True)
        ]

    def finish(self):
        self._settings["finished"] = True


def new_recipe(corpus, budget, options):
    task = [
        channels_to_json(corpus.channels),
        int(corpus.step.astype(int)),
        grid_to_json(corpus.grid),
    ]
    given = {name: str(value) for name, value in options.items()}
    return Recipe(corpus, {"task": task, "options": given, "budget": vars(budget)})


def continued_recipe(corpus, budget, options, model):
    recipe = new_recipe(corpus, budget, options)
    recipe.network.load_state_dict(model.state)
    return recipe


def resumed_recipe(corpus, device, settings):
    return Recipe(corpus, settings)


def restore(settings, state):
    channels, seconds, axes = settings["task"]
    channels, grid = channels_from_json(channels), Grid(*map(np.array, axes.values()))
    return Model(
        Task(channels, channels, np.timedelta64(seconds, "s"), grid), dict(state), settings
    )


def stand_in():
    folder.KINDS["ept"] = __name__
    pace.Pace.save_due = lambda self: self.progress < 1
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.


if __name__ == "__main__":
    stand_in()
    main()
