"""The fractions skill score (Roberts and Lean, 2008), which forgives a near miss."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from tailcast.scores.families.layout import by_region, layout_of
from tailcast.scores.metric import Metric
from tailcast.scores.pair import Maps, Threshold
from tailcast.scores.stored_names import store_as

SIZES = (1, 3, 5, 9, 17)  # The sides of the neighbourhoods, in cells.
_RESIDUE = 1e-11  # A running sum leaves less than this behind, after it has passed an event.


def fractions(
    fields: np.ndarray, present: np.ndarray, sizes: Sequence[int], *, periodic: bool
) -> Iterator[np.ndarray]:
    """For each size, the means of (..., row, column) over the cells present in each square."""
    for size in sizes:
        if present.all():
            means = _smooth(fields, size, periodic)
            means *= _edge_factors(present.shape[-2:], size, periodic)
        else:
            means = _smooth(np.where(present, fields, 0), size, periodic)
            means *= present / np.maximum(_smooth(present, size, periodic), _RESIDUE)
        means *= means > _RESIDUE
        yield means


def _smooth(values: np.ndarray, size: int, periodic: bool) -> np.ndarray:
    from scipy.ndimage import uniform_filter

    # A square that is wider than the globe must not count a cell twice.
    sides = size, min(size, values.shape[-1]) if periodic else size
    modes = "constant", "wrap" if periodic else "constant"
    return uniform_filter(values, sides, output=float, mode=modes, axes=(-2, -1))


@lru_cache(maxsize=len(SIZES))
def _edge_factors(shape: tuple[int, int], size: int, periodic: bool) -> np.ndarray:
    return 1 / _smooth(np.ones(shape), size, periodic)


def event_shares(members: np.ndarray, truth: np.ndarray, threshold: Threshold) -> np.ndarray:
    """Two maps: the share of the members (first axis) beyond the threshold, and the outcome."""
    beyond, missing = np.zeros((2, *truth.shape), np.min_scalar_type(len(members)))
    for member in members:
        beyond += threshold.passed_by(member)
        missing += np.isnan(member)
    return np.array([beyond / (len(members) - missing), threshold.passed_by(truth)])


@store_as("neighbourhoods")
def neighbourhoods(maps: Maps, threshold: Threshold) -> dict[str, np.ndarray]:
    if (layout := layout_of(maps.space)) is None:
        return {}
    present, stored = maps.present & ~np.isnan(threshold.limit), np.argsort(layout.points, None)
    shares = event_shares(maps.members.swapaxes(0, 1), maps.truth, threshold)
    fields, known = (array.take(layout.points, axis=-1) for array in (shares, present))
    parts = []
    for both in fractions(fields, known, SIZES, periodic=layout.periodic):
        forecast, observed = both.reshape(shares.shape).take(stored, axis=-1)
        overlap, most = 2 * forecast * observed, forecast**2 + observed**2
        parts.append(by_region(maps, overlap=overlap * maps.weights, most=most * maps.weights))
    sums = {name: np.stack([part[name] for part in parts], axis=-1) for name in parts[0]}
    return sums | by_region(maps, weight=present * maps.weights, count=present)


METRICS = (
    Metric(
        "fss",
        neighbourhoods,
        lambda sums: sums["overlap"] / sums["most"],
        title="Fractions skill score",
        units="1",
        better="higher",
        bounds=(0, 1),
        per="event",
        bins=lambda event: [f"{event} in {size}x{size}" for size in SIZES],
        spatial=True,
        default=False,
    ),
)
