"""Exact percentiles of a series too large to hold, as NumPy's default quantile defines them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tailcast.study.climate.series import Series

_SKETCH_VALUES = 2**18


@dataclass(frozen=True)
class Percentiles:
    """For each (percentile, place): the value, and the data on either side of it."""

    value: np.ndarray
    below: np.ndarray
    above: np.ndarray
    count: np.ndarray  # Values at each place.


def _ranks(count: np.ndarray, percents: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    last = np.maximum(count - 1, 0)
    position = np.multiply.outer(percents / 100, last)
    below = np.floor(position).astype(int)
    return below, np.minimum(below + 1, last), position - below


def _interpolate(
    below: np.ndarray, above: np.ndarray, share: np.ndarray, count: np.ndarray
) -> Percentiles:
    value = below + (above.astype(float) - below) * share
    return Percentiles(value.astype(below.dtype), below, above, count)


def local_percentiles(series: Series, percents: np.ndarray) -> Percentiles:
    """Of each point's own values."""

    def of_slab(values: np.ndarray) -> Iterable[np.ndarray]:
        values = values.T.copy()
        values.sort()
        count = np.full(len(values), values.shape[1])
        short = np.isnan(values[:, -1])
        count[short] -= np.isnan(values[short]).sum(axis=1)
        below, above, share = _ranks(count, percents)
        points = np.arange(count.size)
        found = _interpolate(values[points, below], values[points, above], share, count)
        return vars(found).values()

    return Percentiles(*series.by_point(of_slab))


def counts(series: Series) -> list[np.ndarray]:
    """How many values each point has."""
    return series.by_point(lambda values: [len(values) - np.isnan(values).sum(axis=0)])


def pooled_percentiles(
    series: Series, percents: np.ndarray, masks: Sequence[np.ndarray]
) -> Percentiles:
    """Of all the values inside each mask.

    A first pass keeps every nth sorted value, which brackets each rank. A second collects what
    lies inside the brackets.
    """
    strides = [max(1, int(mask.sum()) * series.times.size // _SKETCH_VALUES) for mask in masks]

    def regions_of(slab: slice) -> Iterator[np.ndarray]:
        values = series.read(slab)
        for mask in masks:
            inside = values.compress(mask[slab], axis=1).ravel()
            inside.sort()
            yield inside[: np.searchsorted(inside, inside.dtype.type(np.nan))]

    def sketch(slab: slice) -> list[tuple[int, np.ndarray]]:
        return [
            (v.size, v[n - 1 :: n].copy()) for v, n in zip(regions_of(slab), strides, strict=True)
        ]

    sketches = list(zip(*series.each(sketch, series.slabs), strict=True))
    count = np.array([sum(size for size, _ in parts) for parts in sketches])
    below, above, share = _ranks(count, percents)
    brackets = [
        _bracket([thin for _, thin in parts], stride, below[:, at], above[:, at])
        for at, (parts, stride) in enumerate(zip(sketches, strides, strict=True))
    ]

    def collect(slab: slice) -> list[list[tuple[int, np.ndarray]]]:
        found = []
        for values, (low, high) in zip(regions_of(slab), brackets, strict=True):
            spans = zip(
                np.searchsorted(values, low), np.searchsorted(values, high, "right"), strict=True
            )
            found.append([(first, values[first:stop].copy()) for first, stop in spans])
        return found

    collected = list(series.each(collect, series.slabs))
    ends = np.full((2, *below.shape), np.nan, series.dtype)
    for percent, region in np.argwhere(np.broadcast_to(count, below.shape)):
        skipped, pieces = zip(*(slab[region][percent] for slab in collected), strict=True)
        wanted = np.array([below[percent, region], above[percent, region]]) - sum(skipped)
        ends[:, percent, region] = np.sort(np.concatenate(pieces))[wanted]
    return _interpolate(ends[0], ends[1], share, count)


def _bracket(
    thinned: list[np.ndarray], stride: int, first: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Values sure to enclose the ranks `first` to `last`. Each slab hides under a stride."""
    sketch = np.sort(np.concatenate([*thinned, np.array([-np.inf, np.inf], thinned[0].dtype)]))
    low = (first - (stride - 1) * len(thinned)) // stride + 1
    return sketch.take(low, mode="clip"), sketch.take(last // stride + 1, mode="clip")
