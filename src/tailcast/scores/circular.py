"""A pair of directions, whose errors, spread and CRPS are measured around the circle."""

import numpy as np

from tailcast.scores.ensemble import Scratch, read_only
from tailcast.scores.pair import Pair
from tailcast.weather.directions import compute_circular_mean, wrap_difference


class CircularPair(Pair):
    """Members and truth in degrees.

    `mean` is the circular mean, `error` its difference from the truth in [-180, 180), and
    `variance` the mean squared angle between the members and `mean`. The CRPS has the angular
    distance in place of the absolute difference. Ranks and thresholds are undefined.
    """

    def __init__(self, block: np.ndarray, truth: np.ndarray, scratch: Scratch) -> None:
        super().__init__(block, truth, scratch)
        members, observed = self.members.astype(float), self.truth.astype(float)
        mean = compute_circular_mean(members) if self.size > 1 else members[0]
        self.__dict__["mean"] = self._to_result(mean % 360)
        self.error = self._to_result(wrap_difference(mean - observed))
        if self.size == 1:
            return
        count = np.where(self.count > 0, self.count, np.nan).astype(float)
        squares = np.nansum(wrap_difference(members - mean) ** 2, axis=0)
        self.variance = self._to_result(squares / np.where(count > 1, count - 1, np.nan))
        distance = np.nansum(np.abs(wrap_difference(members - observed)), axis=0) / count
        pairwise = sum(
            np.nansum(np.abs(wrap_difference(members[:index] - members[index])), axis=0)
            for index in range(1, self.size)
        )
        divisors = count * np.array([np.maximum(count - 1, 1), count])
        self._crps = self._to_result(
            np.where(np.isnan(observed), np.nan, distance - pairwise / divisors)
        )

    def _to_result(self, values: np.ndarray) -> np.ndarray:
        return read_only(values.astype(self.dtype))
