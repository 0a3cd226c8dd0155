"""Scores of whole fields on plain NumPy and xarray arrays."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.scores.arrays.inputs import (
    as_floats,
    as_weights,
    like,
    member_dim_of,
    require_same_labels,
    require_same_units,
    sign_of,
)
from tailcast.scores.families.multivariate import energy, variogram_terms
from tailcast.scores.families.neighbourhoods import event_shares, fractions
from tailcast.scores.families.spectra import FEWEST_COLUMNS, power
from tailcast.scores.pair import Threshold

_BATCH_POINTS = 2**13  # Pairs pass over the same values many times, so these must stay in cache.


def energy_score(
    members: Any,
    truth: Any,
    *,
    weights: Any = 1,
    fair: bool = True,
    member_axis: int = 0,
    member_dim: str | None = None,
    dims: Sequence[str] = (),
) -> Any:
    """Energy score of each field (Gneiting and Raftery, 2007); lower is better.

    `mean |x_j - y| - sum |x_j - x_l| / (2 M (M - 1))`, where `|d|` is the root of
    `sum(weights d^2)`. A point without a truth is left out. Where a member has gaps, a distance is
    scaled up from the points that both sides have.

    Args:
        members: The forecast. In NumPy, a field is its last axis.
        truth: With the same axes but for the members'.
        weights: For the points. If they add to 1, as in `verify`, the score has the data's units.
        fair: False divides by `2 M^2` instead.
        member_axis: Where the members lie in a NumPy array.
        member_dim: Their name in xarray. The usual names are recognised.
        dims: The names of the field's axes in xarray.

    Returns:
        A score for each field. NaN where it has no truth.

    Examples:
        >>> from tailcast.scores import energy_score
        >>> round(float(energy_score([[0, 0], [6, 8]], [3, 4], fair=False)), 6)
        2.5
    """
    members, observed, weights = _arranged(members, truth, weights, member_axis, member_dim, dims)
    cases = observed.shape[: -len(dims) or -1]
    batches = _batches(members, observed, cases, as_weights(weights, observed.shape))
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = [energy(own.swapaxes(0, 1), *rest, fair=fair) for own, *rest in batches]
    return _labelled(np.concatenate(scores).reshape(cases), truth, dims)


def variogram_score(
    members: Any,
    truth: Any,
    *,
    fair: bool = True,
    member_axis: int = 0,
    member_dim: str | None = None,
    dims: Sequence[str] = (),
) -> Any:
    """Variogram score of order 1/2 (Scheuerer and Hamill, 2015); lower is better.

    The sum over all points i and j of `(sqrt|y_i - y_j| - the members' mean sqrt|x_i - x_j|)^2`, in
    the data's units. The fair form takes off the sampling variance of that mean. Pairs with a gap
    are left out. Time grows with the square of the field's size. The arguments are those of
    `energy_score`.

    Returns:
        A score for each field. NaN where it has no pair.

    Examples:
        >>> from tailcast.scores import variogram_score
        >>> float(variogram_score([[0, 1], [0, 9]], [0, 16], fair=False))
        8.0
    """
    members, observed, _ = _arranged(members, truth, None, member_axis, member_dim, dims)
    cases = observed.shape[: -len(dims) or -1]
    scores = [_all_pairs(*batch, fair=fair) for batch in _batches(members, observed, cases)]
    return _labelled(np.concatenate(scores).reshape(cases), truth, dims)


def _batches(
    members: np.ndarray, truth: np.ndarray, cases: tuple[int, ...], *others: np.ndarray
) -> Iterator[list[np.ndarray]]:
    """A few cases at a time, as (member, case, point) and (case, point)."""
    count = math.prod(cases)
    arrays = [
        members.reshape(len(members), count, -1),
        *(a.reshape(count, -1) for a in (truth, *others)),
    ]
    step = max(1, _BATCH_POINTS // max(truth.size // count, 4 * len(members)))
    for first in range(0, count, step):
        yield [array[..., first : first + step, :] for array in arrays]


def _all_pairs(members: np.ndarray, truth: np.ndarray, *, fair: bool) -> np.ndarray:
    """With the cases last, all the pairs that lie a given distance apart form one run."""
    cases, size = len(truth), truth.size
    members, truth = members.swapaxes(1, 2).reshape(-1, size), truth.T.ravel()
    members = np.ascontiguousarray(members)
    total, scored = np.zeros(size), np.zeros(size, bool)
    with np.errstate(invalid="ignore", divide="ignore"):
        for offset in range(cases, size, cases):
            run = np.array([0, size - offset, offset], np.int32)
            terms = variogram_terms(members, truth, run, fair=fair)
            known = ~np.isnan(terms)
            total += np.where(known, terms, 0)
            scored |= known
    return np.where(scored.reshape(-1, cases).any(0), 2 * total.reshape(-1, cases).sum(0), np.nan)


def fss(
    members: Any,
    truth: Any,
    threshold: Any,
    size: int,
    *,
    tail: str = "upper",
    periodic: bool = False,
    weights: Any = 1,
    member_axis: int | None = 0,
    member_dim: str | None = None,
    dims: Sequence[str] = (),
) -> float:
    """Fractions skill score (Roberts and Lean, 2008), from 0 to 1; higher is better.

    `2 sum(f o) / sum(f^2 + o^2)`, where f and o are the forecast and observed shares beyond the
    threshold in the square around a cell. A square holds only the cells that have values. The other
    arguments are those of `energy_score`, a map being the last two axes.

    Args:
        threshold: One number, or one for each cell.
        size: The side of a square, as an odd number of cells.
        tail: "lower" counts the values below the threshold.
        periodic: Join the ends of the last axis.
        member_axis: None for a forecast without members.

    Returns:
        One score, pooled over all the maps. NaN if the event was neither forecast nor observed.

    Examples:
        >>> from tailcast.scores import fss
        >>> round(fss([[0, 9, 0, 0]], [[0, 0, 9, 0]], 5, 3, periodic=True, member_axis=None), 3)
        0.667
    """
    if size < 1 or size % 2 != 1:
        raise InputError(f"size must be an odd number of cells, not {size}.")
    if hasattr(truth, "dims") and dims:
        require_same_units(members, threshold)
        threshold = like(_fields_last(truth, dims), threshold)
    members, truth, weights = _arranged(members, truth, weights, member_axis, member_dim, dims)
    if truth.ndim < 2 or len(dims) not in (0, 2):
        raise InputError("fss needs maps, with rows and columns as the last two axes or as dims.")
    limits = as_floats(threshold, "the threshold").astype(truth.dtype)
    try:
        limits = np.broadcast_to(limits, truth.shape)
    except ValueError:
        raise InputError(f"The threshold does not fit a truth of shape {truth.shape}.") from None
    weights, sign, overlap, most = as_weights(weights, truth.shape), sign_of(tail), 0.0, 0.0
    with np.errstate(invalid="ignore", divide="ignore"):
        for case in np.ndindex(truth.shape[:-2]):
            shares = event_shares(members[:, *case], truth[case], Threshold(limits[case], sign))
            present = ~(np.isnan(shares[0]) | np.isnan(truth[case]) | np.isnan(limits[case]))
            (both,) = fractions(shares, present, [size], periodic=periodic)
            weighted = both * weights[case]
            overlap += 2 * np.vdot(weighted[0], both[1])
            most += np.vdot(weighted, both)
        return float(np.divide(overlap, most))


def zonal_spectrum(values: Any, *, periodic: bool = True, dim: str | None = None) -> Any:
    """The variance along a row at each wavenumber, in the data's units squared.

    Args:
        values: In NumPy, a row is the last axis. It needs four values or more.
        periodic: False for a row that does not circle the globe: it is detrended and tapered.
        dim: The name of the row's axis in xarray.

    Returns:
        The variance at 1, 2, ... waves, which adds up to the row's. NaN if the row has a gap.

    Examples:
        >>> from tailcast.scores import zonal_spectrum
        >>> zonal_spectrum([1, 0, -1, 0])
        array([0.5, 0. ])
    """
    labelled = hasattr(values, "dims")
    if labelled:
        values = _fields_last(values, dims := [dim] if dim else [])
    rows = as_floats(values, "the values")
    if not rows.ndim or rows.shape[-1] < FEWEST_COLUMNS:
        raise InputError(f"A spectrum needs at least {FEWEST_COLUMNS} values along the row.")
    variance = power(rows, periodic=periodic)
    if not labelled:
        return variance
    waves = {"wavenumber": np.arange(1, variance.shape[-1] + 1)}
    return _labelled(variance[..., 0], values, dims).expand_dims(waves, -1).copy(data=variance)


def _fields_last(values: Any, dims: Sequence[str]) -> Any:
    if isinstance(dims, str) or not dims or not set(dims) <= set(values.dims):
        raise InputError(f"Name the field's axes, as a list, from {list(values.dims)}.")
    return values.transpose(..., *dims)


def _arranged(
    members: Any, truth: Any, weights: Any, axis: int | None, dim: str | None, dims: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, Any]:
    """In NumPy, with the members first and the field last."""
    if hasattr(members, "dims") != hasattr(truth, "dims") or (dims and not hasattr(truth, "dims")):
        raise InputError("Give the members and the truth both as xarray with dims, or as NumPy.")
    if hasattr(members, "dims"):
        if axis is None:
            members = members.expand_dims(dim := "member")
        dim = member_dim_of(members, dim)
        require_same_labels(members, truth, dim)
        truth = _fields_last(truth, dims)
        members, axis = like(truth.expand_dims({dim: members.sizes[dim]}), members), 0
        weights = like(truth, weights)
    members, truth = as_floats(members, "the members"), as_floats(truth, "the truth")
    if axis is None:
        members, axis = members[None], 0
    if -members.ndim <= axis < members.ndim and members.size and truth.ndim:
        first, dtype = np.moveaxis(members, axis, 0), np.result_type(members, truth)
        if first.shape[1:] == truth.shape:
            return first.astype(dtype, copy=False), truth.astype(dtype, copy=False), weights
    raise InputError(
        f"Members of shape {members.shape} with member_axis={axis} do not fit fields of "
        f"{truth.shape}."
    )


def _labelled(scores: np.ndarray, model: Any, dims: Sequence[str]) -> Any:
    if not dims:
        return scores[()]
    cases = model.isel(dict.fromkeys(dims, 0), drop=True)
    return cases.copy(data=scores).drop_attrs(deep=False).rename(None)
