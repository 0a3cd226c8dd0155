"""From the paths that the user names to one field for each channel, on one grid."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tailcast.arguments import several
from tailcast.errors import InputError
from tailcast.models.channels import find_inputs
from tailcast.models.maps import canonical_grid, grid_text, is_ground, locate, on_grid, static_maps
from tailcast.models.task import Channel
from tailcast.pairing import as_truth
from tailcast.pairing.fields import in_units, read_at
from tailcast.sources import Field, Fields, Source, as_source, open_fields
from tailcast.sources.assembly.wind import get_speed_name
from tailcast.sources.gridded.names import parse_variable_name
from tailcast.sources.selector import origin_of
from tailcast.weather.space import Grid
from tailcast.weather.times import positions, time_text


@dataclass(frozen=True, eq=False)
class Inputs:
    origin: str  # For messages.
    fields: list[Field]  # By name, without leads or members, each in its stored order of points.
    grid: Grid
    statics: dict[Channel, np.ndarray]
    notes: list[str]


def open_inputs(data: Any, variables: Sequence[str], like: Sequence[Channel]) -> Inputs:
    """The `variables` of `data`, or else all. Those in `like` take its units and windows."""
    sources = _grouped(data)
    origin = " and ".join(map(origin_of, sources))
    opened = [open_fields(source, "truth") for source in sources]
    names = _choose(opened, variables, origin)
    pieces = {
        name: [_analyses(found[name]) for found in opened if name in (*found, *found.refused)]
        for name in names
    }
    every = [piece for name in names for piece in pieces[name]]
    grid = _shared_grid(every)
    joined = Fields()
    joined.update({name: _joined(pieces[name], grid) for name in names})
    known = tuple(channel for channel in like if channel.name in joined)
    for channel, field in zip(known, find_inputs(joined, known), strict=True):
        # What the model does not know of its own channel stays unknown.
        windows = None if channel.window is None else field.windows
        joined[channel.name] = replace(field, units=channel.units, windows=windows)
    statics: dict[Channel, np.ndarray] = {}
    for source, found in zip(sources, opened, strict=True):
        statics = static_maps(source, found, grid) | statics
    notes = [note for piece in every for note in piece.notes]
    for channel in [c for c, values in statics.items() if not np.isfinite(values).all()]:
        notes.append(f"Left out: {channel.name} has missing values.")
        del statics[channel]
    return Inputs(origin, list(joined.values()), grid, statics, list(dict.fromkeys(notes)))


def _grouped(data: Any) -> list[Source]:
    """A #selector holds for its own path alone, so only paths that share one are read together."""
    groups: dict[Any, list[Source]] = defaultdict(list)
    for source in map(as_source, several(data)):
        groups[source.selector, frozenset(source.overrides.items())].append(source)
    if not groups:
        raise InputError("There is no data to train on. Name some, as in --data era5.nc.")
    return [as_source(group) for group in groups.values()]


def _choose(opened: list[Fields], variables: Sequence[str], origin: str) -> list[str]:
    """Sorted, so that the order of the paths changes nothing."""
    held = {name: field for found in opened for name, field in found.items()}
    if variables:
        names = {parse_variable_name(name)[0] for name in variables}
        known = {*held, *(name for found in opened for name in found.refused)}
        if absent := names - known:
            raise InputError(
                f"{origin} has no variable '{min(absent)}'. It has: {', '.join(held)}."
            )
        return sorted(names)
    derived = set(map(get_speed_name, held)) - {name for found in opened for name in found.stored}
    chosen = [name for name, field in held.items() if name not in derived and not is_ground(field)]
    if not chosen:
        raise InputError(f"{origin} has nothing that changes with time. Add a file that does.")
    if "" in chosen:
        canonical_grid(held[""])  # A table's remedy is another.
        raise InputError(f"{origin} does not name its variable. Add #variable=NAME to its path.")
    return sorted(chosen)


def _analyses(field: Field) -> Field:
    if field.members > 1:
        raise InputError(
            f"{field.origin} has {field.members} members of {field.variable}, and a model learns "
            "from one state at each time. Give analyses, or save one member alone."
        )
    try:
        return as_truth(field)
    except InputError:
        if field.leads is None:
            raise
        raise InputError(
            f"{field.origin} is a forecast of {field.variable} with no value at lead 0 to learn "
            "from. Give analyses, or choose other variables with --variable."
        ) from None


def _shared_grid(fields: list[Field]) -> Grid:
    grid = canonical_grid(fields[0])
    for field in fields[1:]:
        other = canonical_grid(field)
        if other.size != grid.size or locate(grid, field.space) is None:
            raise InputError(
                f"{fields[0].origin} has {fields[0].variable} on {grid_text(grid)}, but "
                f"{field.origin} has {field.variable} on {grid_text(other)}. Give data on one "
                "grid, or choose with --variable."
            )
    return grid


def _joined(pieces: list[Field], grid: Grid) -> Field:
    """One variable's periods, from paths with different selectors."""
    first = pieces[0]
    if len(pieces) == 1:
        return first
    every, counts = np.unique(np.concatenate([p.times for p in pieces]), return_counts=True)
    if counts.max() > 1:
        raise InputError(
            f"{' and '.join(p.origin for p in pieces)} overlap: {first.variable} at "
            f"{time_text(every[counts.argmax()])} is there twice. Leave one out."
        )
    if len({(p.units is None, str(p.windows)) for p in pieces}) > 1:
        raise InputError(
            f"{' and '.join(p.origin for p in pieces)} do not all state the units or the same "
            f"window for {first.variable}. State them after the path, as in #units=K."
        )
    views = [on_grid(in_units(piece, first.units), grid) for piece in pieces]

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        values = np.empty((times.size, 1, 1, points.stop - points.start), np.float32)
        for view in views:
            if (held := positions(every[times], view.times) >= 0).any():
                values[held, 0] = read_at(view, every[times[held]], points)
        return values

    simulated = any(piece.simulated for piece in pieces)
    return replace(views[0], times=every, read=read, simulated=simulated)
