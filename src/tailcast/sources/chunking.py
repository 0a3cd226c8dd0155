"""Index arithmetic: which chunks hold a request, and where their values go."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from tailcast.sources.field import as_slice

Region = tuple[slice, ...]
Key = Sequence[np.ndarray]  # Increasing indices along each axis.


def take(values: np.ndarray, key: Key) -> np.ndarray:
    """Index each axis independently, copying only for unevenly spaced indices."""
    return indexed(values, [as_slice(index) for index in key])


def indexed(values: np.ndarray, indices: Sequence[slice | np.ndarray]) -> np.ndarray:
    values = values[tuple(i if isinstance(i, slice) else slice(None) for i in indices)]
    for axis, index in enumerate(indices):
        if not isinstance(index, slice):
            values = values[(slice(None),) * axis + (index,)]
    return values


def chunks_at(key: Key, chunks: Sequence[int]) -> list[tuple[int, ...]]:
    """The position of each chunk that holds some of `key`."""
    axes = (np.unique(index // size).tolist() for index, size in zip(key, chunks, strict=True))
    return list(product(*axes))


def chunk_runs(index: np.ndarray, chunk: int, size: int) -> list[slice]:
    """The stretches of whole chunks that hold `index`."""
    first, last = int(index[0]) // chunk, int(index[-1]) // chunk
    ends = [first, last]
    if last - first > 1 and index[-1] - index[0] >= index.size:
        touched = index // chunk
        jumps = np.flatnonzero(np.diff(touched) > 1)
        ends[1:1] = np.column_stack([touched[jumps], touched[jumps + 1]]).ravel().tolist()
    pairs = zip(ends[::2], ends[1::2], strict=True)
    return [slice(start * chunk, min((end + 1) * chunk, size)) for start, end in pairs]


def end_to_end(runs: list[slice]) -> list[slice]:
    places, start = [], 0
    for run in runs:
        places.append(slice(start, start := start + run.stop - run.start))
    return places


def within(key: Key, spans: Key) -> list[np.ndarray] | None:
    """Where `key` lies in a block that covers `spans`, if all of it does."""
    local = []
    for index, span in zip(key, spans, strict=True):
        if index[0] < span[0] or index[-1] > span[-1]:
            return None
        local.append(np.searchsorted(span, index))
        if (span[local[-1]] != index).any():
            return None
    return local


class Share(NamedTuple):
    """One chunk's share of a request, along one axis."""

    region: slice  # The chunk in its array.
    within: slice | np.ndarray  # What is wanted of it.
    place: slice  # Where that goes.


def chunk_shares(index: np.ndarray, chunk: int, size: int) -> dict[int, Share]:
    numbers = index // chunk
    ends = [0, *(np.flatnonzero(numbers[1:] != numbers[:-1]) + 1).tolist(), index.size]
    shares = {}
    for first, stop in pairwise(ends):
        start = int(numbers[first]) * chunk
        region, within = slice(start, min(start + chunk, size)), as_slice(index[first:stop] - start)
        shares[start // chunk] = Share(region, within, slice(first, stop))
    return shares
