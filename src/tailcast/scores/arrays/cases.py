"""From the arrays that users hold, NumPy or xarray, to the blocks that kernels take."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.scores.arrays.inputs import (
    as_floats,
    as_weights,
    member_dim_of,
    require_same_index,
    require_same_labels,
    require_same_units,
)
from tailcast.scores.compiled.lanes import WIDTH
from tailcast.scores.compiled.sorting import padded_size
from tailcast.scores.ensemble import Scratch, padded
from tailcast.scores.pair import Pair, Sample

# Takes a (1, row, member, point) block, then flat arrays that have a value for each case or one for
# all, the truth first. Returns a value for each case.
Score = Callable[..., np.ndarray]

_SLAB_VALUES = 2**19  # Sorted members that stay in cache.


def in_one_pass(kernel: Callable[..., None], sign: int, form: int) -> Score:
    """For the kernels of `single_pass`."""

    def run(block: np.ndarray, truth: np.ndarray, limit: np.ndarray) -> np.ndarray:
        dtype, cases = block.dtype, block.size // block.shape[2]
        if cases < WIDTH:
            truth, limit = (a if a.size == 1 else padded(a, dtype) for a in (truth, limit))
        tile = Scratch().array((1, padded_size(block.shape[2]), WIDTH), dtype)
        kernel(block, truth, limit, sign, form, tile, out := np.empty(max(cases, WIDTH), dtype))
        return out[:cases]

    return run


def in_slabs(score: Callable[..., np.ndarray]) -> Score:
    """For a function of a `Pair`, and of the arrays after the truth."""

    def run(block: np.ndarray, *flat: np.ndarray) -> np.ndarray:
        out, scratch = np.empty(block.shape[1::2], block.dtype), Scratch()
        truth, *rest = (np.broadcast_to(array, out.size).reshape(out.shape) for array in flat)
        row_count, point_count = out.shape
        points = max(1, _SLAB_VALUES // block.shape[2] // WIDTH) * WIDTH
        rows = max(1, points // point_count)
        for row in range(0, row_count, rows):
            for point in range(0, point_count, points):
                part = slice(row, row + rows), slice(point, point + points)
                pair = Pair(block[:, part[0], :, part[1]], truth[part], scratch)
                with np.errstate(invalid="ignore", divide="ignore"):
                    values = score(pair, *(array[part].ravel() for array in rest))
                out[part] = values.reshape(out[part].shape)
        return out

    return run


def pooled(
    statistic: Callable[[Pair, np.ndarray], dict[str, np.ndarray]],
    members: Any,
    others: tuple[Any, Any, Any],
    axis: int,
    dim: str | None,
) -> dict[str, np.ndarray]:
    """The sums of `statistic(pair, limit)` over all cases. `others`: truth, limit and weights."""
    parts = []

    def tally(pair: Pair, limit: np.ndarray, weights: np.ndarray) -> np.ndarray:
        present = (pair.count > 0) & ~np.isnan(pair.truth) & ~np.isnan(limit)
        pair.sample = Sample(np.where(present, 0, -1), weights.astype(float), 1)
        parts.append(statistic(pair, limit))
        return pair.count

    as_weights(others[2], np.shape(others[2]))
    counted = per_case(in_slabs(tally), members, others, axis, dim)
    if getattr(counted, "chunks", None):
        parts.clear()  # Dask has tried the tally on made-up values, and not yet on the real ones.
        counted.compute(scheduler="threads")
    if not parts:
        raise InputError("There are no cases to score.")
    return {name: np.sum([part[name][0] for part in parts], axis=0) for name in parts[0]}


def per_case(score: Score, members: Any, others: tuple, axis: int, dim: str | None) -> Any:
    """`others` are the truth and then, where the score has them, the threshold and the weights."""
    if hasattr(members, "dims"):
        return _per_labelled_case(score, members, others, dim)
    if getattr(members, "ndim", 0) == 2:
        require_same_index(members, others, 1 - axis % 2)
    members = as_floats(members, "the members")
    arrays = list(map(as_floats, others, ("the truth", "the threshold", "the weights")))
    if not -members.ndim <= axis < members.ndim or not members.shape[axis]:
        raise InputError(f"Members of shape {members.shape} have none along member_axis={axis}.")
    # A plain number, like a threshold, takes the precision of the arrays.
    dtype = np.promote_types(members.dtype, arrays[0].dtype) if arrays[0].ndim else members.dtype
    axis %= members.ndim
    cases = members.shape[:axis] + members.shape[axis + 1 :]
    try:
        flat = [_flat(array, cases, dtype) for array in arrays]
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in arrays if array.ndim)
        raise InputError(
            f"Members of shape {members.shape} with member_axis={axis} give cases of {cases}, "
            f"but the other arrays have {shapes}."
        ) from None
    if not members.size:
        return np.empty(cases, dtype)
    block = _as_block(members.astype(dtype, copy=not members.flags.aligned), axis)
    return score(block, *flat).reshape(cases)[()]


def _flat(array: np.ndarray, cases: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    if array.ndim and array.shape != cases:
        array = np.broadcast_to(array, cases)
    return array.astype(dtype, copy=not array.flags.aligned).ravel()


def _as_block(members: np.ndarray, axis: int) -> np.ndarray:
    """View as (1, row, member, point), copying only where the strides leave no choice."""
    before, size = math.prod(members.shape[:axis]), members.shape[axis]
    if axis < members.ndim - 1:
        return members.reshape(1, before, size, -1)
    return members.reshape(1, 1, before, size).swapaxes(2, 3)


def _per_labelled_case(score: Score, members: Any, others: tuple, dim: str | None) -> Any:
    import xarray as xr

    dim = member_dim_of(members, dim)
    truth = others[0]
    if hasattr(truth, "dims"):
        require_same_labels(members, truth, dim)
    elif np.ndim(truth):
        raise InputError("Give the members and the truth both as xarray or both as NumPy arrays.")
    for threshold in others[1:2]:
        require_same_units(members, threshold)

    def unlabelled(block: np.ndarray, *rest: np.ndarray) -> np.ndarray:
        # xarray puts members last by striding. Their stored place avoids a copy.
        axis = sum(stride > block.strides[-1] for stride in block.strides)
        return per_case(score, np.moveaxis(block, -1, axis), rest, axis, None)

    try:
        return xr.apply_ufunc(
            unlabelled,
            members,
            *others,
            input_core_dims=[[dim]] + [[]] * len(others),
            join="exact",
            keep_attrs=False,
            dask="parallelized",
            dask_gufunc_kwargs={"allow_rechunk": True},
        )
    except xr.AlignmentError as mismatch:
        raise InputError(
            f"The coordinates differ: {mismatch}. Align them, or let tailcast.verify pair them."
        ) from None
