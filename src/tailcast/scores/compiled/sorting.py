"""Sort the members of sixteen points at once, with Batcher's odd-even merge network.

A network has no branches, so points become the vector axis. Networks for up to 64 members are
emitted as straight-line code that runs in registers; larger ensembles merge runs of 64.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, codegen, config

from tailcast.compiling import inline
from tailcast.scores.compiled.lanes import (
    WIDTH,
    any_lane,
    emit_prefetch,
    full,
    intrinsic,
    larger,
    load,
    pointer,
    smaller,
    store,
    where,
)
from tailcast.scores.compiled.tiles import fill_tile

_NETWORK_SIZES = (1, 4, 8, 12, 16, 24, 32, 40, 50, 51, 64)
_RUN = _NETWORK_SIZES[-1]
# Added before a value is stored back in place. Without it LLVM emits a masked store, which AMD
# processors run ten times slower.
_NO_MASKED_STORE = 0.0


@cache
def padded_size(members: int) -> int:
    """Rows in a tile: the members, then infinities up to the size of a network."""
    runs, rest = divmod(members - 1, _RUN)
    return runs * _RUN + next(size for size in _NETWORK_SIZES if size > rest)


def _register_bits() -> int:
    features = getattr(config, "CPU_FEATURES", None) or codegen.get_host_cpu_features()
    return 512 if "+avx512f" in features else 256 if "+avx" in features else 128


def _emit_merge(builder: Any, first: list, second: list) -> list:
    if not first or not second:
        return first or second
    if len(first) == len(second) == 1:
        return [smaller(builder, first[0], second[0]), larger(builder, second[0], first[0])]
    evens = _emit_merge(builder, first[::2], second[::2])
    odds = _emit_merge(builder, first[1::2], second[1::2])
    merged = evens[:1]
    for index in range(max(len(odds), len(evens) - 1)):
        merged += _emit_merge(builder, odds[index : index + 1], evens[index + 1 : index + 2])
    return merged


def _emit_sort(builder: Any, rows: range, emit_load: Callable[[int], Any]) -> list:
    if len(rows) == 1:
        return [emit_load(rows[0])]
    half = len(rows) // 2
    first = _emit_sort(builder, rows[:half], emit_load)
    return _emit_merge(builder, first, _emit_sort(builder, rows[half:], emit_load))


@intrinsic
def _sort_run(_: Any, tiles: Any, offset: Any, size: Any, block: Any, ahead: Any, step: Any) -> Any:
    """Sort `size` rows, one of the network sizes, while prefetching as many rows of `block`.

    Spread through the network, the prefetches cost nothing. In a burst, they stall.
    """
    lanes = _register_bits() // tiles.dtype.bitwidth
    parts = WIDTH // lanes

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        index = args[1].type

        def plus(start: Any, number: Any, stride: Any) -> Any:
            return builder.add(start, builder.mul(number, stride))

        with cgutils.for_range(builder, index(parts)) as part:
            first = plus(args[1], part.index, index(lanes))
            column = pointer(context, builder, tiles, args[0], first, lanes)

            def emit_load(row: int) -> Any:
                if row % parts == 0:
                    line = plus(args[4], builder.add(part.index, index(row)), args[5])
                    emit_prefetch(context, builder, block, args[3], line)
                return builder.load(builder.gep(column, [index(row * parts)]), align=1)

            done = builder.append_basic_block()
            switch = builder.switch(args[2], done)
            for rows in _NETWORK_SIZES[1:]:
                switch.add_case(index(rows), case := builder.append_basic_block())
                builder.position_at_end(case)
                for row, value in enumerate(_emit_sort(builder, range(rows), emit_load)):
                    builder.store(value, builder.gep(column, [index(row * parts)]), align=1)
                builder.branch(done)
            builder.position_at_end(done)

    return types.void(tiles, types.intp, types.intp, block, types.intp, types.intp), emit


@inline
def _merge_runs(tiles: Any, offset: int, members: int) -> None:
    run = _RUN
    while run < members:
        gap = run
        while gap:
            row = gap & (run - 1)
            while row + gap < members:
                if (row ^ (row + gap)) < 2 * run:
                    low = offset + row * WIDTH
                    a, b = load(tiles, low), load(tiles, low + gap * WIDTH)
                    store(tiles, low, min(a, b) + _NO_MASKED_STORE)
                    store(tiles, low + gap * WIDTH, max(b, a) + _NO_MASKED_STORE)
                row += 1 if (row + 1) & (gap - 1) else gap + 1
            gap >>= 1
        run *= 2


@inline
def sort_tile(block: Any, first_point: int, tiles: Any, tile: int) -> Any:
    """Sort sixteen points of a (time, lead, member, point) block into one (row, lane) tile.

    Missing members become infinities at the top. Returns the number present in each lane.
    """
    ahead, step = fill_tile(block, first_point, tiles, tile)
    members, rows = block.shape[2], tiles.shape[1]
    target, total = tile * rows * WIDTH, full(tiles, 0)
    for member in range(members):
        total += load(tiles, target + member * WIDTH)
    count = where(total == total, full(tiles, members), 0)
    if any_lane(count < members):
        count = full(tiles, 0)
        for at in range(target, target + members * WIDTH, WIDTH):
            value = load(tiles, at)
            count += where(value == value, full(tiles, 1), 0)
            store(tiles, at, min(value, np.inf) + _NO_MASKED_STORE)
    for row in range(members, rows):
        store(tiles, target + row * WIDTH, np.inf)
    for row in range(0, rows, _RUN):
        size = min(_RUN, rows - row)
        _sort_run(tiles, target + row * WIDTH, size, block, ahead + row * step, step)
    _merge_runs(tiles, target, members)
    return count
