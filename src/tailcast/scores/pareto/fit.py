"""Generalised Pareto fits to the tails of many series at once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.scores.arrays.inputs import as_floats, sign_of
from tailcast.scores.pareto.peaks import FEWEST_PEAKS, Peaks, over_quantile, over_threshold
from tailcast.scores.pareto.precision import evenly_rounded

USUAL_QUANTILE = 0.95
NORMAL_975 = 1.959963984540054

FLAGS = {
    "ok": "",
    "empty": "there are no values",
    "infinite": "some values are infinite",
    "constant": "the most extreme values are all, or nearly all, the same",
    "too short": f"there are fewer than {FEWEST_PEAKS} peaks",
    "no estimate": "the tail ends so abruptly (xi below -1) that no estimate exists",
    "irregular": "xi is below -0.5, where standard errors do not hold",
}

_LOW_BIAS = 2.0  # By simulation, levels are this many standard errors low, over sqrt(peaks).
_TILE_VALUES = 2**19  # Stays in cache.


@dataclass(frozen=True, eq=False)
class ParetoFit:
    """One entry for each series. Unless `flag` is "ok" or "irregular", the estimates are NaN.

    Attributes:
        xi: The shape: above 0 is a heavy tail, below 0 a bounded one.
        sigma: The scale, in the data's units.
        threshold: What the peaks lie beyond.
        xi_error: The standard error, which takes the peaks to be independent.
        sigma_error: Likewise.
        covariance: Of the two estimates.
        peaks: How many were fitted.
        values: How many are present.
        mean_excess: Of the peaks over the threshold.
        step: The rounding step, where values were fitted as intervals; else 0.
        flag: "ok", or why there is no estimate or no error.
        sign: -1 for a lower tail.
    """

    xi: Any
    sigma: Any
    threshold: Any
    xi_error: Any
    sigma_error: Any
    covariance: Any
    peaks: Any
    values: Any
    mean_excess: Any
    step: Any
    flag: Any
    sign: int = 1

    def return_level(self, years: float, *, per_year: Any) -> Any:
        """What a peak passes once in `years` on average, at `per_year` values a year.

        NaN if that is short of the threshold, where the fit says nothing.
        """
        return self._level(self.xi, self.sigma, self._expected(years * per_year))

    def return_interval(self, years: float, *, per_year: Any) -> tuple[Any, Any]:
        """The level's 95% interval, which is skewed like the profile likelihood's.

        It moves the parameters along the line on which the level changes most for their errors,
        measured in log(1 + xi), log(sigma) and the log of the rate, where those are nearly normal.
        """
        xi, sigma, expected = self.xi, self.sigma, self._expected(years * per_year)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            excess = excess_level(xi, sigma, expected)
            by_xi = (excess_level(xi + 1e-6, sigma, expected) - excess) / 1e-6
            by_sigma, by_rate = excess / sigma, sigma * expected**xi
            to_xi = by_xi * self.xi_error**2 + by_sigma * self.covariance
            to_sigma = by_xi * self.covariance + by_sigma * self.sigma_error**2
            to_rate = by_rate * (1 / self.peaks - 1 / self.values)
            error = np.sqrt(by_xi * to_xi + by_sigma * to_sigma + by_rate * to_rate)

            def end(side: int) -> Any:
                move = (side * NORMAL_975 + _LOW_BIAS / np.sqrt(self.peaks)) / error
                return self._level(
                    (1 + xi) * np.exp(move * to_xi / (1 + xi)) - 1,
                    sigma * np.exp(move * to_sigma / sigma),
                    np.maximum(expected * np.exp(move * to_rate), 1),
                )

            return end(-self.sign), end(self.sign)

    def _expected(self, values: Any) -> Any:
        with np.errstate(invalid="ignore"):
            return values * (self.peaks / self.values)

    def _level(self, xi: Any, sigma: Any, expected: Any) -> Any:
        return self.threshold + self.sign * excess_level(xi, sigma, expected)


def excess_level(xi: Any, sigma: Any, expected: Any) -> Any:
    """The excess that one in `expected` peaks passes; NaN if that is fewer than one."""
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        logarithm = np.sqrt(np.log(expected)) ** 2  # NaN, not negative, for NumPy and xarray.
        shape = xi + 1e-300  # The limit at 0 is the exponential's.
        return sigma * (np.expm1(shape * logarithm) / shape)


def fit_gpd(
    values: Any,
    axis: int = 0,
    *,
    dim: str | None = None,
    quantile: float | None = None,
    threshold: Any = None,
    tail: str = "upper",
    decluster: int = 0,
    step: float | None = None,
) -> ParetoFit:
    """Fit a generalised Pareto distribution to each series' tail, by maximum likelihood.

    The chance that a peak passes the threshold by more than z is `(1 + xi z / sigma)^(-1 / xi)`
    (Coles, 2001). NaN is skipped, and a series that cannot be fitted is flagged.

    Args:
        values: Any number of series.
        axis: Where time lies in a NumPy array.
        dim: Its name in xarray; by default "time", if there is one.
        quantile: Peaks lie strictly beyond each series' own: 0.95, mirrored for the lower tail.
        threshold: In place of a quantile: one number, or one for each series.
        tail: "upper" or "lower".
        decluster: Peaks at most this many places apart form a cluster, whose largest alone counts.
        step: The rounding, in place of detecting it. Rounded values are fitted as intervals, and 0
            takes them as exact.

    Returns:
        Each series' `xi`, `sigma`, `threshold`, `peaks` and `flag`, with errors and return levels.

    Examples:
        >>> import numpy as np
        >>> from tailcast.scores import fit_gpd
        >>> fit = fit_gpd(np.random.default_rng(0).exponential(2.0, 200_000))
        >>> int(fit.peaks), round(float(fit.sigma), 1), bool(abs(fit.xi) < 0.03)
        (10000, 2.0, True)
    """
    if decluster < 0 or not 0 <= (step or 0) < np.inf:
        raise InputError("Neither decluster nor step can be negative.")
    level = checked_quantile(quantile, threshold, tail)
    sign, like = sign_of(tail), None
    if hasattr(values, "dims"):
        axis, like, threshold = _unlabelled(values, axis, dim, threshold)
    series, shape = _as_series(values, axis)
    try:
        limits = None if threshold is None else np.full(shape, threshold, float).ravel() * sign
    except ValueError:
        raise InputError(f"Give one threshold, or one for each series, as {shape}.") from None

    fits, height = [], max(1, _TILE_VALUES // max(1, series.shape[1]))
    for first in range(0, len(series), height):
        tile = slice(first, first + height)
        # Copied as it lies, because turning it is faster in cache.
        rows = series[tile].copy(order="K") if sign > 0 else -series[tile]
        if step is None:
            rows = evenly_rounded(rows)
        peaks = (
            over_quantile(rows, level, step)
            if limits is None
            else over_threshold(rows, limits[tile], step)
        )
        if decluster:
            peaks = peaks.located(rows).declustered(np.arange(rows.shape[1] + 1), decluster)
        fits.append(fit_peaks(peaks, sign))
    whole = joined(fits)
    shaped = {name: getattr(whole, name).reshape(shape)[()] for name in _ARRAYS}
    if like is not None:
        shaped = {n: type(like)(a, like.coords, like.dims, n) for n, a in shaped.items()}
    return replace(whole, **shaped)


def checked_quantile(quantile: float | None, threshold: Any, tail: str | None) -> float:
    if tail not in ("upper", "lower", None):
        raise InputError(f"The tail is 'upper' or 'lower', not {tail!r}.")
    if quantile is not None and threshold is not None:
        raise InputError("Give a quantile or a threshold, not both.")
    if quantile is not None and not 0 < quantile < 1:
        raise InputError(f"The quantile lies between 0 and 1, such as 0.95, not {quantile:g}.")
    if quantile is not None and quantile < 0.5 and tail != "upper":
        raise InputError(f"A lower tail mirrors the quantile: give {1 - quantile:g} for it.")
    return quantile or USUAL_QUANTILE


def fit_peaks(peaks: Peaks, sign: int) -> ParetoFit:
    """`peaks` are those of the series times `sign`."""
    xi, sigma, xi_variance, covariance, sigma_variance = found = peaks.fit()
    total = peaks.excess.sum(axis=1)
    faults = [peaks.values == 0, np.isinf(total), peaks.flat, np.isnan(xi), xi <= -1, xi < -0.5]
    flag = np.select(faults, list(FLAGS)[1:], "ok")
    found[2:, xi < -0.5] = np.nan
    found[:, xi <= -1] = np.nan
    with np.errstate(invalid="ignore"):
        errors = np.sqrt(xi_variance), np.sqrt(sigma_variance), covariance
        sample = peaks.count, peaks.values, total / peaks.count, peaks.step
    return ParetoFit(xi, sigma, sign * peaks.threshold, *errors, *sample, flag, sign)


_ARRAYS = [field.name for field in fields(ParetoFit) if field.name != "sign"]


def joined(fits: Sequence[ParetoFit]) -> ParetoFit:
    arrays: dict[str, Any] = {n: np.concatenate([getattr(f, n) for f in fits]) for n in _ARRAYS}
    return replace(fits[0], **arrays)


def _as_series(values: Any, axis: int) -> tuple[np.ndarray, tuple[int, ...]]:
    """As (series, time) floats, with the shape of the other axes."""
    array = as_floats(values, "the values")
    if not -array.ndim <= axis < array.ndim:
        raise InputError(f"Give an array of numbers that has time along axis {axis}.")
    moved = np.moveaxis(array, axis, -1)
    if not (size := int(np.prod(moved.shape[:-1]))):
        raise InputError(f"An array of shape {array.shape} holds no series to fit.")
    return moved.reshape(size, moved.shape[-1]), moved.shape[:-1]


def _unlabelled(values: Any, axis: int, dim: str | None, threshold: Any) -> tuple[int, Any, Any]:
    """The axis of time, an array labelled like the result, and the threshold laid out like it."""
    import xarray as xr

    if not isinstance(values, xr.DataArray):
        raise InputError("Give one variable of the Dataset, as in data['rain'].")
    by_axis = values.dims[axis] if -values.ndim <= axis < values.ndim else axis
    name = dim or ("time" if "time" in values.dims and axis == 0 else by_axis)
    if name not in values.dims:
        raise InputError(f"There is no dimension '{name}'. Choose dim from {values.dims}.")
    like = values.isel({name: slice(0)}).sum([name])
    if isinstance(threshold, xr.DataArray):
        try:
            threshold = xr.align(threshold, like, join="exact")[0].broadcast_like(like)
        except ValueError:
            raise InputError("The threshold's coordinates differ from the values'.") from None
        threshold = threshold.transpose(..., *like.dims).values
    return values.get_axis_num(name), like, threshold
