"""Lazy views of a field: in other units, at other points, or by valid time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.sources.field import Chunks, Field, array_reader
from tailcast.sources.tracing import Piece, Traced, digest
from tailcast.weather.directions import DEGREES, get_degrees_per_unit
from tailcast.weather.space import Space
from tailcast.weather.times import DURATION, positions
from tailcast.weather.units import conversion

READ_VALUES = 2**23  # A view that needs more of its source reads it in parts.
_NO_LEAD = np.zeros(1, int)


def owned_by(field: Field, owner: str) -> Field:
    """An object in memory has no path, so messages call it "the Dataset of gencast"."""
    if not owner or field.held_in is None or " of " in field.origin:
        return field
    return replace(field, origin=f"{field.origin} of {owner}")


def from_one_source(fields: Sequence[Field]) -> bool:
    """Whether all come from one file, table or object."""
    # A calibration is on the terms of the truth that it learned from.
    own = [f for f in fields if not (f.ranked and f.windows is None)]
    return len({f.origin if f.held_in is None else id(f.held_in) for f in own}) == 1


def in_units(field: Field, units: str | None, dtype: np.dtype | None = None) -> Field:
    """Converted to `units`, which are simply taken on if the field states none."""
    dtype = dtype or field.dtype
    try:
        convert = conversion(field.units or units or "", units or field.units or "")
    except InputError as error:
        raise InputError(
            f"{field.origin}: the units {error} for {field.variable or 'the values'}. If the file "
            "states them wrongly, add the right ones to its path, as in #units=K."
        ) from None
    if (convert.scale, convert.offset, dtype) == (1, 0, field.dtype):
        return replace(field, units=units or field.units)

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        stored = field.read(times, leads, points)
        values = convert(stored).astype(dtype, copy=False)
        if field.gaussian and convert.offset:
            values[:, :, 1] = stored[:, :, 1] * convert.scale  # A deviation is a difference.
        return values

    return replace(
        field, units=units or field.units, dtype=dtype, read=field.derived(read, convert)
    )


def convert_to_degrees(field: Field) -> Field:
    """Return a direction in degrees, which are assumed if `field` states no units."""
    factor = get_degrees_per_unit(field.variable, field.units or DEGREES)
    if factor is None:
        raise InputError(
            f"{field.origin} has {field.variable} in {field.units}, but it is a direction in "
            "another source. Add #units=degree to its path, or the correct units to both."
        )
    if field.gaussian or field.quantiles:
        raise InputError(
            f"{field.origin} summarises {field.variable} by quantiles or a standard deviation, "
            "which are not defined for a direction. Give the members, or select the mean alone."
        )
    if factor == 1:
        return replace(field, units=DEGREES)
    read = field.derived(lambda *request: field.read(*request) * factor, factor)
    note = f"{field.origin} was converted from {field.units} to degrees."
    return replace(field, units=DEGREES, read=read, notes=(*field.notes, note))


def on_points(field: Field, space: Space, index: np.ndarray) -> Field:
    """On `space`, whose points are the field's points at `index`; missing where that is -1."""
    if index.size == field.space.size and (index == np.arange(index.size)).all():
        return replace(field, space=space)

    def span(wanted: np.ndarray) -> slice:
        first = int(wanted.min(initial=field.space.size - 1, where=wanted >= 0))
        return slice(first, max(first, int(wanted.max())) + 1)

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        held = span(wanted := index[points])
        values = field.read(times, leads, held).take(wanted - held.start, axis=3, mode="clip")
        values[..., wanted < 0] = np.nan
        return values

    order = digest([index])

    def trace(times: np.ndarray, leads: np.ndarray, points: slice) -> tuple[Any, ...]:
        return order, *field.trace(times, leads, span(index[points]))

    chunks = replace(field.chunks, points=None)
    return replace(field, space=space, read=Traced(read, trace), chunks=chunks)


def distinct(values: np.ndarray) -> np.ndarray:
    """As np.unique, whose hashing is several times slower on times and indices."""
    ordered = np.sort(values, axis=None, kind="stable")  # They come in sorted runs.
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: ordered.size]]


def read_at(field: Field, valid: np.ndarray, points: slice) -> np.ndarray:
    """A field without leads at any array of valid times, as (..., member, point); NaN if absent."""
    index = positions(valid, field.times)
    present, back = np.unique(index[index >= 0], return_inverse=True)
    if present.size == index.size and (present == index.ravel()).all():
        return field.read(present, _NO_LEAD, points).reshape(*valid.shape, field.members, -1)
    out = np.full((*valid.shape, field.members, points.stop - points.start), np.nan, field.dtype)
    if present.size:
        out[index >= 0] = field.read(present, _NO_LEAD, points)[back, 0]
    return out


def trace_at(field: Field, valid: np.ndarray, points: slice) -> Iterator[Any]:
    """What `read_at` would draw on."""
    index = positions(valid, field.times)
    yield valid
    yield from field.trace(distinct(index[index >= 0]), _NO_LEAD, points)


def at_leads(field: Field, starts: np.ndarray, steps: np.ndarray) -> Field:
    """A field without leads, offered as the forecast for every start and lead."""

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        return read_at(field, starts[times, None] + steps[leads], points)

    def trace(times: np.ndarray, leads: np.ndarray, points: slice) -> Iterator[Any]:
        return trace_at(field, starts[times, None] + steps[leads], points)

    windows = None if field.windows is None else np.repeat(field.windows, steps.size)
    return replace(
        field, times=starts, leads=steps, read=Traced(read, trace), chunks=Chunks(), windows=windows
    )


def select_times(field: Field, indices: np.ndarray) -> Field:
    """Return a view of `field` at the increasing time `indices`."""
    read = Traced(
        lambda times, leads, points: field.read(indices[times], leads, points),
        lambda times, leads, points: field.trace(indices[times], leads, points),
    )
    return replace(field, times=field.times[indices], read=read)


def with_lead(field: Field, lead: np.timedelta64) -> Field:
    """A field known only by valid time, as forecasts made `lead` earlier."""
    return replace(field, times=field.times - lead, leads=np.array([lead], DURATION))


def in_memory(field: Field, times: np.ndarray) -> Field:
    """A field without leads, read once at those of `times` that it has."""
    times = distinct(times[positions(times, field.times) >= 0])
    values = np.array(read_at(field, times[:, None], slice(0, field.space.size)))
    stamps: dict[int, str] = {}  # Every lead asks about the same times again.

    def stamp(some: list[int]) -> list[str]:
        stamps.update({t: digest([values[t]]) for t in some if t not in stamps})
        return [stamps[t] for t in some]

    read = Traced(array_reader(values), lambda some, *_: [Piece(lambda: stamp(some.tolist()))])
    return replace(field, times=times, read=read, chunks=Chunks())


def batches(index: np.ndarray, chunk: int, room: int) -> list[slice]:
    """Cut rising indices between chunks, into runs of at most `room`, or else of one chunk."""
    _, number, sizes = np.unique(index // chunk, return_inverse=True, return_counts=True)
    cuts = np.flatnonzero(np.diff(number // max(1, room // int(sizes.max())))) + 1
    return [slice(*ends) for ends in pairwise([0, *cuts, index.size])]


def is_additive(field: Field) -> bool:
    """Whether members can be summed or averaged, as scenarios can but summaries cannot."""
    return not field.gaussian and (field.ranked or not field.quantiles)
