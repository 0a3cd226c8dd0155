"""Small compiled steps that know nothing of the weather. None of them allocates."""

import math
from typing import Any

import numpy as np

from tailcast.calibration.state import CLOCK
from tailcast.compiling import step

MEAN_SIZE = math.sqrt(2 / math.pi)  # Of a standard normal value.


@step
def to_roots(value: float, low: float, high: float) -> float:
    """Square roots of the distances to the bounds. Errors, which shrink there, come out even."""
    if low == -np.inf:
        return value
    root = math.sqrt(max(value - low, 0.0))
    return root if high == np.inf else root - math.sqrt(max(high - value, 0.0))


@step
def from_roots(value: float, low: float, high: float) -> float:
    """The inverse. Whatever lies beyond a bound lands on it."""
    if low == -np.inf:
        return value
    if high == np.inf:
        return low + max(value, 0.0) ** 2
    span = high - low
    inside = low + (span + value * math.sqrt(max(2 * span - value * value, 0.0))) / 2
    return inside if value * value < span else high if value > 0 else low


@step
def rank(values: Any, ranks: Any, taken: Any) -> None:
    """Ties go by position. Counting compiles to vector code, which beats sorting an ensemble.

    `values` is padded with infinity to whole vectors.
    """
    taken[:] = 0
    for i in range(ranks.size):
        value, below = values[i], 0
        for j in range(values.size):
            below += values[j] < value
        ranks[i] = below + taken[below]
        taken[below] += 1


@step
def restore_order(values: Any) -> None:
    """Insertion sort, for values that are nearly in order."""
    for i in range(1, values.size):
        while i and values[i] < values[i - 1]:
            values[i - 1], values[i] = values[i], values[i - 1]
            i -= 1


@step
def censored(bound: float) -> tuple[float, float, float]:
    """What a standard normal value teaches if it is only known to be at most `bound`.

    Returns Newton's step for the mean and its weight, as in Tobit regression, and the expected
    absolute value over that of any normal value.
    """
    bound = min(max(bound, -30.0), 8.0)
    density = math.exp(-bound * bound / 2) * MEAN_SIZE / 2
    chance = math.erfc(-bound / math.sqrt(2)) / 2
    ratio = density / chance
    size = ratio if bound < 0 else (MEAN_SIZE - density) / chance
    return -1 / (ratio + bound), ratio * (ratio + bound), size / MEAN_SIZE


@step
def add_case(sums: Any, x: Any, y: float, weight: float, keep: float) -> None:
    """Update the normal equations: the lower triangle of X'X row by row, then X'y."""
    at = np.uint64(0)
    for i in range(x.size + 1):
        row = weight * (x[i] if i < x.size else y)
        for j in range(min(i + 1, x.size)):
            sums[at] = sums[at] * keep + row * x[j]
            at += np.uint64(1)


@step
def solve(sums: Any, prior: Any, coefficients: Any, work: Any) -> None:
    """Ridge regression by LDL decomposition. The first predictor is 1, and the clock follows."""
    size, at = prior.size, 0
    for i in range(size + 1):
        for j in range(min(i + 1, size)):
            work[i, j], at = sums[at], at + 1
    for j in range(1, size):
        # Priors scale with each predictor's variance, so that units do not matter.
        square = work[j, j] / work[0, 0]
        variance = square - (work[j, 0] / work[0, 0]) ** 2 + 1e-12 * square
        work[j, j] += prior[j] * (0.5 if j <= CLOCK else variance) + 1e-200
    for j in range(size):
        inverse = 1 / work[j, j]
        for i in range(size, j, -1):
            factor = work[i, j] * inverse
            for k in range(j + 1, min(i + 1, size)):
                work[i, k] -= factor * work[k, j]
            work[i, j] = factor
    for j in range(size - 1, -1, -1):
        value = work[size, j]
        for i in range(j + 1, size):
            value -= work[i, j] * coefficients[i]
        coefficients[j] = value
