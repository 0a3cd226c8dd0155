"""The textbook formulas. Members lie along the first axis, and a NaN member is skipped."""

import numpy as np
from numpy.typing import ArrayLike

EARTH_KM = 6371.0


def area_weights(centres: ArrayLike) -> np.ndarray:
    """Of rows of latitude: sin(upper edge) - sin(lower edge)."""
    return np.abs(np.diff(np.sin(np.radians(edges(centres).clip(-90, 90)))))


def edges(centres: ArrayLike) -> np.ndarray:
    """Midway between ordered centres, and half a step beyond the outer ones."""
    x = np.asarray(centres, float)
    if x.size == 1:
        return x + np.array([-0.5, 0.5])
    return np.r_[1.5 * x[0] - 0.5 * x[1], (x[1:] + x[:-1]) / 2, 1.5 * x[-1] - 0.5 * x[-2]]


def count(members: np.ndarray) -> np.ndarray:
    """NaN where there is none, so that whatever is divided by it is NaN too."""
    present = (~np.isnan(members)).sum(axis=0)
    return np.where(present > 0, present, np.nan)


def mean(members: np.ndarray) -> np.ndarray:
    return np.nansum(members, axis=0) / count(members)


def variance(members: np.ndarray) -> np.ndarray:
    """With divisor M - 1; NaN under two members."""
    others = count(members) - 1
    return np.nansum((members - mean(members)) ** 2, axis=0) / np.where(others > 0, others, np.nan)


def crps(members: ArrayLike, truth: ArrayLike, fair: bool = True) -> np.ndarray:
    """mean |x - y| - sum |x - x'| / (2 M (M - 1)), with M^2 for M (M - 1) if not fair."""
    x = np.asarray(members, float)
    size = count(x)
    # fmax turns the distance to a missing member into 0.
    between = sum(np.fmax(np.abs(x[:j] - x[j]), 0).sum(axis=0) for j in range(len(x)))
    error = mean(np.abs(x - np.asarray(truth, float)))
    return error - between / (size * (np.maximum(size - 1, 1) if fair else size))


def compute_angle(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the rotation in degrees from `second` to `first`; a reversal counts as -180."""
    angle = np.angle(np.exp(1j * np.radians(first - second)), deg=True)
    return np.where(angle > 180 - 1e-6, angle - 360, angle)


def compute_mean_direction(members: np.ndarray) -> np.ndarray:
    """Return the argument of the sum of unit vectors; the lowest bearing where they cancel."""
    total = np.nansum(np.exp(1j * np.radians(members)), axis=0)
    return np.where(abs(total) > 1e-6, np.angle(total, deg=True), np.fmin.reduce(members % 360))


def compute_circular_crps(members: np.ndarray, truth: np.ndarray, fair: bool) -> np.ndarray:
    """Return `crps` with the angular distance in place of the absolute difference."""
    size = count(members)
    between = sum(np.nansum(abs(compute_angle(members, member)), axis=0) for member in members)
    error = mean(abs(compute_angle(members, truth)))
    return error - between / (2 * size * (np.maximum(size - 1, 1) if fair else size))


def probability(members: np.ndarray, limit: ArrayLike) -> np.ndarray:
    return (members > limit).sum(axis=0) / count(members)


def brier(
    members: np.ndarray, truth: np.ndarray, limit: ArrayLike, fair: bool = True
) -> np.ndarray:
    """(p - o)^2, less p (1 - p) / (M - 1) if fair."""
    p = probability(members, limit)
    return (p - (truth > limit)) ** 2 - fair * p * (1 - p) / np.maximum(count(members) - 1, 1)


def shares(start: np.ndarray, stop: np.ndarray, bins: int) -> np.ndarray:
    """(..., bin): how much of a span within 0 to 1 lies in each of so many equal bins."""
    below = (np.linspace(0, 1, bins + 1) - start[..., None]) / (stop - start)[..., None]
    return np.diff(below.clip(0, 1))


def rank_span(members: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the truth's rank lies between 0 and 1. A tie spans all the tied ranks."""
    ranks = (~np.isnan(members)).sum(axis=0) + 1
    return (members < truth).sum(axis=0) / ranks, ((members <= truth).sum(axis=0) + 1) / ranks


def quantile(values: np.ndarray, levels: ArrayLike) -> np.ndarray:
    """(level, ...): NumPy's default quantile along the first axis, without its loop over NaN."""
    ordered, last = np.sort(values, axis=0), np.nan_to_num(count(values) - 1)
    place = np.multiply.outer(levels, last)
    low, high = (np.take_along_axis(ordered, f(place).astype(int), 0) for f in (np.floor, np.ceil))
    return low + (high - low) * (place % 1)


def unit_vectors(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    north, east = np.radians(lat), np.radians(lon)
    return np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], -1)


def distance_km(here: np.ndarray, there: np.ndarray) -> np.ndarray:
    """Along the great circle between the directions of two (..., 3) vectors."""
    across = np.linalg.norm(np.cross(here, there), axis=-1)
    return EARTH_KM * np.arctan2(across, (here * there).sum(axis=-1))
