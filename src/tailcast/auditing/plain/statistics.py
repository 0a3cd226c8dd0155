"""What each pair adds to a study's ledger, under the ledger's names."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tailcast.auditing.plain import formulas

# Each is the name of a sum, its (pair, ...) terms, and the size of what was added to make them,
# which is what rounding is measured against.
Terms = Iterator[tuple[str, np.ndarray, np.ndarray | float]]

RARITY = np.array([90, 92, 94, 96, 98, 99, 99.5])  # Percentiles at which the upper bins start.
_PROBABILITY_EDGES = np.array([0, 1, 2, 5, 10, 20, 40, 50, 60, 80, *range(100, 1001, 50)]) / 1000
_SEVERITY_BINS = 20


@dataclass(frozen=True)
class Pairs:
    """One model's pairs in the common sample. For a lower tail, all values are negated."""

    members: np.ndarray  # (member, pair)
    truth: np.ndarray
    fair: bool  # The members are draws, not quantiles.
    limits: np.ndarray | None = None  # (row, pair): an event's threshold, or a tail's edges.
    sign: int = 1

    def beyond(self, limits: np.ndarray, sign: int) -> "Pairs":
        x, y, t = (sign * values for values in (self.members, self.truth, limits))
        return replace(self, members=x, truth=y, limits=t, sign=sign)

    @property
    def limit(self) -> np.ndarray:
        assert self.limits is not None
        return self.limits[0]

    @cached_property
    def error(self) -> np.ndarray:
        return formulas.mean(self.members - self.truth)

    @cached_property
    def miss(self) -> np.ndarray:
        return formulas.mean(np.abs(self.members - self.truth))

    @property
    def variance(self) -> np.ndarray:
        return formulas.variance(self.members)

    def compute_crps(self, fair: bool) -> np.ndarray:
        return formulas.crps(self.members, self.truth, fair)


class CircularPairs(Pairs):
    """Pairs of directions in degrees."""

    @cached_property
    def error(self) -> np.ndarray:
        return formulas.compute_angle(formulas.compute_mean_direction(self.members), self.truth)

    @property
    def variance(self) -> np.ndarray:
        angles = formulas.compute_angle(self.members, formulas.compute_mean_direction(self.members))
        others = formulas.count(self.members) - 1
        return np.nansum(angles**2, axis=0) / np.where(others > 0, others, np.nan)

    @cached_property
    def miss(self) -> np.ndarray:
        return 1 + formulas.mean(np.abs(formulas.compute_angle(self.members, self.truth)))

    def compute_crps(self, fair: bool) -> np.ndarray:
        return formulas.compute_circular_crps(self.members, self.truth, fair)


def errors(pairs: Pairs) -> Terms:
    yield "error", pairs.error, pairs.miss
    yield "absolute", np.abs(pairs.error), pairs.miss
    yield "squared", pairs.error**2, pairs.miss**2


def crps(pairs: Pairs) -> Terms:
    yield "crps", pairs.compute_crps(pairs.fair), pairs.miss
    yield "empirical", pairs.compute_crps(False), pairs.miss


def dispersion(pairs: Pairs) -> Terms:
    variance = pairs.variance
    squared = pairs.error**2 - pairs.fair * variance / formulas.count(pairs.members)
    yield "weight", np.isfinite(variance), 1
    yield "count", np.isfinite(variance), 1
    yield "variance", np.nan_to_num(variance), pairs.miss**2 + np.nan_to_num(variance)
    yield "squared", np.nan_to_num(squared), pairs.miss**2 + np.nan_to_num(variance)


def ranks(pairs: Pairs) -> Terms:
    if pairs.fair:
        span = formulas.rank_span(pairs.members, pairs.truth)
        yield "ranks", formulas.shares(*span, len(pairs.members) + 1), len(pairs.members)


def tail_crps(pairs: Pairs) -> Terms:
    x, y = np.maximum(pairs.members, pairs.limit), np.maximum(pairs.truth, pairs.limit)
    scores, reached = np.zeros(y.shape), (x > pairs.limit).any(axis=0) | (y > pairs.limit)
    scores[reached] = formulas.crps(x[:, reached], y[reached], pairs.fair)
    yield "crps", scores, pairs.miss * reached


def occurrence(pairs: Pairs) -> Terms:
    yield "observed", pairs.truth > pairs.limit, 0
    yield "probability", formulas.probability(pairs.members, pairs.limit), 0
    yield from _brier(pairs)


def _brier(pairs: Pairs) -> Terms:
    """The fair score is a difference, which is zero but for rounding if one member is wrong."""
    size = formulas.probability(pairs.members, pairs.limit) + (pairs.truth > pairs.limit)
    yield "brier", formulas.brier(pairs.members, pairs.truth, pairs.limit, pairs.fair), size


def record_calls(pairs: Pairs) -> Terms:
    broken = pairs.truth > pairs.limit
    called = formulas.probability(pairs.members, pairs.limit) >= 0.5
    yield "broken", broken, 0
    yield "called", called, 0
    yield "hit", broken & called, 0
    yield from _brier(pairs)


def outcomes(pairs: Pairs) -> Terms:
    bins = np.searchsorted(_PROBABILITY_EDGES, formulas.probability(pairs.members, pairs.limit))
    inside = bins[:, None] == np.arange(_PROBABILITY_EDGES.size)
    happened = (pairs.truth > pairs.limit)[:, None]
    yield "events", inside & happened, 0
    yield "quiet", inside & ~happened, 0


def excess_ranks(pairs: Pairs) -> Terms:
    happened = pairs.truth > pairs.limit
    beyond = np.where(pairs.members > pairs.limit, pairs.members, np.nan)
    yield "observed", happened, 0
    yield "probability", formulas.probability(pairs.members, pairs.limit), 0
    yield "unreached", happened & np.isnan(beyond).all(axis=0), 0
    if pairs.fair:
        start, stop = formulas.rank_span(beyond, pairs.truth)
        shares = np.pad(formulas.shares(start, stop, _SEVERITY_BINS), ((0, 0), (1, 0)))
        yield "pit", happened * (start + stop) / 2, 0
        yield "ranked", happened[:, None] * shares, happened


def rarity(pairs: Pairs) -> Terms:
    """The error, weight and number of pairs in each bin of the observation."""
    inside = ((pairs.truth > pairs.limits).sum(axis=0) - 1)[:, None] == np.arange(RARITY.size)
    yield "observed:0", inside * pairs.sign * pairs.error[:, None], pairs.miss * inside.any(axis=1)
    yield "observed:1", inside, 0


# By the name under which a ledger stores each statistic.
STATISTICS = {
    "errors": errors,
    "crps": crps,
    "dispersion": dispersion,
    "ranks": ranks,
    "tail_crps": tail_crps,
    "occurrence": occurrence,
    "record_calls": record_calls,
    "outcomes": outcomes,
    "excess_ranks": excess_ranks,
    "rarity": rarity,
}
