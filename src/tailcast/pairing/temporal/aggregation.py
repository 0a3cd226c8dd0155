"""Exact sums, means, maxima and minima over one window, from the intervals that tile it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.pairing.fields import READ_VALUES, batches, distinct, is_additive
from tailcast.sources.assembly.amounts import packing_error
from tailcast.sources.decoded import read_repeatedly
from tailcast.sources.field import Field, as_slice
from tailcast.sources.tracing import Traced
from tailcast.weather.directions import is_direction
from tailcast.weather.times import DURATION, positions
from tailcast.weather.variables import describe

_EXTREMA = {"max": (np.maximum, -np.inf), "min": (np.minimum, np.inf)}


class Clipped:
    """Counts the negative amounts that were set to zero, however often each is read."""

    def __init__(self) -> None:
        self._counts: dict[tuple[int, int, int, int], int] = {}

    def record(self, times: np.ndarray, leads: np.ndarray, points: slice, mask: np.ndarray) -> None:
        self.put(times, leads, points, mask.sum(axis=(2, 3)))

    def put(self, times: np.ndarray, leads: np.ndarray, points: slice, counts: np.ndarray) -> None:
        """Set one read's counts, which are (time, lead)."""
        for t, d in np.argwhere(counts):
            self._counts[int(times[t]), int(leads[d]), points.start, -points.stop] = counts[t, d]

    def get(self, times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        reads = product(times.tolist(), leads.tolist(), [points.start], [-points.stop])
        return np.reshape([self._counts.get(read, 0) for read in reads], (times.size, leads.size))

    @property
    def count(self) -> int:
        total, reached = 0, (-1, -1, 0)
        for (time, lead, start, minus_stop), count in sorted(self._counts.items()):
            if (time, lead, start) >= reached:
                total, reached = total + int(count), (time, lead, -minus_stop)
        return total


@dataclass(frozen=True, eq=False)
class Steps:
    """A forecast's intervals as links from the end of each window back to its start.

    Two times that are joined by links have an exact sum or mean between them. That holds alike for
    running totals, amounts per step, restarting totals and steps that widen. An extremum cannot be
    differenced, so its links must all lie inside the window.
    """

    ends: np.ndarray  # In seconds.
    starts: np.ndarray
    roots: np.ndarray  # The earliest moment that each end is joined to.
    additive: bool
    is_extremum: bool

    @classmethod
    def of(cls, field: Field) -> "Steps":
        assert field.leads is not None and field.windows is not None
        ends = field.leads.astype(int)
        starts = ends - field.windows.astype(DURATION).astype(int)
        roots = starts.copy()
        for step, before in enumerate(positions(starts, ends)):
            roots[step] = roots[before] if before >= 0 else starts[step]
        return cls(ends, starts, roots, can_aggregate(field), field.statistic in _EXTREMA)

    @cached_property
    def _ancestors(self) -> np.ndarray:
        """(lead, lead): whether following links back from the first reaches the second."""
        ancestors = np.eye(self.ends.size, dtype=bool)
        for step, previous in enumerate(positions(self.starts, self.ends)):
            if previous >= 0:
                ancestors[step] |= ancestors[previous]
        return ancestors

    def can_end(self, window: int) -> np.ndarray:
        """Which leads end such a window. None begins before the forecast does."""
        begins = self.ends - window
        if not self.additive:
            return (begins >= 0) & (begins == self.starts)
        if self.is_extremum:
            return (begins >= 0) & (self._ancestors & (begins[:, None] == self.starts)).any(axis=1)
        before = positions(begins, self.ends)
        return (begins >= 0) & (np.where(before >= 0, self.roots[before], begins) == self.roots)

    def terms(self, lead: int, window: int) -> list[tuple[int, int]]:
        """The stored leads that make up a window, each with its sign."""
        moments, terms = {1: self.ends[lead], -1: self.ends[lead] - window}, []
        while moments[1] != moments[-1]:
            sign = 1 if moments[1] > moments[-1] else -1
            step = int(np.searchsorted(self.ends, moments[sign]))
            terms.append((step, sign))
            moments[sign] = self.starts[step]
        return terms


def can_aggregate(field: Field) -> bool:
    """Return whether consecutive intervals of `field` determine the value over their union."""
    has_statistic = field.statistic is not None or describe(field.variable).has_window
    return has_statistic and is_additive(field) and not is_direction(field.variable, field.units)


def find_complete_windows(field: Field, window: int) -> np.ndarray:
    """Which times of a field without leads end such a window that has no gap."""
    assert field.windows is not None
    step, seconds = int(field.windows.astype(DURATION).astype(int)[0]), field.times.astype(int)
    if not step or window % step or (window != step and not can_aggregate(field)):
        return np.zeros(seconds.size, bool)
    order, count = np.lexsort((seconds, seconds % step)), np.arange(seconds.size)
    breaks = np.diff(seconds[order], prepend=seconds[order[0]]) != step
    complete = np.empty(seconds.size, bool)
    complete[order] = count - np.maximum.accumulate(count * breaks) + 1 >= window // step
    return complete


def aggregate_to_window(
    field: Field, window: np.timedelta64, clipped: Clipped | None = None
) -> Field:
    """Return `field.statistic` over `window`, at the leads or times that end a complete one."""
    assert field.windows is not None
    if field.leads is None:
        return field if field.windows[0] == window else _by_time(field, window)
    steps, seconds = Steps.of(field), int(window.astype(int))
    kept = np.flatnonzero(steps.can_end(seconds))
    recipes = [steps.terms(lead, seconds) for lead in kept.tolist()]
    table = np.zeros((kept.size, max(map(len, recipes)), 2), int)
    for row, recipe in zip(table, recipes, strict=True):
        row[: len(recipe)] = recipe
    # Each term's coefficient: its sign, and for a mean its fraction of the window.
    weights = table[..., 1].astype(float)
    if field.statistic == "mean":
        weights *= (steps.ends - steps.starts)[table[..., 0]] / seconds
    uses = int(np.bincount(table[..., 0][table[..., 1] != 0]).max(initial=1))

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        with read_repeatedly(uses if leads.size < kept.size else 1):
            return summed(times, leads, points)

    def summed(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        index, signs = table[leads, :, 0], table[leads, :, 1]
        if not signs[:, 1:].any():
            return field.read(times, kept[leads], points)
        shape = times.size, field.members, points.stop - points.start
        amounts = _reduce_steps(
            lambda some: field.read(times, some, points).swapaxes(0, 1),
            index,
            weights[leads],
            field.statistic,
            field.chunks.leads,
            shape,
        ).swapaxes(0, 1)
        if describe(field.variable).accumulated and (signs < 0).any():
            mask = _clip(field, amounts, signs.min(axis=1) < 0)
            if clipped:
                clipped.record(times, leads, points, mask)
        return amounts.astype(field.dtype, order="C")

    def trace(times: np.ndarray, leads: np.ndarray, points: slice) -> tuple[Any, ...]:
        needed = np.unique(table[leads, :, 0][table[leads, :, 1] != 0])
        with read_repeatedly(uses if leads.size < kept.size else 1):
            return "sum", *field.trace(times, needed, points)

    windows = np.full(kept.size, window)
    return replace(field, leads=field.leads[kept], windows=windows, read=Traced(read, trace))


def _by_time(field: Field, window: np.timedelta64) -> Field:
    assert field.windows is not None
    ends = field.times[find_complete_windows(field, int(window.astype(int)))]
    back = np.arange(window // field.windows[0]) * field.windows[0]

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        index = positions(ends[times, None] - back, field.times)
        shape = 1, field.members, points.stop - points.start
        reduced = _reduce_steps(
            lambda some: field.read(some, leads, points),
            index,
            np.ones_like(index),
            field.statistic,
            field.chunks.times,
            shape,
        )
        return (reduced / back.size if field.statistic == "mean" else reduced).astype(field.dtype)

    def trace(times: np.ndarray, leads: np.ndarray, points: slice) -> tuple[Any, ...]:
        needed = distinct(positions(ends[times, None] - back, field.times))
        return "sum", *field.trace(needed, leads, points)

    return replace(field, times=ends, windows=np.array([window]), read=Traced(read, trace))


def _reduce_steps(
    read: Callable[[np.ndarray], np.ndarray],
    index: np.ndarray,
    weights: np.ndarray,
    statistic: str | None,
    chunk: int,
    shape: tuple[int, int, int],
) -> np.ndarray:
    """Return the extremum or the weighted sum of the stored steps in each row of `index`.

    A weight of 0 marks padding. A missing value makes its row missing.
    """
    operation, identity = _EXTREMA.get(statistic or "", (np.add, 0.0))
    out, needed = np.full((len(index), *shape), identity), distinct(index[weights != 0])
    for batch in batches(needed, chunk, READ_VALUES // int(np.prod(shape))):
        values, offsets = read(needed[batch]), positions(index, needed[batch])
        for sign in (1, -1):
            in_batch = (offsets >= 0) & (np.sign(weights) == sign)
            for term in np.flatnonzero(in_batch.any(axis=0)):
                rows = as_slice(np.flatnonzero(in_batch[:, term]))
                operand, factors = values[as_slice(offsets[rows, term])], sign * weights[rows, term]
                if (factors != 1).any():
                    operand = operand * factors[:, None, None, None]
                out[rows] = (operation if sign > 0 else np.subtract)(out[rows], operand)
    return out


def _clip(field: Field, amounts: np.ndarray, differenced: np.ndarray) -> np.ndarray:
    """Zero the falls that packing explains, and say where. A larger one is the model's own."""
    negative = (amounts < 0) & differenced[:, None, None]
    falls = amounts[negative]
    small = falls >= -_packing_error(field, amounts)
    # Differences of amounts that never were totals fall about as much as they rise.
    if not small.all() and -falls[~small].sum() > 0.1 * amounts[amounts > 0].sum():
        raise InputError(
            f"{field.origin}: {field.variable} is read as a growing total, but it falls by up to "
            f"{-falls.min():.3g} {field.units or 'units'}. If each value covers one step, add "
            "#accumulation=step to its path; if totals restart, #accumulation=6h-restart."
        )
    negative[negative] = small
    amounts[negative] = 0
    return negative


def _packing_error(field: Field, amounts: np.ndarray) -> float:
    if field.units:
        return packing_error(field.variable, field.units)
    return 0.02 * np.fmax.reduce(np.abs(amounts), None)
