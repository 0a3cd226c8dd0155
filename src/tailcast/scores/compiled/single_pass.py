"""One score for each case, straight from its members: a single tile serves and stays in cache.

`truth` and `limit` hold a value for each case, or one for all. `out` holds at least one tile, and
where it ends within a tile, the last overlaps the one before.
"""

from typing import Any

import numpy as np

from tailcast.compiling import Block, TilesOut, Values, ValuesOut, inline, kernel
from tailcast.scores.compiled.kernels import tile_crps
from tailcast.scores.compiled.lanes import WIDTH, absolute, full, load, prefetch, store, where
from tailcast.scores.compiled.sorting import sort_tile
from tailcast.scores.compiled.tiles import fill_tile

EMPIRICAL, FAIR, PROBABILITY = range(3)


@inline
def _load_cases(values: Any, at: int) -> Any:
    return load(values, at) if values.size > 1 else full(values, values[0])


@kernel
def crps(
    block: Block, truth: Values, limit: Values, sign: int, form: int, tile: TilesOut, out: ValuesOut
) -> None:
    """Of the tail beyond `limit`, or with a sign of 0, of everything."""
    for first in range(0, out.size, WIDTH):
        at = min(first, out.size - WIDTH)
        count, observed = sort_tile(block, at, tile, 0), _load_cases(truth, at)
        threshold = _load_cases(limit, at)
        fair, empirical = tile_crps(tile, 0, block.shape[2], count, observed, threshold, sign)
        store(out, at, where(threshold == threshold, fair if form == FAIR else empirical, np.nan))


@kernel
def brier(
    block: Block, truth: Values, limit: Values, sign: int, form: int, tile: TilesOut, out: ValuesOut
) -> None:
    """Or only the probability. Counting needs no sort, so it runs at the speed of memory."""
    one, side = full(out, 1), full(out, sign)
    for first in range(0, out.size, WIDTH):
        at = min(first, out.size - WIDTH)
        ahead, step = fill_tile(block, at, tile, 0)
        observed, threshold = _load_cases(truth, at) * side, _load_cases(limit, at) * side
        beyond = count = full(out, 0)
        for member in range(block.shape[2]):
            prefetch(block, ahead + member * step)
            value = load(tile, member * WIDTH) * side
            beyond += where(value > threshold, one, 0)
            count += where(value == value, one, 0)
        wrong = absolute(where(observed > threshold, count, 0) - beyond)
        others = max(count - 1, 1) if form == FAIR else count
        if form == PROBABILITY:
            score = beyond / count
        else:
            score = wrong * (wrong - (count - others)) / (count * others)
        store(out, at, where((threshold == threshold) & (observed == observed), score, np.nan))
