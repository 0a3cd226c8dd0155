"""What a fitted tail shows, in sentences."""

from collections.abc import Iterator

import numpy as np

from tailcast.scores.pareto.fit import FLAGS, NORMAL_975
from tailcast.scores.pareto.peaks import off_season
from tailcast.study.extremes.fitting import PERIODS, Fitted
from tailcast.study.extremes.tables import place_names
from tailcast.weather.times import time_text


def findings(fitted: Fitted, *, declustered: bool) -> list[str]:
    """One paragraph on the fit, and one on the record."""
    subject = f"{fitted.sampled.field.variable}, {fitted.tail} tail:"
    parts = [_shape(fitted, "separate events" if declustered else "peaks"), *_levels(fitted)]
    return [" ".join([subject, *parts]), *(f"{subject} {record}" for record in _record(fitted))]


def _shape(fitted: Fitted, peaks: str) -> str:
    fit = fitted.fit
    if not (fitted_at := np.isfinite(fit.xi)).any():
        flags, counts = np.unique(fit.flag, return_counts=True)
        return f"no fit, because {FLAGS[flags[counts.argmax()]]}."
    if fit.xi.size > 1:
        low, middle, high = np.quantile(fit.xi[fitted_at], [0.1, 0.5, 0.9])
        count = np.median(fit.peaks[fitted_at])
        of_all = "" if fitted_at.all() else f" of {fitted_at.size:,}"
        return (
            f"at {fitted_at.sum():,}{of_all} points, each with about {count:,.0f} {peaks}, the "
            f"median xi is {middle:.2f}; 80% lie from {low:.2f} to {high:.2f}."
        )
    xi, doubt = fit.xi[0], NORMAL_975 * np.nan_to_num(fit.xi_error[0])
    kind = "cannot be told from an exponential one"
    if abs(xi) > doubt:
        kind = "is heavy" if xi > 0 else "is bounded"
    return (
        f"{fit.peaks[0]:,} {peaks} {'above' if fit.sign > 0 else 'below'} "
        f"{_amount(fitted, fit.threshold[0])} give sigma {fit.sigma[0]:#.4g} and xi {xi:.4f}, so "
        f"the tail {kind}."
    )


def _levels(fitted: Fitted) -> Iterator[str]:
    sampled, levels = fitted.sampled, fitted.levels
    if not sampled.timed:
        yield "For return levels, give the number of values in a year with --per-year."
    if not (known := np.flatnonzero(np.isfinite(levels[:, 0]).any(axis=1))).size:
        return
    # The most extreme of many estimates would be mostly noise.
    longest = levels[known[-1], 0]
    point = int(np.nanargmin(np.abs(longest - np.nanmedian(longest))))
    value, low, high = levels[known[-1], :, point]
    where = f"{_at(fitted, point)}, the median point," if longest.size > 1 else ""
    span = f" (95% interval {_number(low)} to {_number(high)})" if np.isfinite(low) else ""
    yield (
        f"The {PERIODS[known[-1]]}-year level{where} is {_amount(fitted, value)}{span}, "
        f"from {fitted.years[point]:.1f} years of values."
    )
    if days := off_season(sampled.days):
        yield f"The same {days:.0f} days are missing every year, so levels are for the rest of it."


def _record(fitted: Fitted) -> Iterator[str]:
    if fitted.records is None or fitted.records.empty:
        return
    best = fitted.records.iloc[np.argmax(fitted.fit.sign * fitted.records.value)]
    when = f"on {time_text(np.datetime64(best.time))}" if "time" in best else f"in row {best.row}"
    before = f", which broke {_amount(fitted, best.previous)}" if np.isfinite(best.previous) else ""
    yield (
        f"the record is {_amount(fitted, best.value)}{_at(fitted, best.point)} {when}{before}. "
        "records.csv lists them all."
    )


def _at(fitted: Fitted, point: int) -> str:
    space = fitted.sampled.field.space
    return f" at {place_names(space, np.array([point]))[0]}" if space.size > 1 else ""


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"


def _amount(fitted: Fitted, value: float) -> str:
    return f"{_number(value)} {fitted.sampled.field.units or ''}".strip()
