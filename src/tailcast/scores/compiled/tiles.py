"""Copy sixteen points of a (time, lead, member, point) block into a (member, lane) tile.

The block may be stored in any order. Its times, leads and points are laid end to end.
"""

from typing import Any

import numpy as np
from numba import types

from tailcast.compiling import inline
from tailcast.scores.compiled.lanes import WIDTH, intrinsic, load, pointer, shuffle, store

_MEMBERS, _POINTS = 4, 8  # Members-last data is transposed in pieces of this size.
_INTERLEAVE = (0, 8, 1, 9, 4, 12, 5, 13)
_TILES_AHEAD = 12  # How early to prefetch.


@intrinsic
def _transpose(_: Any, block: Any, source: Any, step: Any, tiles: Any, target: Any) -> Any:
    """Copy 4 members of 8 points, the points `step` apart, into 4 rows of a tile."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def at(kind: Any, array: Any, start: Any, stride: Any, row: int, width: int) -> Any:
            offset = builder.add(start, builder.mul(stride, stride.type(row)))
            return pointer(context, builder, kind, array, offset, width)

        sources = (at(block, args[0], args[1], args[2], p, _MEMBERS) for p in range(_POINTS))
        fours = [builder.load(address, align=1) for address in sources]
        rows = [shuffle(builder, fours[p], fours[p + 4], list(range(8))) for p in range(4)]
        for _ in range(2):  # Interleaving twice transposes each 4 x 4 half.
            rows = [
                shuffle(builder, rows[r], rows[r + 2], [i + upper for i in _INTERLEAVE])
                for r in (0, 1)
                for upper in (0, 2)
            ]
        for member, row in enumerate(rows):
            address = at(tiles, args[3], args[4], args[4].type(WIDTH), member, _POINTS)
            builder.store(row, address, align=1)

    return types.void(block, types.intp, types.intp, tiles, types.intp), emit


@intrinsic
def _copy_value(_: Any, block: Any, source: Any, tiles: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = builder.load(pointer(context, builder, block, args[0], args[1], 1), align=1)
        builder.store(value, pointer(context, builder, tiles, args[2], args[3], 1), align=1)

    return types.void(block, types.intp, tiles, types.intp), emit


@inline
def fill_tile(block: Any, first_point: int, tiles: Any, tile: int) -> tuple[int, int]:
    """Lanes past the block's end get NaN. For two or three members, a tile needs four rows.

    Returns what to prefetch for a later tile: an offset, and its step from member to member.
    """
    times, leads, members, points = block.shape
    time_step, lead_step = block.strides[0] // block.itemsize, block.strides[1] // block.itemsize
    step, point_step = block.strides[2] // block.itemsize, block.strides[3] // block.itemsize
    time, lead, point = 0, 0, first_point
    if point >= points:  # Most blocks are one row, and dividing is slow.
        row = first_point // points
        time, lead, point = row // leads, row % leads, first_point - row * points
    source = time * time_step + lead * lead_step + point * point_step
    ahead, target = source + _TILES_AHEAD * WIDTH * point_step, tile * tiles.shape[1] * WIDTH

    if point_step == 1 and point + WIDTH <= points:
        for member in range(members):
            store(tiles, target + member * WIDTH, load(block, source + member * step))
        return ahead, step
    # With under four members a piece reads on into the next point, so there must be one.
    if step == 1 and members > 1 and point_step > 1 and point + WIDTH < points:
        for piece in range(0, members, _MEMBERS):
            member = max(min(piece, members - _MEMBERS), 0)
            start, place = source + member, target + member * WIDTH
            _transpose(block, start, point_step, tiles, place)
            _transpose(block, start + _POINTS * point_step, point_step, tiles, place + _POINTS)
        return ahead, WIDTH
    for lane in range(WIDTH):  # They may span rows.
        start = time * time_step + lead * lead_step + point * point_step
        for member in range(members):
            if time < times:
                _copy_value(block, start + member * step, tiles, target + member * WIDTH + lane)
            else:
                tiles[tile, member, lane] = np.nan
        point += 1
        if point == points:
            point, lead, time = (0, lead + 1, time) if lead + 1 < leads else (0, 0, time + 1)
    return source + members * WIDTH, WIDTH
