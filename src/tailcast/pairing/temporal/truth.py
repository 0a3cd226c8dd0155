"""A source as the truth: one value for each valid time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing.fields import distinct
from tailcast.pairing.temporal.aggregation import aggregate_to_window
from tailcast.pairing.temporal.schedule import NoSharedTimes
from tailcast.sources.field import Chunks, Field
from tailcast.sources.tracing import Traced


def as_truth(field: Field) -> Field:
    """Of a forecast, that is its lead 0, else its only value for the time."""
    if field.members > 1:
        raise InputError(
            f"{field.origin} has {field.members} members, but a truth has one value per time and "
            "place. Select it after a #, as in table.csv#obs, or give another file."
        )
    if field.leads is None:
        return field
    if field.windows is None and not field.leads[0]:
        note = f"The truth is lead 0 of {field.origin}."
        return replace(
            field,
            leads=None,
            chunks=replace(field.chunks, leads=1),
            notes=(*field.notes, note) if field.leads.size > 1 else field.notes,
        )
    valid = field.times[:, None] + field.leads
    if distinct(valid).size < valid.size or not field.leads[0]:
        if field.windows is not None and field.leads.size == 1 and field.windows[0] > 0:
            return replace(field, leads=None)
        lacks = "lead 0" if field.windows is None else "amount at lead 0"
        raise NoSharedTimes(
            f"{field.origin} is a forecast with no {lacks}, so it cannot be the truth for "
            f"{field.variable}. Give observations, as in --truth {field.variable}=PATH."
        )
    if field.windows is not None and np.unique(field.windows).size > 1:
        field = aggregate_to_window(field, np.diff(field.leads, prepend=0 * field.leads[0]).max())
    return _by_valid_time(field)


def _by_valid_time(field: Field) -> Field:
    """Short forecasts that follow one another, as reanalyses store their amounts."""
    assert field.leads is not None
    count = field.leads.size
    times, first = np.unique(field.times[:, None] + field.leads, return_index=True)

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        start, step = np.divmod(first[times], count)
        out = np.empty((times.size, 1, 1, points.stop - points.start), field.dtype)
        for one in np.unique(step):
            out[step == one] = field.read(start[step == one], one[None], points)
        return out

    def trace(times: np.ndarray, leads: np.ndarray, points: slice) -> Iterator[Any]:
        start, step = np.divmod(first[times], count)
        for one in np.unique(step):
            yield from field.trace(start[step == one], one[None], points)

    note = f"The truth is {field.origin}, taken at the valid time of each of its leads."
    return replace(
        field,
        times=times,
        leads=None,
        read=Traced(read, trace),
        chunks=Chunks(points=field.chunks.points),
        windows=None if field.windows is None else field.windows[:1],
        notes=(*field.notes, note) if count > 1 else field.notes,
    )
