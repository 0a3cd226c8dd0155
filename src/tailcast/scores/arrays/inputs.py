"""Turn what users hold into floats, and refuse labels or units that do not line up."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from tailcast.errors import InputError
from tailcast.weather.units import tidy

_MEMBER_DIMS = ("member", "number", "realization", "sample", "ensemble", "ensemble_member")
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


def sign_of(tail: str) -> int:
    if tail not in ("upper", "lower"):
        raise InputError(f"tail must be 'upper' or 'lower', not {tail!r}.")
    return 1 if tail == "upper" else -1


def as_floats(values: Any, name: str) -> np.ndarray:
    """float32 or float64, with NaN for whatever is masked, None or pandas' NA."""
    try:
        array = _convert_keeping_masks(values)
        if type(array) is np.ndarray and array.dtype in _FLOATS:
            return array
        if array.dtype.hasobject:
            import pandas as pd

            array = np.ma.where(pd.isna(array), np.nan, array)
        if array.dtype.kind not in "biufO":
            raise TypeError
        single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
        floats = array.astype(np.float32 if single else np.float64, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"Give {name} as an array of numbers, with NaN for a gap.") from None
    return floats.filled(np.nan) if hasattr(floats, "filled") else np.asarray(floats)


def _convert_keeping_masks(values: Any) -> np.ndarray:
    """Convert to an array. NumPy alone discards the masks of arrays nested in a sequence."""
    if not isinstance(values, Sequence) or isinstance(values, str | bytes):
        return np.asanyarray(values)
    if all(issubclass(item_type, Number) for item_type in set(map(type, values))):
        return np.asarray(values)
    items = [_convert_keeping_masks(x) if isinstance(x, Sequence) else x for x in values]
    return np.ma.stack(items) if any(map(np.ma.isMaskedArray, items)) else np.asarray(items)


def as_weights(weights: Any, shape: tuple[int, ...]) -> np.ndarray:
    weights = as_floats(weights, "the weights").astype(float, copy=False)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("Weights must be finite and not negative.")
    try:
        return np.broadcast_to(weights, shape)
    except ValueError:
        raise InputError(f"Weights of shape {weights.shape} do not fit {shape}.") from None


def member_dim_of(members: Any, dim: str | None) -> str:
    dim = dim or next((name for name in _MEMBER_DIMS if name in members.dims), None)
    if dim is None or dim not in members.dims:
        raise InputError(f"Give member_dim, one of {', '.join(map(str, members.dims))}.")
    return dim


def like(model: Any, other: Any) -> Any:
    """The values of an xarray object, on the axes of `model`. Anything else stays as it is."""
    import xarray as xr

    if not hasattr(other, "dims"):
        return other
    if extra := set(other.dims) - set(model.dims):
        raise InputError(f"The forecast lacks the axis {', '.join(map(str, extra))}. Rename it.")
    try:
        xr.align(model, other, join="exact", copy=False)
    except xr.AlignmentError as mismatch:
        raise InputError(f"The coordinates differ: {mismatch}. Align them first.") from None
    return other.variable.set_dims(dict(model.sizes)).to_numpy()


def require_same_labels(members: Any, truth: Any, dim: str) -> None:
    if extra := [str(name) for name in truth.dims if name not in members.dims or name == dim]:
        raise InputError(
            f"The truth has the axis {', '.join(extra)}, which the cases lack, so every forecast "
            "would meet every observation. Rename it, or let tailcast.verify pair them."
        )
    require_same_units(members, truth)


def require_same_units(members: Any, other: Any) -> None:
    if not hasattr(other, "attrs"):
        return
    for name in getattr(members, "data_vars", None) or getattr(other, "data_vars", [None]):
        arrays = (a.get(name) if hasattr(a, "data_vars") else a for a in (members, other))
        ours, theirs = (tidy(getattr(array, "attrs", {}).get("units")) for array in arrays)
        if ours and theirs and ours != theirs:
            raise InputError(
                f"The members are in {ours}, but what they are compared with is in {theirs}. "
                "Convert one, or let tailcast.verify pair them."
            )


def require_same_index(forecast: Any, others: Any, axis: int = 0) -> None:
    """For pandas, whose labels would otherwise be ignored. The cases lie along `axis`."""
    if axes := getattr(forecast, "axes", None):
        for other in others:
            if hasattr(other, "axes") and not other.axes[0].equals(axes[axis]):
                raise InputError("The forecast's cases and the truth's index differ. Align them.")
