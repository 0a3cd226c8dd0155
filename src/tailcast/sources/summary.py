"""Fields in words: variables that share their axes, under a description of those axes."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from tailcast.sources.field import Field
from tailcast.sources.opening import Fields
from tailcast.sources.time_support import describe_time_support
from tailcast.weather.space import Grid, Space, unwrapped
from tailcast.weather.times import duration_text, period_text, time_text
from tailcast.wording import counted

_AT_LEVEL = re.compile(r"(.+)_(\d+(?:\.\d+)?)")
_LARGEST_SAMPLE = 2**25  # Values read to count what is missing.


def summary(fields: Fields) -> list[str]:
    groups: dict[tuple[str, ...], list[Field]] = defaultdict(list)
    roles = {part.space: part.roles for part in fields.stored.values()}
    for name, one in fields.items():
        part = fields.stored.get(name)
        groups[_axes(one, part.roles if part else roles.get(one.space, {}))].append(one)
    _space_text.cache_clear()
    return [line for axes, group in groups.items() for line in ("", *axes, *_rows(group, fields))]


def _axes(one: Field, roles: Mapping[str, str]) -> tuple[str, ...]:
    def source(role: str, what: str = "") -> str:
        return f"  (from {what}'{roles[role]}')" if role in roles else ""

    if one.leads is None:
        facts = {"times": _times_text(one.times) + source("time")}
    else:
        starts = _times_text(one.times) + (source("init") or source("time", "valid times in "))
        facts = {"starts": starts, "leads": _leads_text(one.leads) + source("lead")}
    members = "a mean and a standard deviation" if one.gaussian else str(one.members)
    if one.ranked:
        members += " evenly spaced quantiles, in rank order"
    elif one.quantiles:
        members = f"none; quantiles {', '.join(f'{level:g}' for level in one.quantiles)}"
    chunks = [counted(one.chunks.times, "time")]
    chunks += [] if one.leads is None else [counted(one.chunks.leads, "lead")]
    chunks += [counted(one.chunks.points, "point") if one.chunks.points else "all points"]
    facts |= {"members": members + source("member"), "space": _space_text(one.space)}
    return tuple(
        f"  {name:<9}{text}" for name, text in (facts | {"chunks": " x ".join(chunks)}).items()
    )


def _times_text(times: np.ndarray) -> str:
    text = f"{times.size:,}: {period_text(times)} UTC"
    if times.size < 2:
        return text
    steps = np.diff(times)
    lengths, counts = np.unique(steps, return_counts=True)
    usual = lengths[counts.argmax()]
    if lengths.size == 1:
        return f"{text}, every {duration_text(usual)}"
    if (lengths % usual).astype(int).any() or counts.max() < 0.7 * steps.size:
        return f"{text}, {duration_text(lengths[0])} to {duration_text(lengths[-1])} apart"
    first = time_text(times[np.argmax(steps > usual)] + usual)
    absent = int((steps // usual - 1).sum())
    return f"{text}, every {duration_text(usual)}; {absent:,} missing, the first at {first}"


def _leads_text(leads: np.ndarray) -> str:
    if leads.size <= 4:
        return f"{leads.size}: {', '.join(map(duration_text, leads))}"
    steps = np.diff(leads)
    ends = [*np.flatnonzero(np.diff(steps).astype(int)), steps.size - 1]
    runs = [f"to {duration_text(leads[i + 1])} every {duration_text(steps[i])}" for i in ends]
    uneven = f"to {duration_text(leads[-1])}, unevenly"
    return f"{leads.size}: {duration_text(leads[0])} {', '.join(runs) if len(runs) < 5 else uneven}"


@lru_cache(maxsize=8)
def _space_text(space: Space) -> str:
    if isinstance(space, Grid):
        return _grid_text(space)
    if not (placed := np.isfinite(space.lat + space.lon)).any():
        return f"{space}, without position"
    lat, lon = space.lat[placed], unwrapped(np.unique(space.lon[placed]))
    west = lon.min() % 360 if np.ptp(lon) > 300 else (lon.min() + 180) % 360 - 180
    return f"{space}, {_extent(lat.min(), lat.max(), west, west + np.ptp(lon))}"


def _grid_text(grid: Grid) -> str:
    lat, lon = grid.latitudes, grid.longitudes
    text = f"{grid}, {_extent(lat[0], lat[-1], lon[0], lon[-1])}"
    if min(lat.size, lon.size) < 2:
        return text
    rows, width = np.abs(np.diff(lat)), np.ptp(unwrapped(lon)) / (lon.size - 1)
    spacing = f"{rows.mean():.4g} x {width:.4g} degrees"
    if np.ptp(rows) < 1e-3 * rows.mean():
        return f"{text}, {spacing}"
    return (
        f"{text}, about {spacing} ({'Gaussian' if np.ptp(rows) < 0.02 * rows.mean() else 'uneven'})"
    )


def _extent(*degrees: float) -> str:
    return "latitude {:.5g} to {:.5g}, longitude {:.5g} to {:.5g}".format(*degrees)


def _rows(group: list[Field], fields: Fields) -> list[str]:
    """A row for each variable, with its levels together."""
    alike: dict[tuple[str, str, str], list[Field]] = defaultdict(list)
    for one in group:
        part, level = fields.stored.get(one.variable), _AT_LEVEL.fullmatch(one.variable)
        derived = any(note.startswith(f"{one.variable} is derived") for note in one.notes)
        stored = (
            f"from '{part.name}'" if part and part.name != one.variable else "derived" * derived
        )
        details = "; ".join(filter(None, [describe_time_support(one), stored]))
        alike[level[1] if level else one.variable, one.units or "no units", details].append(one)
    table = []
    for (stem, units, details), layers in alike.items():
        name = f"{stem}_LEVEL" if len(layers) > 1 else layers[0].variable or "(unnamed)"
        more = [details, _levels_text(layers), _missing_text(layers[0])]
        table.append((name, units, "; ".join(filter(None, more))))
    widths = [max(len(row[i]) for row in table) for i in (0, 1)]
    return [f"    {a:<{widths[0]}}  {b:<{widths[1]}}  {c}".rstrip() for a, b, c in table]


def _levels_text(layers: list[Field]) -> str:
    matches = (_AT_LEVEL.fullmatch(one.variable) for one in layers)
    levels = sorted((match[2] for match in matches if match), key=float)
    if len(levels) > 8:
        return f"{len(levels)} levels, {levels[0]} to {levels[-1]}"
    return f"levels {', '.join(levels)}" if len(layers) > 1 else ""


def _missing_text(one: Field) -> str:
    """From one map, which also shows that the values can be read."""
    decoded = one.chunks.times * one.chunks.leads * one.members * one.space.size
    if decoded > _LARGEST_SAMPLE or one.space.size < 10:
        return ""
    last = np.array([0 if one.leads is None else one.leads.size - 1])
    share = np.isnan(one.read(np.zeros(1, int), last, slice(0, one.space.size))).mean()
    return f"{share:.1%} of one map missing" if share else ""
