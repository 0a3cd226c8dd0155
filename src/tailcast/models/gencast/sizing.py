"""The design of a model for some data and a budget, and the plan for training it."""

from typing import get_args

import numpy as np

from tailcast.errors import InputError
from tailcast.models.gencast.design import (
    FINEST_MESH,
    Architecture,
    Clock,
    ClockInput,
    Design,
    Input,
    NoiseCode,
    Output,
    Sampler,
)
from tailcast.models.maps import bounding_box, is_global
from tailcast.models.settings import Count, Positive, Value
from tailcast.models.task import Channel
from tailcast.models.task_json import duration_to_json
from tailcast.models.training.recipe import Budget, Corpus, Options, has_seasons
from tailcast.weather.space import Grid, unwrapped
from tailcast.weather.times import HOUR
from tailcast.weather.variables import describe

_WIDTHS = (32, 48, 64, 96, 128, 192, 256, 384, 512)
_COARSEST_EDGE = 69  # Degrees: a mesh edge is about this long, halved at each refinement.
# Half the published levels cost a small model no CRPS but some spread, which more noise restores.
_SAMPLER = Sampler(levels=10, inflation=1.2)
_COARSENING = 4  # Grid cells along a mesh edge.
# For each width x width: the points that training must have time to see, and the data must hold.
_POINTS_TO_SEE, _POINTS_TO_HOLD = 20_000, 1000
_EFFICIENCY = 0.25  # Training's share of the speed of plain matrix products.
_FEW_CHANNELS = 8  # Up to so many are given neighbours and climate maps as further inputs.
_PUBLISHED_SPACINGS = {4: 1, 5: 1, 6: 0.25}  # Degrees, by mesh size.


class Plan(Value):
    batch: Count  # For each process.
    # Examples that share a noise level also share the work on the edges. Divides the batch.
    noise_levels: Count
    learning_rate: Positive


def new_design(corpus: Corpus, budget: Budget, options: Options) -> Design:
    step = options.get("step", max(int(12 * HOUR / corpus.step), 1) * corpus.step)
    moments = corpus.moments()
    inputs = [
        _input(*each) for each in zip(corpus.channels, moments.mean, moments.spread, strict=True)
    ]
    waves = [name for name in get_args(Clock) if name.endswith(("cos", "sin"))]
    waves = [name for name in waves if name.startswith("day") or has_seasons(corpus)]
    few = len(inputs) <= _FEW_CHANNELS
    return Design(
        architecture=_architecture(corpus, budget, options),
        frame_rings=(1, 3) if few else (),
        noisy_rings=(1,) if few else (),
        sampler=_SAMPLER,
        inputs=tuple(inputs),
        outputs=tuple(map(_output, inputs, corpus.change_spread(step))),
        clock=tuple(ClockInput(name=name, spread=0.5**0.5) for name in waves),
        maps=tuple(
            Input(name=name, mean=np.nanmean(values), spread=np.nanstd(values) or 1)
            for name, values in _maps(corpus, corpus.channels[:_FEW_CHANNELS]).items()
        ),
        step_seconds=duration_to_json(step),
        axes=_axes(corpus.grid),
    )


def continued_design(design: Design, corpus: Corpus, options: Options) -> Design:
    """The same network and scaling, on the corpus's grid, with the mesh refined to suit it."""
    old = design.architecture
    for name in ("width", "layers"):
        if options.get(name, own := getattr(old, name)) != own:
            raise InputError(f"Fine-tuning cannot change the model's {name}, which is {own}.")
    spacing = _spacing(corpus.grid)
    before = (
        _spacing(design.grid) if design.grid else _PUBLISHED_SPACINGS.get(old.mesh_size, spacing)
    )
    # As in the paper, the mesh is refined once for a grid that is four times as fine.
    refinements = np.floor(np.log2(before / spacing) / 2 + 0.51)
    mesh_size = _mesh_size(options, old.mesh_size + refinements, spacing)
    finer = 2.0 ** (old.but(mesh_size=mesh_size).mesh_size - old.mesh_size)
    architecture = old.but(
        mesh_size=mesh_size,
        hops=int(np.ceil(old.hops * finer)),
        # Each mesh node hears from this many times as many points.
        aggregate_norm=old.aggregate_norm * (before / spacing / finer) ** 2,
    )
    step, places = options.get("step", design.step), channel_places(design.outputs, corpus)
    outputs = list(design.outputs)
    if step != design.step:
        changes = corpus.change_spread(step)[places]
        outputs = [o.but(spread=c) if o.keep else o for o, c in zip(outputs, changes, strict=True)]
    gapped = {channel.name for channel in corpus.channels if channel.gaps}
    fills = {each.name: each.mean for each in (*outputs, *design.inputs) if each.name in gapped}

    def filled(each: Input) -> Input:
        return each.but(fill=fills.get(each.name)) if each.fill is None else each

    def as_far(rings: tuple[int, ...]) -> list[int]:
        return [ring * max(1, round(before / spacing)) for ring in rings]

    return design.but(
        architecture=architecture,
        frame_rings=as_far(design.frame_rings),
        noisy_rings=as_far(design.noisy_rings),
        inputs=list(map(filled, design.inputs)),
        outputs=list(map(filled, outputs)),
        step_seconds=duration_to_json(step),
        axes=_axes(corpus.grid),
    )


def plan_for(design: Design, corpus: Corpus, budget: Budget, options: Options, rate: float) -> Plan:
    points = corpus.grid.size
    example = 4 * 60 * points * design.architecture.width  # Bytes of activations.
    wanted = 2**14 // points if budget.device == "cpu" else 32
    wanted = wanted // 4 * 4 or wanted
    batch = options.get("batch", max(1, min(wanted, 32, budget.memory // (2 * example))))
    levels = next((n for n in range(4, batch) if batch % n == 0), batch)
    rate *= min(1, 48 / design.architecture.width)
    return Plan(batch=batch, noise_levels=levels, learning_rate=rate)


def channel_places(channels: tuple[Input, ...], corpus: Corpus) -> list[int]:
    held = {channel.name: index for index, channel in enumerate(corpus.channels)}
    for each in channels:
        if each.name not in held:
            raise InputError(f"The model needs {each.name}, which the training data lacks.")
        if corpus.channels[held[each.name]].window != each.channel.window:
            raise InputError(f"The data's {each.name} adds up over another time than the model's.")
    return [held[each.name] for each in channels]


def maps_of(channels: tuple[Input, ...], corpus: Corpus) -> np.ndarray:
    """(channel, lat, lon), with any gaps at the mean."""
    held = _maps(corpus, corpus.channels)
    maps = np.empty((len(channels), *corpus.static_maps.shape[1:]), np.float32)
    for out, each in zip(maps, channels, strict=True):
        if each.name not in held:
            raise InputError(f"The model needs {each.name}, which the training data lacks.")
        out[:] = np.nan_to_num(held[each.name], nan=each.mean)
    return maps


def _maps(corpus: Corpus, channels: tuple[Channel, ...]) -> dict[str, np.ndarray]:
    maps = {
        each.name: values for each, values in zip(corpus.statics, corpus.static_maps, strict=True)
    }
    moments = corpus.moments()
    for index, channel in enumerate(channels):
        maps[f"the mean of {channel.name}"] = moments.mean_map[index]
        maps[f"the spread of {channel.name}"] = moments.spread_map[index]
    return maps


def _input(channel: Channel, mean: float, spread: float) -> Input:
    window = None if channel.window is None else duration_to_json(channel.window)
    fill = mean if channel.gaps else None
    return Input(
        name=channel.name,
        units=channel.units,
        window=window,
        statistic=channel.statistic,
        fill=fill,
        mean=mean,
        spread=spread,
    )


def _output(channel: Input, change: float) -> Output:
    """The change over a step is forecast where it varies less than the value itself."""
    output = Output(**dict(channel), floor=0 if describe(channel.name).accumulated else None)
    return output.but(keep=1, mean=0, spread=change) if change < channel.spread else output


def _architecture(corpus: Corpus, budget: Budget, options: Options) -> Architecture:
    grid, spacing = corpus.grid, _spacing(corpus.grid)
    mesh_size = _mesh_size(options, np.log2(_COARSEST_EDGE / (_COARSENING * spacing)), spacing)
    held = corpus.starts("training", np.array([corpus.step])).size * grid.size

    def layers_for(width: int) -> int:
        return options.get("layers", min(max(width // 12, 3), 16))

    def affordable(width: int) -> bool:
        products = 13 + 16 * layers_for(width) / _COARSENING**2  # Of width x width, for a point.
        seen = _EFFICIENCY * budget.flops * budget.seconds / (6 * products * width**2)
        return min(seen / _POINTS_TO_SEE, held / _POINTS_TO_HOLD) >= width**2

    width = options.get("width", max(filter(affordable, _WIDTHS), default=_WIDTHS[0]))
    return Architecture(
        mesh_size=mesh_size,
        width=width,
        aggregate_norm=1.5 * _COARSENING**2,  # About the number of messages.
        layers=layers_for(width),
        heads=4 if width >= 128 else 2,
        feed_forward=(4 if width >= 256 else 2) * width,
        noise_code=NoiseCode(period=32, frequencies=4),
        waves=4,
        box=None if is_global(grid) else bounding_box(grid),
    )


def _mesh_size(options: Options, ideal: float, spacing: float) -> int:
    """Nodes much closer than the grid's points would hear from none, at a vast cost."""
    chosen = min(max(round(ideal), 0), FINEST_MESH)
    finest = min(max(chosen, int(np.log2(_COARSEST_EDGE / spacing)) + 1), FINEST_MESH)
    if options.get("mesh_size", chosen) > finest:
        raise InputError(
            f"--mesh-size {options['mesh_size']} is too fine for a grid of {spacing:.2g} degrees. "
            f"Use {finest} or less; {chosen} suits it."
        )
    return options.get("mesh_size", chosen)


def _spacing(grid: Grid) -> float:
    """Degrees."""
    axes = grid.latitudes, unwrapped(grid.longitudes)
    steps = [np.ptp(axis) / (axis.size - 1) for axis in axes if axis.size > 1]
    return float(np.exp(np.log(steps or [1]).mean()))


def _axes(grid: Grid) -> tuple[tuple[float, ...], tuple[float, ...]]:
    return tuple(grid.latitudes.tolist()), tuple(grid.longitudes.tolist())
