"""What a series says about each point's seasons: normals, records and rain categories."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tailcast.study.climate.series import Series
from tailcast.weather.times import HOUR

_HARMONICS = 2
_YEAR = 365.2425 * 24 * HOUR
_FEWEST_IN_MONTH = 20  # Values at one point, for its rain categories.
_SEEPS_DRY_SHARES = (0.1, 0.85)  # Outside these, SEEPS weighs single errors too heavily.


def month_of(times: np.ndarray) -> np.ndarray:
    """0 for January."""
    return times.astype("datetime64[M]").astype(int) % 12


def hour_of(times: np.ndarray) -> np.ndarray:
    return times.astype("datetime64[h]").astype(int) % 24


@dataclass(frozen=True, eq=False)
class Monthly:
    table: np.ndarray  # (row, calendar month, point)

    def __call__(self, valid: np.ndarray, points: slice) -> np.ndarray:
        return self.table[:, :, points].take(month_of(valid), axis=1).reshape(len(self.table), -1)


@dataclass(frozen=True, eq=False)
class Normals:
    """The mean and two annual harmonics, fitted for each hour of the day."""

    hours: np.ndarray  # For each of the 24, its row of `coefficients`.
    coefficients: np.ndarray  # (hour, term, point)
    covered: np.ndarray  # (hour, month, point): the fit is never stretched to unseen months.

    def __call__(self, valid: np.ndarray, points: slice) -> np.ndarray:
        rows, terms, months = self.hours[hour_of(valid)], _terms(valid), month_of(valid)
        normal = np.full((valid.size, points.stop - points.start), np.nan, self.coefficients.dtype)
        for row in np.unique(rows[rows >= 0]):
            at = rows == row
            fitted = terms[at].astype(normal.dtype) @ self.coefficients[row, :, points]
            normal[at] = np.where(self.covered[row, months[at], points], fitted, np.nan)
        return normal.reshape(1, -1)


def _terms(times: np.ndarray) -> np.ndarray:
    angles = 2 * np.pi * np.outer((times - np.datetime64(0, "s")) / _YEAR, range(1, _HARMONICS + 1))
    return np.hstack([np.ones((times.size, 1)), np.cos(angles), np.sin(angles)])


def normals(series: Series, valid: np.ndarray) -> Normals:
    """For the hours of the day that occur in `valid`."""
    own = hour_of(series.times)
    hours = np.intersect1d(own, hour_of(valid))
    terms, months = _terms(series.times), np.eye(12, dtype=np.float32)[month_of(series.times)]
    size = terms.shape[1]
    products = (terms[:, :, None] * terms[:, None, :]).reshape(-1, size * size)
    # Keeps the harmonics small where the series covers only one season.
    ridge = np.diag([1e-9] + [1e-6] * (size - 1))

    def of_slab(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fits = np.empty((hours.size, size, values.shape[1]), series.dtype)
        covered = np.empty((hours.size, 12, values.shape[1]), bool)
        for row, hour in enumerate(hours):
            at = own == hour
            present = ~np.isnan(values[at])
            weights = present[:, :1] if present.all() else present
            gram = (weights.T @ products[at]).reshape(-1, size, size)
            sums = np.where(present, values[at], 0).T @ terms[at]
            inverse = np.linalg.inv(gram + ridge * np.maximum(gram[:, :1, :1], 1))
            fits[row] = (inverse @ sums[:, :, None])[:, :, 0].T
            covered[row] = months[at].T @ weights > 0
        return fits, covered

    fits, covered = series.remembered(["normals", hours], lambda: series.by_point(of_slab))
    rows = np.full(24, -1)
    rows[hours] = np.arange(hours.size)
    return Normals(rows, fits, covered)


def monthly_extremes(series: Series) -> np.ndarray:
    """The lowest and highest value and the standard deviation, as (3, month, point)."""

    def summarise(values: np.ndarray) -> list[np.ndarray]:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        values -= low
        present = ~np.isnan(values)
        count = np.maximum(present.sum(axis=0), 1)
        values[~present] = 0
        mean, square = values.sum(axis=0) / count, np.einsum("tp,tp->p", values, values) / count
        return [low, high, np.sqrt(np.maximum(square - mean**2, 0))]

    return _by_month(series, ["extremes"], summarise)


def rain_categories(series: Series, dry_limit: float) -> np.ndarray:
    """The share of dry values, the dry limit, and the limit between light and heavy rain."""
    limit = series.dtype.type(dry_limit)

    def summarise(values: np.ndarray) -> list[np.ndarray]:
        count, wet = (~np.isnan(values)).sum(axis=0), (values > limit).sum(axis=0)
        dry = (count - wet) / np.maximum(count, 1)
        usable = (
            (count >= _FEWEST_IN_MONTH)
            & (dry >= _SEEPS_DRY_SHARES[0])
            & (dry <= _SEEPS_DRY_SHARES[1])
        )
        values.sort(axis=0)
        rank = np.clip(count - wet + (wet - 1) * 2 / 3, 0, np.maximum(count - 1, 0))
        below, above = (
            np.take_along_axis(values, f(rank).astype(int)[None], 0)[0] for f in (np.floor, np.ceil)
        )
        heavy = below + (above - below) * (rank % 1)
        return [np.where(usable, dry, np.nan), np.full_like(dry, limit), heavy]

    return _by_month(series, ["rain", dry_limit], summarise)


def _by_month(
    series: Series, facts: list, summarise: Callable[[np.ndarray], list[np.ndarray]]
) -> np.ndarray:
    months = month_of(series.times)

    def of_slab(values: np.ndarray) -> list[np.ndarray]:
        table = np.full((3, 12, values.shape[1]), np.nan, series.dtype)
        for month in np.unique(months):
            table[:, month] = summarise(values[months == month])
        return [table]

    return series.remembered(facts, lambda: series.by_point(of_slab))[0]
