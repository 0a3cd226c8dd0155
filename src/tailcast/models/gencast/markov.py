"""One step of the weather, from the last frames to the next, on one grid and device.

Frames are (run, frame, input, lat, lon) in physical units. The diffusion variable z is the
normalised change, (run, output, lat, lon). `starts` are the times of the newest frames.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product

import numpy as np
import torch

from tailcast.models.gencast.design import Design, Input
from tailcast.models.gencast.graph import Graph
from tailcast.models.gencast.network import Network, Pieces
from tailcast.models.gencast.sampler import sample
from tailcast.models.maps import is_periodic
from tailcast.models.noise import Noise, draw_normals, noise_on
from tailcast.models.sun import count_days, insolation
from tailcast.models.tensors import by_channel, extended
from tailcast.weather.space import Grid

_DAY, _YEAR = 86_400, 365.24219 * 86_400
_SUNSHINE, _SOLAR_CONSTANT = "toa_incident_solar_radiation", 1361
_COMPASS = [way for way in product((-1, 0, 1), repeat=2) if any(way)]
_FRAME_GAIN = 4  # Weather is smooth, so its differences are small.


class MarkovStep:
    def __init__(
        self, design: Design, network: Network, graph: Graph, grid: Grid, statics: np.ndarray
    ) -> None:
        self.design, self.network, self.graph, self.grid = design, network, graph, grid
        self.device, self._periodic = network.maps.device, is_periodic(grid)
        self._inputs = _Scaling(design.inputs, self.device)
        self._outputs = _Scaling(design.outputs, self.device)
        self._clock = _Scaling(design.clock, self.device)
        self._statics = _Scaling(design.statics, self.device)(self.tensor(statics)).flatten(1)
        names = [each.name for each in design.inputs]
        # The outputs that are inputs too, and which inputs they are.
        fed = [i for i, each in enumerate(design.outputs) if each.name in names]
        self._fed = self.index(fed)
        self._sources = self.index([names.index(design.outputs[i].name) for i in fed])
        self._keep = by_channel([design.outputs[i].keep for i in fed], self.device)
        self._loss_weights = self.tensor(np.array([each.weight for each in design.outputs]))
        floors = [-np.inf if each.floor is None else each.floor for each in design.outputs]
        self._floors = by_channel(floors, self.device)

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        writable = np.require(values, np.float32, ["C", "W"])
        return torch.as_tensor(writable, device=self.device)

    def index(self, channels: Sequence[int]) -> torch.Tensor:
        """Return `channels` as an index on the device. A list would be copied at every use."""
        return torch.tensor(channels, dtype=torch.int64, device=self.device)

    @cached_property
    def noise(self) -> Noise:
        return noise_on(self.grid, device=str(self.device))

    def draw(self, randoms: Sequence[np.random.Generator]) -> torch.Tensor:
        """Unit noise like z, for as many runs as there are generators."""
        return self.synthesize_noise(self.draw_normals(randoms).to(self.device, non_blocking=True))

    def draw_normals(self, randoms: Sequence[np.random.Generator]) -> torch.Tensor:
        """Return the input of `synthesize_noise` for one run of each generator."""
        return draw_normals(self.noise, randoms, len(self.design.outputs))

    def synthesize_noise(self, normals: torch.Tensor) -> torch.Tensor:
        """Return unit noise like z from independent `normals` on the device."""
        with torch.autocast(self.device.type, enabled=False):
            return self.noise.fields(normals).unflatten(0, (-1, len(self.design.outputs)))

    def target(self, frames: torch.Tensor, following: torch.Tensor) -> torch.Tensor:
        """The z that leads from `frames` to the `following` (run, output, lat, lon)."""
        change = self._outputs.filled(following).clone()
        change[:, self._fed] -= self._kept(frames)
        return self._outputs(change)

    def outcome(self, frames: torch.Tensor, z: torch.Tensor) -> torch.Tensor:
        """The outputs that z stands for, with a gap wherever any frame has one."""
        values = torch.addcmul(self._outputs.mean, z, self._outputs.spread)
        gaps = frames.isnan().any(dim=1)[:, self._sources]
        values[:, self._fed] += self._kept(frames).masked_fill(gaps, torch.nan)
        return torch.maximum(values, self._floors).contiguous()

    def shifted(self, frames: torch.Tensor, outputs: torch.Tensor) -> torch.Tensor:
        """The frames of the next step."""
        frames = frames.roll(-1, dims=1)
        frames[:, -1, self._sources] = outputs[:, self._fed]
        return frames

    def _kept(self, frames: torch.Tensor) -> torch.Tensor:
        return self._keep * self._inputs.filled(frames[:, -1])[:, self._sources]

    def compute_clock(self, starts: np.ndarray) -> torch.Tensor:
        """Return the `clock_fields` of each frame and of the target, in host memory."""
        times = starts[:, None] + np.arange(1 - self.design.frames, 2) * self.design.step
        names = [each.name for each in self.design.clock]
        return torch.from_numpy(clock_fields(names, times, self.grid)).float()

    def context(self, frames: torch.Tensor, clock: torch.Tensor, levels: int = 1) -> Pieces:
        """The network's context for `levels` noise levels. `clock` is from `compute_clock`."""
        clock = (
            self._clock(clock.to(self.device)).flatten(1, 2).expand(-1, -1, frames.shape[-2], -1)
        )
        states = self._inputs(frames).flatten(1, 2)
        states = self._with_neighbours(states, self.design.frame_rings, _FRAME_GAIN)
        changing = torch.cat([states, clock], dim=1)
        return self.network.context(_by_point(changing, levels), self._statics, self.graph)

    def _with_neighbours(self, maps: torch.Tensor, rings: Sequence[int], gain: int) -> torch.Tensor:
        """(run, channel, lat, lon), then the differences to each neighbour as more channels."""
        if not rings:
            return maps
        reach, (rows, columns) = max(rings), maps.shape[2:]
        padded = extended(extended(maps, -1, reach, reach, wraps=self._periodic), -2, reach, reach)
        parts = [maps]
        for ring, (north, east) in product(rings, _COMPASS):
            moved = padded[..., reach + ring * north :, reach + ring * east :][..., :rows, :columns]
            parts.append((moved - maps).mul_(gain * rings[0] / ring))
        return torch.cat(parts, dim=1)

    def denoise(self, noisy: torch.Tensor, sigma: torch.Tensor, context: Pieces) -> torch.Tensor:
        """D of Karras et al. (2022), for data of unit variance. Run i has sigma[i % len(sigma)],
        and `context` must have been made for that many levels."""
        x, level = self._with_neighbours(noisy, self.design.noisy_rings, 1), sigma[:, None]
        shrink = (level**2 + 1).rsqrt()
        scaled = _by_point(x, len(sigma)) * shrink
        told = self.network(scaled, sigma, context, self.graph)
        clean = scaled[..., : noisy.shape[1]].addcmul(told, level).mul_(shrink)
        return clean.flatten(1, 2).permute(1, 2, 0).unflatten(2, noisy.shape[2:])

    def sample(
        self, frames: torch.Tensor, starts: np.ndarray, draw: Callable[[], torch.Tensor]
    ) -> torch.Tensor:
        """The outputs one step on."""
        context = self.context(frames, self.compute_clock(starts))

        def denoise(x: torch.Tensor, sigma: float) -> torch.Tensor:
            return self.denoise(x, x.new_full((1,), sigma), context)

        return self.outcome(frames, sample(denoise, draw, self.design.sampler))

    def errors(
        self,
        frames: torch.Tensor,
        clock: torch.Tensor,
        z: torch.Tensor,
        sigma: torch.Tensor,
        noise: torch.Tensor,
    ) -> torch.Tensor:
        """(run, output): the area's mean squared error in denoising z + sigma * noise."""
        noisy = z + sigma.repeat(len(z) // len(sigma)).view(-1, 1, 1, 1) * noise
        clean = self.denoise(noisy, sigma, self.context(frames, clock, len(sigma)))
        return ((clean - z).square() * self.area).mean(dim=(2, 3))

    def loss(self, errors: torch.Tensor, sigma: torch.Tensor) -> torch.Tensor:
        """For each run, from its `errors`."""
        level_weights = (1 + sigma**-2).repeat(len(errors) // len(sigma))
        return (errors * self._loss_weights).sum(dim=1) * level_weights

    @cached_property
    def area(self) -> torch.Tensor:
        """(lat, lon), with a mean of 1."""
        return self.tensor(self.grid.unflatten(self.grid.weights / self.grid.weights.mean()))


class _Scaling:
    """Normalises (..., channel, lat, lon)."""

    def __init__(self, channels: Sequence[Input], device: torch.device) -> None:
        self.mean = by_channel([each.mean for each in channels], device)
        self.spread = by_channel([each.spread for each in channels], device)
        fills = [np.nan if each.fill is None else each.fill for each in channels]
        self._fill = None if np.isnan(fills).all() else by_channel(fills, device)

    def filled(self, x: torch.Tensor) -> torch.Tensor:
        return x if self._fill is None else torch.where(x.isnan(), self._fill, x)

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        return (self.filled(x) - self.mean).div_(self.spread)


def _by_point(maps: torch.Tensor, levels: int) -> torch.Tensor:
    """The network's layout, from (run, channel, lat, lon)."""
    return maps.flatten(2).permute(2, 0, 1).unflatten(1, (-1, levels))


def clock_fields(names: Sequence[str], times: np.ndarray, grid: Grid) -> np.ndarray:
    """(*times.shape, name, lat or 1, lon): how far the year and the local day have gone, and the
    sunshine of the past hour in J/m2."""
    seconds = times.astype("M8[s]").astype(float)[..., None, None]
    progress = {
        "day": (seconds / _DAY + grid.longitudes.astype(float) / 360) % 1,
        "year": seconds / _YEAR % 1,
    }
    rows = grid.latitudes.size if _SUNSHINE in names else 1
    fields = np.empty((*times.shape, len(names), rows, grid.longitudes.size))
    for index, name in enumerate(names):
        period, _, wave = name.partition("_progress")
        if name == _SUNSHINE:
            lat, lon = (torch.tensor(np.radians(x)) for x in (grid.latitudes, grid.longitudes))
            values = (
                insolation(count_days(times), 1 / 24, lat, lon).numpy() * _SOLAR_CONSTANT * 3600
            )
        elif wave:
            values = (np.cos if wave == "_cos" else np.sin)(2 * np.pi * progress[period])
        else:
            values = progress[period]
        fields[..., index, :, :] = values
    return fields
