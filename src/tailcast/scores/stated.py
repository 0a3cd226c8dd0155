"""Forecasts that state their distribution instead of drawing members from it."""

import numpy as np

from tailcast.scores.ensemble import Scratch
from tailcast.scores.pair import Pair

_PIT_BINS = 20
_TINY_DEVIATION = 1e-12  # Lets a deviation of zero pass through the same formulas.


class EvenQuantiles(Pair):
    """Members that are evenly spaced quantiles. They are a distribution, not a sample of one."""

    fair = False

    def __init__(
        self, block: np.ndarray, truth: np.ndarray, scratch: Scratch, levels: np.ndarray
    ) -> None:
        super().__init__(block, truth, scratch)
        self._levels = np.concatenate([[0], levels, [1]])

    def rank_span(self) -> tuple[np.ndarray, np.ndarray, int]:
        below, equal = self.position.astype(int)
        edges = self._levels * (self.size + 1)
        return edges[below], edges[below + equal + 1], self.size + 1


class FewQuantiles(Pair):
    """Quantiles such as P10, P50 and P90. As a pair of one member, it is their median."""

    def __init__(
        self, block: np.ndarray, truth: np.ndarray, scratch: Scratch, levels: np.ndarray
    ) -> None:
        super().__init__(median_of(block, levels), truth, scratch)
        self._stated = dict(zip(levels.round(6), np.moveaxis(block, 2, 0), strict=True))

    def stated_quantile(self, level: float) -> np.ndarray | None:
        values = self._stated.get(round(level, 6))
        return np.full(self.points, np.nan) if values is None else values.ravel()


def median_of(block: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Of a (time, lead, quantile, point) block; missing where any quantile is."""
    weights = np.array([np.interp(0.5, levels, row) for row in np.eye(levels.size)], block.dtype)
    return (block * weights[:, None]).sum(axis=2, keepdims=True)


def mean_of_gaussian(block: np.ndarray) -> np.ndarray:
    """Of a (time, lead, mean and deviation, point) block; missing where either is."""
    return np.where(np.isnan(block[:, :, 1:]), np.nan, block[:, :, :1])


class Gaussian(Pair):
    """A mean and a standard deviation, taken as a normal distribution and scored in closed form."""

    fair = False

    def __init__(self, block: np.ndarray, truth: np.ndarray, scratch: Scratch) -> None:
        super().__init__(mean_of_gaussian(block), truth, scratch)
        self._centre = block[:, :, 0].astype(float).ravel()
        self._deviation = np.maximum(block[:, :, 1].astype(float).ravel(), _TINY_DEVIATION)
        self.variance = np.square(self._deviation)

    def stated_quantile(self, level: float) -> np.ndarray | None:
        from scipy.special import ndtri

        return self._centre + self._deviation * ndtri(level)

    def rank_span(self) -> tuple[np.ndarray, np.ndarray, int]:
        position = _cdf(self._standard(self.truth)) * _PIT_BINS
        return position, position, _PIT_BINS

    def crps(self, threshold: np.ndarray | None = None, sign: int = 0) -> np.ndarray:
        """The integral of (F - H)^2 beyond the threshold, by symmetry always an upper tail."""
        z = self._standard(self.truth) * (sign or 1)
        if threshold is None:
            score = _squared_cdf_integral(z) + _squared_cdf_integral(-z)
        else:
            limit = self._standard(threshold) * sign
            z = np.maximum(z, limit)
            score = (
                _squared_cdf_integral(z) - _squared_cdf_integral(limit) + _squared_cdf_integral(-z)
            )
        return np.array([self._deviation * score] * 2)

    def beyond(self, threshold: np.ndarray, sign: int) -> np.ndarray:
        z = self._standard(threshold) * sign
        probability = _cdf(-z)
        return np.array([probability, sign * self._deviation * (_density(z) - z * probability)])

    def _standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self._centre) / self._deviation


def _cdf(z: np.ndarray) -> np.ndarray:
    from scipy.special import ndtr

    return ndtr(z)


def _density(z: np.ndarray) -> np.ndarray:
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)


def _squared_cdf_integral(z: np.ndarray) -> np.ndarray:
    """Of the squared normal distribution function, from minus infinity to z."""
    cdf = _cdf(z)
    return z * cdf * cdf + 2 * _density(z) * cdf - _cdf(np.sqrt(2) * z) / np.sqrt(np.pi)
