"""Store rows as a (time, lead, member, station) cube in at most twice their memory."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from tailcast.sources.field import Reader, array_reader
from tailcast.sources.tables.table import Request
from tailcast.sources.tracing import by_content

MAX_SLAB = 2**27  # Members times stations: what one time and lead take to read.
SMALL_CUBE = 2**28  # Cells. A cube may be this large however few of them hold a value...
MAX_SPARSITY = 1000  # ...and beyond that, have this many cells for each value.
_BLOCK_ROWS = 2**15

Shape = tuple[int, int, int, int]  # Times, leads, stations, members in rows of their own.


def split_blocks(rows: int) -> Iterator[slice]:
    """Return slices short enough for their temporaries to stay in the processor's cache."""
    return (slice(start, min(start + _BLOCK_ROWS, rows)) for start in range(0, rows, _BLOCK_ROWS))


def factorize_sorted(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct 64-bit values, and the index of each value among them."""
    numbers = values.view(np.int64)
    changes = numbers[1:] != numbers[:-1]
    if changes.all() and (numbers[1:] > numbers[:-1]).all():  # As in one station's series.
        return values, np.arange(values.size)
    if has_runs := 8 * np.count_nonzero(changes) < changes.size:  # As in any sorted table.
        run_starts = np.append(0, np.flatnonzero(changes) + 1)
        numbers = numbers[run_starts]
    codes, distinct = pd.factorize(numbers, size_hint=1024)
    if (distinct[1:] < distinct[:-1]).any():
        order = np.argsort(distinct)
        codes, distinct = np.argsort(order).take(codes), distinct[order]
    if has_runs:  # Fresh memory is most of the cost of a large table, so the codes are narrow.
        codes = np.repeat(
            codes.astype(np.min_scalar_type(distinct.size)), np.diff(run_starts, append=values.size)
        )
    return distinct.view(values.dtype), codes


def ravel_indices(indices: tuple[np.ndarray, ...], shape: Shape) -> np.ndarray:
    """As np.ravel_multi_index, in place of the first index. An axis of size 1 needs none."""
    cells = indices[0].astype(np.int64, copy=False)
    for block in split_blocks(cells.size):
        for index, size in zip(indices[1:], shape[1:], strict=True):
            if size > 1:
                cells[block] *= size
                cells[block] += index[block]
    return cells


def sort_cells(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted cells, and the stable order that sorts them."""
    bits = cells.size.bit_length()
    if int(cells.max()).bit_length() + bits > 63:
        order = np.argsort(cells, kind="stable")
        return cells[order], order
    # Sorting with the row packed into the low bits is ten times faster than argsort.
    packed = cells << bits
    packed |= np.arange(cells.size)
    packed.sort()
    return packed >> bits, packed & (2**bits - 1)


def check_size(shape: Shape, rows: int, columns: int, request: Request) -> None:
    """Raise InputError if the cube is too large or too sparse to read."""
    times, leads, stations, members = shape
    cells, members = math.prod(shape) * columns, members * columns
    if stations * members > MAX_SLAB or cells > max(SMALL_CUBE, MAX_SPARSITY * rows * columns):
        raise request.build_error(
            f"its {rows:,} rows spread over {times:,} times x {leads:,} leads x {members:,} "
            f"members x {stations:,} stations, beyond the limit of {MAX_SPARSITY:,} cells for "
            "each value. Check which columns hold the times and stations, or split the table."
        )


def build_reader(cells: np.ndarray | None, values: np.ndarray, shape: Shape) -> Reader:
    """Return a reader of (row, column) `values` at the sorted flat indices `cells` of `shape`.

    None stands for every cell. Members lie either in rows or in columns, and come out as one axis.
    """
    _, n_leads, n_stations, n_members = shape
    if cells is None or cells.size == math.prod(shape):
        return array_reader(values.reshape(*shape[:3], -1).swapaxes(2, 3))

    def read(times: np.ndarray, leads: np.ndarray, points: slice) -> np.ndarray:
        first, stop, _ = points.indices(n_stations)
        width = (stop - first) * n_members
        slabs = (np.asarray(times, np.int64)[:, None] * n_leads + leads).ravel()
        starts = (slabs * n_stations + first) * n_members
        low = np.searchsorted(cells, starts)
        counts = np.searchsorted(cells, starts + width) - low
        rows = np.arange(counts.sum()) + np.repeat(low - np.cumsum(counts) + counts, counts)
        block = np.full((slabs.size * width, values.shape[1]), np.nan)
        shifts = np.repeat(np.arange(slabs.size) * width - starts, counts)
        block[cells[rows] + shifts] = values[rows]
        members = n_members * values.shape[1]
        return block.reshape(len(times), len(leads), stop - first, members).swapaxes(2, 3)

    return by_content(read)
