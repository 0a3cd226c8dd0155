"""Per-point quantities of sorted members.

Every array here is padded to whole tiles. A point without members gives NaN.
"""

from typing import Any

import numpy as np

from tailcast.compiling import Block, RowsOut, Tiles, TilesOut, Values, inline, kernel
from tailcast.scores.compiled.lanes import WIDTH, absolute, any_lane, full, load, store, where
from tailcast.scores.compiled.sorting import sort_tile


@inline
def _moments(tiles: Any, tile: int, members: int, count: Any, observed: Any) -> Any:
    """Error of the mean, variance with divisor M - 1, and the smallest and largest member."""
    first = tile * tiles.shape[1] * WIDTH
    # Measured from the smallest member, so float32 suffices however large the values are.
    smallest = load(tiles, first)
    total = squares = full(tiles, 0)
    largest = where(count > 0, smallest, np.nan)
    complete = not any_lane(count < members)
    for member in range(members):
        value = load(tiles, first + member * WIDTH)
        excess = value - smallest
        if not complete:
            excess = where(count > member, excess, 0)
            value = where(count > member, value, largest)
        total += excess
        squares += excess * excess
        largest = value
    variance = (squares - total * total / count) / (count - 1)
    return (smallest - observed) + total / count, variance, smallest, largest


@inline
def tile_crps(
    tiles: Any, tile: int, members: int, count: Any, observed: Any, limit: Any, sign: int
) -> Any:
    """Fair and empirical CRPS; with a sign of +1 or -1, of the tail beyond `limit` only.

    For sorted members, the sum of |x_i - x_j| over i < j is the sum of (2j - M - 1) x_j. Clipping
    at a threshold keeps the order, so the threshold-weighted score needs no second sort.
    """
    first = tile * tiles.shape[1] * WIDTH
    floor = limit if sign > 0 else full(tiles, -np.inf)
    ceiling = limit if sign < 0 else full(tiles, np.inf)
    observed = min(ceiling, max(floor, observed))
    distance = spread = full(tiles, 0)
    weight = 1 - count
    if sign or any_lane(count < members):
        for member in range(members):
            value = load(tiles, first + member * WIDTH)
            if sign:
                value = min(ceiling, max(floor, value))
            error = where(weight < count, value - observed, 0)
            distance += absolute(error)
            spread += weight * error
            weight += 2
    else:
        for member in range(members):
            error = load(tiles, first + member * WIDTH) - observed
            distance += absolute(error)
            spread += weight * error
            weight += 2
    return (distance - spread / max(count - 1, 1)) / count, (distance - spread / count) / count


@kernel
def sort_and_summarise(block: Block, truth: Values, tiles: TilesOut, out: RowsOut) -> None:
    """The count, the four moments and both CRPS, taken while each tile is still in cache."""
    size, members = truth.size, block.shape[2]
    for tile in range(tiles.shape[0]):
        at = tile * WIDTH
        count, observed = sort_tile(block, at, tiles, tile), load(truth, at)
        error, variance, smallest, largest = _moments(tiles, tile, members, count, observed)
        fair, empirical = tile_crps(tiles, tile, members, count, observed, count, 0)
        for row, value in enumerate((count, error, variance, smallest, largest, fair, empirical)):
            store(out, row * size + at, value)


@kernel
def tail_crps(
    tiles: Tiles,
    counts: Values,
    truth: Values,
    members: int,
    limit: Values,
    sign: int,
    out: RowsOut,
) -> None:
    for tile in range(tiles.shape[0]):
        at = tile * WIDTH
        count, observed, threshold = load(counts, at), load(truth, at), load(limit, at)
        extreme = load(tiles, (tile * tiles.shape[1] + (members - 1 if sign > 0 else 0)) * WIDTH)
        if not any_lane(((extreme - threshold) * sign > 0) | ((observed - threshold) * sign > 0)):
            fair = empirical = where(count > 0, absolute(observed - threshold) * 0, np.nan)
        else:
            fair, empirical = tile_crps(tiles, tile, members, count, observed, threshold, sign)
        store(out, at, fair)
        store(out, counts.size + at, empirical)


@inline
def count_beyond(tiles: Any, tile: int, members: int, count: Any, limit: Any, sign: int) -> Any:
    """How many members lie strictly beyond `limit`, and the sum of (member - limit) in them."""
    number = total = full(tiles, 0)
    for step in range(members):
        member = members - 1 - step if sign > 0 else step
        excess = (load(tiles, (tile * tiles.shape[1] + member) * WIDTH) - limit) * sign
        if not any_lane(excess > 0):
            break
        passed = (excess > 0) & (count > member)
        number += where(passed, full(tiles, 1), 0)
        total += where(passed, excess, 0)
    return number, total * sign


@kernel
def beyond(
    tiles: Tiles, counts: Values, members: int, limit: Values, sign: int, out: RowsOut
) -> None:
    for tile in range(tiles.shape[0]):
        at = tile * WIDTH
        number, total = count_beyond(tiles, tile, members, load(counts, at), load(limit, at), sign)
        store(out, at, number)
        store(out, counts.size + at, total)


@kernel
def position(tiles: Tiles, truth: Values, members: int, out: RowsOut) -> None:
    """How many members lie below the truth, and how many equal it."""
    for tile in range(tiles.shape[0]):
        first, at = tile * tiles.shape[1] * WIDTH, tile * WIDTH
        observed, one = load(truth, at), full(tiles, 1)
        below = equal = full(tiles, 0)
        for member in range(members):
            value = load(tiles, first + member * WIDTH)
            below += where(value < observed, one, 0)
            equal += where(value == observed, one, 0)
        store(out, at, below)
        store(out, truth.size + at, equal)
