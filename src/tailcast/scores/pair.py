"""What a statistic sees: one model's sorted members beside the truth, and ways to sum them."""

import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from tailcast.scores.compiled import summing
from tailcast.scores.compiled.lanes import WIDTH
from tailcast.scores.ensemble import Ensemble, padded
from tailcast.weather.space import Space


class Sample:
    """The points that count, their weights, and the ledger cell that each one adds to."""

    def __init__(
        self, cells: np.ndarray, weights: np.ndarray, size: int, runs: np.ndarray | None = None
    ) -> None:
        self.cells = cells  # -1 for a point outside the sample.
        self.size = size
        self.weights = padded(
            np.where(cells >= 0, weights[: cells.size], 0), np.dtype(float), fill=0
        )
        runs = _runs(cells) if runs is None else runs
        totals = np.empty((2, len(runs)))
        summing.tally(self.weights, runs.ravel(), totals)
        self._runs = runs[totals[1] > 0]
        self.runs = self._runs.ravel()  # (start, stop, cell) for each stretch of points in a cell.
        self.weight, self.count = (
            np.bincount(self._runs[:, 2], t[totals[1] > 0], size).astype(float) for t in totals
        )

    def within(self, mask: np.ndarray) -> "Sample":
        if mask.all():
            return self
        return Sample(np.where(mask, self.cells, -1), self.weights, self.size, self._runs)


def _runs(cells: np.ndarray) -> np.ndarray:
    changes = np.flatnonzero(cells[1:] != cells[:-1]) + 1
    runs = np.empty((changes.size + 1, 3), np.int32)
    runs[0, 0], runs[1:, 0] = 0, changes
    runs[-1, 1], runs[:-1, 1] = cells.size, changes
    runs[:, 2] = cells[runs[:, 0]]
    return runs


class Pair(Ensemble):
    """A block of one model's forecasts and the truth, flattened to one axis of points.

    A `Metric`'s statistic is given one, and returns sums made with `total` and `binned`. Those skip
    the points outside the common sample, which may hold NaN. The arrays are read-only.

    Attributes:
        truth: The observation at each point.
        mean: The mean of the members present.
        error: The mean less the truth.
        variance: With divisor M - 1; NaN for fewer than two members.
        count: The members present.
        members: (member, point), ascending, with NaN for missing members at the end.
    """

    sample: Sample
    fair = True  # The members are independent draws, so scores may correct for their number.
    _latest: tuple[np.ndarray, int, np.ndarray] | None = None

    def beyond(self, threshold: np.ndarray, sign: int) -> np.ndarray:
        """Kept for the latest threshold, which several statistics ask about in turn."""
        latest = self._latest
        if latest is None or latest[0] is not threshold or latest[1] != sign:
            latest = self._latest = threshold, sign, super().beyond(threshold, sign)
        return latest[2]

    def rank_span(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The truth's ranks, from and to, and how many there are.

        A tie spans the tied ranks, and an ensemble with missing members stretches over them all.
        """
        below, equal = self.position
        stretch = (self.size + 1) / (self.count + 1)
        return below * stretch, (below + equal + 1) * stretch, self.size + 1

    def stated_quantile(self, level: float) -> np.ndarray | None:
        """None unless the forecast states its quantiles rather than leaving them to members."""
        return None

    def within(self, mask: np.ndarray) -> Self:
        """The same pair, summing only over the points where `mask` is true."""
        sample = self.sample.within(mask)
        if sample is self.sample:
            return self
        narrowed = copy.copy(self)
        narrowed.sample = sample
        return narrowed

    def total(self, values: np.ndarray) -> np.ndarray:
        """The area-weighted sum of one value per point."""
        out = np.zeros((self.sample.size, 1))
        summing.add_values(self._per_point(values), self.sample.weights, self.sample.runs, out)
        return out[:, 0]

    def binned(self, values: np.ndarray, bins: np.ndarray, size: int) -> np.ndarray:
        """By bin: the weighted sum, the weight and the number of points, along a last axis.

        Bins run from 0 to `size` - 1; a point with any other bin is in none.
        """
        out = np.zeros((self.sample.size, 3 * size))
        summing.add_binned(
            self._per_point(values),
            np.ascontiguousarray(np.broadcast_to(bins, self.points), np.int32),
            self.sample.weights,
            self.sample.runs,
            out,
        )
        return out.reshape(-1, size, 3)

    def histogram(self, start: np.ndarray, stop: np.ndarray, size: int) -> np.ndarray:
        """Weight by bin, each point's spread evenly from `start` to `stop`, measured in bins."""
        out = np.zeros((self.sample.size, size))
        spans = np.array([start, stop], self.dtype)
        summing.add_spans(spans, self.sample.weights, self.sample.runs, out)
        return out

    def beyond_edges(self, bands: "Bands") -> np.ndarray:
        """The sums of `summing.add_rarity`, as (cell, edge, 8)."""
        out = np.zeros((self.sample.size, 8 * len(bands.edges)))
        summing.add_rarity(
            self._tiles,
            padded(np.array([self.count, self.truth, self.mean, self.error]), self.dtype),
            padded(bands.limits, self.dtype),
            self.size,
            bands.sign,
            self.fair,
            self.sample.weights,
            self.sample.runs,
            np.zeros((out.shape[1], WIDTH)),
            out,
        )
        return out.reshape(len(out), -1, 8)

    def _per_point(self, values: np.ndarray) -> np.ndarray:
        if np.shape(values) != (self.points,):  # The kernels do not check bounds.
            raise ValueError(f"expected one value per point, not an array of {np.shape(values)}")
        return np.ascontiguousarray(values, self.dtype)


@dataclass(frozen=True)
class Threshold:
    """An event's limit at each point of a pair. `sign` is +1 for above it and -1 for below.

    Examples:
        >>> import numpy as np
        >>> from tailcast.scores import Threshold
        >>> Threshold(np.array([15, 15]), sign=1).passed_by(np.array([15, 16]))
        array([False,  True])
    """

    limit: np.ndarray
    sign: int
    scale: np.ndarray | None = None  # For a record: the history's standard deviation.

    def passed_by(self, values: np.ndarray) -> np.ndarray:
        """Where the values lie strictly beyond the limit."""
        return values > self.limit if self.sign > 0 else values < self.limit


@dataclass(frozen=True)
class Bands:
    """The rarity bins of one tail.

    `limits` is (row, point): the edges from mild to extreme, then the value just inside each, then
    that just outside. Those are observed values if the scored truth itself set the edges, and
    otherwise the edges again.
    """

    limits: np.ndarray
    sign: int

    @property
    def edges(self) -> np.ndarray:
        return self.limits[: len(self.limits) // 3]


@dataclass(frozen=True)
class Maps:
    """What a spatial statistic sees: whole fields, with each member kept together.

    A row is one start and lead. The statistic returns sums as (row, region, ...), with their
    `weight` and `count` as (row, region), or nothing if it does not suit the space.
    """

    members: np.ndarray  # (row, member, point), unsorted.
    truth: np.ndarray  # (row, point), like a threshold's limit.
    present: np.ndarray  # (row, point): in the common sample.
    weights: np.ndarray  # (point)
    regions: np.ndarray  # (region, point), true inside.
    space: Space
