"""Means and spreads of training data. Those of large data come from a seeded sample of frames."""

from collections.abc import Callable, Iterator

import numpy as np

from tailcast.models.training.frames import BLOCK_VALUES
from tailcast.models.training.recipe import Moments

Read = Callable[[np.ndarray], np.ndarray]  # From times to (time, channel, lat, lon).

_MOMENT_VALUES, _CHANGE_VALUES, _FEWEST_SAMPLED = 2**26, 2**23, 32


def measure(read: Read, times: np.ndarray, survey: np.ndarray) -> Moments:
    """`survey` is that of the frames at `times`."""
    origin = read(times[0])  # Sums are taken about it, so that a large mean costs no digits.
    sums, squares, count = np.zeros(origin.shape), np.zeros(origin.shape), 0
    for block in _sample(times, origin.size, _MOMENT_VALUES):
        values = read(block) - origin
        sums += values.sum(axis=0, dtype=float)
        squares += _sum_of_squares(values)
        count += block.size
    mean_map = origin + sums / count
    variance = np.maximum(squares / count - (sums / count) ** 2, 0)
    spread = np.sqrt(np.nanmean(variance, (1, 2)) + np.nanvar(mean_map, (1, 2)))
    return Moments(
        mean=np.nanmean(mean_map, (1, 2)).astype(np.float32),
        spread=_positive(spread),
        least=survey["least"].min(axis=0),
        most=survey["most"].max(axis=0),
        mean_map=mean_map.astype(np.float32),
        spread_map=np.sqrt(variance).astype(np.float32),
    )


def change_spread(read: Read, starts: np.ndarray, lead: np.timedelta64) -> np.ndarray:
    """Each channel's root mean square change over `lead`."""
    squares, count = np.zeros(read(starts[0]).shape), 0
    for block in _sample(starts, squares.size, _CHANGE_VALUES):
        squares += _sum_of_squares(read(block + lead) - read(block))
        count += block.size
    return _positive(np.sqrt(np.nanmean(squares, (1, 2)) / count))


def _sample(times: np.ndarray, frame_values: int, values: int) -> Iterator[np.ndarray]:
    """In blocks. It is random, as evenly spaced times could all fall at one hour of the day."""
    if times.size > (count := max(values // frame_values, _FEWEST_SAMPLED)):
        times = np.sort(np.random.default_rng(0).choice(times, count, replace=False))
    room = max(1, BLOCK_VALUES // 8 // frame_values)
    return (times[first : first + room] for first in range(0, times.size, room))


def _sum_of_squares(values: np.ndarray) -> np.ndarray:
    return np.einsum("t...,t...->...", values, values, dtype=float)


def _positive(spread: np.ndarray) -> np.ndarray:
    """A constant channel is left unscaled."""
    spread = spread.astype(np.float32)
    return np.where(spread > 0, spread, np.float32(1))
