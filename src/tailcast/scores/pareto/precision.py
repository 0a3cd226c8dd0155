"""Records whose precision changes, as when whole degrees give way to tenths.

Fitted as they stand, the coarse values pile up on a few levels and move xi by up to 0.2.
"""

import numpy as np

_GLIMPSE, _SAMPLE = 128, 4096  # Values looked at: to find ties, and then to count them.
_FEWEST_TIES, _FEWEST_HEAPS = 4, 4
_HEAP = 2.5  # A level with this many times the values of its neighbours.
_OFF_STEP = 0.21  # Whole knots, stored in tenths of m/s, miss their steps by up to this share.
_ABOVE_HEAPS = 0.02  # With more values above the last heap, the tail itself is exact.
_MATERIAL = 0.05  # Of a standard deviation.


def evenly_rounded(rows: np.ndarray) -> np.ndarray:
    """(series, time) values, each series rounded throughout as coarsely as a good part of it is."""
    glimpse = np.sort(rows[:, :: 1 + rows.shape[1] // _GLIMPSE])
    # Dry days tie too, at one end.
    inner = (glimpse > glimpse[:, :1]) & (
        glimpse < np.fmax.reduce(glimpse, 1, initial=-np.inf)[:, None]
    )
    ties = ((glimpse[:, 1:] == glimpse[:, :-1]) & inner[:, 1:]).sum(axis=1)
    if not (tied := np.flatnonzero(ties >= _FEWEST_TIES)).size:
        return rows
    series, levels = _heaps(np.sort(rows[tied, :: 1 + rows.shape[1] // _SAMPLE]))
    even = rows
    for number in np.flatnonzero(np.bincount(series) >= _FEWEST_HEAPS):
        row, heaps = tied[number], levels[series == number].astype(float)
        known = rows[row][np.isfinite(rows[row])]
        in_tail = np.mean(known > heaps[-1]) <= _ABOVE_HEAPS
        if in_tail and (step := _step(heaps)) > _MATERIAL * known.std():
            even = rows.copy() if even is rows else even
            # The nudge sends all the values that lie midway to the same side.
            even[row] = heaps[-1] + step * np.floor((rows[row] - heaps[-1]) / step + 0.51)
    return even


def _heaps(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The series and the value of each level that is far more common than both its neighbours."""
    opens = np.ones(ordered.shape, bool)
    opens[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(opens)
    count = np.diff(first, append=ordered.size)
    own, beside = count[1:-1], np.maximum(count[:-2], count[2:])
    heaps = first[1:-1][own > _HEAP * beside + np.sqrt(own)]
    heaps = heaps[np.isfinite(ordered.flat[heaps])]
    return heaps // ordered.shape[1], ordered.flat[heaps]


def _step(heaps: np.ndarray) -> float:
    """Their spacing, or 0 if it is not regular."""
    gaps = np.diff(heaps)
    steps = gaps / np.quantile(gaps, 0.5, method="lower")
    regular = (np.abs(steps - np.rint(steps)) <= _OFF_STEP) & (steps > 0.5)
    return gaps[regular].sum() / np.rint(steps[regular]).sum() if regular.mean() >= 0.8 else 0
