"""Zonal power spectra. A blurred forecast has less power than the truth in the short waves."""

import numpy as np

from tailcast.scores.families.layout import layout_of
from tailcast.scores.metric import POSITIVE, Metric
from tailcast.scores.pair import Maps
from tailcast.scores.stored_names import store_as

FEWEST_COLUMNS = 4
_VALUES_AT_ONCE = 2**17


def power(rows: np.ndarray, *, periodic: bool) -> np.ndarray:
    """The variance at 1, 2, ... waves along the last axis.

    A row that does not close on itself loses its trend and is tapered (Hann). Otherwise the jump
    between its ends would put power into the short waves, and hide any blur.
    """
    from scipy.fft import rfft

    size = rows.shape[-1]
    rows = rows - rows.mean(axis=-1, keepdims=True)
    if not periodic:
        ramp = np.linspace(-1, 1, size, dtype=rows.dtype)
        rows -= (rows @ ramp)[..., None] * (ramp / (ramp @ ramp))
        taper = np.hanning(size + 1)[:-1]
        rows *= (taper / np.sqrt(np.mean(taper**2))).astype(rows.dtype)
    waves = rfft(rows, norm="forward")[..., 1:]
    variance = waves.real**2 + waves.imag**2
    variance[..., : (size - 1) // 2] *= 2  # The shortest wave of an even row has no mirror image.
    return variance


def _mean_of_present(values: np.ndarray) -> np.ndarray:
    present = ~np.isnan(values)
    if present.all():
        return values.mean(axis=0)
    return values.sum(axis=0, where=present, dtype=float) / present.sum(axis=0)


@store_as("spectra")
def spectra(maps: Maps) -> dict[str, np.ndarray]:
    """Over the rows of the grid that have no gap, for the regions that are made of whole rows."""
    layout = layout_of(maps.space)
    if layout is None or not layout.even or layout.points.shape[1] < FEWEST_COLUMNS:
        return {}
    points, periodic = layout.points, layout.periodic
    inside = maps.regions[:, points]
    whole = inside.all(axis=2)
    bands = whole & (whole == inside.any(axis=2)).all(axis=1, keepdims=True)
    found, step = [], max(1, _VALUES_AT_ONCE // maps.members[0].size)
    for rows in (slice(first, first + step) for first in range(0, len(maps.truth), step)):
        members = maps.members[rows].take(points, axis=2).swapaxes(0, 1)
        fields = np.array([_mean_of_present(members), maps.truth[rows][:, points]])
        own = _mean_of_present(power(members, periodic=periodic))
        powers = np.array([own, *power(fields, periodic=periodic)])
        usable = maps.present[rows][:, points].all(axis=2) & ~np.isnan(own[..., 0])
        used = bands & usable[:, None]
        weights = used * maps.weights[points].sum(axis=1)
        sums = weights @ np.where(usable[..., None], powers, 0)
        found.append((*sums, weights.sum(axis=2), used.sum(axis=2) * points.shape[1]))
    names = ("members", "mean", "truth", "weight", "count")
    return dict(zip(names, map(np.concatenate, zip(*found, strict=True)), strict=True))


def _metric(name: str, title: str, field: str) -> Metric:
    return Metric(
        name,
        spectra,
        lambda sums: sums[field] / sums["weight"][..., None],
        title=f"Variance of {title} by zonal wavenumber",
        units="",
        better=None,
        bounds=POSITIVE,
        axis="wavenumber",
        intervals=False,
        spatial=True,
        default=False,
    )


METRICS = (
    _metric("spectrum", "the members", "members"),
    _metric("spectrum_of_mean", "the ensemble mean", "mean"),
    _metric("spectrum_of_truth", "the truth", "truth"),
)
