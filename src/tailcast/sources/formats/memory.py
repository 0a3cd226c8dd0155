"""xarray objects, whether their values are in memory, in a file or behind dask."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from tailcast.errors import InputError
from tailcast.sources.arrays import Array, Store
from tailcast.sources.chunking import Region
from tailcast.sources.scratch import Scratch


def open_xarray(data: xr.Dataset | xr.DataArray | xr.DataTree, origin: str) -> Store:
    """Describe the arrays of an xarray object without loading lazy values."""
    attrs = {str(key): value for key, value in data.attrs.items()}
    if isinstance(data, xr.DataArray):
        data = data.to_dataset(name="" if data.name is None else data.name)
    arrays = {
        str(name): _describe_array(str(name), variable, origin)
        for name, variable in data.variables.items()
    }
    store = Store(origin, arrays, attrs, set(map(str, data.coords)))
    if isinstance(data, xr.DataTree):
        for node in data.descendants:
            store.subgroups[node.relative_to(data)] = open_xarray(node.to_dataset(), origin)
    return store


def _describe_array(name: str, variable: xr.Variable, origin: str) -> Array:
    dims, attrs = tuple(map(str, variable.dims)), dict(variable.attrs)
    # Decoding moves attributes that still matter into the encoding.
    for key, value in variable.encoding.items():
        if key in ("units", "calendar", "dtype", "scale_factor", "add_offset"):
            attrs[f"stored_{key}"] = value
        elif key in ("bounds", "grid_mapping", "coordinates") and value:
            attrs.setdefault(key, value)
    if isinstance(variable.dtype, pd.DatetimeTZDtype):
        variable = xr.Variable(dims, pd.DatetimeIndex(variable.data).tz_convert(None))
    if variable._in_memory or not dims or not isinstance(variable.dtype, np.dtype):
        values = np.asarray(variable.values)
        return Array(name, dims, values.shape, values.dtype, attrs, values)
    stored = variable.encoding.get("preferred_chunks", {})
    chunks = [max(sizes) for sizes in variable.chunks or ()] or [stored.get(d, 1) for d in dims]
    load = partial(_load_regions, variable, origin)
    return Array(name, dims, variable.shape, variable.dtype, attrs, load, tuple(chunks))


def _load_regions(
    variable: xr.Variable,
    origin: str,
    regions: Iterable[tuple[Region, np.ndarray]],
    scratch: Scratch,
) -> None:
    try:
        for region, out in regions:
            # Unlike `values`, `data` keeps the mask of a dask array of masked chunks.
            values = variable[region].compute().data
            if np.ma.is_masked(values):
                if out.dtype.kind != "f":
                    raise InputError(f"{origin} has masked integers. Convert it to float.")
                values = values.filled(np.nan)
            out[...] = values
    except (OSError, RuntimeError) as error:
        raise InputError(f"{origin} could not be read ({error}). Check its files.") from None
