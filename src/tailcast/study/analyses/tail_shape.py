"""The shape of each point's tail, in every model and in the truth, on equal samples.

Intervals come from a jackknife that leaves out the same times at every point, which keeps all the
correlation between points.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from tailcast.pairing import Entry
from tailcast.scores.metric import Measure
from tailcast.scores.pareto.fit import USUAL_QUANTILE, excess_level
from tailcast.scores.pareto.peaks import FEWEST_PEAKS as FEWEST_EVENTS
from tailcast.scores.pareto.peaks import (
    FEWEST_YEARS,
    RUN_DAYS,
    Peaks,
    days_of,
    over_quantile,
    values_per_year,
)
from tailcast.scores.pareto.precision import evenly_rounded
from tailcast.study.analyses.tail_store import TRUTH, Store
from tailcast.study.analysis import Context, Outcome
from tailcast.study.estimation.estimates import Estimate
from tailcast.study.estimation.inference import student_quantile

PERIODS = (1, 10)  # Of return levels, in years.
FEWEST_PEAKS = 15
FEWEST_STARTS = round(FEWEST_PEAKS / (1 - USUAL_QUANTILE))
_FEWEST_STRONG = 5
_GROUPS, _BLOCKS = 10, 30  # Blocks of time are dealt into groups, so that none is one season.


def _period_labels(tail: str) -> list[str]:
    return [f"{tail} {years}-year" for years in PERIODS]


_shape = partial(Measure, per="tail", units="", better=None)
_level = partial(Measure, per="tail", bins=_period_labels, better=None)
XI = _shape("xi", title="Tail shape")
XI_TRUTH = _shape("xi_truth", title="Tail shape of the truth")
XI_GAP = _shape("xi_gap", title="Gap in tail shape", better=0)
XI_GAP_MEDIAN = _shape("xi_gap_median", title="Median gap in tail shape", better=0)
LEVEL = _level("return_level", title="Return level")
LEVEL_TRUTH = _level("return_level_truth", title="Return level of the truth")
LEVEL_GAP = _level("return_level_gap", title="Gap in return level", better=0)
MEASURES = (XI, XI_TRUTH, XI_GAP, XI_GAP_MEDIAN, LEVEL, LEVEL_TRUTH, LEVEL_GAP)


class Shapes:
    """One tail at one lead.

    `truth` and each of `models` is (sample, quantity, place). The samples are the whole, then the
    jackknife's. The quantities are xi, then the return levels.
    """

    def __init__(self, context: Context, store: Store, sign: int) -> None:
        self._context, self._store, self._sign = context, store, sign
        self.tail = "upper" if sign > 0 else "lower"
        self._days = days_of(context.ledger.starts[store.starts])
        block = np.arange(self._days.size) * _BLOCKS // self._days.size
        group = np.random.default_rng(0).permutation(_BLOCKS)[block] % _GROUPS
        self._kept = group != np.arange(-1, _GROUPS)[:, None]  # (sample, start)
        parts = zip(*context.each(self._of_tile, store.spill.tiles), strict=True)
        self.truth, *models = (np.concatenate(part, axis=2) for part in parts)
        self.models = dict(zip(store.members, models, strict=True))

    def _of_tile(self, tile: slice) -> list[np.ndarray]:
        values = self._sign * self._store.series(tile)
        values[TRUTH] = evenly_rounded(values[TRUTH])
        truth = over_quantile(values[TRUTH], USUAL_QUANTILE).located(values[TRUTH])
        years = self._kept.astype(np.float32) @ ~np.isnan(values[TRUTH].T)
        years /= values_per_year(self._days, values[TRUTH])
        years[:, years[0] < FEWEST_YEARS] = np.nan
        events = truth.declustered(self._days, RUN_DAYS)
        with np.errstate(invalid="ignore", divide="ignore"):
            rate = self._events_per_peak(truth, events.excess, years[0]) / years
            found = [self._fit(truth, rate)]
            for series in self._store.members.values():
                fits = np.array([self._fit(_alike(values[s], truth), rate) for s in series])
                found.append(np.nansum(fits, axis=0) / np.isfinite(fits).sum(axis=0, dtype="f4"))
            # Fits of all the peaks compare fairly, but those of long storms make the levels too
            # mild. So all move by what it takes to give the truth the levels of its events.
            lift = np.nan_to_num(self._fit(events, 1 / years, FEWEST_EVENTS) - found[0])
        lift[:, 0] = 0
        return [own + lift for own in found]

    def _events_per_peak(self, truth: Peaks, events: np.ndarray, years: np.ndarray) -> np.ndarray:
        """The extremal index, by (sample, place), from about the strongest event of each year.

        Milder events last longer above the threshold, and would make the levels too low. The
        truth's index serves for all: members of successive starts are less alike than successive
        observations, so their own would lift a perfect forecast's levels.
        """
        kept = self._kept[:, truth.when]
        number = np.fmax(years.round(), _FEWEST_STRONG).clip(max=events.shape[1]).astype(int)
        floor = np.take_along_axis(np.sort(events), -number[:, None], 1).clip(np.finfo(float).tiny)
        strong, peaks = (((e >= floor) & kept).sum(axis=2) for e in (events, truth.excess))
        return strong / peaks

    def _fit(self, peaks: Peaks, rate: np.ndarray, fewest: int = FEWEST_PEAKS) -> np.ndarray:
        """`rate` is the events a year that one peak stands for, by (sample, place)."""
        out = np.empty((len(self._kept), 1 + len(PERIODS), peaks.values.size), np.float32)
        for sample, kept in enumerate(self._kept):
            part = peaks.among(kept)
            xi, sigma = part.fit(fewest // 3 if sample else fewest)[:2]
            levels = excess_level(xi, sigma, np.outer(PERIODS, rate[sample] * part.count))
            out[sample, 0], out[sample, 1:] = xi, self._sign * (peaks.threshold + levels)
        return np.where(np.isnan(out) | np.isnan(out[0]), out[0], out)

    def outcome(self) -> Outcome:
        outcome, note = Outcome(), partial(Entry, lead_hours=self._store.hours)
        for model, own in self.models.items():
            outcome.estimates += self._estimates(model, own)
            if unfitted := np.isnan(own[0, 0] - self.truth[0, 0]).sum():
                reason = (
                    f"From the {self.tail} tail's fits only: at {unfitted:,} of {own.shape[2]:,} "
                    f"points, {model} or the truth has under {FEWEST_PEAKS} peaks, or all alike."
                )
                outcome.entries.append(note("left out", reason, model=model))
        if np.isnan(self.truth[0, 1:]).all():
            outcome.entries.append(note("not available", "Return levels need a year of starts."))
        return outcome

    def _estimates(self, model: str, own: np.ndarray) -> Iterator[Estimate]:
        places, gap = self._store.places, own - self.truth
        inside = self._context.areas.membership[:, places.zones]
        counted = np.isfinite(gap[0])[:, None] & inside  # (quantity, region, place)
        weights, regions = counted * places.weights, np.arange(len(inside))

        def mean(values: np.ndarray) -> np.ndarray:
            with np.errstate(invalid="ignore"):
                sums = np.einsum("sqp,qrp->srq", np.nan_to_num(values), weights)
                return sums / weights.sum(axis=2).T

        def row(measure: Measure, samples: np.ndarray, count: np.ndarray) -> Estimate:
            hours = np.full(regions.size, self._store.hours)
            return Estimate(
                measure, self.tail, model, None, hours, regions, *_jackknife(samples), count
            )

        count = counted.sum(axis=2).T
        rows = (XI, LEVEL, own), (XI_TRUTH, LEVEL_TRUTH, self.truth), (XI_GAP, LEVEL_GAP, gap)
        for shape, level, values in rows:
            means = mean(values)
            yield row(shape, means[:, :, 0], count[:, 0])
            yield row(level, means[:, :, 1:], count[:, 1:])
        medians = [_median(gap[:, 0, area > 0], area[area > 0]) for area in weights[0]]
        yield row(XI_GAP_MEDIAN, np.transpose(medians), count[:, 0])


def _alike(rows: np.ndarray, truth: Peaks) -> Peaks:
    """A member's peaks: as many as the truth has, and rounded as the truth is."""
    last = np.maximum(truth.values - 1, 1)
    usual = np.ceil(np.round(last * (1 - USUAL_QUANTILE), 9))
    # Ties cost a rounded series some peaks by chance, but a dry place has fewer for a reason.
    lacking = np.where(truth.step > 0, 0, usual - truth.count)
    quantile = np.minimum(USUAL_QUANTILE + lacking / last, 1)
    peaks = over_quantile(rows, quantile)
    if (finer := peaks.step < truth.step / 2).any():
        step, edge, rows = truth.step[finer, None], truth.threshold[finer, None], rows.copy()
        rows[finer] = edge + (np.floor((rows[finer] - edge) / step + 1e-2) + 0.5) * step
        peaks = over_quantile(rows, quantile)
    return peaks.located(rows)


def _median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted, of each row."""
    if not weights.size:
        return np.full(len(values), np.nan)
    order = values.argsort(axis=1)
    share = weights[order].cumsum(axis=1) / weights.sum()
    middle = np.transpose([(share < 0.5 + nudge).sum(axis=1) for nudge in (-1e-9, 1e-9)])
    return np.take_along_axis(values, np.take_along_axis(order, middle, 1), 1).mean(axis=1)


def _jackknife(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The value, and the ends of its 95% interval."""
    value = samples[0].astype(float)
    half = student_quantile(_GROUPS - 1) * np.sqrt((_GROUPS - 1) * samples[1:].var(axis=0))
    return value, value - half, value + half
