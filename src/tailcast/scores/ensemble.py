"""Members sorted once, and what can be read from them."""

import math
from functools import cached_property, lru_cache

import numpy as np

from tailcast.scores.compiled import kernels
from tailcast.scores.compiled.lanes import CACHE_LINE, WIDTH
from tailcast.scores.compiled.sorting import padded_size


class Scratch:
    """Memory that one thread uses again for each block: fresh pages cost more than the sort."""

    def __init__(self) -> None:
        self._bytes = np.empty(0, np.uint8)

    def array(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        if size > self._bytes.size:
            memory = np.empty(size + CACHE_LINE, np.uint8)
            self._bytes = memory[-memory.ctypes.data % CACHE_LINE :]
        return self._bytes[:size].view(dtype).reshape(shape)


class Ensemble:
    """The members and truth of many points. Every result has one value per point.

    `block` is (time, lead, member, point), whose times, leads and points are laid end to end.
    """

    def __init__(self, block: np.ndarray, truth: np.ndarray, scratch: Scratch) -> None:
        self.size = block.shape[2]
        self.dtype = block.dtype
        self.points = block.size // self.size
        self._truth = padded(truth.reshape(-1), self.dtype)
        self._crps: np.ndarray | None = None
        self._counts, *summary = self._sort(block, scratch) if self.size > 1 else self._take(block)
        self.truth = read_only(self._truth[: self.points])
        self.count = read_only(self._counts[: self.points])  # Members present.
        # The members' mean less the truth, and their variance: NaN for fewer than two.
        self.error, self.variance, self.smallest, self.largest = (
            read_only(row[: self.points]) for row in summary
        )

    def _sort(self, block: np.ndarray, scratch: Scratch) -> tuple[np.ndarray, ...]:
        """The count, error, variance, smallest and largest. Both CRPS come of the same pass."""
        shape = self._truth.size // WIDTH, padded_size(self.size), WIDTH
        self._tiles = scratch.array(shape, self.dtype)
        rows = np.empty((7, self._truth.size), self.dtype)
        kernels.sort_and_summarise(block, self._truth, self._tiles, rows)
        self._crps = read_only(rows[5:, : self.points])
        self.complete = bool(rows[0, : self.points].min() == self.size)  # No member is missing.
        return tuple(rows[:5])

    def _take(self, block: np.ndarray) -> tuple[np.ndarray, ...]:
        """The same of one member, which needs no sort, nor the seconds that compiling one takes."""
        values = padded(block.reshape(-1), self.dtype, fill=0)
        self.complete = not np.isnan(values.min())
        if self.complete:
            counts, ordered = _ones(values.size, self.dtype), values
        else:
            counts, ordered = (values == values).astype(self.dtype), np.fmin(values, np.inf)
        self._tiles = ordered.reshape(-1, 1, WIDTH)
        with np.errstate(invalid="ignore"):
            error = values - self._truth
        return counts, error, np.broadcast_to(self.dtype.type(np.nan), error.shape), ordered, values

    @cached_property
    def members(self) -> np.ndarray:
        """(member, point), ascending, with NaN for missing members at the end."""
        rows = self._tiles.transpose(1, 0, 2)[: self.size].reshape(self.size, -1)
        present = np.arange(self.size)[:, None] < self.count
        return read_only(np.where(present, rows[:, : self.points], np.nan))

    def ranked(self, rank: np.ndarray) -> np.ndarray:
        """Each point's member of that rank, from 0, without the copy that `members` makes."""
        if not rank.ndim:
            return self._tiles[:, rank].ravel()[: self.points]
        tile, lane = np.divmod(np.arange(self.points), WIDTH)
        return self._tiles[tile, rank, lane]

    @cached_property
    def mean(self) -> np.ndarray:
        # Clipped, because rounding must not lift identical members over a threshold they equal.
        return read_only(np.clip(self.truth + self.error, self.smallest, self.largest))

    @cached_property
    def position(self) -> np.ndarray:
        """Two rows: the members below the truth, and those equal to it."""
        out = self._rows(2)
        kernels.position(self._tiles, self._truth, self.size, out)
        return read_only(out[:, : self.points])

    def crps(self, threshold: np.ndarray | None = None, sign: int = 0) -> np.ndarray:
        """Two rows: fair and empirical CRPS, of the tail beyond `threshold` if there is one."""
        if threshold is None:
            if self._crps is None:  # Of one member.
                self._crps = np.broadcast_to(np.abs(self.error), (2, self.points))
            return self._crps
        limit, out = padded(threshold, self.dtype), self._rows(2)
        kernels.tail_crps(self._tiles, self._counts, self._truth, self.size, limit, sign, out)
        return read_only(out[:, : self.points])

    def beyond(self, threshold: np.ndarray, sign: int) -> np.ndarray:
        """Two rows: the members beyond `threshold`, and the sum of (member - threshold) in them."""
        out = self._rows(2)
        kernels.beyond(
            self._tiles, self._counts, self.size, padded(threshold, self.dtype), sign, out
        )
        return read_only(out[:, : self.points])

    def _rows(self, count: int) -> np.ndarray:
        return np.empty((count, self._counts.size), self.dtype)


@lru_cache(4)
def _ones(size: int, dtype: np.dtype) -> np.ndarray:
    return read_only(np.ones(size, dtype))


def read_only(values: np.ndarray) -> np.ndarray:
    """Statistics share these arrays, so one that edited them would change the others' scores."""
    view = values.view()
    view.flags.writeable = False
    return view


def padded(values: np.ndarray, dtype: np.dtype, *, fill: float = np.nan) -> np.ndarray:
    """Contiguous, with the last axis filled out to whole tiles."""
    size = values.shape[-1]
    if size % WIDTH == 0:
        return np.ascontiguousarray(values, dtype)
    longer = np.empty((*values.shape[:-1], size + -size % WIDTH), dtype)
    longer[..., :size], longer[..., size:] = values, fill
    return longer
