"""Seeing an array with any order of axes as (time, lead, member, point)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tailcast.sources.arrays import Array
from tailcast.sources.chunking import Key
from tailcast.sources.field import Chunks
from tailcast.sources.gridded.time_axes import TimeAxes
from tailcast.sources.gridded.valid_range import ValidRange
from tailcast.sources.scratch import Scratch


@dataclass(frozen=True)
class TimeSlice:
    """Init times along one dimension by leads along another, with other time dimensions `at`."""

    axes: TimeAxes
    shape: tuple[int, ...]  # Of `axes.dims`.
    time_dim: str | None
    lead_dim: str | None
    at: Mapping[str, int]

    @cached_property
    def times(self) -> np.ndarray:
        return self.extract(self.axes.times)[:, 0]

    @cached_property
    def leads(self) -> np.ndarray | None:
        return None if self.axes.leads is None else self.extract(self.axes.leads)[0]

    def extract(self, values: np.ndarray) -> np.ndarray:
        """Return this slice, as (time, lead), of `values` that broadcast over `axes.dims`."""
        dims = self.axes.dims
        key = tuple(self.at.get(dim, slice(None)) for dim in dims)
        values = np.asarray(np.broadcast_to(values, self.shape)[key])
        if [dim for dim in dims if dim not in self.at][:1] == [self.lead_dim]:
            values = values.T
        return values.reshape(len(values) if self.time_dim else 1, -1)


def split_time_axes(axes: TimeAxes, sizes: Mapping[str, int]) -> Iterator[TimeSlice]:
    """Yield the slices of `axes`: usually one, but one per lead for valid times by leads."""

    def varying(values: np.ndarray) -> set[str]:
        return {dim for dim, size in zip(axes.dims, values.shape, strict=True) if size > 1}

    by_lead = set() if axes.leads is None else varying(axes.leads)
    size = sizes.__getitem__
    time_dim = max((dim for dim in axes.dims if dim not in by_lead), key=size, default=None)
    lead_dim = max(sorted(by_lead - varying(axes.times)), key=size, default=None)
    held = [dim for dim in axes.dims if dim not in (time_dim, lead_dim)]
    for index in np.ndindex(*map(size, held)):
        at = dict(zip(held, index, strict=True))
        yield TimeSlice(axes, tuple(map(size, axes.dims)), time_dim, lead_dim, at)


@dataclass(frozen=True)
class View:
    array: Array
    axes: tuple[str | None, str | None, str | None]  # Time, lead and member, where stored.
    space: tuple[str, ...]
    versions: tuple[Mapping[str, int], ...]  # Where other axes are held; the first value wins.
    valid_range: ValidRange | None = None

    @property
    def chunks(self) -> Chunks:
        if not self.array.chunks:
            return Chunks()
        sizes = self.array.sizes
        chunk = {d: min(n, sizes[d]) for d, n in zip(sizes, self.array.chunks, strict=True)}
        times, leads = (chunk.get(dim or "", 1) for dim in self.axes[:2])
        in_bands = self.space and chunk[self.space[0]] < sizes[self.space[0]]
        return Chunks(times, leads, chunk[self.space[0]] * self._row if in_bands else None)

    @property
    def _row(self) -> int:
        return self.array.sizes[self.space[1]] if len(self.space) == 2 else 1

    def read(
        self, times: np.ndarray, leads: np.ndarray, points: slice, scratch: Scratch
    ) -> np.ndarray:
        request = times, leads, points
        values = self._read(request, self.versions[0], scratch)
        for version in self.versions[1:]:
            values = values.copy()
            np.copyto(values, self._read(request, version, scratch), where=np.isnan(values))
        members = self.array.sizes.get(self.axes[2] or "", 1)
        first = points.start // self._row * self._row
        values = values.reshape(times.size, leads.size, members, -1)
        return values[..., points.start - first : points.stop - first]

    def trace(self, *request: Any) -> Iterator[Any]:
        yield self.axes, self.space
        if self.valid_range is not None:  # Yielded separately, to keep stored identities valid.
            yield self.valid_range
        for version in self.versions:
            yield from self.array.trace(self._key(request, version))

    def _key(self, request: tuple, at: Mapping[str, int]) -> Key:
        times, leads, points = request
        rows = np.arange(points.start // self._row, -(-points.stop // self._row))
        index = dict(zip((*self.axes[:2], *self.space), (times, leads, rows), strict=False))
        return [
            index[dim] if dim in index else np.array([at[dim]]) if dim in at else np.arange(size)
            for dim, size in self.array.sizes.items()
        ]

    def _read(self, request: tuple, at: Mapping[str, int], scratch: Scratch) -> np.ndarray:
        array, key = self.array, self._key(request, at)
        order = [array.dims.index(dim) for dim in (*at, *self.axes, *self.space) if dim]
        stored = array.fetch(key, scratch)
        values = array.unpack(stored)
        if self.valid_range:
            values = self.valid_range.mask(array.view_unsigned(stored), values)
        return values.transpose(order)
