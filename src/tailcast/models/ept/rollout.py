"""Forecasts beyond one step, and the random draws that make an ensemble."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tailcast.models.ept.network import NOISE, Network, Past
from tailcast.models.ept.roughness import excess
from tailcast.models.maps import is_global
from tailcast.models.noise import draw_normals, noise_on
from tailcast.models.sun import count_days
from tailcast.weather.space import Grid

Randoms = Sequence[np.random.Generator]  # One for each run.

_GLOBAL_COLUMNS = 64  # Perturbations have waves of 1,250 km and longer.
_REGIONAL_SLOPE = 3


def roll_out(
    network: Network, frames: Tensor, starts: np.ndarray, leads: np.ndarray, randoms: Randoms
) -> Iterator[Tensor]:
    """(run, channel, lat, lon) at each of the increasing `leads`.

    Only whole steps are fed back. Every other lead branches from the step before it, alone, so
    that its value does not depend on which others are wanted.
    """
    step = network.design.step
    days = count_days(starts).to(frames.device)
    past, noise, made = network.encode(frames, days), draw_noise(network, randoms), 0
    for lead in leads:
        while lead > (made + 1) * step:
            made += 1
            days = count_days(starts + made * step).to(frames.device)
            past = network.encode(next_frames(network, past, noise), days, made)
            noise = draw_noise(network, randoms)
        yield _at(network, past, lead - made * step, noise)


def next_frames(network: Network, past: Past, noise: Tensor | None) -> Tensor:
    """The two frames from which the next step starts."""
    step, gap = network.design.step, network.design.gap
    before = past.now if step == gap else _at(network, past, step - gap, noise)
    frames = torch.stack([before, _at(network, past, step, noise)], 1)
    return frames - excess(frames - network.mean, network.roughness, network.patches.periodic)


def _at(network: Network, past: Past, lead: np.timedelta64, noise: Tensor | None) -> Tensor:
    seconds = past.days.new_full((len(past.now), 1), lead / np.timedelta64(1, "s"))
    return network.decode(past, seconds, noise)[:, 0]


def draw_noise(network: Network, randoms: Randoms) -> Tensor | None:
    """What a stochastic model's members keep throughout one step."""
    if not network.design.stochastic:
        return None
    return network.tensor(np.stack([random.standard_normal((1, NOISE)) for random in randoms]))


class Perturber:
    """Smooth, independent noise on initial states. Pairs of opposite sign are not used, because
    they would flatter the fair CRPS."""

    def __init__(self, network: Network) -> None:
        self._network, grid = network, network.design.grid
        self._coarsened = is_global(grid) and grid.longitudes.size > _GLOBAL_COLUMNS
        if self._coarsened:
            latitudes = np.linspace(grid.latitudes[0], grid.latitudes[-1], _GLOBAL_COLUMNS // 2 + 1)
            grid = Grid(latitudes, np.linspace(0, 360, _GLOBAL_COLUMNS, endpoint=False))
        self._noise = noise_on(grid, slope=_REGIONAL_SLOPE)

    def __call__(self, frames: Tensor, randoms: Randoms, amplitude: float) -> Tensor:
        """Both frames move alike, which leaves the tendency as it was."""
        network, (runs, _, channels, rows, columns) = self._network, frames.shape
        fields = self._noise.fields(draw_normals(self._noise, randoms, channels)).to(frames)
        fields = fields.unflatten(0, (runs, channels))
        if self._coarsened:
            closed = torch.cat([fields, fields[..., :1]], -1)
            size = rows, columns + 1
            fields = functional.interpolate(closed, size, mode="bicubic", align_corners=True)
        scale = amplitude * network.typical_change(network.design.step_seconds)
        moved = frames + (scale * fields[..., :columns])[:, None]
        return moved.clamp(network.least, network.most)
