"""Intervals and tests from a ledger's sums.

Forecast errors persist for days, so cases are resampled in blocks: a circular block bootstrap
(Politis and Romano, 1992), with the same draws for every model. With few blocks its variance is
too small and too noisy, so it is scaled by B / (B - 1) and paired with Student's t on B - 1
degrees of freedom.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from tailcast.scores.metric import POSITIVE, Metric, Sums

FEWEST_CASES = 9  # Nine blocks let a permutation test reach p = 0.004.
_FIRST_QUANTILES = (12.7062, 4.3027, 3.1824, 2.7764, 2.5706, 2.4469, 2.3646)
_SEED = 20220218
_MOST_UNDEFINED = 0.025  # Of the resamples. More, and the score rests on too few blocks.


@dataclass(frozen=True, eq=False)
class Design:
    """How a run of cases is resampled. Row 0 of each matrix leaves the sample as it is."""

    draws: np.ndarray  # (1 + resamples, case): how often each case is drawn.
    swaps: np.ndarray  # (1 + permutations, case): 1 where the two models change places.
    blocks: int

    @property
    def factor(self) -> float:
        """From the resamples' standard deviation to the half-width of the interval."""
        return _factor(self.blocks)

    def factors(self, values: np.ndarray) -> np.ndarray:
        """The same for scores that rest on so many values each, which fill no more blocks."""
        return self._factors[np.rint(values).clip(0, self.blocks).astype(int)]

    @cached_property
    def _factors(self) -> np.ndarray:
        return np.array([_factor(blocks) for blocks in range(self.blocks + 1)])


def _factor(blocks: int) -> float:
    return student_quantile(blocks - 1) * math.sqrt(blocks / (blocks - 1)) if blocks > 1 else np.nan


@cache
def design(cases: int, starts: int, resamples: int) -> Design:
    """For `cases` that hold about `starts` forecast starts in all."""
    if cases < FEWEST_CASES:
        return Design(np.ones((1, cases)), np.zeros((1, cases)), 0)
    blocks = min(cases, max(FEWEST_CASES, round(math.sqrt(starts) / 2)))
    block = np.arange(cases) * blocks // cases
    rng = np.random.default_rng(_SEED)

    drawn = (rng.integers(cases, size=(resamples, blocks))[:, block] + np.arange(cases)) % cases
    return design_of(drawn, block, rng)


def design_of(drawn: np.ndarray, block: np.ndarray, rng: np.random.Generator) -> Design:
    """From the (resample, case) cases that were `drawn`, and the `block` that each case is in."""
    (resamples, cases), blocks = drawn.shape, int(block[-1]) + 1
    numbered = drawn + cases * np.arange(resamples)[:, None]
    counts = np.bincount(numbered.ravel(), minlength=drawn.size).reshape(drawn.shape)
    # Swapping every block only changes the sign, so the last one can stay.
    if 2 ** (blocks - 1) <= resamples:
        swapped = np.arange(1, 2 ** (blocks - 1))[:, None] >> np.arange(blocks) & 1
    else:
        swapped = rng.integers(2, size=(resamples, blocks))
    return Design(
        np.vstack([np.ones(cases), counts]), np.vstack([np.zeros(cases), swapped[:, block]]), blocks
    )


def student_quantile(degrees: int) -> float:
    """The 97.5% point of t, to 1e-4 (Abramowitz and Stegun, 26.7.5).

    Importing SciPy's would take longer than a small study does.
    """
    if degrees <= len(_FIRST_QUANTILES):
        return _FIRST_QUANTILES[degrees - 1]
    z = 1.959963984540054
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / degrees**power for power, term in enumerate(terms))


class Resampled(Mapping[str, np.ndarray]):
    """Sums of resampled cases, each worked out when a score first asks for it."""

    def __init__(self, sums: Sums, combine: Callable[[str], np.ndarray]) -> None:
        self._sums, self._combine = sums, combine
        self._made: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._made:
            self._made[name] = self._combine(name)
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sums)

    def __len__(self) -> int:
        return len(self._sums)


def _product(weights: np.ndarray, sums: np.ndarray) -> np.ndarray:
    return (weights @ sums.reshape(len(sums), -1)).reshape(len(weights), *sums.shape[1:])


def weighted(sums: Sums, weights: np.ndarray) -> Sums:
    """Sums over cases, with one row of `weights` for each result."""
    return Resampled(sums, lambda name: _product(weights, sums[name]))


def swapped(ours: Sums, theirs: Sums, swaps: np.ndarray) -> tuple[Sums, Sums] | None:
    """Both models' totals after each permutation; None if their sums differ in shape."""
    if any(ours[name].shape != theirs[name].shape for name in ours):
        return None
    weights = np.hstack([1 - swaps, swaps])

    def mixed(kept: Sums, taken: Sums) -> Sums:
        return Resampled(kept, lambda n: _product(weights, np.concatenate([kept[n], taken[n]])))

    return mixed(ours, theirs), mixed(theirs, ours)


def evaluate(metric: Metric, sums: Sums) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(metric.score(sums), float)


def interval(
    scores: np.ndarray, factor: float | np.ndarray, bounds: tuple[float, float] = (-np.inf, np.inf)
) -> tuple[np.ndarray, np.ndarray]:
    """The 95% interval around scores[0], from its resamples scores[1:].

    A score that can only be positive is skewed, so its interval is taken on a log scale.
    """
    value = scores[0]
    if len(scores) == 1:
        return np.full_like(value, np.nan), np.full_like(value, np.nan)
    on_log = bounds == POSITIVE
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        scaled = np.log(scores) if on_log else scores
        half = factor * _deviation(scaled.reshape(len(scaled), -1)).reshape(np.shape(value))
        low, high = (
            (value / np.exp(half), value * np.exp(half)) if on_log else (value - half, value + half)
        )
    if bounds == (0, 1):  # A share that is always 0 or 1 in the sample may not be so beyond it.
        low, high = (np.where(half > 0, end, np.nan) for end in (low, high))
    return np.clip(low, *bounds), np.clip(high, *bounds)


def _deviation(scores: np.ndarray) -> np.ndarray:
    """The standard deviation of each column's resamples, if enough of them are defined."""
    apart = scores[1:] - scores[0]
    total, count = apart.sum(axis=0), np.full(apart.shape[1], len(apart))
    squares = np.einsum("ij,ij->j", apart, apart)
    if (partly := np.isfinite(scores[0]) & ~np.isfinite(total)).any():
        apart = apart[:, partly]
        count[partly] = (defined := np.isfinite(apart)).sum(axis=0)
        apart = np.where(defined, apart, 0)
        total[partly], squares[partly] = apart.sum(axis=0), np.einsum("ij,ij->j", apart, apart)
    deviation = np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
    return np.where(count >= (1 - _MOST_UNDEFINED) * (len(scores) - 1), deviation, np.nan)


def p_value(differences: np.ndarray) -> np.ndarray:
    """Two-sided: (1 + permutations at least as extreme) / (1 + permutations), row 0 being the 1."""
    size = np.abs(differences)
    # An undefined permutation counts against a finding.
    extreme = ~(size < size[0] * (1 - 1e-9))
    return np.where(np.isfinite(size[0]) & (len(size) > 1), extreme.mean(axis=0), np.nan)


def discoveries(p_values: np.ndarray, rate: float = 0.05) -> np.ndarray:
    """Which tests stand with the false discovery rate held (Benjamini and Hochberg, 1995)."""
    ordered = np.sort(p_values[~np.isnan(p_values)])
    passed = ordered[ordered <= rate * np.arange(1, ordered.size + 1) / max(ordered.size, 1)]
    return p_values <= passed.max(initial=-1)
