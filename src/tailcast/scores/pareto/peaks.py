"""Find the peaks of many series at once: thresholds, rounding and clusters.

Series are the rows of a (series, time) array, with NaN where a value is missing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tailcast.scores.pareto.kernels import fit_exact, fit_intervals

FEWEST_PEAKS = 10
FEWEST_YEARS = 0.9  # For a return level. Less would leave out a season.
YEAR_DAYS = 365.25
RUN_DAYS = 2 + 1e-6  # Peaks up to two days apart are one event. The excess absorbs rounding.
_SHORTEST_OFF_SEASON = 25  # Days.

# Rounding steps, as shares of the mean excess.
_COARSE = 1 / 30  # Above this, values are fitted as intervals.
_SLIGHT = 1 / 500  # Below this, rounding moves xi by less than 0.001.
_TIED = 1e-4  # Values this close differ only by arithmetic.


@dataclass(frozen=True, eq=False)
class Peaks:
    threshold: np.ndarray
    excess: np.ndarray  # (series, peak), padded with zeros.
    step: np.ndarray  # The width of each value's interval; 0 where values count as exact.
    values: np.ndarray  # How many the series has.
    flat: np.ndarray  # Too few distinct values at the top to show a shape.
    when: np.ndarray | None = None  # Once located: each peak's index in time, increasing.

    @cached_property
    def count(self) -> np.ndarray:
        return np.count_nonzero(self.excess, axis=1)

    def fit(self, fewest: int = FEWEST_PEAKS) -> np.ndarray:
        """Five rows, as the kernels define them; NaN for a series that cannot be fitted."""
        out = np.full((self.count.size, 5), np.nan)
        usable = (self.count >= fewest) & ~self.flat & np.isfinite(self.excess.sum(axis=1))
        if (exact := usable & (self.step == 0)).all():
            fit_exact(self.excess, out)
        elif exact.any():
            fit_exact(self.excess[exact], part := out[exact])
            out[exact] = part
        if (rounded := usable & ~exact).any():
            fit_intervals(np.sort(self.excess[rounded]), self.step[rounded], part := out[rounded])
            out[rounded] = part
        return out.T

    def located(self, rows: np.ndarray) -> "Peaks":
        """The same peaks in order of time, given the series that they came from."""
        series, time = np.divmod(np.flatnonzero(rows > self.threshold[:, None]), rows.shape[1])
        count = np.bincount(series, minlength=len(rows))
        filled = np.arange(count.max(initial=1)) < count[:, None]
        excess, when = np.zeros(filled.shape), np.zeros(filled.shape, int)
        excess[filled], when[filled] = rows[series, time] - self.threshold[series], time
        return replace(self, excess=excess, when=when)

    def among(self, kept: np.ndarray) -> "Peaks":
        """Only the located peaks at the times that are `kept`."""
        return replace(self, excess=np.where(kept[self.when], self.excess, 0))

    def declustered(self, times: np.ndarray, run: float) -> "Peaks":
        """Only the largest of each cluster of located peaks, in the place of its first.

        A cluster opens with a peak that is more than `run` after the one before.
        """
        opens = np.diff(times[self.when], prepend=-np.inf) > run
        first = np.flatnonzero(opens & (self.excess > 0))
        excess = np.zeros(self.excess.shape)
        excess.flat[first] = np.maximum.reduceat(self.excess.ravel(), first)
        return replace(self, excess=excess)


def over_quantile(
    rows: np.ndarray, quantile: float | np.ndarray, step: float | None = None
) -> Peaks:
    """The values above each series' own quantile, as NumPy's default defines it."""
    top, values = largest(rows, int((1 - np.min(quantile)) * rows.shape[1]) + 3)
    depth = np.maximum(values - 1, 0) * (1 - np.asarray(quantile))
    depth = np.round(depth, 9)  # So that a whole rank stays whole.
    series, rank = np.arange(len(top)), np.ceil(depth).astype(int)
    below, above = top[series, rank], top[series, np.maximum(rank - 1, 0)]
    with np.errstate(invalid="ignore"):
        threshold = np.where(values > 0, below + (above - below) * (rank - depth), np.nan)
    return _peaks(top, values, threshold, step, movable=True)


def over_threshold(rows: np.ndarray, threshold: np.ndarray, step: float | None = None) -> Peaks:
    # In the data's precision, because a float32 15.1 is above a float64 15.1.
    limit = threshold.astype(rows.dtype)
    top, values = largest(rows, np.count_nonzero(rows > limit[:, None], axis=1).max() + 1)
    return _peaks(top, values, limit.astype(float), step, movable=False)


def largest(rows: np.ndarray, number: int) -> tuple[np.ndarray, np.ndarray]:
    """At least `number` of each row's largest values, descending, and how many values it has.

    The result is padded with -inf.
    """
    number = max(number, FEWEST_PEAKS)
    if (lacking := number - rows.shape[1]) > 0:
        rows = np.pad(rows, [(0, 0), (0, lacking)], constant_values=np.nan)
    values, ordered = np.full(len(rows), rows.shape[1]), np.array(rows, order="C")
    if np.isnan(ordered.max()):
        values -= np.count_nonzero(missing := np.isnan(ordered), axis=1)
        ordered[missing] = -np.inf
    ordered.partition(-number)
    return np.sort(ordered[:, -number:])[:, ::-1].astype(float), values


def _peaks(
    top: np.ndarray, values: np.ndarray, threshold: np.ndarray, step: float | None, *, movable: bool
) -> Peaks:
    with np.errstate(invalid="ignore", divide="ignore"):
        excess = np.fmax(top - threshold[:, None], 0)
        count = np.count_nonzero(excess, axis=1)
        mean = excess.sum(axis=1) / count
        gaps = top[:, :-1] - top[:, 1:]  # From each peak down to the next value.
        tied = (gaps <= _TIED * mean[:, None]) & (excess[:, :-1] > 0)
    ties, steps = np.count_nonzero(tied, axis=1), np.full(len(top), float(step or 0))
    if step is None and (some := np.flatnonzero(ties > 1)).size:
        apart = ~tied[some] & (excess[some, :-1] > 0) & np.isfinite(gaps[some])
        steps[some] = np.nan_to_num(gaps[some].min(axis=1, where=apart, initial=np.inf), posinf=0)
    coarse = (steps > (0 if step else _COARSE * mean)) & (count > 0)

    # Rounded values above the threshold were, before rounding, those above an interval's edge.
    if (some := np.flatnonzero(coarse | (movable & (steps > _SLIGHT * mean)))).size:
        width, lowest = steps[some], top[some, count[some] - 1]
        below = top[some, np.minimum(count[some], top.shape[1] - 1)]
        spans = np.maximum(np.ceil((lowest - threshold[some]) / width - 0.25), 1)
        edge = np.maximum(lowest - (spans - 0.5) * width, below + width / 2)
        threshold[some] = np.where(edge < lowest, edge, (lowest + below) / 2)
        excess[some] = np.maximum(top[some] - threshold[some, None], 0)
    flat = np.where(count < FEWEST_PEAKS, top[:, 0] == top[:, FEWEST_PEAKS - 1], count - ties < 3)
    return Peaks(threshold, excess, np.where(coarse, steps, 0), values, flat)


def days_of(times: np.ndarray) -> np.ndarray:
    return (times - times[0]) / np.timedelta64(1, "D")


def values_per_year(days: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Each series' own sampling rate, since stations report at different and changing intervals."""
    rates, present = np.full(len(rows), _rate(days)), ~np.isnan(rows)
    for row in np.flatnonzero(~present.all(axis=1)):
        rates[row] = _rate(days[present[row]])
    return rates


def _rate(days: np.ndarray) -> float:
    """A break of over a day, and of twice the usual step or more, is a gap and is left out."""
    if days.size < 2:
        return np.nan
    steps = np.diff(days)
    running = (steps <= 1) | (steps < 2 * np.median(steps))
    return (YEAR_DAYS - off_season(days)) / steps[running].mean()


def off_season(days: np.ndarray) -> float:
    """The days that are missing from every year, as in a record of winters; else 0."""
    if days.size < 2 or days[-1] - days[0] < 2 * YEAR_DAYS:
        return 0
    seen = np.flatnonzero(np.bincount((days % YEAR_DAYS).astype(int)))
    unseen = np.diff(seen, append=seen[0] + YEAR_DAYS).max() - np.median(np.diff(days))
    return unseen if unseen > _SHORTEST_OFF_SEASON else 0
