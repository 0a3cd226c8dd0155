"""Weighted float64 sums of per-point values, by ledger cell.

`runs` holds a (start, stop, cell) triple for each stretch of points in one cell. Points outside
the sample have a weight of 0, and whatever they hold is ignored. `weights` is padded to whole
tiles, as are the arrays of the kernels that read tiles.
"""

from typing import Any

import numpy as np

from tailcast.compiling import (
    Indices,
    Rows,
    SumsOut,
    Tiles,
    Values,
    Weights,
    inline,
    kernel,
)
from tailcast.scores.compiled.kernels import count_beyond
from tailcast.scores.compiled.lanes import (
    WIDTH,
    across,
    any_lane,
    full,
    load,
    numbered,
    store,
    where,
    widen,
)


@inline
def _weighted(weight: Any, value: Any) -> Any:
    return where(weight > 0, weight * widen(value), 0)


@inline
def _weights_in_run(weights: Any, at: int, start: int, stop: int) -> Any:
    place = numbered(weights) + at
    return where((place > start - 1) & (place < stop), load(weights, at), 0)


@kernel
def tally(weights: Weights, runs: Indices, out: SumsOut) -> None:
    """The weight and the number of points in each run."""
    for run in range(runs.size // 3):
        start, stop = runs[3 * run], runs[3 * run + 1]
        total = count = full(weights, 0)
        for at in range(start - start % WIDTH, stop, WIDTH):
            weight = _weights_in_run(weights, at, start, stop)
            total += weight
            count += where(weight > 0, full(weights, 1), 0)
        out[0, run], out[1, run] = across(total), across(count)


@kernel
def add_values(values: Values, weights: Weights, runs: Indices, out: SumsOut) -> None:
    for run in range(0, runs.size, 3):
        at, stop = runs[run], runs[run + 1]
        lanes = full(weights, 0)
        while at + WIDTH <= stop:
            lanes += _weighted(load(weights, at), load(values, at))
            at += WIDTH
        total = across(lanes)
        for point in range(at, stop):
            total += weights[point] * values[point] if weights[point] > 0 else 0.0
        out[runs[run + 2], 0] += total


@kernel
def add_binned(
    values: Values, bins: Indices, weights: Weights, runs: Indices, out: SumsOut
) -> None:
    """By bin: the weighted values, the weights and the number of points."""
    size = out.shape[1] // 3
    for run in range(0, runs.size, 3):
        sums = out[runs[run + 2]]
        for point in range(runs[run], runs[run + 1]):
            if 0 <= bins[point] < size and weights[point] > 0:
                sums[3 * bins[point]] += weights[point] * values[point]
                sums[3 * bins[point] + 1] += weights[point]
                sums[3 * bins[point] + 2] += 1


@kernel
def add_spans(spans: Rows, weights: Weights, runs: Indices, out: SumsOut) -> None:
    """Spread each point's weight evenly over its span (start, stop), measured in bins."""
    last = out.shape[1] - 1
    for run in range(0, runs.size, 3):
        sums = out[runs[run + 2]]
        for point in range(runs[run], runs[run + 1]):
            start, stop = np.float64(spans[0, point]), np.float64(spans[1, point])
            if not 0 <= start <= stop:
                continue
            index = min(int(start), last)
            if stop <= index + 1:
                sums[index] += weights[point]
                continue
            density = weights[point] / (stop - start)
            while index <= last and index < stop:
                sums[index] += density * (min(stop, index + 1) - max(start, index))
                index += 1


@inline
def _accumulate(lanes: Any, row: int, value: Any) -> None:
    store(lanes, row * WIDTH, load(lanes, row * WIDTH) + value)


@kernel
def add_rarity(
    tiles: Tiles,
    points: Rows,
    limits: Rows,
    members: int,
    sign: int,
    fair: bool,
    weights: Weights,
    runs: Indices,
    lanes: SumsOut,
    out: SumsOut,
) -> None:
    """Eight sums beyond each edge. `lanes` is zeroed room for them, sixteen points wide.

    `points` has the count, truth, mean and error; `limits` the edges, then their inner and outer
    neighbours. The sums are the error, weight and count where the truth lies beyond; the same
    where the mean does; and the error and weight with each member in turn as the truth.
    """
    size, edges = points.shape[1], limits.shape[0] // 3
    for run in range(0, runs.size, 3):
        start, stop = runs[run], runs[run + 1]
        for at in range(start - start % WIDTH, stop, WIDTH):
            weight = _weights_in_run(weights, at, start, stop)
            count, truth = load(points, at), load(points, size + at)
            mean, error = load(points, 2 * size + at), load(points, 3 * size + at)
            by_member = where(widen(count) > 1, weight, 0)
            # Quantiles describe one distribution; draws have a mean that leaves each one out.
            others = count - 1 if fair else count
            for edge in range(edges):
                limit, busy = load(limits, edge * size + at), False
                for part in range(2):
                    passed = ((mean if part else truth) - limit) * sign > 0
                    if any_lane(passed):
                        busy, row, inside = True, 8 * edge + 3 * part, where(passed, weight, 0)
                        _accumulate(lanes, row, _weighted(inside, error))
                        _accumulate(lanes, row + 1, inside)
                        _accumulate(lanes, row + 2, where(inside > 0, full(lanes, 1), 0))
                if members > 1:
                    # A member standing in for the truth is ranked against the other truths only.
                    inner = load(limits, (edges + edge) * size + at)
                    outer = load(limits, (2 * edges + edge) * size + at)
                    limit = where((truth - limit) * sign > 0, inner, outer)
                    number, excess = count_beyond(tiles, at // WIDTH, members, count, limit, sign)
                    if any_lane(number > 0):
                        busy, missed = True, (number * (mean - limit) - excess) / others
                        _accumulate(lanes, 8 * edge + 6, _weighted(by_member, missed))
                        _accumulate(lanes, 8 * edge + 7, _weighted(by_member, number / count))
                if not busy:
                    break
        for row in range(8 * edges):
            out[runs[run + 2], row] += across(load(lanes, row * WIDTH))
            store(lanes, row * WIDTH, 0)
