"""Observations that are rounded more coarsely than the forecasts.

A reading in whole degrees is above 25 only when the weather was above 25.5. Asking unrounded
members about 25 would make a perfect ensemble seem to call the event far too often. So percentiles
move between readings, and the diagnostics of the tail see members rounded alike.
"""

from collections.abc import Sequence

import numpy as np

from tailcast.pairing import Pairing, read_at
from tailcast.study.climate.series import Series, Stretch
from tailcast.weather.space import Stations

_SAMPLE = 200  # Values looked at, for each point.
_MOST_COMPARED = 2**20  # Of a forecast's values.
_MOST_LEVELS = 2000  # A map with more distinct values than this is not coarsely rounded.
_FEWEST_LEVELS, _FEWEST_TIES = 4, 3
_OFF_STEP = 0.21  # Whole knots, stored in tenths of m/s, miss their steps by up to this share.
_MATERIAL = 0.05  # Of a standard deviation. A finer step moves an event's rate by under 6%.


def may_be_rounded(parts: Sequence[Stretch]) -> bool:
    """A glance at one map, which spares a large grid the full test. Stations differ too much."""
    field, times = max(parts, key=lambda part: part[1].size)
    if isinstance(field.space, Stations) or field.space.size <= _MOST_LEVELS:
        return True
    values = np.sort(read_at(field, times[:1], slice(0, field.space.size)), axis=None)
    return int(np.count_nonzero(values[1:] > values[:-1])) < _MOST_LEVELS


def sampled(parts: Sequence[Stretch]) -> list[Stretch]:
    """Only the times that `coarse_steps` looks at."""
    ends = np.cumsum([times.size for _, times in parts])
    rows = _sampled_rows(ends[-1])
    return [
        (field, times[rows[(rows >= end - times.size) & (rows < end)] - end])
        for (field, times), end in zip(parts, ends, strict=True)
    ]


def _sampled_rows(size: int) -> np.ndarray:
    return np.arange(size) if size <= _SAMPLE else np.linspace(0, size - 1, _SAMPLE).astype(int)


def coarse_steps(series: Series, pairing: Pairing) -> np.ndarray | None:
    """Each point's rounding step, or 0 where it does not matter; None if it matters nowhere."""
    rows = _sampled_rows(series.times.size)
    (steps,) = series.remembered(
        ["steps"], lambda: series.by_point(lambda values: [_steps(values[rows])])
    )
    if not steps.any():
        return None
    finer = any(_is_finer(pairing, model, steps[steps > 0].min()) for model in pairing.forecasts)
    return steps if finer else None


def _steps(values: np.ndarray) -> np.ndarray:
    """For (time, point) values: their smallest gap, where all gaps are multiples of it."""
    steps, values = np.zeros(values.shape[1]), np.sort(values, axis=0)
    gaps = np.diff(values, axis=0)
    ties = ((gaps == 0) & (values[1:] > values[0])).sum(axis=0)  # Dry days say nothing of it.
    likely = np.flatnonzero((ties >= _FEWEST_TIES) & ((gaps > 0).sum(axis=0) >= _FEWEST_LEVELS))
    if likely.size:
        gaps = np.where(gaps[:, likely] > 0, gaps[:, likely], np.nan)
        step = np.nanmin(gaps, axis=0)
        on_steps = np.nanmax(np.abs(gaps / step - np.rint(gaps / step)), axis=0) <= _OFF_STEP
        material = step > _MATERIAL * np.nanstd(values[:, likely], axis=0)
        digit = 10 ** (np.floor(np.log10(step, dtype=float)) - 2)
        steps[likely] = np.where(on_steps & material, np.rint(step / digit) * digit, 0)
    return steps


def _is_finer(pairing: Pairing, model: str, step: float) -> bool:
    starts, leads = np.nonzero(pairing.schedule.sample & pairing.schedule.offered[model])
    if not starts.size:
        return False
    per_start = pairing.space.size * pairing.forecasts[model].members
    some = starts[leads == leads[0]][: max(1, 10 * _SAMPLE // per_start)]
    values = pairing.read(model, some, leads[:1], slice(0, pairing.space.size))
    values = np.unique(values[..., :: 1 + per_start // _MOST_COMPARED])
    return bool((np.diff(values) < step / 2).any())


def between_readings(
    limits: np.ndarray, anchors: np.ndarray, steps: np.ndarray, sign: int
) -> np.ndarray:
    """Move limits to midway between two possible readings, without passing any.

    `anchors` holds a reading for each limit; the nearer, the better.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        passed = np.floor(sign * (limits - anchors) / steps + 1e-3)
        moved = anchors + sign * (passed + 0.5) * steps
    return np.where(steps > 0, moved, limits).astype(limits.dtype)


def as_readings(members: np.ndarray, truth: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """(start, lead, member, point) values, rounded as the truth was, so that they tie with it."""
    truth, steps = truth[:, :, None], steps.astype(members.dtype)
    if not steps.any():
        return members
    with np.errstate(divide="ignore", invalid="ignore"):
        apart = np.rint((members - truth) / steps)
    # Equal readings must be equal floats, or a tail fit would take the noise for tiny peaks.
    digits = 2 - np.log10(np.where(steps > 0, steps, 1)).astype(int)
    scale = (10.0**digits).astype(members.dtype)
    readings = np.rint((truth + steps * apart) * scale) / scale
    return np.where(steps > 0, np.where(apart == 0, truth, readings), members)
