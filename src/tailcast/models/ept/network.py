"""From two frames to a forecast at any lead within one step, in the data's own units."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tailcast.models.ept.blocks import CONDITION, Linear, Norm, Transformer
from tailcast.models.ept.design import Design
from tailcast.models.ept.patches import Patches
from tailcast.models.maps import is_periodic
from tailcast.models.sun import insolation

NOISE = 32  # Random numbers for each member and step, shared by the whole map as in FGN.

_DAY, _YEAR = 86_400, 365.2422
_CLOCK, _LEAD, _SKY = 7, 2, 4  # How many features each has.
_OWN, _TERRAIN = 6, 12  # A cell's patterns: from the frames, and learnt for its place.
_OUTPUT_GAIN = 0.3


@dataclass(frozen=True, eq=False)
class Past:
    """What every lead from one pair of frames shares."""

    now: Tensor  # (batch, channel, lat, lon)
    days: Tensor  # (batch,), as `sun.count_days` gives them.
    age: float  # From 0 for an analysis towards 1 for the model's own forecast of many steps.
    sun: Tensor
    levels: list[Tensor]
    patterns: list[Tensor]  # Each (batch, 1, token, channel, cell).


class Network(nn.Module):
    """The transformer gives each patch its values outright, and also weights for patterns that
    are known cell by cell: the anomaly, its tendency, slopes and bumps, the change in sunshine, and
    learnt maps. A narrow token can so move or damp detail that it does not itself hold."""

    mean: Tensor
    roughness: Tensor  # The most grid-scale detail that a fed-back state may have.
    statics: Tensor
    lat: Tensor
    lon: Tensor
    spread: Tensor
    least: Tensor
    most: Tensor
    scaled_seconds: Tensor  # (lead,), from 0.
    changes: Tensor  # (lead, channel): the typical change over each of `scaled_seconds`.

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, architecture, channels = design, design.architecture, len(design.quantities)
        size, side, width = (
            (len(design.latitudes), len(design.longitudes)),
            architecture.patch,
            architecture.width,
        )
        periodic = is_periodic(design.grid)
        self.patches, self.halo = Patches(*size, side, periodic), max(1, side // 2)
        tokens = int(np.prod(self.patches.shape))

        self.register_buffer("mean", torch.zeros(channels, *size))
        self.register_buffer("roughness", torch.full((channels, 1, 1), torch.inf))
        self.register_buffer("statics", torch.zeros(design.statics, *size))
        constants = {"lat": np.radians(design.latitudes), "lon": np.radians(design.longitudes)}
        for name in ("spread", "least", "most"):
            constants[name] = np.array([[[getattr(q, name)]] for q in design.quantities])
        for name, values in constants.items():
            self.register_buffer(name, torch.from_numpy(values).float(), persistent=False)
        for name, table in {
            "scaled_seconds": (0, *design.scaled_seconds),
            "changes": list(zip(*((0, *q.changes) for q in design.quantities), strict=True)),
        }.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.float64), persistent=False)

        self.embed = Linear(2 * channels * (side + 2 * self.halo) ** 2, width)
        self.embed_ground = Linear((design.statics + 2) * side**2, width, bias=False)
        self.embed_start = Linear(_CLOCK + _SKY, width, bias=False)
        self.embed_sky = Linear(_SKY, width, bias=False)
        self.places = nn.Parameter(0.1 * torch.randn(tokens, width))
        self.terrain = nn.Parameter(0.1 * torch.randn(tokens, _TERRAIN, side**2))
        self.condition = nn.Sequential(
            Linear(_CLOCK + _LEAD + NOISE * design.stochastic, CONDITION),
            nn.SiLU(),
            Linear(CONDITION, CONDITION),
            nn.SiLU(),
        )
        self.transformer = Transformer(architecture, *self.patches.shape, periodic)
        self.norm = Norm(width, conditioned=True)
        # At zero, so that the untrained model is persistence.
        self.head = Linear(width, channels * (side**2 + _OWN + 1 + _TERRAIN)).zeroed()

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.mean.device)

    def typical_change(self, seconds: Tensor | int) -> Tensor:
        """(*seconds.shape, channel, 1, 1), interpolated linearly to zero with the lead."""
        knots = self.scaled_seconds
        seconds = knots.new_zeros(()) + seconds
        flat = seconds.flatten()
        upper = torch.bucketize(flat, knots).clamp(1, len(knots) - 1)
        fraction = ((flat - knots[upper - 1]) / (knots[upper] - knots[upper - 1])).clamp(max=1)
        scales = torch.lerp(self.changes[upper - 1], self.changes[upper], fraction[:, None])
        return scales.float().view(*seconds.shape, -1, 1, 1)

    def encode(self, frames: Tensor, days: Tensor, own_steps: int = 0) -> Past:
        """`frames` is (batch, 2, channel, lat, lon), the older first. The model has made them
        itself, in `own_steps`, and trusts them less accordingly."""
        age = 1 - 0.5 ** min(own_steps, self.design.trained_steps - 1)
        before, now = frames.unbind(1)
        tendency = (now - before) / self.typical_change(self.design.gap_seconds)
        inputs = torch.cat([(now - self.mean) / self.spread, tendency], 1).nan_to_num_()
        patches = self.patches.cut(inputs, self.halo).contiguous()

        sun = insolation(days, 1 / 24, self.lat, self.lon)
        sky, _ = self._sky(days, sun, insolation(days, 1, self.lat, self.lon))
        clock = self._clock(days, age)[:, None].expand(-1, sky.shape[1], -1)
        x = 3 * self.places + self._ground() + self.embed(patches.flatten(2))
        x = x + self.embed_start(torch.cat([clock, sky], -1))
        return Past(now, days, age, sun, self.transformer.encode(x), self._patterns(patches))

    def decode(self, past: Past, seconds: Tensor, noise: Tensor | None = None) -> Tensor:
        """(batch, lead, channel, lat, lon) for (batch, lead) float64 `seconds` after the start.

        A stochastic model needs (batch, lead, NOISE) standard normal numbers.
        """
        asked = seconds.shape
        days, share = past.days[:, None] + seconds / _DAY, seconds / self.design.step_seconds
        lead = 2 * torch.stack([share, share.sqrt()], -1) - 1
        features = torch.cat([self._clock(days, past.age), lead.float()], -1)
        if noise is not None:
            features = torch.cat([features, noise / 2], -1)
        condition = self.condition(features.flatten(0, 1))

        brightening = insolation(days, 1 / 24, self.lat, self.lon) - past.sun[:, None]
        between = insolation(days, seconds / _DAY, self.lat, self.lon)
        sky, sun = self._sky(days.ravel(), brightening.flatten(0, 1), between.flatten(0, 1))
        levels = [x[:, None].expand(*asked, -1, -1).flatten(0, 1) for x in past.levels]
        levels[0] = levels[0] + self.embed_sky(sky)
        x = self.norm(self.transformer.decode(levels, condition), condition)
        told = self.head(x).float().view(*asked, x.shape[1], len(self.design.quantities), -1)
        cells = self._painted(told, [*past.patterns, sun.unflatten(0, asked)])
        output = _OUTPUT_GAIN * self.patches.join(cells.flatten(0, 1)).unflatten(0, asked)
        return self._bounded(self._physical(output, past.now[:, None], days, seconds), past.now)

    def _clock(self, days: Tensor, age: float) -> Tensor:
        angles = torch.stack([2 * np.pi * days / period for period in (1, _YEAR, _YEAR / 2)], -1)
        waves = torch.stack([angles.sin(), angles.cos()], -2)
        waves[..., 1:] *= self.design.seasonal
        return functional.pad(waves.flatten(-2), (0, 1), value=3 * age).float()

    def _sky(self, days: Tensor, sun: Tensor, mean_sun: Tensor) -> tuple[Tensor, Tensor]:
        """Each token's sunshine and local hour, and `sun` cell by cell."""
        cells = 3 * self.patches.cut(torch.stack([sun, mean_sun], 1)).flatten(3)
        hour = (2 * np.pi * (days % 1)).float()[:, None] + self.lon[:: self.patches.side]
        local = torch.stack([hour.sin(), hour.cos()], -1).repeat(1, self.patches.shape[0], 1)
        return torch.cat([cells.mean(-1), local], -1), cells[:, :, :1]

    def _ground(self) -> Tensor:
        latitude = torch.stack([self.lat.sin(), self.lat.cos()])[..., None]
        maps = torch.cat([self.statics, latitude.expand(-1, -1, self.patches.width)])
        return self.embed_ground(self.patches.cut(maps[None]).flatten(2))

    def _patterns(self, patches: Tensor) -> list[Tensor]:
        def moved(maps: Tensor, north: int = 0, east: int = 0) -> Tensor:
            side = self.patches.side
            return maps.narrow(3, self.halo + north, side).narrow(4, self.halo + east, side)

        anomaly, tendency = patches.chunk(2, dim=2)
        eastward = 2 * (moved(anomaly, east=1) - moved(anomaly, east=-1))
        northward = 2 * (moved(anomaly, north=1) - moved(anomaly, north=-1))
        around = sum(moved(patches, *way) for way in ((1, 0), (-1, 0), (0, 1), (0, -1)))
        bumps = 4 * moved(patches) - around
        patterns = moved(anomaly), moved(tendency), eastward, northward, *bumps.chunk(2, dim=2)
        return [pattern.flatten(3)[:, None] for pattern in patterns]

    def _painted(self, told: Tensor, patterns: list[Tensor]) -> Tensor:
        cells, weights, terrain = told.split([self.patches.side**2, len(patterns), _TERRAIN], -1)
        by_token = terrain.movedim(2, 0)
        learnt = by_token.flatten(1, 3) @ self.terrain
        cells = cells + learnt.view(*by_token.shape[:-1], -1).movedim(0, 2)
        for weight, pattern in zip(weights.split(1, dim=-1), patterns, strict=True):
            cells = torch.addcmul(cells, weight, pattern, value=0.3)
        return cells

    def _physical(self, output: Tensor, now: Tensor, days: Tensor, seconds: Tensor) -> Tensor:
        values = torch.addcmul(now.nan_to_num(), output, self.typical_change(seconds))
        for index, quantity in enumerate(self.design.quantities):
            own = output[:, :, index]
            if quantity.form == "amount":
                values[:, :, index] = self.mean[index] + own * quantity.spread
            elif quantity.form == "sunshine":
                window = (quantity.window_seconds or self.design.gap_seconds) / _DAY
                arriving = insolation(days, window, self.lat, self.lon)
                # On average a quarter of the solar constant arrives.
                values[:, :, index] = arriving * (1 + own) * 4 * self.mean[index].mean()
        return values

    def _bounded(self, values: Tensor, now: Tensor) -> Tensor:
        bounded = values.detach().clamp(self.least, self.most)
        if values.requires_grad:  # A value out of bounds must still learn its way back.
            bounded = bounded + (values - values.detach())
        if any(quantity.gaps for quantity in self.design.quantities):
            return bounded.masked_fill(now.isnan()[:, None], torch.nan)
        return bounded
