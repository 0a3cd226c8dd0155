"""Whole time series of the truth, a few points at a time, from one pass over its files."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from tailcast.pairing import read_at
from tailcast.pairing.plausibility import require_plausible
from tailcast.sources import Field
from tailcast.sources.tracing import digest
from tailcast.study.spill import Spill
from tailcast.study.work.journal import Journal, NotKept
from tailcast.weather.times import positions

Mapper = Callable[..., Iterator]  # The built-in map, or a pool's.
Stretch = tuple[Field, np.ndarray]  # A field without leads, and the times to take from it.

_SLAB_BYTES = 2**24
_READ_BYTES = 2**24
MEMORY_BYTES = 2**26  # Longer series go to a file.
_MARK_SECONDS = 10  # How often that file notes how far it has got.


def identify_at(field: Field, times: np.ndarray) -> str:
    """As `Field.identify`, for a field without leads at some of its times."""
    return field.identify(positions(times, field.times), np.zeros(1, int))


def slab_width(point_bytes: int) -> int:
    return max(256, _SLAB_BYTES // point_bytes)


def in_reads(field: Field, times: np.ndarray, size: int | None = None) -> list[np.ndarray]:
    """The times, in runs of about `size` bytes that follow the field's chunks where those allow."""
    step = max(1, (size or _READ_BYTES) // (field.space.size * field.dtype.itemsize))
    step = max(1, step // field.chunks.times) * min(field.chunks.times, 16 * step)
    return np.split(times, range(step, times.size, step))


class Series:
    """Fields without leads, joined in time and regrouped into slabs of points.

    Files keep maps together, but a percentile needs one point's every time. With a journal,
    they are read only for what is not `remembered`, and a long pass can be resumed.
    """

    def __init__(
        self, parts: Sequence[Stretch], journal: Journal | None = None, each: Mapper = map
    ) -> None:
        self._parts, self._journal, self.each = parts, journal or Journal(), each
        self.times = np.concatenate([times for _, times in parts])
        self.size, self.dtype = parts[0][0].space.size, parts[0][0].dtype
        width = slab_width(self.times.size * self.dtype.itemsize)
        self._spill = Spill((self.times.size, self.size), self.dtype, width, memory=MEMORY_BYTES)
        self.slabs = self._spill.tiles
        self._filled = False

    def __enter__(self) -> Self:
        if not self._journal.folder:
            self._fill()
        return self

    def __exit__(self, failure: type | None, *_: object) -> None:
        self._spill.close()
        if self._spill.path and not failure:
            self._spill.path.unlink()

    def read(self, slab: slice) -> np.ndarray:
        """One of `slabs`, as a new (time, point) array. Any thread may call this."""
        return self._spill.read(slab)

    def by_point(self, work: Callable[[np.ndarray], Iterable[np.ndarray]]) -> list[np.ndarray]:
        """The (..., point) arrays that `work` makes of each slab's values, joined."""
        parts = self.each(lambda slab: tuple(work(self.read(slab))), self.slabs)
        return [np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)]

    def remembered(
        self, facts: Sequence[Any], compute: Callable[[], Iterable[np.ndarray]]
    ) -> list[np.ndarray]:
        """What `compute` makes of the series and the `facts`, from the journal if it is there."""

        def anew() -> Iterable[np.ndarray]:
            self._fill()
            return compute()

        return self._journal.remembered(lambda: [self._identity, facts], anew)

    @cached_property
    def _identity(self) -> str:
        return digest(identify_at(field, times) for field, times in self._parts)

    def _fill(self) -> None:
        if self._filled:
            return
        if self._journal.read_only:
            raise NotKept
        spill, done, marked = self._spill, 0, time.monotonic()
        if self._journal.folder and not spill.in_memory:
            done = spill.resume(self._journal.path([self._identity], ".series"))
        for rows in self.each(lambda read: self._write(*read), self._reads(done)):
            if spill.path and time.monotonic() - marked >= _MARK_SECONDS:
                spill.mark(rows)
                self._journal.valuable, marked = True, time.monotonic()
        self._filled = True

    def _reads(self, done: int) -> Iterator[tuple[Field, np.ndarray, int]]:
        row = 0
        for field, times in self._parts:
            for some in in_reads(field, times):
                if some.size and row >= done:
                    yield field, some, row
                row += some.size

    def _write(self, field: Field, times: np.ndarray, row: int) -> int:
        """Returns the row after the last."""
        values = read_at(field, times, slice(0, self.size))[:, 0]
        require_plausible(field, np.fmin.reduce(values, None), np.fmax.reduce(values, None))
        self._spill.write(np.arange(row, row + times.size), 0, values)
        return row + times.size
