"""The design of a model for some data and a budget, and the plan for training it."""

from itertools import count

import numpy as np

from tailcast.errors import InputError
from tailcast.models.ept.blocks import EXPANSION, level_shapes
from tailcast.models.ept.design import Architecture, Design, Plan, Quantity
from tailcast.models.ept.windows import WHOLE_TOKENS
from tailcast.models.task_json import duration_to_json
from tailcast.models.training.recipe import Budget, Corpus, Options, has_seasons
from tailcast.weather.space import Grid
from tailcast.weather.times import HOUR, duration_text
from tailcast.weather.variables import describe

LEADS_PER_EXAMPLE = 2

# Widths and layers, from the least to the most costly.
_LADDER = (
    *((16, 2), (24, 2), (32, 2), (32, 3), (48, 3), (64, 3), (64, 4), (80, 4), (96, 4), (96, 6)),
    *((128, 6), (192, 6), (256, 6), (384, 8), (512, 8), (768, 12)),
)
_EFFICIENCY = 0.35  # Training's share of the speed of plain matrix products.
_SEEN_PER_WEIGHT = 500  # Values that training must have time to see, for each weight.
_HELD_PER_WEIGHT = 20  # And distinct values that the data must hold.
_FEWEST_STEPS = 1000
_MOST_LEADS = 24
_ROLLOUT_STEPS = 4
_SOLAR = ("surface_solar_radiation_downwards", "surface_net_solar_radiation")
_NEVER_NEGATIVE = ("wind_speed", "wind_gust", "humidity")


def new_design(corpus: Corpus, budget: Budget, options: Options) -> Design:
    step = options.get("step", _default_step(corpus, options))
    scaled = _even_leads(corpus.step, step)
    changes = np.array([corpus.change_spread(lead) for lead in scaled]).T
    return Design(
        architecture=_architecture(corpus, budget, options),
        quantities=tuple(_quantity(corpus, *each) for each in enumerate(changes)),
        latitudes=corpus.grid.latitudes.tolist(),
        longitudes=corpus.grid.longitudes.tolist(),
        statics=len(corpus.statics),
        gap_seconds=duration_to_json(corpus.step),
        step_seconds=duration_to_json(step),
        scaled_seconds=tuple(map(duration_to_json, scaled)),
        loss=options.get("loss", "mae"),
        seasonal=has_seasons(corpus),
        trained_steps=trained_steps(corpus, step, options),
    )


def plan_for(design: Design, corpus: Corpus, budget: Budget, options: Options) -> Plan:
    leads = np.unique(options.get("leads") or _even_leads(design.gap, design.step))
    if leads[-1] > design.step:
        raise InputError(
            f"A lead of {duration_text(leads[-1])} is beyond the model's step of "
            f"{duration_text(design.step)}, and is reached by several steps. Raise --step."
        )
    fed_back = np.array([design.step - design.gap, design.step])
    leads = np.union1d(leads, fed_back[fed_back.astype(bool)])
    architecture = design.architecture
    examples = _examples_seen(architecture, corpus, budget) / budget.processes
    activations = 4 * 40 * architecture.layers * _work(architecture, corpus.grid, power=1)
    activations += 4 * 60 * corpus.grid.size * len(design.quantities)
    wanted = min(np.sqrt(examples) / 10, examples / _FEWEST_STEPS, budget.memory / 2 / activations)
    batch = options.get("batch", int(np.clip(wanted, 1, 512)))
    rate = 0.006 * np.sqrt(96 / max(architecture.width, 64))
    # Weights forget within a few passes over the data, which keeps them from learning it by heart.
    passes = 3 * _starts(corpus) / budget.processes
    memory = max(min(passes, 2 * examples) / batch, 300)
    return Plan(
        batch=batch,
        learning_rate=rate,
        weight_decay=1 / (rate * memory),
        lead_seconds=tuple(map(duration_to_json, leads)),
        rollout_from=0.5,
    )


def trained_steps(corpus: Corpus, step: np.timedelta64, options: Options) -> int:
    """As many as were asked for, or as the data's unbroken stretches allow."""
    steps = options.get("rollout_steps", _ROLLOUT_STEPS)
    while steps > 1 and not corpus.starts("training", np.array([-corpus.step, steps * step])).size:
        if "rollout_steps" in options:
            raise InputError(f"The data has no {steps} steps in a row. Lower --rollout-steps.")
        steps -= 1
    return steps


def _default_step(corpus: Corpus, options: Options) -> np.timedelta64:
    """A day, or as near as the data allows."""
    if options.get("leads"):
        return max(options["leads"])
    for frames in range(int(24 * HOUR / corpus.step), 1, -1):
        offsets = np.array([-1, frames]) * corpus.step
        if all(corpus.starts(part, offsets).size for part in ("training", "validation")):
            return frames * corpus.step
    return corpus.step


def _even_leads(gap: np.timedelta64, step: np.timedelta64) -> np.ndarray:
    if step % gap:
        raise InputError(
            f"The data has a frame every {duration_text(gap)}, so a model cannot learn a step of "
            f"{duration_text(step)}. Make --step and each --lead a multiple."
        )
    return gap * np.unique(np.linspace(1, step // gap, _MOST_LEADS).round().astype(int))


def _quantity(corpus: Corpus, index: int, changes: np.ndarray) -> Quantity:
    channel, moments = corpus.channels[index], corpus.moments()
    least, most = float(moments.least[index]), float(moments.most[index])
    amount = describe(channel.name).accumulated
    positive = amount or any(word in channel.name for word in _NEVER_NEGATIVE)
    spread = float(np.sqrt(np.nanmean(moments.spread_map[index].astype(float) ** 2)))
    # The bounds only keep a long forecast finite. They lie far beyond any record.
    margin = most - least
    return Quantity(
        name=channel.name,
        units=channel.units,
        window_seconds=None if channel.window is None else duration_to_json(channel.window),
        gaps=bool(channel.gaps),
        statistic=channel.statistic,
        form="sunshine" if channel.name in _SOLAR else "amount" if amount else "change",
        spread=spread or moments.spread[index],
        changes=changes.tolist(),
        least=0 if positive else least - margin,
        most=most + margin * (4 if amount else 1),
    )


def _architecture(corpus: Corpus, budget: Budget, options: Options) -> Architecture:
    grid, channels = corpus.grid, len(corpus.channels)
    patch = options.get("patch", int(np.clip(np.sqrt(grid.size) // 2, 1, 4)))
    ladder = [
        architecture_for(grid, options.get("width", width), options.get("layers", layers), patch)
        for width, layers in _LADDER
    ]

    def affordable(architecture: Architecture) -> bool:
        weights = (4 + 2 * EXPANSION) * architecture.layers * sum(w**2 for w in architecture.widths)
        seen, held = _examples_seen(architecture, corpus, budget), _starts(corpus)
        examples = min(seen / _SEEN_PER_WEIGHT, held / _HELD_PER_WEIGHT)
        fits = 4 * 8 * weights <= budget.memory / 2  # With gradients and the optimiser's state.
        return fits and seen >= _FEWEST_STEPS and examples * grid.size * channels >= weights

    return next(filter(affordable, reversed(ladder)), ladder[0])


def architecture_for(grid: Grid, width: int, layers: int, patch: int) -> Architecture:
    """With levels enough that the coarsest sees the whole grid at once."""
    levels = next(n for n in count(1) if _tokens(grid, patch, n)[-1] <= WHOLE_TOKENS)
    return Architecture(width=width, layers=layers, patch=patch, levels=levels)


def _tokens(grid: Grid, patch: int, levels: int) -> list[int]:
    rows, columns = -(-grid.latitudes.size // patch), -(-grid.longitudes.size // patch)
    return [height * width for height, width in level_shapes(rows, columns, levels)]


def _work(architecture: Architecture, grid: Grid, *, power: int) -> int:
    tokens = _tokens(grid, architecture.patch, architecture.levels)
    return sum(n * width**power for n, width in zip(tokens, architecture.widths, strict=True))


def _examples_seen(architecture: Architecture, corpus: Corpus, budget: Budget) -> float:
    blocks = architecture.layers + (LEADS_PER_EXAMPLE - 1) * architecture.lead_layers
    inner = (4 + 2 * EXPANSION) * _work(architecture, corpus.grid, power=2)
    inner += 250 * _work(architecture, corpus.grid, power=1)  # Attention and the norms.
    ends = corpus.grid.size * len(corpus.channels) * (10 * architecture.width + 300)
    return _EFFICIENCY * budget.flops * budget.seconds / (6 * (blocks * inner + ends))


def _starts(corpus: Corpus) -> int:
    return corpus.starts("training", np.array([corpus.step])).size
