"""Summaries of (case, member, ...) arrays. A missing member is left out."""

import numpy as np


def count_of(members: np.ndarray) -> np.ndarray:
    return members.shape[1] - np.isnan(members).sum(axis=1)


def mean_of(members: np.ndarray) -> np.ndarray:
    if not np.isnan(total := members.sum(axis=1, dtype=float)).any():
        return total / members.shape[1]
    count = count_of(members)
    return np.nansum(members, axis=1, dtype=float) / np.where(count > 0, count, np.nan)


def quantile_of(members: np.ndarray, level: np.ndarray, *, even: bool = False) -> np.ndarray:
    """NumPy's default quantile, at a level for each case; Hazen's if members are `even` ones."""
    count, ordered = count_of(members)[:, None], np.sort(members, axis=1)
    level, last = np.reshape(level, (-1, 1, 1)), np.maximum(count - 1, 0)
    rank = np.clip(level * count - 0.5 if even else level * last, 0, last)
    below = rank.astype(int)
    low, high = (np.take_along_axis(ordered, at, 1) for at in (below, np.minimum(below + 1, last)))
    return (low + (rank - below) * (high - low))[:, 0]
