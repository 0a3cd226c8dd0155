"""One tail of one variable: its fit at every point, other thresholds' fits, and its records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tailcast.scores.pareto.fit import NORMAL_975, ParetoFit, fit_peaks, joined
from tailcast.scores.pareto.peaks import (
    FEWEST_YEARS,
    RUN_DAYS,
    Peaks,
    over_quantile,
    over_threshold,
    values_per_year,
)
from tailcast.scores.pareto.precision import evenly_rounded
from tailcast.study.climate.series import Series
from tailcast.study.extremes.reading import Sampled

PERIODS = (1, 10, 50, 100)  # Of return levels, in years.
FURTHEST = 10  # A period is at most this many times the record's length.
LISTED_POINTS = 50
_OTHER_QUANTILES = (0.9, 0.925, 0.95, 0.975, 0.99, 0.995, 0.998)


@dataclass(frozen=True)
class Method:
    quantile: float
    threshold: float | None  # In place of the quantile.
    decluster: bool
    records: bool

    @property
    def settings(self) -> dict[str, Any]:
        """For the receipt."""
        return {
            "quantile": float(self.quantile) if self.threshold is None else None,
            "threshold": None if self.threshold is None else float(self.threshold),
            "decluster": self.decluster,
            "records": self.records,
        }


@dataclass(frozen=True, eq=False)
class Fitted:
    """The tables name each place by its index, as `point`."""

    sampled: Sampled
    tail: str
    fit: ParetoFit
    per_year: np.ndarray  # Values a year at each point; NaN if that is not known.
    thresholds: pd.DataFrame
    records: pd.DataFrame | None

    @cached_property
    def years(self) -> np.ndarray:
        """The length of each point's record, gaps left out."""
        return self.fit.values / self.per_year

    @cached_property
    def levels(self) -> np.ndarray:
        """(period, value and the interval's ends, point)."""
        fit, rate = self.fit, self.per_year
        levels = [
            [fit.return_level(years, per_year=rate), *fit.return_interval(years, per_year=rate)]
            for years in PERIODS
        ]
        needed = FEWEST_YEARS * np.maximum(np.array(PERIODS) / FURTHEST, 1)
        return np.where(self.years >= needed[:, None, None], levels, np.nan)


def fit_tail(sampled: Sampled, series: Series, tail: str, method: Method) -> Fitted:
    sign = 1 if tail == "upper" else -1
    listed = np.unique(np.linspace(0, series.size - 1, LISTED_POINTS).round().astype(int))

    def fit(peaks: Peaks, rows: np.ndarray) -> ParetoFit:
        if method.decluster:
            peaks = peaks.located(rows).declustered(sampled.days, RUN_DAYS)
        return fit_peaks(peaks, sign)

    fits, thresholds, records = [], [], []
    per_year = np.full(series.size, sampled.per_year or np.nan, float)
    for slab in series.slabs:
        rows = np.multiply(series.read(slab).T, sign, order="C")
        if sampled.dated and sampled.per_year is None:
            per_year[slab] = values_per_year(sampled.days, rows)
        if method.records:
            records.append(_records(sampled, rows, slab.start, sign))
        rows = evenly_rounded(rows)
        if method.threshold is None:
            fits.append(fit(over_quantile(rows, method.quantile), rows))
        else:
            fits.append(
                fit(over_threshold(rows, np.full(len(rows), sign * method.threshold)), rows)
            )
        if (points := listed[(listed >= slab.start) & (listed < slab.stop)]).size:
            some = rows[points - slab.start]
            thresholds += [
                _diagnostics(fit(over_quantile(some, quantile), some), points, quantile)
                for quantile in _OTHER_QUANTILES
            ]
    return Fitted(
        sampled,
        tail,
        joined(fits),
        per_year,
        pd.concat(thresholds).sort_values(["point", "quantile"]),
        pd.concat(records) if records else None,
    )


def _diagnostics(fit: ParetoFit, points: np.ndarray, quantile: float) -> pd.DataFrame:
    """Above a threshold that is high enough, xi and the modified scale stay level (Coles, 2001)."""
    return pd.DataFrame(
        {
            "point": points,
            "quantile": quantile,
            "threshold": fit.threshold,
            "peaks": fit.peaks,
            "mean_excess": fit.mean_excess,
            "xi": fit.xi,
            "xi_low": fit.xi - NORMAL_975 * fit.xi_error,
            "xi_high": fit.xi + NORMAL_975 * fit.xi_error,
            "sigma": fit.sigma,
            "modified_scale": fit.sigma - fit.xi * fit.sign * fit.threshold,
            "flag": fit.flag,
        }
    )


def _records(sampled: Sampled, rows: np.ndarray, first_point: int, sign: int) -> pd.DataFrame:
    """Each event that beat all before it, at its peak.

    In the first year nearly anything is a record, so one is listed only if it still stands.
    """
    best = np.fmax.accumulate(rows, axis=1)
    before = np.pad(best[:, :-1], [(0, 0), (1, 0)], constant_values=np.nan)
    point, time = np.nonzero(~np.isnan(rows) & ~(rows <= before))
    days = sampled.days[time]
    is_first = np.diff(point, prepend=-1) > 0
    opens = is_first | (np.diff(days, prepend=0) > RUN_DAYS)
    closes, stands = np.roll(opens, -1), np.roll(is_first, -1)
    settling = 365 if sampled.timed else sampled.days[-1] / 10
    age = days - days[is_first][np.cumsum(is_first) - 1]
    when = sampled.field.times[time[closes]]
    table = pd.DataFrame(
        {
            "point": first_point + point[closes],
            **({"time": when} if sampled.dated else {"row": when.astype(int)}),
            "value": sign * rows[point[closes], time[closes]],
            "previous": sign * before[point[opens], time[opens]],
            "stands": stands[closes],
        }
    )
    return table[(stands | (age >= settling))[closes]]
